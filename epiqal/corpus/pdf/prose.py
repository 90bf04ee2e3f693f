"""Join lines into paragraphs, undoing the hyphens that only broke a line."""

import re
from collections.abc import Iterable

from epiqal.corpus.pdf.lines import SOFT_HYPHEN, Line
from epiqal.corpus.pdf.typography import SENTENCE_END, Typography

_WORD = re.compile(r"\w+(?:[-‐]\w+)*")
_BROKEN = re.compile(r"(\w+)[-‐]$")


class Joiner:
    """The article's own words say whether "re-/infection" has a hyphen, in any language."""

    def __init__(self, lines: Iterable[Line]) -> None:
        self._words: set[str] = set()
        after_break = False
        for line in lines:
            words = _WORD.findall(line.text.lower().replace("‐", "-"))
            is_broken = line.text.endswith(("-", "‐", SOFT_HYPHEN))
            self._words.update(words[after_break : len(words) - is_broken])
            after_break = is_broken

    def join(self, lines: list[Line]) -> str:
        parts: list[str] = []
        for line in lines:
            if parts:
                parts[-1] = self._ending(parts[-1], line.text)
            parts.append(line.text)
        return "".join(parts).replace(SOFT_HYPHEN, "")

    def _ending(self, text: str, following: str) -> str:
        broken, rest = _BROKEN.search(text[-60:]), re.match(r"\w+", following)
        if not broken or not rest:
            return text if re.search(rf"{SOFT_HYPHEN}$|\S[–—/]$", text[-2:]) else f"{text} "
        first, second = broken[1].lower(), rest[0].lower()
        if f"{first}-{second}" in self._words:
            return text
        if first + second in self._words:
            return text[:-1]
        is_compound = len(first) > 2 and len(second) > 3 and first in self._words and second in self._words
        return text if is_compound or not (broken[1][-1].islower() and following[0].islower()) else text[:-1]

    def paragraphs(self, lines: list[Line], typography: Typography) -> list[str]:
        groups: list[list[Line]] = []
        for line in lines:
            if groups and not _starts_paragraph(line, groups[-1], typography):
                groups[-1].append(line)
            else:
                groups.append([line])
        return [self.join(group) for group in groups]


def _starts_paragraph(line: Line, paragraph: list[Line], typography: Typography) -> bool:
    last, em = paragraph[-1], typography.body.size
    if not SENTENCE_END.search(last.text) or line.text[0].islower():
        return False
    widest = max(one.right - one.left for one in [*paragraph[-4:], line])
    ends_short = last.right - last.left < widest - em * (len(line.text.split()[0]) * 0.6 + 2)
    if last.page != line.page or not line.middle - last.middle > 0 or not line.overlaps(last.left - 3 * em, last.right):
        return ends_short
    return ends_short or line.left - last.left > 0.6 * em or line.middle - last.middle > 1.3 * typography.leading
