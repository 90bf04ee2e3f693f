"""What each worker does. It needs a torch process group, and nothing of Ray."""

import itertools
import math
import shutil
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import distributed

from epiqal.errors import EpiqalError
from epiqal.progress import Progress, Watcher
from epiqal.training.card import Validation
from epiqal.training.encoding import Example
from train.loss import IDLE
from train.recipe import BEST, HISTORY, History, Recipe
from train.strategies import Ddp, Strategy, Zero

Batches = Callable[[], Iterable[Sequence[Example]]]


@dataclass(frozen=True)
class Surroundings:
    """Every worker sees every batch, in one order, and takes its own part. So a resumed run repeats an unbroken one."""

    device: torch.device
    training: Batches
    validation: Batches
    resume_from: Path | None
    keep: Callable[[Path, Validation], None]  # is given this worker's part of a checkpoint
    watch: Watcher


def fit(recipe: Recipe, around: Surroundings) -> None:
    settings = recipe.settings
    history = History()
    if around.resume_from:
        history = History.model_validate_json((around.resume_from / HISTORY).read_bytes())
    if history.step == recipe.steps:
        return
    strategy = (Ddp if settings.strategy == "ddp" else Zero)(recipe.spec, settings, recipe.seed, around.device)
    with tempfile.TemporaryDirectory(prefix="epiqal-train-") as scratch:
        best = Path(scratch) / BEST
        if around.resume_from:
            strategy.load_state(around.resume_from)
            shutil.copytree(around.resume_from / BEST, best)
            around.watch(Progress(f"resuming after step {history.step}"))
        for step, batch in itertools.islice(enumerate(around.training(), 1), history.step, None):
            torch.manual_seed(recipe.seed + step)  # for a base that has dropout
            strategy.set_learning_rate(recipe.learning_rate(step))
            loss = _take_step(strategy, batch, settings.accumulation)
            if not math.isfinite(loss):
                raise EpiqalError(f"the loss is {loss} at step {step}: lower training.learning_rate")
            around.watch(Progress("training", step, recipe.steps, detail=f"loss {loss:.3f}"))
            if recipe.is_checkpoint(step):
                validation = Validation(step=step, loss=_validation_loss(strategy, around.validation()))
                if all(validation.loss < earlier.loss for earlier in history.validations):
                    strategy.save_adapter(best)
                history.validations.append(validation)
                _checkpoint(strategy, history, best, around)
                around.watch(Progress(f"step {step} of {recipe.steps}: validation loss {validation.loss:.4f}"))


def _own_part(batch: Sequence[Example], count: int) -> list[Example]:
    own = list(batch[distributed.get_rank() :: distributed.get_world_size()])
    return own + [IDLE] * (count - len(own))


def _sum_over_workers(value: float, device: torch.device) -> float:
    total = torch.tensor(value, device=device)
    distributed.all_reduce(total)
    return total.item()


def _take_step(strategy: Strategy, batch: Sequence[Example], accumulation: int) -> float:
    """Each reply token of the batch counts the same, however they fall to workers. Gives the mean loss."""
    tokens = sum(sum(example.weights) for example in batch)
    scale = distributed.get_world_size() / tokens  # the strategy averages over workers
    losses = [
        strategy.learn(example, scale, last=number == accumulation)
        for number, example in enumerate(_own_part(batch, accumulation), 1)
    ]
    return _sum_over_workers(sum(losses), strategy.device) / tokens


def _validation_loss(strategy: Strategy, batches: Iterable[Sequence[Example]]) -> float:
    loss = tokens = 0.0
    for batch in batches:
        tokens += sum(sum(example.weights) for example in batch)
        loss += sum(map(strategy.measure, _own_part(batch, math.ceil(len(batch) / distributed.get_world_size()))))
    return _sum_over_workers(loss, strategy.device) / tokens


def _checkpoint(strategy: Strategy, history: History, best: Path, around: Surroundings) -> None:
    """It holds the best adapter so far too, so that only the latest checkpoint need be kept."""
    with tempfile.TemporaryDirectory(dir=best.parent) as name:
        folder = Path(name)
        strategy.save_state(folder)
        if distributed.get_rank() == 0:
            shutil.copytree(best, folder / BEST)
            (folder / HISTORY).write_text(history.model_dump_json())
        around.keep(folder, history.validations[-1])
