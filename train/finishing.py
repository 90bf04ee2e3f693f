"""After the last step: score the base and the tuned model on their real engine, and merge them if asked."""

import tempfile
from contextlib import closing
from typing import Any

import ray

from epiqal.adapter_info import AdapterInfo, Calibration
from epiqal.engines.loading import Model
from epiqal.engines.spec import ModelSpec
from epiqal.errors import EpiqalError
from epiqal.run_folder import RunFolder
from epiqal.settings import Config
from epiqal.storage import Location
from epiqal.training.held_out import Comparison, Outcome, calibrate, compare_answerers, compare_evaluators, put_lessons
from epiqal.training.splits import Split, read_split
from epiqal.waves import Runner

Outcomes = dict[Split, list[Outcome]]


def in_own_process(function: Any, *arguments: Any, cpus: float, gpus: float = 0) -> Any:
    """The process ends with the call, and so frees the model's memory."""
    task = ray.remote(num_cpus=cpus, num_gpus=gpus, max_calls=1)(function)
    try:
        return ray.get(task.remote(*arguments))
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, EpiqalError):
            raise error.cause from None
        raise EpiqalError(f"{function.__name__} failed: {type(error.cause).__name__}: {error.cause}") from None
    except (ray.exceptions.WorkerCrashedError, ray.exceptions.OutOfMemoryError):
        raise EpiqalError(f"{function.__name__} died, often a sign of too little memory. Training is kept.") from None


def score_held_out(models: list[Model], config: Config, info: AdapterInfo, folder: RunFolder) -> list[Outcomes]:
    splits: tuple[Split, ...] = ("validation", "test") if info.task == "evaluator" else ("test",)
    outcomes = []
    for model in models:
        with closing(Runner(model, folder.replies)) as runner:
            outcomes.append({split: put_lessons(runner, config, info, read_split(folder, split)) for split in splits})
    return outcomes


def compare(info: AdapterInfo, base: Outcomes, tuned: Outcomes) -> tuple[Calibration, list[Comparison]]:
    """The base is calibrated too, or the comparison would flatter the training."""
    if info.task != "evaluator":
        return Calibration(), compare_answerers(base["test"], tuned["test"])
    calibrations = [calibrate(side["validation"]) for side in (base, tuned)]
    return calibrations[1], compare_evaluators(base["test"], tuned["test"], calibrations)


def merge(spec: ModelSpec, out: Location) -> None:
    import transformers

    from epiqal.engines.transformers_engine import merge_adapter

    base = transformers.AutoModelForCausalLM.from_pretrained(spec.model, revision=spec.revision, dtype=spec.dtype)
    with tempfile.TemporaryDirectory(prefix="epiqal-merged-") as folder:
        merge_adapter(base, spec).save_pretrained(folder)
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(spec.model, revision=spec.revision)
        tokenizer.save_pretrained(folder)
        for file in Location.of(folder).children():
            file.copy_to(out / file.name)
