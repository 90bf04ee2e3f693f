"""Score predictions against a benchmark's answers."""

import os
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from epiqal.errors import UserError
from epiqal.items import read_benchmark
from epiqal.predictions import Prediction, RunKey, read_predictions
from epiqal.roles import Builders
from epiqal.statistics.results import Score
from epiqal.statistics.traits import Traits
from epiqal.storage import Location

__all__ = ["Score", "score", "score_records"]


def score(
    gold: str | os.PathLike[str], predictions: str | os.PathLike[str], *, empty_f1: Literal[0, 1] = 1
) -> list[Score]:
    """Set F1 and exact match by model, chain of thought and subset. `empty_f1` is the F1 of two empty sets."""
    benchmark, answers = Location.of(gold), Location.of(predictions)
    return score_records(
        read_benchmark(benchmark, Traits), read_predictions(answers), str(answers), Builders.of(benchmark), empty_f1
    )


def score_records(
    gold: Iterable[Traits], predictions: Iterable[Prediction], source: str, builders: Builders, empty_f1: int = 1
) -> list[Score]:
    from epiqal.statistics.leaderboard import score_subset  # scipy would slow every other command's start

    items = {item.id: item for item in gold}
    runs: dict[RunKey, dict[str, Prediction]] = defaultdict(dict)
    roles: dict[str, list[str]] = {}
    for prediction in predictions:
        run = runs[prediction.run]
        if fault := _fault(prediction, items.get(prediction.id), run):
            raise UserError(f"{source}: the prediction of {prediction.model} for item {prediction.id} {fault}")
        run[prediction.id] = prediction.model_copy(update={"reply": None})
        if prediction.roles is not None:
            roles[prediction.model] = prediction.roles
    if not runs:
        raise UserError(f"{source} holds no predictions")
    generators = {item.generator for item in items.values()}
    for model in {key.model for key in runs} - roles.keys():
        roles[model] = sorted({*builders.roles_of_name(model), *(["generator"] if model in generators else [])})
    subsets: dict[str | None, list[Traits]] = defaultdict(list)
    for item in items.values():
        subsets[item.subset].append(item)
    ordered = {key: runs[key] for key in sorted(runs, key=_order)}
    scores = [each for name in sorted(subsets, key=str) for each in score_subset(subsets[name], ordered, empty_f1)]
    for each in scores:
        each.roles = roles[each.model]
    return sorted(scores, key=_order)


def _order(run: RunKey | Score) -> tuple[str, bool, int]:
    return run.model, run.cot, -1 if run.round is None else run.round


def _fault(prediction: Prediction, item: Traits | None, run: dict[str, Prediction]) -> str | None:
    if item is None:
        return "has no item in the benchmark"
    if prediction.id in run:
        return "is given twice"
    if prediction.fingerprint and item.fingerprint and prediction.fingerprint != item.fingerprint:
        return "has another fingerprint: the item has changed since it was answered"
    return None
