"""Time `epiqal evaluate` against lm-eval on our exported task: one model, six items an article, start-up included.

Usage: python -m benchmarks.against_lm_eval DATA {hf,vllm} [ARTICLES]
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.engines import encode
from benchmarks.released import released_items
from benchmarks.schedules import research_articles
from tests.models import CHAT

EPIQAL = [sys.executable, "-m", "ray_app.cli"]
VLLM_ARGS = {"enforce_eager": True, "kv_cache_memory_bytes": 2**31}
# lm-eval's own command line, with vLLM's counts of its prompts' tokens added up.
LM_EVAL_COUNTING = """
import importlib.metadata, os
from unittest import mock
os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"  # as on our side
import vllm
from vllm.platforms import current_platform
version = importlib.metadata.version  # a build of vLLM for CPUs may be installed under another name
with mock.patch("importlib.metadata.version", lambda name: vllm.__version__ if name == "vllm" else version(name)):
    import lm_eval.models.vllm_causallms
from lm_eval.__main__ import cli_evaluate
generate, computed = vllm.LLM.generate, []
def counting(*args, **kwargs):
    outputs = generate(*args, **kwargs)
    computed.extend(len(output.prompt_token_ids) - (output.num_cached_tokens or 0) for output in outputs)
    return outputs
vllm.LLM.generate = counting
cli_evaluate()
print("computed", sum(computed))
"""


def write_items(data: Path, count: int, file: Path) -> None:
    """Released questions and options, on the shortest articles of 2,500 tokens or more."""
    texts = sorted((each.text for each in research_articles(data) if len(encode(each.text)) >= 2500), key=len)[:count]
    questions = iter(released_items(str(data / "released"), "A"))
    with file.open("w") as stream:
        for article, text in enumerate(texts):
            for number, item in zip(range(6), questions, strict=False):
                row = {"id": f"{article}-{number}", "subset": "A", "document": text, "question": item.question}
                print(
                    json.dumps(row | {"options": [each.text for each in item.candidates], "answer": [0]}), file=stream
                )
    print(f"{6 * len(texts)} items on articles of {[len(encode(text)) for text in texts]} tokens")


def timed(*command: object) -> tuple[float, str]:
    started = time.monotonic()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stderr[-3000:])
    return time.monotonic() - started, done.stdout


def main(data: str, backend: str, articles: str = "4") -> None:
    gpus = int(shutil.which("nvidia-smi") is not None)
    with tempfile.TemporaryDirectory() as scratch:
        folder, items = Path(scratch), Path(scratch, "items.jsonl")
        write_items(Path(data), int(articles), items)
        timed(*EPIQAL, "export", items, "--format", "lm-eval", "--out", folder / "task")
        model = {"model": CHAT, "dtype": "float32", "gpus": gpus, "context_tokens": 8192}
        model |= {"engine": "vllm", "engine_args": VLLM_ARGS} if backend == "vllm" else {"engine": "transformers"}
        config = {"models": {"model": model}, "evaluation": {"models": ["model"], "chain_of_thought": "without"}}
        (folder / "config.yaml").write_text(json.dumps(config))

        arguments = {"pretrained": CHAT, "dtype": "float32"}
        if backend == "vllm":
            arguments |= VLLM_ARGS | {"max_model_len": 8192, "enable_prefix_caching": True}
        program = ["-c", LM_EVAL_COUNTING] if backend == "vllm" else ["-m", "lm_eval"]
        options = ["--model", backend, "--model_args", ",".join(f"{key}={value}" for key, value in arguments.items())]
        options += ["--tasks", "epiqal", "--include_path", folder / "task", "--apply_chat_template"]
        options += ["--batch_size", "auto"] if backend == "vllm" else ["--device", "cuda" if gpus else "cpu"]
        theirs, said = timed(sys.executable, *program, *options)
        print(
            f"lm-eval {backend}: {theirs:.0f} s", *(line for line in said.splitlines() if line.startswith("computed"))
        )
        ours, _ = timed(*EPIQAL, "evaluate", items, "--config", folder / "config.yaml", "--out", folder / "ours")
        used = json.loads((folder / "ours/stats.json").read_text())["models"]["model"]
        print(f"ours: {ours:.0f} s, {used['prompt_tokens'] - used['cached_tokens']:,} prompt tokens computed")
        print(f"ours is {theirs / ours:.1f} times faster")


if __name__ == "__main__":
    main(*sys.argv[1:])
