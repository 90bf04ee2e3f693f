"""Worked examples for few-shot evaluation, taken from the benchmark's other articles."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from epiqal.errors import UserError
from epiqal.hashing import digest
from epiqal.items import Item
from epiqal.parsing import LETTERS


@dataclass(frozen=True)
class Example:
    article_id: str | None
    passage: str
    question: str
    options: list[str]
    answer: str  # as a model should write it

    @classmethod
    def of(cls, item: Item) -> Self:
        """An item's evidence stands in for its article, where it has any."""
        spans = sorted({(span.start, span.end) for spans in item.evidence for span in spans})
        passage = "\n".join(item.document[start:end] for start, end in spans) or item.document
        answer = ", ".join(LETTERS[place] for place in sorted(set(item.answer))) or "None"
        return cls(item.article_id, passage, item.question, item.options, answer)


@dataclass(frozen=True)
class Examples:
    shots: int = 0
    by_subset: dict[str | None, list[Example]] = field(default_factory=dict)

    @classmethod
    def choose(cls, items: Iterable[Item], shots: int, seed: int) -> Self:
        """A seeded sample of one article more than `shots`, so that every item can be scored without its own."""
        if not shots:
            return cls()
        drawn: dict[str | None, dict[str | None, tuple[str, Example]]] = defaultdict(dict)
        for item in items:
            pool, lot = drawn[item.subset], digest(seed, "example", item.id)
            if item.article_id not in pool or lot < pool[item.article_id][0]:
                pool[item.article_id] = (lot, Example.of(item))
            if len(pool) > shots + 1:
                del pool[max(pool, key=lambda article: pool[article][0])]
        for subset, pool in drawn.items():
            if len(pool) <= shots:
                place = f"subset {subset}" if subset else "the benchmark"
                raise UserError(f"evaluation.shots: {shots} needs {shots + 1} articles, and {place} has {len(pool)}")
        ordered = {subset: sorted(pool.values(), key=lambda entry: entry[0]) for subset, pool in drawn.items()}
        return cls(shots, {subset: [example for _, example in pool] for subset, pool in ordered.items()})

    def shown_with(self, item: Item) -> list[Example]:
        return [each for each in self.by_subset.get(item.subset, []) if each.article_id != item.article_id][
            : self.shots
        ]
