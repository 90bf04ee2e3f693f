"""Find and read what a report is about."""

from dataclasses import dataclass
from typing import Self

from epiqal.errors import UserError
from epiqal.funnel import Funnel
from epiqal.items import read_benchmark
from epiqal.predictions import Prediction, read_predictions
from epiqal.roles import Builders, kind_of_run, stored_config
from epiqal.run_folder import RunFolder
from epiqal.scoring import Score, score_records
from epiqal.settings import Config
from epiqal.statistics.traits import Traits
from epiqal.storage import Location
from epiqal.stored import read_stored


@dataclass(frozen=True)
class Build:
    folder: RunFolder
    config: Config
    funnel: Funnel

    @classmethod
    def of(cls, run: Location) -> Self:
        folder = RunFolder(run, "build")
        folder.check()
        if (funnel := read_stored(run / "funnel.json", Funnel)) is None:
            raise UserError(f"{run} holds no finished build: run the same `epiqal build` again")
        return cls(folder, stored_config(run), funnel)


@dataclass(frozen=True)
class Source:
    benchmark: Location
    build: Build | None
    evaluation: RunFolder | None  # None also where the predictions were made elsewhere
    items: list[Traits]
    predictions: list[Prediction]
    scores: list[Score]

    @classmethod
    def of(cls, run: Location, answers: Location | None) -> Self:
        kind = kind_of_run(run)
        if kind not in ("build", "evaluation") and run.is_folder() and not (run / "final_qa.json").is_file():
            raise UserError(f"{run} is not the folder of a build or an evaluation")
        build = Build.of(run) if kind == "build" else None
        if answers is None:
            answers = run if kind == "evaluation" else _evaluation_inside(run) if build else None
        evaluation = RunFolder(answers, "evaluation") if answers and kind_of_run(answers) == "evaluation" else None
        if evaluation:
            evaluation.check()
            if not (evaluation.root / "predictions.jsonl").is_file():
                raise UserError(f"{answers} holds no finished evaluation: run the same `epiqal evaluate` again")
        # A build that kept nothing is the one whose funnel is most wanted.
        items = [] if build and not build.funnel.kept else list(read_benchmark(run, Traits))
        predictions, scores = list(read_predictions(answers)) if answers else [], []
        if answers:
            try:
                scores = score_records(items, predictions, str(answers), Builders(build.config if build else None))
            except UserError as error:
                advice = "\nEvaluate this benchmark again, or report on the evaluation's folder by itself."
                raise UserError(f"{error}{advice if build and evaluation else ''}") from None
        return cls(run, build, evaluation, items, predictions, scores)


def _evaluation_inside(run: Location) -> Location | None:
    found = [
        child
        for child in run.children()
        if kind_of_run(child) == "evaluation" and (child / "predictions.jsonl").is_file()
    ]
    if len(found) > 1:
        names = ", ".join(child.name for child in found)
        raise UserError(f"{run} holds several evaluations ({names}): choose one with --predictions")
    return found[0] if found else None
