"""Near-duplicate questions."""

import math

from epiqal.items import Question
from epiqal.words import overlap, terms

SIMILAR = 0.8  # Jaccard's index of the terms


class NearDuplicates:
    """Two items are near-duplicates if their questions and answers are similar, or their questions in one article.

    Across articles the answers must match too: many studies can fairly be asked the same question.
    """

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}  # terms, in the order first seen
        self._by_term: dict[tuple[str | None, int], list[tuple[str, list[int]]]] = {}

    def earlier_twin(self, item: Question) -> str | None:
        """The id of an earlier item that this one repeats. An item that repeats none is remembered."""
        stem = terms(item.stems[0].question if item.stems else item.question)
        answers = [item.options[index] for index in item.answer] or item.options
        views: dict[str | None, list[int]] = {None: self._newest_first(stem + terms(" ".join(answers)))}
        if item.article_id:
            views[item.article_id] = self._newest_first(stem)
        for scope, held in views.items():
            for term in _prefix(held):
                for other_id, other in self._by_term.get((scope, term), ()):
                    if overlap(set(held), set(other)) >= SIMILAR:
                        return other_id
        for scope, held in views.items():
            seen = (item.id, held)
            for term in _prefix(held):
                self._by_term.setdefault((scope, term), []).append(seen)
        return None

    def _newest_first(self, held: list[str]) -> list[int]:
        """Common terms are seen early, so they come last and are not indexed: else every pair would be compared."""
        return sorted({self._numbers.setdefault(term, len(self._numbers)) for term in held}, reverse=True)


def _prefix(held: list[int]) -> list[int]:
    """In any fixed order of terms, two sets this similar share one of their first few; so only those are indexed."""
    return held[: len(held) - math.floor(SIMILAR * len(held)) + 1]
