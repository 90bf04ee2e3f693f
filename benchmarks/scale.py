"""The pipeline's own time and memory: a whole build with an engine that answers at once.

Usage: python -m benchmarks.scale [SIZE]...

The articles are 5,000 made-up words, the median length of the real ones. Three models check, three are the pool, and
all three subsets are built. Each size runs in a fresh process. The CPU time includes the scripted engine's.
"""

import json
import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.usage import cpu_seconds, memory_samples
from epiqal.config import load_config
from epiqal.storage import Location
from ray_app.connection import connect
from tests import scripted

PANEL = ["first", "second", "third"]
SENTENCES = 280


class TimedEngine(scripted.Engine):
    def collect(self):
        started = time.thread_time()
        replies = super().collect()
        with Path(self.spec.engine_args["times"]).open("a") as file:
            file.write(f"{time.thread_time() - started}\n")
        return replies


def config_file(folder: Path) -> Path:
    engine = {"engine": "benchmarks.scale:TimedEngine", "engine_args": {"times": str(folder / "engine-times")}}
    (folder / "glossary.csv").write_text("term,definition\nmarsh fever,An illness of wet places.\n")
    config = {
        "models": {name: {"model": name} | engine for name in PANEL},
        "generation": {"models": PANEL[:1]},
        "checking": {"models": PANEL},
        "difficulty": {"models": PANEL, "glossaries": ["glossary.csv"]},
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    return folder / "config.yaml"


def measure(size: int) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for start in range(0, size, 100):
            articles = (
                scripted.article(number, sentences=SENTENCES) for number in range(start, min(start + 100, size))
            )
            (folder / f"in/{start}.jsonl").parent.mkdir(exist_ok=True)
            (folder / f"in/{start}.jsonl").write_text("".join(each.model_dump_json() + "\n" for each in articles))
        config = load_config(config_file(folder))
        with connect(), memory_samples() as memory:
            from pipelines.build import build

            started, cpu_before = time.monotonic(), cpu_seconds()
            funnel = build([str(folder / "in")], config, Location.of(folder / "run"), None, lambda progress: None)
            wall, cpu = time.monotonic() - started, 1000 * (cpu_seconds() - cpu_before) / size
        engine = 1000 * sum(map(float, (folder / "engine-times").read_text().split())) / size
    return f"{size:8}  {funnel.kept:5}  {wall:6.0f}  {cpu:17.0f}  {engine:18.0f}  {max(memory) / 1e6:16.0f}"


def main(*sizes: str) -> None:
    print("articles  items  wall s  CPU ms an article  of it the engine's  driver's peak MB")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as processes:
        for size in list(map(int, sizes)) or [1000, 10_000]:
            print(processes.submit(measure, size).result(), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
