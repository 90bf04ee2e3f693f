"""Stream shards through a turn's actors with Ray Data.

A row is a shard's number. Each actor reads and writes the shard's tables itself, so there are no read or write tasks
for the actors to starve, and no article passes through the driver.
"""

import gc
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import pyarrow as pa
import ray
import ray.data
from ray.util.placement_group import PlacementGroup, placement_group, remove_placement_group
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from epiqal.errors import EpiqalError, UserError
from epiqal.jobs import Job
from epiqal.progress import Progress, Watcher
from epiqal.resources import Resources
from epiqal.storage import Location
from epiqal.waves import Runner, Usage
from pipelines.cluster import cluster_nodes, on_node
from pipelines.ledger import UsageLedger, update_usage
from pipelines.placement import Stop, Turn, plan_turns

_DEATHS_IN_A_ROW = 3  # with no shard finished between them
_OBJECTS_BETWEEN_COLLECTIONS = 20_000  # at the usual 700, a shard's many small records are walked again and again


def shard_size(articles: int, most: int) -> int:
    """Small enough that every GPU or node gets a shard."""
    nodes = cluster_nodes()
    return max(min(most, -(-articles // max(int(sum(node.gpus for node in nodes)), len(nodes)))), 1)


class _Worker:
    def __init__(self, stop: Stop, replies: Location, ledger: Any) -> None:
        self._job = job = stop.job
        self._label = stop.label
        self._ledger = ledger
        self._reported: Any = None
        self._runner = Runner(job.model, replies, self._report) if job.model else None
        self._failure: dict[str, Any] = {}
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)

    def _report(self, usage: Usage) -> None:
        assert self._job.model
        self._reported = self._ledger.add.remote(self._job.model.name, usage)

    def __call__(self, batch: pa.Table) -> pa.Table:
        """An error that the user should read travels on as a value, since Ray would bury it in tracebacks."""
        rows = batch.to_pylist()
        for row in rows:
            try:
                if not row["error"] and not self._failure:
                    tally = self._job.run(row["shard"], self._runner)
                    self._reported = self._ledger.add_work.remote(self._label, tally)
            except (EpiqalError, OSError) as error:
                self._failure = {"error": str(error), "by_user": isinstance(error, UserError)}
            row.update(self._failure)
        if self._reported is not None:
            ray.get(self._reported)
        return pa.Table.from_pylist(rows)


def run_jobs(jobs: Sequence[Job], shards: int, replies: Location, usage: dict[str, Usage], watch: Watcher) -> None:
    """Take every shard through every job. `usage` is brought up to date however this ends."""
    ledger = on_node(ray.get_runtime_context().get_node_id(), UsageLedger).remote()
    turns = plan_turns(jobs, cluster_nodes(), shards)
    try:
        for number, turn in enumerate(turns, 1):
            activity = f"turn {number} of {len(turns)} ({', '.join(stop.label for stop in turn)})"
            unfinished = set(range(shards))
            with _watched(activity, unfinished, ledger, usage, watch):
                _take_turn(turn, unfinished, replies, ledger, watch)
    finally:
        update_usage(usage, ledger)
        ray.kill(ledger)


def _take_turn(turn: Turn, unfinished: set[int], replies: Location, ledger: Any, watch: Watcher) -> None:
    """When a worker dies, the turn starts again on the unfinished shards, and finds their replies cached."""
    deaths = 0
    while unfinished:
        try:
            with ExitStack() as held:
                # Largest first, so that small models do not fragment the nodes.
                by_size = sorted(turn, key=lambda stop: stop.demand, reverse=True)
                groups = {stop.job.name: held.enter_context(_reserved(stop, watch)) for stop in by_size}
                for shard in _stream(turn, groups, sorted(unfinished), replies, ledger):
                    unfinished.remove(shard)
                    deaths = 0
        except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError, ray.exceptions.ObjectLostError) as error:
            deaths += 1
            if deaths == _DEATHS_IN_A_ROW:
                raise EpiqalError(
                    f"a worker of {', '.join(stop.label for stop in turn)} died {deaths} times in a row, often a sign "
                    f"of too little memory. Finished work is kept. Ray says: {' '.join(str(error).split())[-400:]}"
                ) from None
            watch(Progress("a worker died, and is being replaced"))


@contextmanager
def _reserved(stop: Stop, watch: Watcher) -> Iterator[PlacementGroup | None]:
    """Giving the group up ends its actors, and so frees their memory for the next turn."""
    if stop.demand == Resources():
        yield None
        return
    bundle = {name: amount for name, amount in (("GPU", stop.demand.gpus), ("CPU", stop.demand.cpus)) if amount}
    group = placement_group([bundle] * stop.replicas)
    try:
        while not group.wait(5):
            watch(Progress(f"{stop.label} is waiting for {stop.demand}, until a node has that free"))
        yield group
    finally:
        remove_placement_group(group)


@contextmanager
def _watched(
    activity: str, unfinished: set[int], ledger: Any, usage: dict[str, Usage], watch: Watcher
) -> Iterator[None]:
    shards = len(unfinished)
    ended = threading.Event()

    def show() -> None:
        while not ended.wait(1):
            update_usage(usage, ledger)
            watch(Progress(activity, shards - len(unfinished), shards, sum(usage.values(), Usage())))

    watch(Progress(activity, 0, shards))
    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join(5)


def _stream(
    turn: Turn, groups: dict[str, PlacementGroup | None], shards: list[int], replies: Location, ledger: Any
) -> Iterator[int]:
    """The shards, as each comes out of the turn's last stop."""
    rows = [{"shard": shard, "error": "", "by_user": False} for shard in shards]
    dataset: Any = ray.data.from_items(rows, override_num_blocks=len(rows))
    for stop in turn:
        group = groups[stop.job.name]
        placed: dict[str, Any] = {"scheduling_strategy": PlacementGroupSchedulingStrategy(group)} if group else {}
        if not group and stop.job.model and stop.job.model.spec.is_on_loopback:
            placed["label_selector"] = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
        with warnings.catch_warnings():
            # Ray 2.61 has no named parameters yet for a placement group or for restarts.
            warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
            dataset = dataset.map_batches(
                type(stop.label, (_Worker,), {}),  # Ray Data names the stage and its actors after the class
                fn_constructor_args=(stop, replies, ledger),
                batch_size=1,
                batch_format="pyarrow",
                compute=ray.data.ActorPoolStrategy(size=stop.replicas, max_tasks_in_flight_per_actor=1),
                num_cpus=stop.demand.cpus,
                num_gpus=stop.demand.gpus,
                max_restarts=0,  # Ray Data's default restarts a crashing model for ever
                max_task_retries=0,
                **placed,
            )
    for batch in dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
        for row in batch.to_pylist():
            if row["error"]:
                raise (UserError if row["by_user"] else EpiqalError)(row["error"])
            yield row["shard"]
