"""Time our build and the paper's schedule on real vLLM, with fixed reply lengths and replayed decisions.

Usage: python -m benchmarks.wall_time DATA [SUBSETS]

SmolLM2-135M plays a panel of one generator, two checkers and a pool of one. Each load is a fresh process on both sides.
"""

import multiprocessing
import os
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.engines import FixedLengthVllm, encode
from benchmarks.schedules import Load, our_config, papers_loads, replay_of, research_articles
from epiqal.engines.base import generate
from epiqal.engines.spec import ModelSpec
from epiqal.run_folder import RunFolder
from epiqal.storage import Location
from ray_app.connection import connect
from tests.models import CHAT

SPEC = ModelSpec(
    model=CHAT,
    engine="benchmarks.engines:FixedLengthVllm",
    gpus=int(shutil.which("nvidia-smi") is not None),
    cpus=multiprocessing.cpu_count(),
    dtype="float32",
    context_tokens=8192,
    engine_args={"enforce_eager": True, "kv_cache_memory_bytes": 2**31},
)
PANEL = ["generation.models=Qwen3-8B", "checking.models=Qwen3-8B,Qwen3-32B", "difficulty.models=Qwen3-32B"]


def serve_load(load: Load) -> float:
    """Gives the seconds after loading. Of three repeats, vLLM computes the shared prompt once."""
    engine = FixedLengthVllm(SPEC)
    started = time.monotonic()
    for stage in load:
        generate(engine, stage)
    seconds = time.monotonic() - started
    engine.close()
    return seconds


def main(data: str, subsets: str = "A,B,C") -> None:
    os.environ.setdefault("VLLM_LOGGING_LEVEL", "ERROR")
    released = str(Path(data, "released").absolute())
    long_enough = [each for each in research_articles(Path(data)) if each.withheld and len(encode(each.text)) >= 2500]
    articles = sorted(long_enough, key=lambda article: len(encode(article.text)))[:2]
    print(f"subsets {subsets}; articles of {[len(encode(article.text)) for article in articles]} tokens")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        config = our_config(folder, f"subsets={subsets}", *PANEL)
        models = {
            name: SPEC.model_copy(
                update={"engine_args": SPEC.engine_args | {"replay": replay_of(config, name, released)}}
            )
            for name in config.models
        }
        (folder / "articles.jsonl").write_text("".join(article.model_dump_json() + "\n" for article in articles))
        started, run = time.monotonic(), Location.of(folder / "run")
        with connect():
            from pipelines.build import build

            config = config.model_copy(update={"models": models})
            funnel = build([str(folder / "articles.jsonl")], config, run, None, lambda progress: None)
        ours = time.monotonic() - started
        used = RunFolder(run, "build").invocations()[-1].models.values()
        ours_loaded = sum(each.seconds - each.load_seconds for each in used)
        print(
            f"ours: {ours:.0f} s, {ours_loaded:.0f} s of it in loaded models; {funnel.kept} items; {len(used)} models",
            flush=True,
        )

    started = time.monotonic()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as processes:
        loaded = list(processes.map(serve_load, papers_loads(config, articles, released)))
    papers = time.monotonic() - started
    print(f"paper: {papers:.0f} s, {sum(loaded):.0f} s of it in loaded models; {len(loaded)} loads")
    print(f"ours is {papers / ours:.1f} times faster; {sum(loaded) / ours_loaded:.1f} times with start-up left out")


if __name__ == "__main__":
    main(*sys.argv[1:])
