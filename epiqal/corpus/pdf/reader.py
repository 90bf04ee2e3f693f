"""Build a PDF's sections from its running text and headings."""

import re
from dataclasses import dataclass, field

from epiqal.corpus.cut import assign_roles
from epiqal.corpus.document import Document, Section, UnusableError
from epiqal.corpus.front_matter import mark_front_matter
from epiqal.corpus.pdf.floats import Float, lift_floats
from epiqal.corpus.pdf.flow import Flow, Heading, running_text
from epiqal.corpus.pdf.furniture import strip_furniture
from epiqal.corpus.pdf.lines import Line, Page, load_pdf
from epiqal.corpus.pdf.metadata import abstract_among, describe
from epiqal.corpus.pdf.prose import Joiner
from epiqal.corpus.pdf.typography import Typography, is_prose, typography_of
from epiqal.corpus.roles import OMITTED, SHOWN, WITHHELD, Role, named_role, names_discussion

_FEWEST_WORDS = 20
_FEWEST_ABSTRACT_LINES = 5
_SMALLEST_SHOWN_SHARE = 0.2
_MAIN_ROLES = (Role.DISCUSSION, Role.MERGED, Role.RESULTS, Role.METHODS, Role.INTRODUCTION)


@dataclass(slots=True)
class _Part:
    heading: Heading | None
    page: int
    lines: list[Line] = field(default_factory=list)


def read_pdf(content: bytes) -> Document:
    pdf = load_pdf(content)
    running_heads = strip_furniture(pdf.pages)
    pdf.pages = [page for page in pdf.pages if page.lines]
    _require_text(pdf.pages)
    joiner = Joiner(line for page in pdf.pages for line in page.lines)
    document = describe(pdf, running_heads, joiner)
    typography = typography_of(pdf.pages)
    opening = list(pdf.pages[0].lines)
    floats = [item for page in pdf.pages for item in lift_floats(page, typography, joiner)]
    flow = running_text(pdf.pages, typography)

    parts = [_Part(None, 0)]
    for item in flow.items:
        if isinstance(item, Heading):
            parts.append(_Part(item, item.line.page))
        else:
            parts[-1].lines.append(item)
    main = _main_heading([part.heading for part in parts if part.heading])
    sections = [
        Section(part.heading.title, _level(part.heading, main)) if part.heading else Section() for part in parts
    ]
    for section, part in zip(sections, parts, strict=True):
        section.blocks = joiner.paragraphs(part.lines, typography)

    set_aside = [] if mark_front_matter(sections) else _possible_abstract(sections, parts, pdf.pages[0], typography)
    roles = assign_roles(sections, {})
    document.doubt = flow.doubt or _doubt(sections, roles, flow)
    in_body = {line for part, role in zip(parts, roles, strict=True) if role not in OMITTED for line in part.lines}
    document.abstract = abstract_among([line for line in opening if line not in in_body], joiner)
    set_aside += _place_floats(floats, sections, roles, [part.page for part in parts])
    if set_aside:
        # An untitled section after the last one, so that it is withheld whatever precedes it.
        sections.append(Section(blocks=set_aside, declared=Role.CONCLUSIONS))
    document.sections = sections
    return document


def _require_text(pages: list[Page]) -> None:
    text = " ".join(line.text for page in pages for line in page.lines)
    if len(text.split()) < _FEWEST_WORDS:
        raise UnusableError("no_text", "It has no text to speak of. If it is a scan, run OCR on it first.")
    if sum(map(str.isalnum, text)) < 0.4 * len(text):
        raise UnusableError("no_text", "Its fonts do not say which letters they draw. Run OCR on it first.")


def _main_heading(headings: list[Heading]) -> Heading | None:
    """A heading that is certainly of the first rank: the grandest "Discussion", failing that "Results", and so on."""
    for role in _MAIN_ROLES:
        named = [
            heading
            for heading in headings
            if named_role(heading.title) is role and (role is not Role.DISCUSSION or names_discussion(heading.title))
        ]
        if named:
            return max(reversed(named), key=lambda heading: (not heading.runs_in, heading.size))
    return None


