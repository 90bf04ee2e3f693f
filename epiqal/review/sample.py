"""Measure the benchmark's own error rate: reviewers answer a seeded sample blind, then rate it."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Literal

from pydantic import BaseModel

from epiqal.decisions import ReviewRecord
from epiqal.errors import UserError
from epiqal.hashing import digest
from epiqal.items import Gold, Item, read_benchmark
from epiqal.metrics import exact_match
from epiqal.proportions import wilson_interval
from epiqal.review.agreement import ordinal_alpha
from epiqal.review.store import RATINGS, Segment, Store, built_config, segments
from epiqal.storage import Location

Grade = Literal[1, 2, 3]


class Grades(BaseModel):
    correctness: Grade  # 1 says that the label is wrong
    clarity: Grade
    distractors: Grade


class Rating(ReviewRecord):
    """A blind answer, or the grades that follow it. Of several gradings the latest stands; of answers, the first."""

    item_id: str
    fingerprint: str | None
    answer: list[int] | None = None
    grades: Grades | None = None
    label: list[int] | None = None  # what was graded, which the fingerprint does not cover


class SampleCard(BaseModel):
    item_id: str
    subset: str | None
    question: str
    options: list[str]
    document: list[Segment]
    given: list[int] | None  # the reviewer's answer; until there is one, no label or evidence leaves the server
    label: list[int] | None


class SampleResult(BaseModel):
    items: int
    reviewers: int
    label_errors: int
    error_interval: tuple[float, float]
    exact_match: float
    mean_grade: dict[str, float]
    alpha: dict[str, float | None]


class SampleState(BaseModel):
    mode: str = "sample"
    card: SampleCard | None
    decided: int
    remaining: int
    can_undo: bool


class SampleReview:
    """The subsets take turns to give an item, so they get equal shares, and a larger sample contains the smaller."""

    def __init__(self, run: Location, size: int) -> None:
        seed = built_config(run).seed
        by_subset = defaultdict(list)
        for gold in sorted(read_benchmark(run, Gold), key=lambda gold: digest(seed, gold.id, "review")):
            by_subset[gold.subset or ""].append(gold.id)
        rows = itertools.zip_longest(*(by_subset[subset] for subset in sorted(by_subset)))
        order = [item_id for row in rows for item_id in row if item_id][:size]
        chosen = set(order)
        found = {item.id: item for item in read_benchmark(run, Item) if item.id in chosen}
        self._items = {item_id: found[item_id] for item_id in order}
        self._store = Store(run, RATINGS, Rating)

    def _by_reviewer(self) -> tuple[dict[tuple[str, str], list[int]], dict[tuple[str, str], Grades]]:
        """Answers and grades by reviewer and item, less those made on an item that has since changed."""
        answers: dict[tuple[str, str], list[int]] = {}
        grades: dict[tuple[str, str], Grades] = {}
        for rating in self._store.all():
            if rating.item_id in self._items and rating.fingerprint == self._items[rating.item_id].fingerprint:
                if rating.answer is not None:
                    answers.setdefault((rating.reviewer, rating.item_id), rating.answer)
                if rating.grades and rating.label in (None, self._items[rating.item_id].answer):
                    grades[rating.reviewer, rating.item_id] = rating.grades
        return answers, grades

    def state(self, reviewer: str, *, back: bool = False) -> SampleState:
        answers, grades = self._by_reviewer()
        done = [item for item in self._items.values() if (reviewer, item.id) in grades]
        left = [item for item in self._items.values() if (reviewer, item.id) not in grades]
        item = done[-1] if back and done else next(iter(left), None)
        card = None
        if item:
            given = answers.get((reviewer, item.id))
            evidence = [] if given is None else [span for spans in item.evidence for span in spans]
            card = SampleCard(
                item_id=item.id,
                subset=item.subset,
                question=item.question,
                options=item.options,
                document=segments(item.document, evidence),
                given=given,
                label=None if given is None else item.answer,
            )
        return SampleState(card=card, decided=len(done), remaining=len(left), can_undo=bool(done))

    def answer(self, reviewer: str, item_id: str, chosen: list[int]) -> SampleState:
        item = self._item(item_id)
        if not set(chosen) <= set(range(len(item.options))):
            raise UserError("The answer names an option that the item does not have.")
        self._store.add(
            Rating(reviewer=reviewer, item_id=item_id, fingerprint=item.fingerprint, answer=sorted(set(chosen)))
        )
        return self.state(reviewer)

    def grade(self, reviewer: str, item_id: str, grades: Grades, comment: str) -> SampleState:
        item = self._item(item_id)
        if (reviewer, item_id) not in self._by_reviewer()[0]:
            raise UserError("Answer the item before you rate it.")
        self._store.add(
            Rating(
                reviewer=reviewer,
                item_id=item_id,
                fingerprint=item.fingerprint,
                grades=grades,
                label=item.answer,
                comment=comment,
            )
        )
        return self.state(reviewer)

    def _item(self, item_id: str) -> Item:
        if item_id not in self._items:
            raise UserError("This item is not in the sample any more. Reload the page.")
        return self._items[item_id]

    def summary(self) -> dict[str, SampleResult]:
        """By subset and over the whole sample, from the items that someone has rated."""
        answers, grades = self._by_reviewer()
        groups = defaultdict(list)
        for key in grades.keys() & answers.keys():
            groups[self._items[key[1]].subset or "all"].append(key)
        groups["all"] = list(grades.keys() & answers.keys())
        return {
            name: _result(keys, grades, [exact_match(self._items[key[1]].answer, answers[key]) for key in keys])
            for name, keys in sorted(groups.items())
            if keys
        }


def _result(keys: Sequence[tuple[str, str]], grades: dict[tuple[str, str], Grades], right: list[bool]) -> SampleResult:
    """An item's label is in error if at least half of its raters say so."""
    by_item = defaultdict(list)
    for key in keys:
        by_item[key[1]].append(grades[key])
    errors = sum(fmean(each.correctness == 1 for each in given) >= 0.5 for given in by_item.values())
    units = {
        name: [[getattr(each, name) for each in given] for given in by_item.values()] for name in Grades.model_fields
    }
    return SampleResult(
        items=len(by_item),
        reviewers=len({reviewer for reviewer, _ in keys}),
        label_errors=errors,
        error_interval=wilson_interval(errors, len(by_item)),
        exact_match=fmean(right),
        mean_grade={name: fmean(value for unit in given for value in unit) for name, given in units.items()},
        alpha={name: ordinal_alpha(given) for name, given in units.items()},
    )
