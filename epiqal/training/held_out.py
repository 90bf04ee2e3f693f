"""Put held-out lessons to a model through its real engine, and compare the tuned model with its base."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from pydantic import BaseModel

from epiqal.adapter_info import AdapterInfo, Calibration
from epiqal.answering import answer
from epiqal.asking import Asker, Failure
from epiqal.errors import EpiqalError
from epiqal.evaluator import log_odds
from epiqal.metrics import exact_match, set_f1
from epiqal.prompting import Prompts
from epiqal.settings import Config
from epiqal.statistics.intervals import difference_interval, share_interval
from epiqal.statistics.results import Interval
from epiqal.training import calibration
from epiqal.training.calibration import Flags, Floats
from epiqal.training.encoding import passages_of
from epiqal.training.lessons import Label, Lesson
from epiqal.waves import Runner, Stage

_RESAMPLES = 1000
_FEWEST_TO_RESAMPLE = 5  # articles
Measure = Callable[[Floats, Flags], float | None]


class Outcome(BaseModel):
    """What a model made of one lesson."""

    id: str
    article: str
    labels: list[Label]
    given: bool = True  # false if it was too long for the model, or the call failed
    log_odds: list[float] = []
    chosen: list[int] | None = None


class Figure(BaseModel):
    value: float | None
    interval: Interval | None = None


class Comparison(BaseModel):
    measure: str
    n: int
    base: Figure
    tuned: Figure
    gain: Figure


def put_lessons(runner: Runner, config: Config, info: AdapterInfo, shards: Iterable[list[Lesson]]) -> list[Outcome]:
    asker = Asker(config, Prompts(info.prompts), runner.model)

    def put(lesson: Lesson) -> Stage[Outcome]:
        outcome = Outcome(id=lesson.id, article=lesson.article, labels=lesson.labels)
        passages = passages_of(lesson, info)
        if info.task == "evaluator":
            odds = yield from log_odds(info, passages, lesson.question, lesson.options)
            outcome.given, outcome.log_odds = (False, []) if isinstance(odds, Failure) else (True, odds)
        else:
            said = yield from answer(asker, lesson.id, passages, lesson.question, lesson.options)
            outcome.given, outcome.chosen = said.status not in ("too_long", "failed"), said.chosen
        return outcome

    return [outcome for shard in shards for outcome in runner.run([(each.article, put(each)) for each in shard])]


def paired(base: Sequence[Outcome], tuned: Sequence[Outcome]) -> tuple[list[Outcome], list[Outcome]]:
    """Only the lessons that both could be given."""
    both = [(one, other) for one, other in zip(base, tuned, strict=True) if one.given and other.given]
    return [one for one, _ in both], [other for _, other in both]


def calibrate(validation: Sequence[Outcome]) -> Calibration:
    odds, correct, _ = _options(validation, lambda label: label.correct)
    if correct.all() or not correct.any():
        raise EpiqalError("the validation items that could be scored are of one class, so there is no calibration")
    return calibration.fit_calibration(odds, correct)


def compare_evaluators(
    base: Sequence[Outcome], tuned: Sequence[Outcome], calibrations: Sequence[Calibration]
) -> list[Comparison]:
    measures: list[tuple[str, Measure, Callable[[Label], bool | None]]] = [
        ("AUROC", calibration.auroc, lambda label: label.correct),
        ("balanced accuracy", calibration.balanced_accuracy, lambda label: label.correct),
        ("calibration error", calibration.calibration_error, lambda label: label.correct),
        ("agreement with the checking group", calibration.agreement, lambda label: label.group),
        ("agreement with people", calibration.agreement, lambda label: label.person),
    ]
    comparisons = []
    for name, measure, truth in measures:
        sides = []
        for outcomes, scaling in zip(paired(base, tuned), calibrations, strict=True):
            odds, correct, articles = _options(outcomes, truth)
            sides.append(np.array([scaling.probability(each) for each in odds]))
        comparisons.append(bootstrap(name, measure, sides[0], sides[1], correct, articles))
    return comparisons


def compare_answerers(base: Sequence[Outcome], tuned: Sequence[Outcome]) -> list[Comparison]:
    base, tuned = paired(base, tuned)
    articles = [outcome.article for outcome in base]
    gold = [[place for place, label in enumerate(outcome.labels) if label.correct] for outcome in base]

    def figure(values: Floats, interval: Callable[[Floats, list[str]], Interval | None]) -> Figure:
        return Figure(value=values.mean() if len(values) else None, interval=interval(values, articles))

    def compare(name: str, metric: Callable[[list[int], list[int] | None], object]) -> Comparison:
        before, after = (
            np.array([metric(key, outcome.chosen) for key, outcome in zip(gold, side, strict=True)], dtype=np.float64)
            for side in (base, tuned)
        )
        return Comparison(
            measure=name,
            n=len(gold),
            base=figure(before, share_interval),
            tuned=figure(after, share_interval),
            gain=figure(after - before, difference_interval),
        )

    return [compare("F1", set_f1), compare("exact match", exact_match)]


def bootstrap(
    name: str, measure: Measure, base: Floats, tuned: Floats, correct: Flags, articles: list[str]
) -> Comparison:
    """Percentile intervals from resampling whole articles, the same ones for both models."""
    places = defaultdict(list)
    for place, article in enumerate(articles):
        places[article].append(place)
    groups, random = list(places.values()), np.random.default_rng(0)

    def measured(rows: Sequence[int]) -> list[float]:
        taken = np.array(rows, dtype=int)
        before, after = measure(base[taken], correct[taken]), measure(tuned[taken], correct[taken])
        return [] if before is None or after is None else [before, after, after - before]

    resamples = _RESAMPLES if len(groups) >= _FEWEST_TO_RESAMPLE else 0
    draws = (random.integers(len(groups), size=len(groups)) for _ in range(resamples))
    samples = [found for draw in draws if (found := measured([row for group in draw for row in groups[group]]))]
    figures = [Figure(value=None)] * 3
    for column, value in enumerate(measured(range(len(articles)))):
        ends = np.quantile([sample[column] for sample in samples], [0.025, 0.975]) if samples else None
        figures[column] = Figure(value=value, interval=None if ends is None else (ends[0], ends[1]))
    return Comparison(measure=name, n=len(articles), base=figures[0], tuned=figures[1], gain=figures[2])


def _options(outcomes: Sequence[Outcome], truth: Callable[[Label], bool | None]) -> tuple[Floats, Flags, list[str]]:
    """The log-odds, label and article of each option that `truth` has a word on."""
    rows = [
        (odds, correct, outcome.article)
        for outcome in outcomes
        if outcome.given
        for odds, label in zip(outcome.log_odds, outcome.labels, strict=True)
        if (correct := truth(label)) is not None
    ]
    return np.array([row[0] for row in rows]), np.array([row[1] for row in rows], dtype=bool), [row[2] for row in rows]
