"""Lift tables, captions and boxes off a page, since they stand where they fit and not where they belong."""

import re
from dataclasses import dataclass

from epiqal.corpus.pdf.lines import Box, Line, Page
from epiqal.corpus.pdf.prose import Joiner
from epiqal.corpus.pdf.typography import SENTENCE_END, Typography, is_prose
from epiqal.corpus.roles import OMITTED, WITHHELD, Role, named_role

_KINDS = {
    "table": r"tables?|tablas?|tabelas?|tableaux?|cuadros?|quadros?",
    "figure": r"fig(?:ure|ura)?s?\.?|gr[aá]ficos?",
    "box": r"box|panel|recuadro|encadré",
}
_CAPTION = re.compile(
    "(?:" + "|".join(f"(?P<{kind}>{names})" for kind, names in _KINDS.items()) + r")"
    r"(?: ?(?P<number>\d{1,2}|(?-i:[IVX]{1,5}))\b(?P<rest>.*)|[.:](?: .*)?)$",
    re.IGNORECASE,
)
_FIGURE_LINK = re.compile(r"(?:https?://\S+|doi:\s?\S+)$")


@dataclass(slots=True)
class Float:
    page: int
    blocks: list[str]
    citation: re.Pattern[str] | None  # how the text refers to it
    could_be_prose: bool  # set like the running text, so it may be a piece of the section round it


def lift_floats(page: Page, typography: Typography, joiner: Joiner) -> list[Float]:
    """Take the floats out of `page.lines`. Boxes of key points are taken out and not returned."""
    floats = _lift_boxes(page, typography, joiner)
    cells = table_cells(page.lines)
    captions = [line for line in page.lines if _is_caption(line, page, typography)]
    for caption in sorted(captions, key=lambda line: line.top):
        label = _CAPTION.match(caption.text)
        if not label or caption not in page.lines:
            continue
        legend = _legend(caption, page, typography, cells)
        blocks, taken = [joiner.join(legend)], set(legend)
        if not label["figure"]:
            rows = _table_rows(legend, page, typography, cells, captions)
            taken.update(line for row in rows for line in row)
            blocks.append("\n".join(" | ".join(joiner.join([line]) for line in row) for row in rows))
        page.lines = [line for line in page.lines if line not in taken]
        is_plain = typography.is_body(caption) and not caption.runs[0][0].bold and not any(blocks[1:])
        could_be_prose = is_plain or _may_have_run_on(legend, page, typography)
        floats.append(Float(page.number, list(filter(None, blocks)), _citation(label), could_be_prose))
    return floats


def _may_have_run_on(legend: list[Line], page: Page, typography: Typography) -> bool:
    """Whether a caption in the body's style may have taken in a paragraph: manuscripts leave no space between."""
    last = legend[-1]
    touches_prose = any(
        0 < line.middle - last.middle < 1.25 * typography.leading and line.overlaps(last.left, last.right)
        for line in page.lines
        if typography.is_body(line)
    )
    is_manuscript = typography.leading > 1.45 * typography.body.size
    return sum(map(typography.is_body, legend)) > 1 and (touches_prose or is_manuscript)


def table_cells(lines: list[Line]) -> set[Line]:
    """Short lines that stand side by side, as no two lines of running text do."""
    short = sorted((line for line in lines if not is_prose(line)), key=lambda line: line.middle)
    cells = set()
    for number, line in enumerate(short):
        row = [other for other in short[max(0, number - 8) : number + 9] if other.is_beside(line)]
        row = [other for other in row if abs(other.style.size - line.style.size) < 0.6]
        if len(row) >= 3 or (len(row) == 2 and any(not re.search(r"[^\W\d]{2}|\.$", one.text) for one in row)):
            cells.update(row)
    return cells


def _citation(label: re.Match[str]) -> re.Pattern[str]:
    names = next(names for kind, names in _KINDS.items() if label[kind])
    number = (
        rf" ?(?:\d+[a-z]?(?:, | and | y | e | et |[-–]))*{label['number']}(?![\dIVX])" if label["number"] else r"\b"
    )
    return re.compile(rf"\b(?:{names}){number}", re.IGNORECASE)


def _lift_boxes(page: Page, typography: Typography, joiner: Joiner) -> list[Float]:
    floats = []
    for frame in page.frames:
        inside = sorted((line for line in page.lines if frame.holds(line)), key=lambda line: (line.top, line.left))
        if len(inside) < 2:
            continue
        roles = [named_role(line.text) for line in inside if len(line.text) < 60 and not line.text[0].islower()]
        label = _CAPTION.match(inside[0].text)
        opening = named_role(label["rest"] or "" if label else inside[0].text)
        is_key_points = opening in (Role.ABSTRACT, Role.SUMMARY, Role.CONCLUSIONS) or Role.SUMMARY in roles
        if not is_key_points:
            if label and not label["box"]:
                continue
            # A frame round a whole column of the article is no box.
            if not label and (any(roles) or sum(typography.is_body(line) and is_prose(line) for line in inside) < 2):
                continue
            blocks = joiner.paragraphs(sorted(inside, key=lambda line: line.number), typography)
            floats.append(Float(page.number, blocks, _citation(label) if label else None, not label))
        page.lines = [line for line in page.lines if line not in inside]
    return floats


