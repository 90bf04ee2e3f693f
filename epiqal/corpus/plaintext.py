"""Markdown, and plain text with headings on lines of their own."""

import re

from epiqal.corpus.document import Document, Section, find_doi, tidy
from epiqal.corpus.front_matter import free_untitled_body, mark_front_matter
from epiqal.corpus.licences import licence_in
from epiqal.corpus.roles import SHOWN, WITHHELD, Role, named_role
from epiqal.errors import UserError
from epiqal.textfiles import parse_yaml

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(\w[^\n]*:.*?)\n(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_ATX = re.compile(r"(#{1,6})(?:\s+|(?=[^\W\d]))(.*)")
_UNDERLINE = re.compile(r"={3,}|-{3,}")
_RULE = re.compile(r"(?:[-*_=] ?){3,}|```.*|~~~.*")
_NUMBERED = re.compile(r"(\d{1,2}(?:\.\d{1,2})*)\.?\s+[^\W\d]")
_LIST_ITEM = re.compile(r"(?:[-*+•]|\d{1,2}[.)])\s")
_TABLE_RULE = re.compile(r"[-:| ]*-[-:| ]*")
_RUN_IN = re.compile(r"(?:\*\*|__)([^*_]{4,60})(?:\*\*|__)[.:]?\s+(\S.*)|([^.:]{4,40})[:.]\s+(\S.*)")
_FIELD = re.compile(r"(title|doi|journal|date|licen[cs]e)\s*:\s*(.+)", re.IGNORECASE)
_MARKUP = (
    (re.compile(r"!?\[([^\[\]]{0,500})\]\([^()\s]{0,500}\)"), r"\1"),
    (re.compile(r"(?<![\w*])(\*{1,3}|_{1,3})(?=[^\s*_])([^*]{1,500}?)(?<=[^\s*_])\1(?![\w*])"), r"\2"),
    (re.compile(r"<sup>(?=\d)"), "^"),
    (re.compile(r"</?(?:su[bp]|[biu]|em|strong|span|a|div|br)(?: \w+=[^<>]{0,200})?/?>|\{#[^{}]{0,80}\}"), ""),
    (re.compile(r"\\([*_#\[\]<>.|-])"), r"\1"),
)
_RUN_IN_AT_TOP = (Role.DISCUSSION, Role.MERGED)  # other run-in headings may be parts of an abstract or a section
_MAX_HEADING_WORDS = 12
_TITLE_PAGE_LINES = 30


def read_text(text: str, source_format: str) -> Document:
    document = Document(source_format)
    text = _take_front_matter(text, document)
    lines = [tidy(re.sub(r"^\s*(?:> ?)+", "", line)) for line in _without_comments(text).split("\n")]
    document.sections = _sections(_take_fields(lines, document))
    _take_title(document)
    _flatten_levels(document.sections)
    if not mark_front_matter(document.sections):
        free_untitled_body(document.sections)
    return document


def _without_comments(text: str) -> str:
    first, *rest = text.split("<!--")
    return first + "".join(part.partition("-->")[2] if "-->" in part else f"<!--{part}" for part in rest)


def _set_field(document: Document, name: str, value: str) -> None:
    name = name.lower().replace("license", "licence")
    if name == "doi":
        document.doi = document.doi or find_doi(value)
    elif name in ("id", "title", "journal", "date", "licence", "abstract") and not getattr(document, name):
        setattr(document, name, (name == "licence" and licence_in(value)) or tidy(value) or None)


def _take_front_matter(text: str, document: Document) -> str:
    found = _FRONT_MATTER.match(text)
    if not found:
        return text
    try:
        fields = parse_yaml(found[1], "front matter")
    except UserError:
        # Titles have colons, which people do not quote.
        fields = dict(line.split(":", 1) for line in found[1].split("\n") if ":" in line)
    for name, value in fields.items() if isinstance(fields, dict) else ():
        if value is not None and not isinstance(value, list | dict):
            _set_field(document, str(name), str(value))
    return text[found.end() :]


def _take_fields(lines: list[str], document: Document) -> list[str]:
    """Lines such as `DOI: 10.1234/x` before the first section."""
    kept: list[str] = []
    seen = 0
    for number, line in enumerate(lines):
        plain = _plain(line).lstrip("# ")
        seen += bool(line)
        if seen > _TITLE_PAGE_LINES or named_role(plain):
            return kept + lines[number:]
        if field := _FIELD.fullmatch(plain):
            _set_field(document, field[1], field[2])
        elif re.fullmatch(r"https?://(?:dx\.)?doi\.org/\S+", plain):
            _set_field(document, "doi", plain)
        else:
            kept.append(line)
    return kept


def _plain(line: str) -> str:
    for pattern, replacement in _MARKUP:
        line = pattern.sub(replacement, line)
    return line.strip()


def _sections(lines: list[str]) -> list[Section]:
    # A named heading without marks ranks with the marked ones that are named.
    marked = (_ATX.fullmatch(line) for line in lines)
    top = min((len(found[1]) for found in marked if found and named_role(_plain(found[2]))), default=2)
    # Where many lines are long, nothing is wrapped and each line is a paragraph.
    is_wrapped = sum(len(line) > 160 for line in lines) * 3 <= sum(map(bool, lines))
    sections = [Section()]
    pending: list[str] = []  # the lines of the paragraph or table being read

    def close_block() -> None:
        rows = map(_table_row, (line for line in pending if not _TABLE_RULE.fullmatch(line)))
        block = "\n".join(rows) if pending and _is_row(pending[0]) else _plain(" ".join(pending))
        if block:
            sections[-1].blocks.append(block)
        pending.clear()

    for line, after in zip(lines, [*lines[1:], ""], strict=False):
        previous = pending[-1] if pending and is_wrapped else ""
        if not line or _RULE.fullmatch(line):
            close_block()
        elif heading := _heading(line, after, previous, top):
            close_block()
            sections.append(heading)
        elif run_in := _run_in(line, previous):
            close_block()
            sections.append(Section(run_in[0], top + (named_role(run_in[0]) not in _RUN_IN_AT_TOP)))
            pending.append(run_in[1])
        else:
            in_table = bool(pending) and _is_row(pending[0])
            if _is_row(line) != in_table or not (in_table or (is_wrapped and not _LIST_ITEM.match(line))):
                close_block()
            pending.append(line)
    close_block()
    return sections


def _is_row(line: str) -> bool:
    return " | " in line or line.startswith("|") or ("|" in line and bool(_TABLE_RULE.fullmatch(line)))


def _table_row(line: str) -> str:
    return " | ".join(_plain(cell) for cell in line.strip("|").split("|")).strip()


def _heading(line: str, after: str, previous: str, top: int) -> Section | None:
    if marked := _ATX.fullmatch(line):
        return Section(_plain(marked[2].rstrip("# ")), len(marked[1]))
    title = _plain(line)
    if (
        len(title.split()) > _MAX_HEADING_WORDS
        or not title
        or title[0].islower()
        or ("|" in title and not re.fullmatch(r"[\d.]+ \| \D[^|]*", title))
    ):
        return None
    role = named_role(title)
    if _UNDERLINE.fullmatch(after) and not previous and (role or title[-1] != "."):
        return Section(title, 1 if after[0] == "=" else 2)
    numbered = _NUMBERED.match(title)
    depth = numbered[1].count(".") if numbered else 0
    is_sentence = title[-1] in ".,;" and len(title.split()) > 1 + bool(numbered)
    # With no blank line before it, only a bare name is a heading: wrapped prose has short lines too.
    fits = not previous or (len(title.split()) <= 5 and (previous[-1] in ".?!)]" or title[-1] != "."))
    is_field = bool(re.search(r"\w: \S", title)) and not title.isupper() and role not in WITHHELD
    if role and fits and not is_sentence and not is_field and not line.startswith(("- ", "* ", "+ ", "• ")):
        return Section(title.rstrip(":. "), top + depth)
    is_emphasised = title != line and line[0] in "*_" and line[-1] in "*_"
    if not previous and title[-1] not in ".,;:" and (is_emphasised or depth or (title.isupper() and len(title) > 5)):
        return Section(title, top + max(depth, 1))
    return None


def _run_in(line: str, previous: str) -> tuple[str, str] | None:
    """A paragraph that opens with its heading, as in "Limitations: The sample was small"."""
    found = _RUN_IN.fullmatch(line)
    if not found or (previous and previous[-1] not in ".?!"):
        return None
    title, rest = (found[1], found[2]) if found[1] else (found[3], found[4])
    role = named_role(title)
    is_heading = role and len(title.split()) <= 4 and title[0].isalnum() and not title[0].islower()
    return (title.rstrip(".: "), rest) if is_heading and not (previous and role in SHOWN) else None


def _take_title(document: Document) -> None:
    """The first heading or short first line, if it names no section."""
    opening, *rest = document.sections
    if opening.blocks:
        first = opening.blocks[0]
        if rest and len(first.split()) <= 40 and first[-1] != "." and "\n" not in first:
            document.title = document.title or first
            del opening.blocks[0]
    elif rest and rest[0].title:
        outranks = len(rest) > 1 and all(section.level > rest[0].level for section in rest[1:])
        if outranks or not named_role(rest[0].title):
            document.title = document.title or rest[0].title
            opening.blocks = document.sections.pop(1).blocks


def _flatten_levels(sections: list[Section]) -> None:
    """Count levels by nesting, since people skip them and start at any."""
    above: list[int] = []
    for section in sections[1:]:
        above = [*(level for level in above if level < section.level), section.level]
        section.level = len(above)
