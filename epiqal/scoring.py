"""Score predictions against a benchmark's answers."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Literal, Self

from pydantic import BaseModel, StrictInt, model_validator

from epiqal.errors import UserError
from epiqal.items import Gold, Versioned, read_benchmark
from epiqal.metrics import exact_match, set_f1
from epiqal.records import Status
from epiqal.storage import Location
from epiqal.textfiles import read_jsonl

_LEFT_OUT = ("too_long", "failed")


class Prediction(Versioned):
    id: str
    model: str
    cot: bool = False
    answer: list[StrictInt] | None
    status: Status | None = None
    fingerprint: str | None = None
    round: int | None = None  # set only on an answer to one of the stem's versions
    marks: list[str] = []
    reply: str | None = None

    @model_validator(mode="after")
    def _settle_status(self) -> Self:
        implied: Status = "unparsed" if self.answer is None else "answered" if self.answer else "abstained"
        self.status = self.status or implied
        if self.status not in ("answered", "abstained"):
            self.answer = None
        elif self.status != implied:
            raise ValueError(f"the status `{self.status}` does not go with the answer {self.answer}")
        return self


class Score(BaseModel):
    """`n` counts the replies that were scored. Where there are none, `f1` and `em` are null."""

    model: str
    cot: bool
    subset: str | None
    n: int
    f1: float | None
    em: float | None
    counts: dict[str, int]
    marks: list[str] = []
    round: int | None = None


def score(
    gold: str | os.PathLike[str], predictions: str | os.PathLike[str], *, empty_f1: Literal[0, 1] = 1
) -> list[Score]:
    """Set F1 and exact match by model, chain of thought and subset. `empty_f1` is the F1 of two empty sets."""
    file = Location.of(predictions)
    file = file / "predictions.jsonl" if file.is_folder() else file
    return score_records(read_benchmark(Location.of(gold), Gold), read_jsonl(file, Prediction), str(file), empty_f1)


def score_records(
    gold: Iterable[Gold], predictions: Iterable[Prediction], source: str, empty_f1: int = 1
) -> list[Score]:
    items = {item.id: item for item in gold}
    runs: dict[tuple[str, bool, int | None], dict[str, Prediction]] = defaultdict(dict)
    for prediction in predictions:
        run = runs[prediction.model, prediction.cot, prediction.round]
        if fault := _fault(prediction, items.get(prediction.id), run):
            raise UserError(f"{source}: the prediction of {prediction.model} for item {prediction.id} {fault}")
        run[prediction.id] = prediction.model_copy(update={"reply": None})
    if not runs:
        raise UserError(f"{source} holds no predictions")
    subsets: dict[str | None, list[Gold]] = defaultdict(list)
    for item in items.values():
        subsets[item.subset].append(item)
    scores = []
    for (model, cot, version), run in sorted(runs.items(), key=lambda entry: (*entry[0][:2], entry[0][2] or 0)):
        for subset in sorted(subsets, key=str):
            pairs = [(item, run[item.id]) for item in subsets[subset] if item.id in run]
            if version is not None and not pairs:
                continue
            counts = Counter(str(prediction.status) for _, prediction in pairs)
            # Versions are put only to the items that have them all, so the rest are not missing.
            counts += Counter(missing=len(subsets[subset]) - len(pairs) if version is None else 0)
            scored = [(item.answer, given.answer) for item, given in pairs if given.status not in _LEFT_OUT]
            n = len(scored)
            scores.append(
                Score(
                    model=model,
                    cot=cot,
                    subset=subset,
                    round=version,
                    n=n,
                    f1=float(sum(set_f1(*pair, empty_f1) for pair in scored) / n) if n else None,
                    em=sum(exact_match(*pair) for pair in scored) / n if n else None,
                    counts=dict(sorted(counts.items())),
                    marks=sorted({mark for _, prediction in pairs for mark in prediction.marks}),
                )
            )
    return scores


def _fault(prediction: Prediction, item: Gold | None, run: dict[str, Prediction]) -> str | None:
    if item is None:
        return "has no item in the benchmark"
    if prediction.id in run:
        return "is given twice"
    if prediction.fingerprint and item.fingerprint and prediction.fingerprint != item.fingerprint:
        return "has another fingerprint: the item has changed since it was answered"
    return None
