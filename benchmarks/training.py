"""Train a model on the EpiQAL authors' released items, and set what the items' cues alone would score beside it.

Usage: python -m benchmarks.training {evaluator,public-model} RELEASED_FOLDER OUT [KEY=VALUE]...
"""

import json
import sys
import time
from pathlib import Path

import numpy as np

from epiqal.config import load_config
from epiqal.engines.loading import pin
from epiqal.run_folder import RunFolder
from epiqal.statistics.intervals import share_interval
from epiqal.storage import Location
from epiqal.training.calibration import auroc
from epiqal.training.card import Trained, shown
from epiqal.training.held_out import Figure, bootstrap, compare_answerers, compare_evaluators, put_lessons
from epiqal.training.lessons import Lesson
from epiqal.training.splits import read_split
from epiqal.waves import Runner
from ray_app.connection import connect
from ray_app.display import watching

SETTINGS = ["training.document_tokens=384", "training.test_share=0.3", "training.validation_share=0.1"]
NO_DOCUMENT = "(The article is not shown.)"


def gather_items(released: Path, file: Path) -> None:
    """The three subsets reuse ids. An article that two of them share is known by its opening."""
    rows = [
        json.loads(line)
        for name in sorted(released.glob("items/with_docs_*.jsonl"))
        for line in name.read_text("utf-8").split("\n")
        if line
    ]
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(json.dumps(row | {"id": row["subset"] + row["id"]}) + "\n" for row in rows))


def length_alone(task: str, lessons: list[Lesson]) -> Figure:
    """The evaluator's rival scores an option by its length against its item's mean; the other picks the longest."""
    lengths = [np.array([len(option) for option in lesson.options]) for lesson in lessons]
    if task == "evaluator":
        scores = np.concatenate([each / each.mean() for each in lengths])
        correct = np.array([label.correct for lesson in lessons for label in lesson.labels])
        articles = [lesson.article for lesson in lessons for _ in lesson.options]
        return bootstrap("AUROC", auroc, scores, scores, correct, articles).tuned
    right = [float([each.argmax()] == lesson.answer) for each, lesson in zip(lengths, lessons, strict=True)]
    return Figure(value=np.mean(right), interval=share_interval(right, [lesson.article for lesson in lessons]))


def main(task: str, released: str, out: str, *changes: str) -> None:
    config, adapter = load_config("cpu", [*SETTINGS, *changes]), Location.of(out) / task
    gather_items(Path(released), Path(out) / "items.jsonl")
    started = time.monotonic()
    with connect(), watching() as watch:
        from pipelines.cluster import cluster_nodes
        from train.run import train

        trained: Trained = train(task, Location.of(out) / "items.jsonl", config, adapter, cluster_nodes(), watch)
    print(f"{trained.base_model}: {(time.monotonic() - started) / 60:.1f} minutes", trained.data, trained.validations)
    for row in trained.results:
        print(f"{row.measure} (n={row.n}): base {shown(row.base)}, tuned {shown(row.tuned)}, gain {shown(row.gain)}")

    folder = RunFolder(adapter / "training", "training")
    lessons = [lesson for shard in read_split(folder, "test") for lesson in shard]
    print(f"option length alone: {shown(length_alone(task, lessons))}")
    spec = config.models[config.training.model].model_copy(update={"adapter": adapter.uri})
    runner = Runner(pin("tuned", spec), folder.replies)
    blinded = [lesson.model_copy(update={"document": NO_DOCUMENT}) for lesson in lessons]
    without, whole = (put_lessons(runner, config, trained, [side]) for side in (blinded, lessons))
    if task == "evaluator":
        row = compare_evaluators(without, whole, [trained.calibration] * 2)[0]
    else:
        row = compare_answerers(without, whole)[1]
    print(f"{row.measure} of the tuned model without the document: {shown(row.base)}; it adds {shown(row.gain)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
