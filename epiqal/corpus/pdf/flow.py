"""Pick out a PDF's running text and headings, in reading order. Footnotes, sidebars and figure labels stay behind."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace

from epiqal.corpus.pdf.floats import table_cells
from epiqal.corpus.pdf.lines import SOFT_HYPHEN, Line, Page
from epiqal.corpus.pdf.order import reading_order
from epiqal.corpus.pdf.typography import SENTENCE_END, Typography, is_prose
from epiqal.corpus.roles import OMITTED, SHOWN, WITHHELD, Role, heading_key, named_role, names_discussion

_CONTINUES = re.compile(r"(?:and|y|e|et|&)\b", re.IGNORECASE)
_MAX_HEADING_LINES = 3
_ENDS_SHOWN_TEXT = WITHHELD | {Role.MERGED, Role.REFERENCES, Role.BACK_MATTER}


@dataclass(slots=True)
class Heading:
    title: str
    line: Line  # its first
    runs_in: bool = False  # it opens a paragraph's first line

    @property
    def size(self) -> float:
        runs = self.line.runs[:1] if self.runs_in else self.line.runs
        return max((style.size for style, text in runs if text.strip()), default=self.line.style.size)


@dataclass(slots=True)
class Flow:
    items: list[Heading | Line] = field(default_factory=list)
    doubt: str | None = None
    stray_heading_page: int | None = None  # of a "Discussion" that was not taken as a heading, before the one that was


def running_text(pages: list[Page], typography: Typography) -> Flow:
    flow = Flow()
    small_print: Typography | None = None  # some journals set Methods in smaller type
    strays: list[int] = []
    for page in pages:
        small_print = _methods_type(page, typography) or small_print
        prose, headings = _sort_lines(page, typography, small_print)
        landmarks = [line for line in headings if named_role(line.text) in WITHHELD | {Role.METHODS, Role.MERGED}]
        ordered, is_certain = reading_order([*prose, *headings], landmarks, typography.leading)
        if not is_certain:
            flow.doubt = f"On page {page.number + 1} the order of the columns round a main heading is uncertain."
        for line in ordered:
            if line in headings:
                _add_heading(flow.items, line, typography)
            else:
                _add_prose(flow.items, line, typography)
        if any(named_role(line.text) in OMITTED for line in headings) and not _methods_type(page, typography):
            small_print = None
        strays += [page.number for line in page.lines if line not in headings and _reads_discussion(line.text)]
    found = [item.line.page for item in flow.items if isinstance(item, Heading) and names_discussion(item.title)]
    # The first page may carry a structured abstract or a list of contents.
    flow.stray_heading_page = next((page for page in strays if found and 0 < page < found[0]), None)
    return flow


def _reads_discussion(text: str) -> bool:
    return len(text) < 40 and not text[0].islower() and text[-1].isalpha() and _is_discussion(text)


def _is_discussion(text: str) -> bool:
    return named_role(text) in (Role.DISCUSSION, Role.MERGED) and names_discussion(text)


def _neighbour(line: Line, lines: list[Line], direction: int, reach: float) -> Line | None:
    """The nearest line below (1) or above (-1), in the same column."""
    near = [
        other
        for other in lines
        if 0.5 * line.style.size < direction * (other.middle - line.middle) < reach
        and other.overlaps(line.left - 2 * line.style.size, line.right)
    ]
    return min(near, key=lambda other: abs(other.middle - line.middle), default=None)


def _methods_type(page: Page, typography: Typography) -> Typography | None:
    """The style under a Methods heading past the title pages, if it is the body's family but smaller."""
    for line in page.lines if page.number > 1 else ():
        if typography.could_head(line) and named_role(line.text) is Role.METHODS:
            under = [
                other
                for other in page.lines
                if 0 < other.middle - line.middle < 8 * typography.leading
                and other.overlaps(line.left, line.right)
                and is_prose(other)
            ]
            if len(under) >= 3 and not any(map(typography.is_body, under)):
                return replace(typography, body=Counter(other.style for other in under).most_common(1)[0][0])
    return None


