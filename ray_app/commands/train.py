"""`epiqal train`"""

from enum import StrEnum
from typing import Annotated

import typer

from epiqal.config import load_config
from epiqal.storage import Location
from epiqal.words import counted
from ray_app.commands.options import Changes, ConfigName
from ray_app.connection import connect
from ray_app.console import results
from ray_app.display import table, watching


class Task(StrEnum):
    EVALUATOR = "evaluator"
    PUBLIC_MODEL = "public-model"


def train(
    task: Annotated[Task, typer.Argument(help="The evaluator scores options; the Public-Model answers items.")],
    data: Annotated[str, typer.Argument(help="A run folder, or any benchmark that has its documents.")],
    config: ConfigName,
    out: Annotated[str, typer.Option(metavar="DIR", help="Where the adapter goes. Give it again to resume.")],
    changes: Changes = None,
) -> None:
    """Train a LoRA adapter, and compare it with its base on held-out articles."""
    settings = load_config(config, changes or [])
    folder = Location.of(out)
    with connect(), watching() as watch:
        from epiqal.training.card import shown
        from pipelines.cluster import ask_a_worker, cluster_nodes, model_files, unshared
        from train.run import lacking
        from train.run import train as run_training

        bases = [spec for name, spec in settings.models.items() if name == settings.training.model]
        faults = unshared(folder, model_files(bases)) + ask_a_worker(lambda: lacking(settings))
        trained = run_training(task.value, Location.of(data), settings, folder, cluster_nodes(), watch, faults)
    title = f"On {counted(trained.data['test'].articles, 'held-out article')}, with 95% intervals"
    compared = table(title, "", "n", "untuned base", "tuned", "difference")
    for row in trained.results:
        compared.add_row(row.measure, str(row.n), shown(row.base), shown(row.tuned), shown(row.gain, signed=True))
    results.print(compared)
    results.print(f"The adapter is in {folder}, with its model card in README.md.", soft_wrap=True)
