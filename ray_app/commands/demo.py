"""`epiqal demo`"""

from typing import Annotated

import typer

from epiqal.config import DATA, load_config
from epiqal.items import Item, read_benchmark
from epiqal.storage import Location
from ray_app.commands.build import conclude
from ray_app.connection import connect
from ray_app.console import progress, results
from ray_app.display import show_item, watching
from ray_app.score_display import show_scores

_OPENING = """\
Building a benchmark from three short FICTIONAL articles with {model}, on this machine's CPU.
The first run downloads the model (3.4 GB). After that, expect some minutes."""
_CAVEAT = """\
One small model wrote these items, checked them and answered them, and the articles are invented.
That shows how the pipeline works and that it runs here. It does not give a benchmark to trust:
a model misses its own mistakes, and scores on so few items mean nothing.
For real work use `--config single-gpu` (one 24 GB card) or `two-gpu`, where other models do the checking."""


def demo(out: Annotated[str, typer.Option(metavar="RUN", help="The run folder.")] = "runs/demo") -> None:
    """Build and score a tiny benchmark from fictional sample articles, with a small local model."""
    config = load_config("cpu")
    run = Location.of(out)
    progress.print(_OPENING.format(model=config.models[config.generation.models[0]].model))
    with connect():
        from pipelines.build import build
        from pipelines.evaluate import evaluate

        with watching() as watch:
            funnel = build([str(DATA / "demo")], config, run, None, watch)
            scores = evaluate(run, config, run / "evaluation", [], watch) if funnel.kept else []
    for item in read_benchmark(run, Item) if funnel.kept else ():
        show_item(item)
    results.print()
    conclude(funnel, run)
    results.print()
    show_scores(scores, brief=True)
    results.print(_CAVEAT)
