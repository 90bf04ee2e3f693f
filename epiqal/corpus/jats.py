"""JATS and NLM XML: one article, or a set of them."""

from epiqal.article import BLOCK_BREAK
from epiqal.corpus.document import Document, Section, UnusableError, find_doi, tidy
from epiqal.corpus.jats_text import inline, line_of, table_text
from epiqal.corpus.licences import licence_in
from epiqal.corpus.roles import OMITTED, SHOWN, WITHHELD, Role, named_role
from epiqal.corpus.safe_xml import Element, parse_xml

_FLOATS = frozenset({"fig", "fig-group", "table-wrap", "table-wrap-group", "boxed-text"})
_BLOCKS = _FLOATS | {"list", "def-list", "disp-quote", "statement", "speech", "array", "table", "sec", "p"}
_CONTAINERS = frozenset({"fig-group", "table-wrap-group", "disp-quote", "statement", "list", "def-list", "speech"})
_LEFT_OUT = frozenset(
    {"title", "label", "sec-meta", "ref-list", "ack", "fn-group", "glossary", "notes", "sig-block", "sub-article"}
)
_MAX_KEY_POINTS_WORDS = 400
_JOURNAL_NAMES = ("journal-title", "abbrev-journal-title", "journal-id[@journal-id-type='nlm-ta']")
_SECTION_TYPES = {
    "intro": Role.INTRODUCTION,
    "methods": Role.METHODS,
    "materials": Role.METHODS,
    "results": Role.RESULTS,
    "discussion": Role.DISCUSSION,
    "conclusions": Role.CONCLUSIONS,
    "conclusion": Role.CONCLUSIONS,
    "supplementary-material": Role.BACK_MATTER,
    "data-availability": Role.BACK_MATTER,
    "coi-statement": Role.BACK_MATTER,
    "funding-information": Role.BACK_MATTER,
    "ref-list": Role.REFERENCES,
}


def read_jats(content: bytes) -> list[Document]:
    root = parse_xml(content)
    articles = [
        article
        for article in root.iter("article")
        if next(article.iterchildren("front", "body"), None) is not None
        and next(article.iterancestors("article"), None) is None
    ]
    if not articles:
        raise UnusableError("not_jats", f"It is XML with the root <{root.tag!s}>, and holds no JATS <article>.")
    return [_document(article) for article in articles]


def _document(article: Element) -> Document:
    document = Document("jats", _Body(article).sections)
    document.kinds = [article.get("article-type", "")]
    journals = (article.find(f"front/journal-meta//{name}") for name in _JOURNAL_NAMES)
    document.journal = next(filter(None, map(line_of, journals)), None)
    meta = article.find("front/article-meta")
    if meta is None:
        return document
    document.doi = find_doi(line_of(meta.find("article-id[@pub-id-type='doi']")))
    document.title = line_of(meta.find("title-group/article-title")) or None
    document.date = _date(meta)
    document.licence = _licence(meta)
    document.abstract = BLOCK_BREAK.join(filter(None, map(line_of, meta.iterfind("abstract")))) or None
    for group in meta.iterfind("article-categories/subj-group"):
        if group.get("subj-group-type") in ("heading", "display-channel", "article-type"):
            document.kinds += map(line_of, group.iterfind("subject"))
    return document


def _date(meta: Element) -> str | None:
    """The day that the article first appeared, as much of `YYYY-MM-DD` as is given."""
    dates = []
    for date in meta.iterfind("pub-date"):
        parts = []
        for name, width in (("year", 4), ("month", 2), ("day", 2)):
            value = (date.findtext(name) or "").strip()
            if not value.isdecimal() or not value.strip("0"):
                break
            parts.append(value.zfill(width))
        kind = date.get("pub-type") or date.get("date-type") or ""
        if parts:
            dates.append(
                (kind not in ("epub", "pub", "publication", "epub-ppub"), "release" in kind, -len(parts), parts)
            )
    return "-".join(min(dates)[-1]) if dates else None


def _licence(meta: Element) -> str | None:
    statements = [*meta.iter("license"), *meta.iter("copyright-statement")]
    links = [str(value) for statement in statements for element in statement.iter() for value in element.values()]
    wording = [line_of(statement) for statement in statements]
    return licence_in(" ".join(links + wording)) or next(filter(None, wording), None)


