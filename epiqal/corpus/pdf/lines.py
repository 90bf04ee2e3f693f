"""A PDF's text as lines with a place and a style. This is the only module that calls PyMuPDF."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pymupdf

from epiqal.corpus.document import UnusableError, tidy
from epiqal.corpus.limits import MAX_PDF_LINES_PER_PAGE, MAX_PDF_PAGES, check_text_length

SOFT_HYPHEN = "\xad"

_BOLD_NAME = re.compile(r"bold|black|heavy|demi|semib|medi\b|\.BI?(?:\+|$)|CMBX|SFBX", re.IGNORECASE)
_ITALIC_NAME = re.compile(r"(?i:ital|oblique)|It$|\.B?I(?:\+|$)|CMTI")
_FONT_VARIANT = re.compile(r"^[A-Z]{6}\+|[-,.+].*|(?:PS)?MT\d*$|PS(?=-)|Bold|Italic|Regular")
_MAX_DRAWINGS = 3000  # more are a vector figure


class Style(NamedTuple):
    family: str
    size: float
    bold: bool
    italic: bool


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def holds(self, line: "Line") -> bool:
        return self.left - 2 <= line.left and line.right <= self.right + 2 and self.top <= line.middle <= self.bottom


@dataclass(slots=True, eq=False)
class Line:
    page: int
    number: int  # in the order in which the file draws the page
    left: float
    top: float
    right: float
    bottom: float
    runs: list[tuple[Style, str]]
    text: str = ""
    style: Style = field(init=False)  # that of most of its characters

    def __post_init__(self) -> None:
        self.refresh()

    def refresh(self) -> None:
        raw = "".join(text for _, text in self.runs)
        self.text = tidy(raw) + (SOFT_HYPHEN if raw.rstrip().endswith(SOFT_HYPHEN) else "")
        weights: Counter[Style] = Counter()
        for style, text in self.runs:
            weights[style] += len(text.strip())
        self.style = weights.most_common(1)[0][0]

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    def is_beside(self, other: "Line") -> bool:
        return abs(self.middle - other.middle) < 0.5 * min(self.style.size, other.style.size)

    def overlaps(self, left: float, right: float) -> bool:
        return self.left < right and left < self.right


@dataclass(slots=True)
class Page:
    """The text of one page that runs in one direction, turned upright. A sideways table makes a page of its own."""

    number: int
    width: float
    height: float
    lines: list[Line]
    frames: list[Box] = field(default_factory=list)  # shaded or outlined boxes
    rules: list[Box] = field(default_factory=list)  # horizontal lines


@dataclass(slots=True)
class Pdf:
    pages: list[Page]
    properties: dict[str, str]
    xmp: str


def load_pdf(content: bytes) -> Pdf:
    pymupdf.TOOLS.mupdf_display_errors(False)
    try:
        with pymupdf.open(stream=content, filetype="pdf") as file:
            return _load(file)
    except (RuntimeError, ValueError, pymupdf.mupdf.FzErrorBase) as error:
        raise UnusableError("corrupt", f"It is not a readable PDF: {str(error).rstrip('.')}.") from None
    finally:
        pymupdf.TOOLS.reset_mupdf_warnings()


def _load(file: Any) -> Pdf:
    if file.needs_pass:
        raise UnusableError("encrypted", "It needs a password.")
    if file.page_count > MAX_PDF_PAGES:
        raise UnusableError("too_large", f"It has {file.page_count} pages; the limit is {MAX_PDF_PAGES}.")
    if file.page_count == 0:
        raise UnusableError("corrupt", "It is a PDF with no pages, perhaps cut short.")
    pages: list[Page] = []
    characters = 0
    for source in file:
        for page in _upright_pages(source):
            characters += sum(len(line.text) for line in page.lines)
            pages.append(page)
        check_text_length(characters)
    properties = {key: tidy(value) for key, value in (file.metadata or {}).items() if isinstance(value, str)}
    return Pdf(pages, properties, file.get_xml_metadata() or "")


def _upright_pages(source: Any) -> list[Page]:
    by_turn: dict[int, list[Line]] = defaultdict(list)
    width, height = source.cropbox.width, source.cropbox.height
    for block in source.get_text("dict", flags=pymupdf.TEXT_MEDIABOX_CLIP)["blocks"]:
        for line in block.get("lines", ()):
            across, down = line["dir"]
            runs = [_run(span) for span in line["spans"]]
            # Slanted text is a watermark or a chart's label.
            if max(abs(across), abs(down)) < 0.99 or not tidy("".join(text for _, text in runs)):
                continue
            turn = 0 if across > 0.5 else 2 if across < -0.5 else 1 if down < 0 else 3
            box = _turned(Box(*line["bbox"]), turn, width, height)
            by_turn[turn].append(Line(source.number, len(by_turn[turn]), *box, runs))
    if sum(map(len, by_turn.values())) > MAX_PDF_LINES_PER_PAGE:
        raise UnusableError("too_large", f"Page {source.number + 1} has more than {MAX_PDF_LINES_PER_PAGE:,} lines.")
    turns = sorted(by_turn, key=lambda turn: -sum(len(line.text) for line in by_turn[turn]))
    pages = []
    for turn in turns:
        if turn in (turns[0], 0) or len(by_turn[turn]) >= 10:
            page = Page(source.number, *((height, width) if turn % 2 else (width, height)), by_turn[turn])
            if turn == turns[0]:
                _add_drawings(page, source.get_cdrawings(), turn, width, height)
            pages.append(page)
    return pages


def _run(span: dict[str, Any]) -> tuple[Style, str]:
    font, flags, text = str(span["font"]), span["flags"], span["text"]
    style = Style(
        _FONT_VARIANT.sub("", font),
        round(span["size"], 1),
        bool(flags & pymupdf.TEXT_FONT_BOLD or _BOLD_NAME.search(font)),
        bool(flags & pymupdf.TEXT_FONT_ITALIC or _ITALIC_NAME.search(font)),
    )
    # Run together, a raised 5 after 10 would read 105.
    return style, f"^{text}" if flags & pymupdf.TEXT_FONT_SUPERSCRIPT and text[:1].isdigit() else text


def _turned(box: Box, turn: int, width: float, height: float) -> Box:
    for _ in range(turn):
        box, width, height = Box(height - box.bottom, box.left, height - box.top, box.right), height, width
    return box


def _add_drawings(page: Page, drawings: list[dict[str, Any]], turn: int, width: float, height: float) -> None:
    for drawing in drawings[:_MAX_DRAWINGS]:
        box = _turned(Box(*drawing["rect"]), turn, width, height)
        tall, wide = box.bottom - box.top, box.right - box.left
        is_visible = "s" in drawing["type"] or min(drawing.get("fill") or (1,)) < 0.99
        if tall < 3 and wide > 5:
            page.rules.append(box)
        elif is_visible and tall > 30 and wide > 100 and tall * wide < 0.6 * width * height:
            page.frames.append(box)
