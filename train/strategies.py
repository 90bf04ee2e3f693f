"""One worker's copy of the model and its optimiser, under DDP or under DeepSpeed's ZeRO."""

import os
import sysconfig
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from safetensors.torch import load_file, save_file
from torch import distributed
from transformers.integrations.deepspeed import HfDeepSpeedConfig

from epiqal.engines.kv_cache import can_share
from epiqal.engines.spec import ModelSpec
from epiqal.errors import import_extra
from epiqal.settings import Training
from epiqal.training.encoding import Example
from train.loss import summed_loss

_MAX_GRADIENT_NORM = 1.0


class Strategy(ABC):
    """Every worker has to make the same calls in the same order."""

    def __init__(self, spec: ModelSpec, settings: Training, seed: int, device: torch.device) -> None:
        self.device = device
        self._dtype = _dtype(settings, device)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        base: Any = transformers.AutoModelForCausalLM.from_pretrained(
            spec.model, revision=spec.revision, dtype=self._dtype
        )
        self._can_share = can_share(base)
        if settings.gradient_checkpointing:
            # ZeRO-3 has freed the frozen weights by the time the other kind compares them.
            enable = getattr(base, "activation_checkpointing_enable", base.gradient_checkpointing_enable)  # renamed
            enable({"use_reentrant": settings.strategy == "zero3"})
            base.enable_input_require_grads()
        torch.manual_seed(seed)
        lora = peft.LoraConfig(
            task_type="CAUSAL_LM",
            r=settings.lora_rank,
            lora_alpha=2 * settings.lora_rank,
            target_modules="all-linear",
            revision=spec.revision,
        )
        self._tuned: Any = peft.get_peft_model(base, lora)
        self._trained = {name: each for name, each in self._tuned.named_parameters() if each.requires_grad}
        self._optimiser = torch.optim.AdamW(self._trained.values(), lr=settings.learning_rate, weight_decay=0)

    def set_learning_rate(self, rate: float) -> None:
        for group in self._optimiser.param_groups:
            group["lr"] = rate

    @abstractmethod
    def learn(self, example: Example, scale: float, *, last: bool) -> float:
        """Add the gradient of `scale` times the example's loss. After the `last`, average over workers and step."""

    @abstractmethod
    def measure(self, example: Example) -> float: ...

    @abstractmethod
    def save_state(self, folder: Path) -> None: ...

    @abstractmethod
    def load_state(self, folder: Path) -> None: ...

    def save_adapter(self, folder: Path) -> None:
        with self._gathered():
            if distributed.get_rank() == 0:
                weights = {name: each.detach().cpu().clone() for name, each in self._trained.items()}
                self._tuned.save_pretrained(folder, state_dict=weights, save_embedding_layers=False)

    def _gathered(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def _loss(self, model: Any, example: Example) -> torch.Tensor:
        self._tuned.train(torch.is_grad_enabled())
        return summed_loss(model, example, self.device, can_share=self._can_share)


class Ddp(Strategy):
    """In bfloat16, the frozen weights and the arithmetic are; the adapter and its optimiser stay in float32."""

    def __init__(self, spec: ModelSpec, settings: Training, seed: int, device: torch.device) -> None:
        super().__init__(spec, settings, seed, device)
        self._model = torch.nn.parallel.DistributedDataParallel(self._tuned.to(device))

    def _mixed_precision(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self._dtype == torch.bfloat16)

    def learn(self, example: Example, scale: float, *, last: bool) -> float:
        with nullcontext() if last else self._model.no_sync():
            with self._mixed_precision():
                loss = self._loss(self._model, example)
            (loss * scale).backward()
        if last:
            torch.nn.utils.clip_grad_norm_(self._trained.values(), _MAX_GRADIENT_NORM)
            self._optimiser.step()
            self._optimiser.zero_grad()
        return loss.item()

    def measure(self, example: Example) -> float:
        with torch.no_grad(), self._mixed_precision():
            return self._loss(self._tuned, example).item()

    def save_state(self, folder: Path) -> None:
        if distributed.get_rank() == 0:
            save_file({name: each.detach().cpu() for name, each in self._trained.items()}, folder / "last.safetensors")
            torch.save(self._optimiser.state_dict(), folder / "optimiser.pt")

    def load_state(self, folder: Path) -> None:
        for name, weights in load_file(folder / "last.safetensors").items():
            self._trained[name].data.copy_(weights)
        self._optimiser.load_state_dict(torch.load(folder / "optimiser.pt", map_location="cpu", weights_only=True))


class Zero(Strategy):
    """Stage 2 shares out the optimiser's state and the gradients; stage 3 the base model's weights too."""

    def __init__(self, spec: ModelSpec, settings: Training, seed: int, device: torch.device) -> None:
        os.environ["DS_ACCELERATOR"] = device.type
        # DeepSpeed compiles on first use, and looks for ninja on PATH alone.
        os.environ["PATH"] += os.pathsep + sysconfig.get_path("scripts")
        self._deepspeed = import_extra("deepspeed", "deepspeed")
        self._sharded = settings.strategy == "zero3"
        config = {
            "train_micro_batch_size_per_gpu": 1,
            "gradient_accumulation_steps": settings.accumulation,
            "gradient_clipping": _MAX_GRADIENT_NORM,
            "bf16": {"enabled": _dtype(settings, device) == torch.bfloat16},
            "zero_optimization": {"stage": 3 if self._sharded else 2, "reduce_bucket_size": 20_000_000},
        }
        # While this object lives, transformers shards a model as it loads it.
        self._loading = HfDeepSpeedConfig(config)
        super().__init__(spec, settings, seed, device)
        self._engine, optimiser, _, _ = self._deepspeed.initialize(
            model=self._tuned, optimizer=self._optimiser, config=config
        )
        self._optimiser = optimiser

    def learn(self, example: Example, scale: float, *, last: bool) -> float:
        loss = self._loss(self._engine, example)
        self._engine.backward(loss * scale, scale_wrt_gas=False)
        self._engine.step()  # it counts the examples itself
        return loss.item()

    def measure(self, example: Example) -> float:
        with torch.no_grad():
            return self._loss(self._engine, example).item()

    def save_state(self, folder: Path) -> None:
        (folder / "zero").mkdir()  # DeepSpeed expects the workers to share a folder
        self._engine.save_checkpoint(str(folder), tag="zero", save_latest=False, exclude_frozen_parameters=True)

    def load_state(self, folder: Path) -> None:
        self._engine.load_checkpoint(str(folder), tag="zero", load_module_strict=False)

    def _gathered(self) -> AbstractContextManager[Any]:
        """Without this, ZeRO-3 saves an adapter of empty tensors."""
        gathered: AbstractContextManager[Any] = self._deepspeed.zero.GatheredParameters(
            list(self._trained.values()), enabled=self._sharded
        )
        return gathered


def _dtype(settings: Training, device: torch.device) -> torch.dtype:
    if settings.precision != "auto":
        return torch.bfloat16 if settings.precision == "bfloat16" else torch.float32
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float32
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