class _Body:
    """Walks the body into a flat list of sections."""

    def __init__(self, article: Element) -> None:
        self.sections = [Section()]
        # Floats kept apart from the body belong where they are first cited.
        self._unplaced = {
            item.get("id") or f"#{number}": item
            for number, item in enumerate(article.xpath("floats-group/*|floats-wrap/*|back/fig|back/table-wrap"))
            if item.tag in _FLOATS
        }
        body = article.find("body")
        if body is None:
            return
        self._contents(body, 0)
        _mark_boxes_before_introduction(self.sections)
        # Journals that print Methods last sometimes file them with the back matter.
        for section in article.xpath("back/sec|back/app-group/app"):
            if named_role(_title(section)) is Role.METHODS:
                self.sections.append(Section(_title(section)))
                self._contents(section, 1)
        if self._unplaced and any(section.blocks for section in self.sections):
            # Nothing says that these belong to the shown part.
            self.sections.append(Section(declared=Role.CONCLUSIONS))
            while self._unplaced:
                self._block(self._unplaced.pop(next(iter(self._unplaced))), 1)

    def _contents(self, parent: Element, level: int) -> None:
        for child in parent:
            if child.tag != "sec":
                self._block(child, level)
                continue
            self.sections.append(Section(_title(child), level + 1, declared=_declared_role(child)))
            self._contents(child, level + 1)

    def _add(self, block: str) -> None:
        if block:
            self.sections[-1].blocks.append(block)

    def _block(self, element: Element, level: int) -> None:
        tag = element.tag
        if tag in _LEFT_OUT:
            return
        if tag == "p":
            self._paragraph(element, level)
        elif tag in ("table", "array"):
            self._add(table_text(element))
        elif tag in ("fig", "table-wrap"):
            self._add(_caption(element))
            for table in element.xpath("table|alternatives/table[1]"):
                self._add(table_text(table))
            self._add(line_of(element.find("table-wrap-foot")))
        elif tag == "boxed-text" and _states_conclusions(element):
            return
        elif tag in _CONTAINERS or tag in ("boxed-text", "sec"):
            self._add(_caption(element))
            for child in element:
                if child.tag != "caption":
                    self._block(child, level)
        else:
            self._add(line_of(element))

    def _paragraph(self, paragraph: Element, level: int) -> None:
        text = paragraph.text or ""
        floats = []
        for child in paragraph:
            if not text.strip() and child.getprevious() is None and self._opens_section(child, level):
                text = (child.tail or "").lstrip(" .:—–")
                continue
            if child.tag in _FLOATS:
                floats.append(child)
            elif child.tag in _BLOCKS:
                self._add(tidy(text))
                self._block(child, level)
                text = ""
            else:
                text += f" {inline(child)} " if child.tag == "disp-formula" else inline(child)
            text += child.tail or ""
        self._add(tidy(text))
        if self._unplaced:
            cited = [name for link in paragraph.iter("xref") for name in link.get("rid", "").split()]
            floats += [self._unplaced.pop(name) for name in cited if name in self._unplaced]
        for item in floats:
            self._block(item, level)

    def _opens_section(self, lead: Element, level: int) -> bool:
        """Short reports often set their headings as the bold start of a paragraph."""
        if lead.tag not in ("bold", "italic", "sc", "underline"):
            return False
        title, rest = line_of(lead), (lead.tail or "").strip()
        role = named_role(title)
        stands_apart = title.endswith((".", ":")) or not rest or rest[0] in ".:—–" or rest[0].isupper()
        if role is None or not stands_apart or (level > 0 and role in SHOWN | OMITTED):
            return False
        self.sections.append(Section(title.rstrip(".: "), level + 1))
        return True


def _mark_boxes_before_introduction(sections: list[Section]) -> None:
    """Short sections above the Introduction are key points, whatever the journal calls them."""
    roles = [named_role(section.title) if section.level == 1 else None for section in sections]
    if Role.INTRODUCTION not in roles:
        return
    start = roles.index(Role.INTRODUCTION)
    words = sum(len(block.split()) for section in sections[1:start] for block in section.blocks)
    if words <= _MAX_KEY_POINTS_WORDS and not SHOWN.intersection(roles[:start]):
        for section in sections[1:start]:
            section.is_front_matter = True


def _title(section: Element) -> str:
    # Some publishers put the whole heading in the label.
    return line_of(section.find("title")) or line_of(section.find("label"))


def _caption(element: Element) -> str:
    return " ".join(filter(None, (line_of(element.find(name)) for name in ("label", "title", "caption"))))


def _declared_role(section: Element) -> Role | None:
    roles = [_SECTION_TYPES.get(name) for name in section.get("sec-type", "").lower().split("|")]
    if Role.DISCUSSION in roles:
        return Role.MERGED if Role.RESULTS in roles else Role.DISCUSSION
    return next(filter(None, roles), None)


def _states_conclusions(box: Element) -> bool:
    """Whether a box holds key points, under whatever name."""
    headings = [line_of(heading) for heading in box.xpath(".//title|caption/p|label|.//p/*[1][self::bold]")]
    headings += [box.get("content-type", "").replace("-", " "), line_of(box.find("p"))]
    return any(named_role(heading) in OMITTED | WITHHELD for heading in headings)
