"""Find the diseases that an article mentions."""

import re
from collections.abc import Iterator

from epiqal.errors import import_extra
from epiqal.evidence import sentence_spans

WINDOW_TOKENS = 250  # GLiNER reads 384 words and punctuation marks, and silently cuts the rest
_PARENTHESIS = re.compile(r"\(([A-Za-z][A-Za-z0-9-]{1,9})[);,]")


def abbreviations(text: str) -> dict[str, str]:
    """The article's own definitions, such as "long form (LF)", by the method of Schwartz and Hearst (2003)."""
    found: dict[str, str] = {}
    for match in _PARENTHESIS.finditer(text):
        short = match[1]
        if sum(map(str.isupper, short)) < 2:
            continue
        before = re.split(r"[.;:()\n]\s", text[max(match.start() - 150, 0) : match.start()])[-1].split()
        candidate = " ".join(before[-min(len(short) + 5, len(short) * 2) :])
        if long := _long_form(short, candidate):
            found.setdefault(short, long)
    return found


def _long_form(short: str, candidate: str) -> str | None:
    """Match the letters from the right; the first must start a word."""
    place = len(candidate)
    letters = [letter for letter in short.lower() if letter.isalnum()]
    for number, letter in reversed(list(enumerate(letters))):
        place -= 1
        while place >= 0 and (
            candidate[place].lower() != letter or (number == 0 and place > 0 and candidate[place - 1].isalnum())
        ):
            place -= 1
        if place < 0:
            return None
    return candidate[place:]


def windows(text: str) -> Iterator[str]:
    """Whole sentences. Only a sentence longer than a window is split, and then between words."""
    held: list[str] = []
    size = 0
    for span in sentence_spans(text):
        sentence = text[span.start : span.end]
        for piece in [sentence] if _size(sentence) <= WINDOW_TOKENS else sentence.split():
            if held and size + _size(piece) > WINDOW_TOKENS:
                yield " ".join(held)
                held, size = [], 0
            held.append(piece)
            size += _size(piece)
    if held:
        yield " ".join(held)


def _size(text: str) -> int:
    return len(re.findall(r"\w+|\S", text))


class GlinerMentions:
    def __init__(self, model: str, threshold: float) -> None:
        self._model = import_extra("gliner", "gliner").GLiNER.from_pretrained(model).eval()
        self._threshold = threshold

    def find(self, text: str) -> list[str]:
        found = self._model.inference(list(windows(text)), ["disease"], threshold=self._threshold)
        return [entity["text"] for entities in found for entity in entities]
