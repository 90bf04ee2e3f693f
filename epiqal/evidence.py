"""Find evidence in a document. Evidence is always whole sentences or table rows, as a range of characters."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate

from rapidfuzz import fuzz

from epiqal.article import HEADING_MARK
from epiqal.records import Span
from epiqal.words import numbers, terms, words

_SENTENCE_END = re.compile(r"[.!?][\"”’)\]]*(?:\s*\[[\d,–\-\s\[\]]+\])?\s+(?=[\"“(\[]?[^\W_a-z])")
_ABBREVIATION = re.compile(r"(?:\b(?:al|vs|e\.g|i\.e|Figs?|No|Dr|St|spp?|ca|cf|approx|Ae|An|Cx)|\b[A-Z])$")
_ELLIPSIS = re.compile(r"\s*\[?(?:\.\.\.|…)\]?\s*")
_LEAST_QUOTED_WORDS = 3
_NEAR_QUOTE = 90  # out of 100, by edit distance


def sentence_spans(text: str) -> Iterator[Span]:
    for line in re.finditer(r"[^\n]*\S", text):
        if line[0].startswith(HEADING_MARK):
            continue
        start = 0
        for end in () if " | " in line[0] else _SENTENCE_END.finditer(line[0]):
            if not _ABBREVIATION.search(line[0], max(end.start() - 8, 0), end.start()):
                yield Span(start=line.start() + start, end=line.start() + end.start() + len(end[0].rstrip()))
                start = end.end()
        yield Span(start=line.start() + start, end=line.end())


class Document:
    """A text, indexed by sentence."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __getitem__(self, span: Span) -> str:
        return self.text[span.start : span.end]

    @cached_property
    def sentences(self) -> list[Span]:
        return list(sentence_spans(self.text))

    @cached_property
    def _terms(self) -> list[set[str]]:
        return [set(terms(self[span])) for span in self.sentences]

    @cached_property
    def _worded(self) -> list[str]:
        return [" ".join(words(self[span])) + " " for span in self.sentences]

    @cached_property
    def _folded(self) -> tuple[str, list[int]]:
        """The words alone, and where each sentence starts among them."""
        return " " + "".join(self._worded), list(accumulate(map(len, self._worded), initial=1))

    def opening(self, length: int) -> "Document":
        """The first `length` characters. Where they end with a line, they share this document's index."""
        part = Document(self.text[:length])
        if self.text[length : length + 1] in ("", "\n"):
            part.sentences = [span for span in self.sentences if span.end <= length]
            part._worded = self._worded[: len(part.sentences)]
        return part

    def snap(self, quotes: list[str]) -> list[Span]:
        """The sentences that the quotes come from. A quote may differ a little, but not in its numbers."""
        found = {place for quote in quotes for part in _ELLIPSIS.split(quote) for place in self._locate(part)}
        return [self.sentences[place] for place in sorted(found)]

    def _locate(self, quote: str) -> list[int]:
        if len(quoted := words(quote)) < _LEAST_QUOTED_WORDS:
            return []
        needle = " ".join(quoted)
        folded, starts = self._folded
        if start := folded.find(f" {needle} ") + 1:
            end = start + len(needle)
        else:
            near = fuzz.partial_ratio_alignment(needle, folded, score_cutoff=_NEAR_QUOTE)
            if near is None or len(needle) > len(folded):
                return []
            start, end = near.dest_start, near.dest_end
        # A near match may spill a few letters into a neighbour, which is not evidence for that.
        least = min(12, (end - start) // 3)
        touched = range(max(bisect_right(starts, start) - 1, 0), min(bisect_left(starts, end), len(self.sentences)))
        places = [place for place in touched if min(end, starts[place + 1]) - max(start, starts[place]) >= least]
        return places if numbers(quote) <= numbers(" ".join(self[self.sentences[p]] for p in places)) else []

    def ranked(self, claim: str) -> list[tuple[float, Span]]:
        """Every sentence with the share of the claim's terms that it holds, best first."""
        wanted = set(terms(claim))
        shares = [len(wanted & held) / (len(wanted) or 1) for held in self._terms]
        return sorted(zip(shares, self.sentences, strict=True), key=lambda pair: -pair[0])

    def has_sentence_with(self, claim: str, share: float) -> bool:
        """Whether one sentence holds this share of the claim's terms."""
        if not (wanted := set(terms(claim))):
            return False
        # A term is the start of a word, so a search for it rules out most sentences cheaply.
        found = Counter(place for term in wanted for place, worded in enumerate(self._worded) if term in worded)
        likely = (self.sentences[place] for place, count in found.items() if count / len(wanted) >= share)
        return any(len(wanted & set(terms(self[span]))) / len(wanted) >= share for span in likely)

    def states(self, claim: str) -> bool:
        """Whether the document says this almost word for word."""
        return fuzz.partial_ratio(" ".join(words(claim)), self._folded[0], score_cutoff=_NEAR_QUOTE) > 0
