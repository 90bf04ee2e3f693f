"""The demo's time and memory with and without int8, and how far int8 moves its model's predictions on a real article.

Usage: python -m benchmarks.demo DATA OUT
"""

import sys
import time
from pathlib import Path

import torch
import transformers

from benchmarks.schedules import research_articles
from benchmarks.usage import memory_samples
from epiqal.config import DATA, load_config
from epiqal.engines.cpu_kernels import quantise_linear_layers
from epiqal.storage import Location
from ray_app.connection import connect
from tests.models import DEMO


def time_demo(quantization: str, out: Path) -> float:
    config = load_config("cpu", [f"models.smollm2-1.7b.quantization={quantization}"])
    run, started = Location.of(out / quantization), time.monotonic()
    with memory_samples(with_children=True) as memory, connect():
        from pipelines.build import build
        from pipelines.evaluate import evaluate

        funnel = build([str(DATA / "demo")], config, run, None, lambda progress: None)
        evaluate(run, config, run / "evaluation", [], lambda progress: None)
    seconds = time.monotonic() - started
    print(f"quantization {quantization}: {seconds:.0f} s, {max(memory) / 1e9:.1f} GB, {funnel.kept} items", flush=True)
    return seconds


@torch.inference_mode()
def compare_predictions(text: str) -> None:
    tokens = transformers.AutoTokenizer.from_pretrained(DEMO)(text, return_tensors="pt").input_ids[:, :512]
    model = transformers.AutoModelForCausalLM.from_pretrained(DEMO, dtype="float32")
    whole = model(tokens, labels=tokens)
    quantise_linear_layers(model)
    small = model(tokens, labels=tokens)
    same = (whole.logits.argmax(-1) == small.logits.argmax(-1)).float().mean()
    print(f"perplexity {whole.loss.exp():.2f} in float32, {small.loss.exp():.2f} in int8; same next token {same:.1%}")


def main(data: str, out: str) -> None:
    before, after = (time_demo(quantization, Path(out)) for quantization in ("null", "int8"))
    print(f"int8 takes {1 - after / before:.0%} less time")
    compare_predictions(research_articles(Path(data))[0].text)


if __name__ == "__main__":
    main(*sys.argv[1:])
