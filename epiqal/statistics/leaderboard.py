"""Score one subset's runs, and set them against one another."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from epiqal.predictions import Prediction, RunKey
from epiqal.statistics import outcomes
from epiqal.statistics.outcomes import Outcome
from epiqal.statistics.paired import SIGNIFICANCE, holm, letter_groups
from epiqal.statistics.results import Difference, Interval, Score, Standing
from epiqal.statistics.traits import Traits

_LEFT_OUT = ("too_long", "failed")


@dataclass
class _Entry:
    score: Score
    scored: dict[str, Outcome]  # by item


def score_subset(
    items: Sequence[Traits], runs: Mapping[RunKey, Mapping[str, Prediction]], empty_f1: int
) -> list[Score]:
    entries = [entry for key, run in runs.items() if (entry := _entry(items, key, run, empty_f1))]
    shipped = [entry for entry in entries if entry.score.round is None]
    for cot in (False, True):
        board = [entry for entry in shipped if entry.score.cot == cot and entry.scored]
        shared = [item for item in items if all(item.id in entry.scored for entry in board)]
        rules = outcomes.guessing(shared or items, empty_f1) if board else {}
        for entry in board:
            entry.score.guessing = rules
        if shared:
            _rank(board, [item.id for item in shared])
    _weigh_chain_of_thought(shipped)
    return [entry.score for entry in entries]


def _entry(items: Sequence[Traits], key: RunKey, run: Mapping[str, Prediction], empty_f1: int) -> _Entry | None:
    pairs = [(item, run[item.id]) for item in items if item.id in run]
    if key.round is not None and not pairs:
        return None
    counts = Counter(str(prediction.status) for _, prediction in pairs)
    # Versions are put only to the items that have them all, so the rest are not missing.
    counts += Counter(missing=len(items) - len(pairs) if key.round is None else 0)
    scored = [Outcome.of(item, given.answer, empty_f1) for item, given in pairs if given.status not in _LEFT_OUT]
    means = outcomes.means(scored)
    score = Score(
        **dict(means),
        model=key.model,
        cot=key.cot,
        round=key.round,
        subset=items[0].subset,
        counts=dict(sorted(counts.items())),
        marks=sorted({mark for _, prediction in pairs for mark in prediction.marks}),
        gap=None if means.f1 is None or means.em is None else means.f1 - means.em,
        selection=outcomes.selection(scored),
    )
    if key.round is None:
        score.breakdowns, score.distractors = outcomes.breakdowns(scored), outcomes.distractors(scored)
    return _Entry(score, {outcome.item.id: outcome for outcome in scored})


def _rank(board: Sequence[_Entry], ids: Sequence[str]) -> None:
    em = {entry.score.model: fmean(entry.scored[id_].em for id_ in ids) for entry in board}
    board = sorted(board, key=lambda entry: -em[entry.score.model])
    pairs = list(itertools.combinations(range(len(board)), 2))
    tests = [_difference(board[better], board[worse], ids) for better, worse in pairs]
    _correct(tests)
    different = [pair for pair, test in zip(pairs, tests, strict=True) if test.p_corrected < SIGNIFICANCE]
    against: list[dict[str, Difference]] = [{} for _ in board]
    for (better, worse), test in zip(pairs, tests, strict=True):
        against[better][board[worse].score.model] = test
        against[worse][board[better].score.model] = _reversed(test)
    for place, (entry, groups) in enumerate(zip(board, letter_groups(len(board), different), strict=True)):
        rank = 1 + sum(worse == place for _, worse in different)
        entry.score.standing = Standing(
            n=len(ids), em=em[entry.score.model], rank=rank, groups=groups, against=against[place]
        )


def _weigh_chain_of_thought(entries: Sequence[_Entry]) -> None:
    direct = {entry.score.model: entry for entry in entries if not entry.score.cot}
    for entry in entries:
        other = direct.get(entry.score.model)
        if entry.score.cot and other and (ids := [id_ for id_ in entry.scored if id_ in other.scored]):
            entry.score.cot_effect = _difference(entry, other, ids)
    _correct([entry.score.cot_effect for entry in entries if entry.score.cot_effect])


def _difference(first: _Entry, second: _Entry, ids: Sequence[str]) -> Difference:
    return outcomes.difference([(first.scored[id_], second.scored[id_]) for id_ in ids])


def _correct(family: Sequence[Difference]) -> None:
    for test, corrected in zip(family, holm([test.p for test in family]), strict=True):
        test.p_corrected = corrected


def _reversed(test: Difference) -> Difference:
    def negated(interval: Interval | None) -> Interval | None:
        return interval and (-interval[1], -interval[0])

    intervals = {"f1_interval": negated(test.f1_interval), "em_interval": negated(test.em_interval)}
    # Subtracted, since negating would make -0.0 of a tie.
    means = {"f1": 0 - test.f1, "em": 0 - test.em}
    return test.model_copy(update=means | intervals | {"wins": test.losses, "losses": test.wins})
