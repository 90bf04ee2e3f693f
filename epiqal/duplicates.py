"""Near-duplicate questions."""

import math
import zlib
from typing import NamedTuple

from epiqal.items import Question
from epiqal.words import overlap, terms

SIMILAR = 0.8  # Jaccard's index of the terms


class _Seen(NamedTuple):
    id: str
    scope: str | None
    terms: str


class NearDuplicates:
    """Two items are near-duplicates if their questions and answers are similar, or their questions in one article.

    Across articles the answers must match too: many studies can fairly be asked the same question.
    """

    def __init__(self) -> None:
        # Kept small, since the driver holds this for every item: terms are joined, and index keys are checksums.
        self._by_term: dict[int, tuple[_Seen, ...]] = {}

    def earlier_twin(self, item: Question) -> str | None:
        """The id of an earlier item that this one repeats. An item that repeats none is remembered."""
        stem = set(terms(item.stems[0].question if item.stems else item.question))
        answers = [item.options[index] for index in item.answer] or item.options
        views: dict[str | None, set[str]] = {None: stem | set(terms(" ".join(answers)))}
        if item.article_id:
            views[item.article_id] = stem
        keys = {scope: _index_keys(scope, held) for scope, held in views.items()}
        for scope, held in views.items():
            for key in keys[scope]:
                for other in self._by_term.get(key, ()):
                    if other.scope == scope and overlap(held, set(other.terms.split())) >= SIMILAR:
                        return other.id
        for scope, held in views.items():
            seen = (_Seen(item.id, scope, " ".join(held)),)
            for key in keys[scope]:
                self._by_term[key] = self._by_term.get(key, ()) + seen
        return None


def _index_keys(scope: str | None, held: set[str]) -> list[int]:
    """In any fixed order of terms, two sets this similar share one of their first few; so only those are indexed."""
    keys = sorted(zlib.crc32(f"{scope} {term}".encode(errors="replace")) for term in held)
    return keys[: len(held) - math.floor(SIMILAR * len(held)) + 1]