def _is_caption(line: Line, page: Page, typography: Typography) -> bool:
    label = _CAPTION.match(line.text)
    if not label or line.text[0].islower():
        return False
    rest = (label["rest"] or "").strip()
    if rest and not (rest[0] in ".:|–—-" or rest[0].isupper()):
        return False  # "Table 2 shows"
    if not typography.is_body(line) or (line.runs[0][0].bold and rest[1:].strip()):
        return True
    return not any(
        0 < line.middle - above.middle < 1.3 * typography.leading
        and above.overlaps(line.left, line.right)
        and typography.is_body(above)
        and not SENTENCE_END.search(above.text)
        for above in page.lines
    )


def _legend(caption: Line, page: Page, typography: Typography, cells: set[Line]) -> list[Line]:
    legend = [caption]
    left, right = caption.left, caption.right
    in_body_style = typography.is_body(caption)
    reach = 1.25 * typography.leading if in_body_style else 1.7 * caption.style.size
    for line in sorted(page.lines, key=lambda line: (line.middle, line.left)):
        last = legend[-1]
        if line is not caption and line.is_beside(caption) and 0 < line.left - right < 30 and len(caption.text) < 12:
            legend.append(line)  # the label stands apart from its text
            right = line.right
        if line.middle - last.middle < 2 or not line.overlaps(left, right):
            continue
        ends_here = SENTENCE_END.search(last.text) and len(last.text) > 12 and last.right < right - 3 * last.style.size
        if (
            line.middle - last.middle > reach
            or line in cells
            or _CAPTION.match(line.text)
            or _FIGURE_LINK.match(line.text)
            or abs(line.style.size - last.style.size) > 1.1
            or (typography.is_body(line) and (ends_here or not in_body_style))
            or (typography.could_head(line) and named_role(line.text))
        ):
            break
        legend.append(line)
        left, right = min(left, line.left), max(right, line.right)
    return legend


def _table_rows(
    legend: list[Line], page: Page, typography: Typography, cells: set[Line], captions: list[Line]
) -> list[list[Line]]:
    """The rows under the caption or, in journals that put the caption last, over it."""
    left, right = _table_width(legend, page, typography)
    rows: list[list[Line]] = []
    for line in sorted(page.lines, key=lambda line: line.middle):
        if line not in legend and line.overlaps(left, right):
            if rows and rows[-1][0].is_beside(line):
                rows[-1].append(line)
            else:
                rows.append([line])

    # A table moves to where it is cited, so one line of running text taken for a row could leak the Discussion.
    in_body_style = sum(line in cells and typography.is_body(line) for row in rows for line in row) >= 4

    def ends_the_table(row: list[Line]) -> bool:
        if any(line in captions or _FIGURE_LINK.match(line.text) for line in row):
            return True
        if not in_body_style and any(map(typography.is_body, row)):
            return True
        if any(line in cells for line in row) and (len(row) > 2 or not any(map(is_prose, row))):
            return False
        return any(
            (typography.is_body(line) and (len(line.text.split()) > 3 or SENTENCE_END.search(line.text)))
            or (typography.could_head(line) and (line.style.size > typography.body.size or named_role(line.text)))
            or (len(row) == 1 and named_role(line.text) in (OMITTED | WITHHELD) - {Role.BACK_MATTER})
            for line in row
        )

    def run_of(candidates: list[list[Line]], edge: float) -> list[list[Line]]:
        run = []
        for row in candidates:
            if abs(row[0].middle - edge) > 3.2 * typography.leading or ends_the_table(row):
                break
            run.append(sorted(row, key=lambda line: line.left))
            edge = row[0].middle
        return run

    below = run_of([row for row in rows if row[0].middle > legend[-1].middle], legend[-1].middle)
    if any(len(row) > 1 for row in below):
        return below
    above = run_of([row for row in reversed(rows) if row[0].middle < legend[0].middle], legend[0].middle)
    return above[::-1] if any(len(row) > 1 for row in above) else below


def _table_width(legend: list[Line], page: Page, typography: Typography) -> tuple[float, float]:
    """That of the table's nearest rule; failing one, as far as the running text at its side."""
    caption = Box(min(one.left for one in legend), legend[0].top, max(one.right for one in legend), legend[-1].bottom)
    near = [rule for rule in page.rules if caption.top - 30 < rule.top < caption.bottom + 30]
    crossing = [rule for rule in near if rule.left < caption.right and caption.left < rule.right]
    if crossing:
        nearest = min(crossing, key=lambda rule: (rule.top < caption.top, abs(rule.top - caption.bottom)))
        pieces = sorted(rule for rule in near if abs(rule.top - nearest.top) < 1.5)
        left, right = nearest.left, nearest.right
        for piece in pieces + pieces[::-1]:  # many tables draw a rule cell by cell
            if piece.left < right + 6 and piece.right > left - 6:
                left, right = min(left, piece.left), max(right, piece.right)
        return min(left, caption.left), max(right, caption.right)
    beside = [
        line
        for line in page.lines
        if typography.is_body(line) and is_prose(line) and abs(line.middle - caption.bottom) < 3 * typography.leading
    ]
    return (
        max((line.right for line in beside if line.right <= caption.left), default=0),
        min((line.left for line in beside if line.left >= caption.right), default=page.width),
    )
