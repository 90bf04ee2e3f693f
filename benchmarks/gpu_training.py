"""On one GPU, with random weights: the memory that the GPU configs' training takes, and what sharing a document saves.

Usage: python -m benchmarks.gpu_training
"""

import gc
import tempfile
import time

import torch
import transformers

from epiqal.config import load_config
from epiqal.engines.spec import ModelSpec
from epiqal.training.encoding import Example
from tests.servers import free_port
from train.strategies import Ddp

_SHARED = {"num_hidden_layers": 36, "num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 151936}
SHAPES = {  # of Qwen3-4B and Qwen3-8B
    "single-gpu": _SHARED | {"hidden_size": 2560, "intermediate_size": 9728, "tie_word_embeddings": True},
    "two-gpu": _SHARED | {"hidden_size": 4096, "intermediate_size": 12288},
}
OPTIONS, OPTION_TOKENS = 8, 40


def seconds(strategy: Ddp, examples: list[Example]) -> float:
    started = time.monotonic()
    for example in examples:
        strategy.learn(example, 1, last=example is examples[-1])
    torch.cuda.synchronize()
    return time.monotonic() - started


def measure(name: str) -> None:
    settings = load_config(name).training
    with tempfile.TemporaryDirectory() as folder:
        with torch.device("cuda"):
            config = transformers.Qwen3Config(**SHAPES[name])
            transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        strategy = Ddp(ModelSpec(model=folder), settings, 0, torch.device("cuda", 0))
    document = list(range(100, 100 + settings.document_tokens))
    prompts, reply = [document + [option] * OPTION_TOKENS for option in range(OPTIONS)], [{1: 1.0}, {2: 1.0}]
    shared, apart = [Example.of(prompts, [reply] * OPTIONS)], [Example.of([prompt], [reply]) for prompt in prompts]
    seconds(strategy, [*shared, apart[0]])  # warms the kernels
    ratio = seconds(strategy, apart) / seconds(strategy, shared)
    print(
        f"{name}, {torch.cuda.get_device_name()}, {len(document)} tokens: "
        f"{torch.cuda.max_memory_reserved() / 1e9:.1f} GB at the peak; {ratio:.1f} times faster when shared"
    )


if __name__ == "__main__":
    torch.distributed.init_process_group("nccl", f"tcp://127.0.0.1:{free_port()}", rank=0, world_size=1)
    for config_name in SHAPES:
        measure(config_name)
    torch.distributed.destroy_process_group()
