"""Tell running text and headings from everything else, by comparing lines with the body's style."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from epiqal.corpus.document import tidy
from epiqal.corpus.pdf.lines import Line, Page, Style
from epiqal.corpus.roles import Role, named_role

_PROSE_WORD = re.compile(r"\b[a-zà-ÿ]{2,}\b")
_SIZE_TOLERANCE = 0.035
_MAX_HEADING_WORDS = 22
SENTENCE_END = re.compile(r"[.?!:][\"'”’)\]]*(?:\s?[\^\[(]?[\d,–*†‡§¶^ -]+[\])]?)?\.?$")


@dataclass(frozen=True, slots=True)
class Typography:
    body: Style
    leading: float  # from one line of running text to the next

    def is_body(self, line: Line) -> bool:
        """Lines that are mostly a species' name or a formula still have a few words in the body's style."""
        own = sum(len(text.strip()) for style, text in line.runs if self._matches(style))
        return own >= max(1, 0.15 * len(line.text.replace(" ", ""))) or (own >= 4 and self.is_body_size(line))

    def _matches(self, style: Style) -> bool:
        body = self.body
        is_same_size = abs(style.size - body.size) <= _SIZE_TOLERANCE * body.size
        return is_same_size and (style.family, style.bold, style.italic) == (body.family, body.bold, body.italic)

    def is_body_size(self, line: Line) -> bool:
        return abs(line.style.size - self.body.size) <= _SIZE_TOLERANCE * self.body.size

    def could_head(self, line: Line) -> bool:
        """Whether the line is set like a heading. Its neighbours decide whether it is one."""
        if len(line.text.split()) > _MAX_HEADING_WORDS or sum(map(str.isalpha, line.text)) < 3:
            return False
        largest = max(style.size for style, text in line.runs if text.strip())  # small capitals have two sizes
        if largest < (0.75 if line.text.isupper() else 0.87) * self.body.size:
            return False
        if largest < self.body.size - 0.3 and not (line.style.bold or line.text.isupper() or named_role(line.text)):
            return False
        return not self.is_body(line) or (line.text[0].isalnum() and not line.text[0].islower() and _is_named(line))

    def run_in_heading(self, line: Line) -> str:
        """The emphasised words that open a line of running text, as in "**Limitations.** The sample…"."""
        lead = ""
        for style, text in line.runs:
            if self._matches(style) and text.strip():
                break
            lead += text
        lead = tidy(lead)
        rest = line.text[len(lead) :].strip()
        if lead and rest and line.text.startswith(lead):
            return lead if lead[-1] in ".:—" or rest[0] in ".:—–" or rest[0].isupper() else ""
        plain = re.match(r"[A-Z][\w ]{5,24}:|[A-Z][A-Z ]{5,24}[.—]", line.text)
        return plain[0] if plain else ""


def _is_named(line: Line) -> bool:
    """In the body's own style, only a few words that name a section, with no full stop, can be a heading."""
    words = line.text.split()
    if len(words) > 6 or (line.text[-1] in ",;." and len(words) > 2):
        return False
    return named_role(line.text) is not None or (line.text.isupper() and len(line.text) > 8 and line.text[-1] != ".")


def is_prose(line: Line) -> bool:
    return len(_PROSE_WORD.findall(line.text)) >= 4


def typography_of(pages: list[Page]) -> Typography:
    """The body's style is that of most prose before the references."""
    weights: Counter[Style] = Counter()
    for page in pages:
        for line in page.lines:
            if (
                page.number
                and len(line.text) < 30
                and named_role(line.text) is Role.REFERENCES
                and weights.total() > 400
            ):
                return _measured(weights, pages)
            # The first page is mostly abstract, which is often set differently.
            weights[line.style] += len(_PROSE_WORD.findall(line.text)) * (2 if page.number else 1) + is_prose(line)
    return _measured(weights, pages)


def _measured(weights: Counter[Style], pages: list[Page]) -> Typography:
    body = weights.most_common(1)[0][0]
    steps = [
        below.middle - above.middle
        for page in pages
        for above, below in pairwise(line for line in page.lines if line.style == body)
        if 0.8 * body.size < below.middle - above.middle < 3 * body.size
    ]
    return Typography(body, median(steps) if steps else 1.2 * max(body.size, 1))
