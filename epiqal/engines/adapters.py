"""Fetch a LoRA adapter to this machine, and refuse one that does not fit its base.

Left alone, both PEFT and vLLM load a misnamed adapter and then ignore it.
"""

import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from safetensors import SafetensorError

from epiqal.engines.spec import ModelSpec
from epiqal.errors import UserError
from epiqal.storage import Location

_QUANTISED = re.compile(r"^meta-|[-_.](awq|gptq|bnb|quantized|(nv)?fp[48]|int[48]|w\d+a\d+|[48]bit)\b.*")


@contextmanager
def checked_adapter(spec: ModelSpec) -> Iterator[tuple[str, int]]:
    """A local folder that holds `spec.adapter` while the block lasts, and the adapter's highest rank."""
    assert spec.adapter is not None
    source = Location.of(spec.adapter)
    with tempfile.TemporaryDirectory(prefix="epiqal-adapter-") as folder:
        # Always a copy, so that training again into the same folder cannot change a running model.
        for file in source.children():
            if file.name.startswith("adapter_"):
                file.copy_to(Location.of(folder) / file.name)
        try:
            rank = _check_fit(spec, folder)
        except (ValueError, TypeError, KeyError, OSError, SafetensorError) as error:
            cause = " ".join(str(error).split())[:300]
            raise UserError(f"the adapter in {source} does not fit {spec.model}: {cause}") from None
        yield folder, rank


def _check_fit(spec: ModelSpec, folder: str) -> int:
    settings = json.loads((Path(folder) / "adapter_config.json").read_bytes())
    if settings.get("peft_type") != "LORA":
        raise ValueError(f"it is of the type {settings.get('peft_type')}, not LORA")
    if not any(Path(folder).glob("adapter_model.*")):
        raise ValueError("it has no adapter_model.safetensors")
    stored = {name: tuple(tensor.shape) for name, tensor in peft.load_peft_weights(folder, device="cpu").items()}
    config = peft.LoraConfig.from_pretrained(folder)
    config.init_lora_weights, config.base_model_name_or_path = False, spec.model
    base_config = transformers.AutoConfig.from_pretrained(spec.model, revision=spec.revision)
    with torch.device("meta"):
        skeleton: Any = transformers.AutoModelForCausalLM.from_config(base_config)
        tuned = peft.get_peft_model(skeleton, config, low_cpu_mem_usage=True)
    needed = peft.get_peft_model_state_dict(tuned, save_embedding_layers=False)
    allowed = peft.get_peft_model_state_dict(tuned, save_embedding_layers=True) | needed
    if unused := stored.keys() - allowed.keys():
        raise ValueError(f"the model has no place for {min(unused)}")
    if missing := needed.keys() - stored.keys():
        raise ValueError(f"it lacks {min(missing)}")
    for name, shape in stored.items():
        if shape != tuple(allowed[name].shape):
            raise ValueError(f"{name} has the shape {shape}, where {tuple(allowed[name].shape)} is needed")
    if _is_another_model(trained_on := settings.get("base_model_name_or_path") or "", spec.model):
        raise ValueError(f"it was trained on {trained_on}")
    return max([config.r, *(config.rank_pattern or {}).values()])


def _is_another_model(trained_on: str, model: str) -> bool:
    """Only hub names can be compared. A mirror has another owner, and a quantised copy a suffix."""
    if not all(re.fullmatch(r"[\w.-]+/[\w.-]+", name) and not Path(name).exists() for name in (trained_on, model)):
        return False
    return len({_QUANTISED.sub("", name.partition("/")[2].lower()) for name in (trained_on, model)}) > 1