def _level(heading: Heading, main: Heading | None) -> int:
    if main is None:
        return 1
    if heading.runs_in and not main.runs_in:
        return 3
    if _depth(heading.title) > max(1, _depth(main.title)):
        return 2
    if heading.size > main.size + 0.3:
        return 1
    style, main_style = heading.line.runs[0][0], main.line.runs[0][0]
    looks_alike = (style.bold, style.italic, heading.title.isupper()) == (
        main_style.bold,
        main_style.italic,
        main.title.isupper(),
    )
    is_as_large = heading.size > main.size - 0.3
    is_numbered_alike = _depth(heading.title) == _depth(main.title) == 1
    if is_as_large and (is_numbered_alike or (looks_alike and style.family == main_style.family)):
        return 1
    return 1 if named_role(heading.title) is Role.REFERENCES else 2


def _depth(title: str) -> int:
    number = re.match(r"\d+(?:\.\d+)*(?=\.?\s)", title)
    return number[0].count(".") + 1 if number else 0


def _possible_abstract(sections: list[Section], parts: list[_Part], first: Page, typography: Typography) -> list[str]:
    """With no Introduction heading, take out the opening paragraph unless the abstract was seen to be elsewhere."""
    for section, part in zip(sections, parts, strict=True):
        if section.is_front_matter or named_role(section.title) is Role.ABSTRACT:
            if section.blocks:
                return []
        elif named_role(section.title) in _MAIN_ROLES:
            return []
        elif sum(map(is_prose, part.lines)) < 3:
            section.is_front_matter = True  # the title, the authors and their addresses
        else:
            if part.page == first.number:
                section.title, section.level = "", 1
            start = part.lines[0]
            above = [line for line in first.lines if start.page != first.number or line.middle < start.middle]
            apart = [line for line in above if is_prose(line) and not typography.is_body(line) and len(line.text) > 50]
            sentences = sum(len(re.findall(r"[a-z)]\. [A-Z]", line.text)) for line in apart)
            return [] if len(apart) >= _FEWEST_ABSTRACT_LINES and sentences >= 3 else [section.blocks.pop(0)]
    return []


def _doubt(sections: list[Section], roles: list[Role], flow: Flow) -> str | None:
    if Role.DISCUSSION not in roles:
        return None
    sizes = [(sum(map(len, section.blocks)), role) for section, role in zip(sections, roles, strict=True)]
    shown, withheld = (sum(size for size, role in sizes if role in wanted) for wanted in (SHOWN, WITHHELD))
    if shown < _SMALLEST_SHOWN_SHARE * (shown + withheld):
        return "Too little stands before the Discussion heading for it to be the right one."
    if Role.RESULTS not in roles and not any(names_discussion(section.title) for section in sections):
        return "No heading says Discussion, and none says Results."
    if flow.stray_heading_page is not None:
        return f"Page {flow.stray_heading_page + 1} may have an earlier Discussion heading that could not be placed."
    return None


def _place_floats(floats: list[Float], sections: list[Section], roles: list[Role], pages: list[int]) -> list[str]:
    """Put each float in the section that first cites it. Returns the blocks of those with no safe place."""
    prose = [
        " ".join(section.blocks) if role not in OMITTED else "" for section, role in zip(sections, roles, strict=True)
    ]
    ends = [*pages[1:], pages[-1] + 10**6]
    first_page = next((page for page, text in zip(pages, prose, strict=True) if text), 0)
    set_aside = []
    for item in floats:
        around = [number for number in range(len(sections)) if pages[number] <= item.page <= ends[number]]
        in_body = [number for number in around if roles[number] not in OMITTED]
        withheld = [number for number in around if roles[number] in WITHHELD]
        home = next((number for number, text in enumerate(prose) if item.citation and item.citation.search(text)), None)
        if withheld and (home is None or item.could_be_prose):
            home = withheld[0]
        if item.citation is None:
            # An unlabelled box may hold key points. Beside the front matter it is a summary or the licence.
            set_aside += item.blocks if item.page > first_page else []
        elif home is None and not in_body:
            set_aside += item.blocks
        else:
            sections[in_body[-1] if home is None else home].blocks += item.blocks
    return set_aside
