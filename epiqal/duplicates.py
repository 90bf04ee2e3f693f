"""Near-duplicate questions."""

import json
import math
import sqlite3
import weakref

from epiqal.errors import EpiqalError
from epiqal.items import Question
from epiqal.words import overlap, terms

SIMILAR = 0.8  # Jaccard's index of the terms
_TABLES = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE terms (number INTEGER PRIMARY KEY, term TEXT UNIQUE);
    CREATE TABLE seen (scope TEXT, term INTEGER, item TEXT);
    CREATE INDEX by_term ON seen (scope, term);
"""
_ANY_ARTICLE = ""


class NearDuplicates:
    """Two items are near-duplicates if their questions and answers are similar, or their questions in one article.

    Across articles the answers must match too: many studies can fairly be asked the same question.
    """

    def __init__(self) -> None:
        # With no name, SQLite spills to a temporary file, so memory does not grow with the benchmark.
        self._index = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._index.close)
        self._index.executescript(_TABLES)

    def earlier_twin(self, item: Question) -> str | None:
        """The id of an earlier item that this one repeats. An item that repeats none is remembered."""
        try:
            views = self._views(item)
            twin = self._find(views)
            if twin is None:
                self._remember(item.id, views)
        except sqlite3.OperationalError as error:
            raise EpiqalError(f"the temporary folder cannot hold the index of questions: {error}") from None
        return twin

    def _views(self, item: Question) -> dict[str, list[int]]:
        """The item's terms, by the scope in which they are compared.

        Terms are numbered as first seen, and the newest come first. So common ones come last and are not indexed: else
        every pair would be compared.
        """
        stem = terms(item.stems[0].question if item.stems else item.question)
        answers = [item.options[index] for index in item.answer] or item.options
        numbers = {term: self._number(term) for term in dict.fromkeys(stem + terms(" ".join(answers)))}
        views = {_ANY_ARTICLE: sorted(numbers.values(), reverse=True)}
        if item.article_id:
            views[json.dumps(item.article_id)] = sorted({numbers[term] for term in stem}, reverse=True)
        return views

    def _number(self, term: str) -> int:
        known = self._index.execute("SELECT number FROM terms WHERE term = ?", (term,)).fetchone()
        return known[0] if known else self._index.execute("INSERT INTO terms VALUES (NULL, ?)", (term,)).lastrowid or 0

    def _find(self, views: dict[str, list[int]]) -> str | None:
        query = "SELECT item FROM seen WHERE scope = ? AND term = ? ORDER BY rowid"
        for scope, held in views.items():
            for term in _prefix(held):
                for (item,) in self._index.execute(query, (scope, term)):
                    other_id, other = json.loads(item)
                    if overlap(set(held), set(other)) >= SIMILAR:
                        return str(other_id)
        return None

    def _remember(self, item_id: str, views: dict[str, list[int]]) -> None:
        for scope, held in views.items():
            item = json.dumps([item_id, held])
            self._index.executemany(
                "INSERT INTO seen VALUES (?, ?, ?)", [(scope, term, item) for term in _prefix(held)]
            )


def _prefix(held: list[int]) -> list[int]:
    """In any fixed order of terms, two sets this similar share one of their first few; so only those are indexed."""
    return held[: len(held) - math.floor(SIMILAR * len(held)) + 1]
