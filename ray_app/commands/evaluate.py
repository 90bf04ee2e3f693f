"""`epiqal evaluate` and `epiqal score`"""

import json
from typing import Annotated

import typer

from epiqal import scoring
from epiqal.config import load_config
from epiqal.errors import EpiqalError
from epiqal.storage import Location
from ray_app.commands.options import AsJson, Benchmark, Changes, ConfigName
from ray_app.connection import connect
from ray_app.display import watching
from ray_app.score_display import show_scores

Details = Annotated[
    bool, typer.Option("--details", help="Also show every paired test, the breakdowns and the distractors.")
]


def evaluate(
    benchmark: Benchmark,
    config: ConfigName,
    out: Annotated[str, typer.Option(metavar="DIR", help="Where predictions and scores go. Give it again to resume.")],
    model: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Evaluate this model; may be repeated.")
    ] = None,
    changes: Changes = None,
    details: Details = False,
) -> None:
    """Put a benchmark to models, with and without chain of thought, and score them."""
    settings = load_config(config, changes or [])
    with connect(), watching() as watch:
        from pipelines.evaluate import evaluate as run_evaluation

        scores = run_evaluation(Location.of(benchmark), settings, Location.of(out), model or [], watch)
    show_scores(scores, details=details)
    if not any(score.n for score in scores):
        raise EpiqalError(f"no reply could be scored; {Location.of(out) / 'predictions.jsonl'} gives each cause")


def score(
    gold: Benchmark,
    predictions: Annotated[
        str, typer.Argument(help="A JSON-lines file, an evaluation's folder, or the authors' files.")
    ],
    empty_f1: Annotated[int, typer.Option(min=0, max=1, help="The F1 of two empty sets; the paper's is 0.")] = 1,
    details: Details = False,
    as_json: AsJson = False,
) -> None:
    """Score predictions by set F1 and exact match, with intervals and paired tests."""
    scores = scoring.score(gold, predictions, empty_f1=1 if empty_f1 else 0)
    if as_json:
        print(json.dumps([each.model_dump() for each in scores], indent=2))
    else:
        show_scores(scores, details=details)
