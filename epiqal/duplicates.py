"""Near-duplicate questions."""

import math
from collections import defaultdict

from epiqal.hashing import seed_of
from epiqal.items import Question
from epiqal.words import overlap, terms

SIMILAR = 0.8  # Jaccard's index of the terms


class NearDuplicates:
    """Two items are near-duplicates if their questions and answers are similar, or their questions in one article.

    Across articles the answers must match too: many studies can fairly be asked the same question.
    """

    def __init__(self) -> None:
        self._by_term: dict[tuple[str | None, str], list[tuple[str, set[str]]]] = defaultdict(list)

    def earlier_twin(self, item: Question) -> str | None:
        """The id of an earlier item that this one repeats. An item that repeats none is remembered."""
        stem = set(terms(item.stems[0].question if item.stems else item.question))
        answers = [item.options[index] for index in item.answer] or item.options
        views: dict[str | None, set[str]] = {None: stem | set(terms(" ".join(answers)))}
        if item.article_id:
            views[item.article_id] = stem
        for scope, held in views.items():
            for term in _prefix(held):
                for other_id, other in self._by_term.get((scope, term), ()):
                    if overlap(held, other) >= SIMILAR:
                        return other_id
        for scope, held in views.items():
            for term in _prefix(held):
                self._by_term[scope, term].append((item.id, held))
        return None


def _prefix(held: set[str]) -> list[str]:
    """In any fixed order of terms, two sets this similar share one of their first few; so only those are indexed."""
    return sorted(held, key=seed_of)[: len(held) - math.floor(SIMILAR * len(held)) + 1]
