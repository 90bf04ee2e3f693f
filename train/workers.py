"""Run the loop on Ray Train's workers."""

import functools
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import ray.data
import ray.train
from ray.train.torch import TorchTrainer
from ray.util.queue import Empty, Queue

from epiqal.errors import EpiqalError
from epiqal.progress import Watcher
from epiqal.storage import Location
from epiqal.training.card import Validation
from epiqal.training.encoding import Example
from train.feeding import examples_of
from train.recipe import Recipe

_RESTARTS = 2


def run_workers(
    recipe: Recipe, datasets: dict[str, Any], cpus: int, checkpoints: Location, name: str, watch: Watcher
) -> Location:
    """Gives the last checkpoint. Ray Train resumes any run of this `name`, so it has to cover all that matters."""
    with _relayed(watch) as news:
        trainer = TorchTrainer(
            functools.partial(_work, recipe=recipe, cpus=cpus, news=news),
            datasets=datasets,
            dataset_config=ray.train.DataConfig([], ray.data.ExecutionOptions(preserve_order=True)),
            scaling_config=ray.train.ScalingConfig(
                num_workers=recipe.settings.workers,
                use_gpu=bool(recipe.spec.gpu_count),
                resources_per_worker={"CPU": cpus},
            ),
            run_config=ray.train.RunConfig(
                name=name,
                storage_path=checkpoints.path,
                storage_filesystem=checkpoints.filesystem,
                failure_config=ray.train.FailureConfig(max_failures=_RESTARTS),
                checkpoint_config=ray.train.CheckpointConfig(num_to_keep=1),
            ),
        )
        on_interrupt = signal.getsignal(signal.SIGINT)
        try:
            result = trainer.fit()
        except SystemExit:  # Ray Train answers Ctrl-C by exiting 0, and leaves its handler in place
            raise KeyboardInterrupt from None
        except ray.train.TrainingFailedError as error:
            cause = next(line for line in reversed(str(error).splitlines()) if line.strip())
            raise EpiqalError(
                f"training failed {_RESTARTS + 1} times; the same command goes on from its last checkpoint. {cause}"
            ) from None
        finally:
            signal.signal(signal.SIGINT, on_interrupt)
    assert result.checkpoint is not None
    return checkpoints / name / result.checkpoint.path.rstrip("/").rpartition("/")[2]


def _work(*, recipe: Recipe, cpus: int, news: Queue) -> None:
    import torch

    from train.loop import Surroundings, fit

    def batches(split: str) -> Iterator[list[Example]]:
        shard: Any = ray.train.get_dataset_shard(split)
        return map(examples_of, shard.iter_batches(batch_size=recipe.settings.batch_size, batch_format="pyarrow"))

    def keep(folder: Path, validation: Validation) -> None:
        held = ray.train.Checkpoint.from_directory(folder) if any(folder.iterdir()) else None
        ray.train.report({"step": validation.step, "validation_loss": validation.loss}, held)

    torch.set_num_threads(cpus)
    leads = ray.train.get_context().get_world_rank() == 0
    checkpoint = ray.train.get_checkpoint()
    with checkpoint.as_directory() if checkpoint else nullcontext() as resumed:
        around = Surroundings(
            device=ray.train.torch.get_device() if recipe.spec.gpu_count else torch.device("cpu"),
            training=lambda: batches("train"),
            validation=lambda: batches("validation"),
            resume_from=Path(resumed) if resumed else None,
            keep=keep,
            watch=news.put if leads else lambda progress: None,
        )
        fit(recipe, around)


@contextmanager
def _relayed(watch: Watcher) -> Iterator[Queue]:
    """A queue whose contents reach `watch`: Ray Train tells the driver nothing until it ends."""
    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    news = Queue(actor_options={"num_cpus": 0, "label_selector": here})
    ended = threading.Event()

    def relay() -> None:
        with suppress(ray.exceptions.RayError):
            while not (ended.is_set() and news.empty()):
                with suppress(Empty):
                    watch(news.get(timeout=0.5))

    thread = threading.Thread(target=relay, daemon=True)
    thread.start()
    try:
        yield news
    finally:
        ended.set()
        thread.join(5)
        news.shutdown(force=True)
