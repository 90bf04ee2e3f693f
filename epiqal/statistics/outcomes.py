"""Summaries of one run's scored replies."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self

from epiqal.guessing import RULES
from epiqal.metrics import exact_match, set_f1
from epiqal.statistics.intervals import difference_interval, share_interval
from epiqal.statistics.paired import sign_flip_p
from epiqal.statistics.results import Difference, Fooled, Means, Selection
from epiqal.statistics.traits import FACETS, UNKNOWN, Traits


@dataclass(frozen=True, slots=True)
class Outcome:
    item: Traits
    chosen: frozenset[int] | None
    f1: float
    em: float

    @classmethod
    def of(cls, item: Traits, answer: Sequence[int] | set[int] | None, empty_f1: int) -> Self:
        chosen = None if answer is None else frozenset(answer)
        return cls(item, chosen, float(set_f1(item.answer, chosen, empty_f1)), float(exact_match(item.answer, chosen)))


def means(outcomes: Sequence[Outcome]) -> Means:
    if not outcomes:
        return Means(n=0)
    articles = [outcome.item.article for outcome in outcomes]
    f1, em = [outcome.f1 for outcome in outcomes], [outcome.em for outcome in outcomes]
    return Means(
        n=len(outcomes),
        f1=fmean(f1),
        em=fmean(em),
        f1_interval=share_interval(f1, articles),
        em_interval=share_interval(em, articles),
    )


def difference(pairs: Sequence[tuple[Outcome, Outcome]]) -> Difference:
    """The first of each pair less the second. `p_corrected` is that of a family of one."""
    articles = [first.item.article for first, _ in pairs]
    f1, em = [first.f1 - second.f1 for first, second in pairs], [first.em - second.em for first, second in pairs]
    p = sign_flip_p(em, articles)
    return Difference(
        n=len(pairs),
        f1=fmean(f1),
        em=fmean(em),
        f1_interval=difference_interval(f1, articles),
        em_interval=difference_interval(em, articles),
        wins=em.count(1),
        losses=em.count(-1),
        p=p,
        p_corrected=p,
    )


def selection(outcomes: Sequence[Outcome]) -> Selection | None:
    sizes = [(len(each.chosen), len(set(each.item.answer))) for each in outcomes if each.chosen is not None]
    if not sizes:
        return None
    return Selection(
        picked=fmean(picked for picked, _ in sizes),
        correct=fmean(correct for _, correct in sizes),
        over=fmean(picked > correct for picked, correct in sizes),
    )


def breakdowns(outcomes: Sequence[Outcome]) -> dict[str, dict[str, Means]]:
    """A facet that no item has is left out."""
    found = {}
    for facet, value_of in FACETS.items():
        parts = defaultdict(list)
        for outcome in outcomes:
            parts[value_of(outcome.item) or UNKNOWN].append(outcome)
        if parts.keys() - {UNKNOWN}:
            found[facet] = {value: means(parts[value]) for value in sorted(parts)}
    return found


def distractors(outcomes: Sequence[Outcome]) -> dict[str, Fooled]:
    """By kind, over the replies that could be read."""
    offers: dict[str, list[tuple[bool, str]]] = defaultdict(list)
    for outcome in outcomes:
        for place, kind in enumerate(outcome.item.kinds):
            if kind and outcome.chosen is not None and place not in outcome.item.answer:
                offers[kind].append((place in outcome.chosen, outcome.item.article))
    found = {}
    for kind in sorted(offers):
        picks, articles = zip(*offers[kind], strict=True)
        found[kind] = Fooled(offered=len(picks), picked=sum(picks), interval=share_interval(picks, articles))
    return found


def guessing(items: Sequence[Traits], empty_f1: int) -> dict[str, Means]:
    """The audit's rules, each at its expected score. They need every item's options."""
    if not items or not all(item.options for item in items):
        return {}

    def expected(item: Traits, guesses: list[set[int]]) -> Outcome:
        each = [Outcome.of(item, guess, empty_f1) for guess in guesses]
        return Outcome(item, None, fmean(one.f1 for one in each), fmean(one.em for one in each))

    return {
        name: means([expected(item, rule(item.question or "", item.options)) for item in items])
        for name, rule in RULES.items()
    }