def _sort_lines(page: Page, typography: Typography, small_print: Typography | None) -> tuple[list[Line], list[Line]]:
    """The page's running text, and its headings."""
    cells = table_cells(page.lines)
    candidates = [
        line for line in page.lines if typography.could_head(line) and (line not in cells or _is_discussion(line.text))
    ]
    body = [line for line in page.lines if typography.is_body(line)]
    if small_print:
        start = next((line for line in candidates if named_role(line.text) is Role.METHODS), None)
        body += [
            line
            for line in page.lines
            if small_print.is_body(line)
            and not typography.is_body(line)
            and (start is None or line.middle > start.middle or line.left > start.right)
        ]
    wide = [line for line in body if is_prose(line)]
    # Scraps in the body's style that stand in no column of it are a figure's labels or a printer's marks.
    prose = {line for line in body if not wide or any(line.overlaps(other.left, other.right) for other in wide)}
    headings: list[Line] = []
    for line in sorted(candidates, key=lambda line: -line.middle):  # from the foot up, since headings stack
        above = _neighbour(line, page.lines, -1, 1.25 * typography.leading)
        below = _neighbour(line, page.lines, 1, 3.5 * typography.leading)
        role = named_role(line.text)
        in_a_sentence = above in prose and above not in candidates and above and not SENTENCE_END.search(above.text)
        stands_out = line.style.bold or not typography.is_body_size(line) or (role and line.text.isupper())
        if in_a_sentence and not stands_out and not (_reads_discussion(line.text) and len(line.text.split()) <= 3):
            prose.add(line)  # a line of italics, or a line that happens to read "Results"
        elif (role in WITHHELD and below in prose) or (role in _ENDS_SHOWN_TEXT and _is_grand(line, typography)):
            headings.append(line)
        elif below in prose or below in headings or (role in SHOWN and below is None):
            if not role and not stands_out and (SENTENCE_END.search(line.text) or line.text[0].islower()):
                prose.add(line)
            elif role or len(line.text.split()) < 16:
                headings.append(line)
    prose.update(_odd_lines(page.lines, prose, headings, typography))
    return [line for line in page.lines if line in prose and line not in headings], headings


def _is_grand(line: Line, typography: Typography) -> bool:
    """Grand enough to head a section though no running text follows it, unlike a heading inside a box."""
    return (
        _is_discussion(line.text)
        or named_role(line.text) is Role.REFERENCES
        or (line.style.size >= typography.body.size)
    )


def _odd_lines(lines: list[Line], prose: set[Line], headings: list[Line], typography: Typography) -> list[Line]:
    """Lines of the body's size that adjoin a paragraph but are wholly in another font, such as a quotation."""
    reach = 1.25 * typography.leading
    return [
        line
        for line in lines
        if line not in prose
        and line not in headings
        and typography.is_body_size(line)
        and any(_neighbour(line, lines, direction, reach) in prose for direction in (-1, 1))
    ]


def _add_heading(items: list[Heading | Line], line: Line, typography: Typography) -> None:
    last = items[-1] if items else None
    title = line.text.replace(SOFT_HYPHEN, "")
    if (
        isinstance(last, Heading)
        and last.line.page == line.page
        and last.line.style == line.style
        and 0 < line.middle - last.line.middle < _MAX_HEADING_LINES * max(typography.leading, 1.2 * line.style.size)
    ):
        unfinished = _CONTINUES.fullmatch(last.title.split()[-1]) or last.title[-1] in ",-/&"
        is_new = named_role(last.title) or named_role(title) or title[0].isdigit()
        if unfinished or title[0].islower() or _CONTINUES.match(title) or not is_new:
            last.title = (
                last.title[:-1] + title if last.title[-1] == "-" and title[0].islower() else f"{last.title} {title}"
            )
            return
    items.append(Heading(title, line))


def _add_prose(items: list[Heading | Line], line: Line, typography: Typography) -> None:
    lead = typography.run_in_heading(line)
    last = items[-1] if items else None
    role = named_role(lead) if lead and not lead[0].islower() else None
    if (
        role
        and (not isinstance(last, Line) or SENTENCE_END.search(last.text) or role not in SHOWN)
        and heading_key(lead)
    ):
        items.append(Heading(lead.rstrip(".:— "), line, runs_in=True))
        line.text = line.text[len(lead) :].lstrip(".:—– ")
    if line.text:
        items.append(line)
