"""Work out which models fit the cluster together, and which take turns."""

from collections.abc import Sequence
from dataclasses import dataclass

from epiqal.jobs import Job


@dataclass(frozen=True, order=True)
class Resources:
    gpus: float = 0
    cpus: float = 0

    def holds(self, other: "Resources") -> bool:
        return self.gpus >= other.gpus and self.cpus >= other.cpus

    def __str__(self) -> str:
        parts = [f"{n:g} {unit}{'s' * (n != 1)}" for n, unit in ((self.gpus, "GPU"), (self.cpus, "CPU")) if n]
        return " and ".join(parts) or "no GPU or CPU of its own"


@dataclass
class Stop:
    job: Job
    demand: Resources  # of each replica
    replicas: int = 1

    @property
    def label(self) -> str:
        return f"{self.job.name} {self.job.model.name}" if self.job.model else self.job.name


Turn = list[Stop]


def demand_of(job: Job, nodes: Sequence[Resources]) -> Resources:
    """A model that runs on CPUs takes a whole node's unless told otherwise, and so has its memory to itself too."""
    whole_node = max(node.cpus for node in nodes)
    if job.model is None:
        return Resources(cpus=whole_node)
    spec = job.model.spec
    return Resources(spec.gpu_count, spec.cpus or (whole_node if spec.has_weights and not spec.gpu_count else 0))


def unplaceable(jobs: Sequence[Job], nodes: Sequence[Resources]) -> list[str]:
    faults = [
        f"models.{job.model.name} needs {demand_of(job, nodes)} on one node, but the largest has {max(nodes)}"
        + ("" if max(nodes).gpus else " and no GPU (the `cpu` config needs none)")
        for job in jobs
        if job.model and not _fit([demand_of(job, nodes)], nodes)
    ]
    return list(dict.fromkeys(faults))


def plan_turns(jobs: Sequence[Job], nodes: Sequence[Resources], shards: int) -> list[Turn]:
    """Jobs join a turn, in order, while they fit. What is left over goes to more replicas, in rotation."""
    turns: list[Turn] = []
    for job in jobs:
        stop = Stop(job, demand_of(job, nodes))
        # Graph linking has a turn to itself, so that no GPU is held while CPUs do it.
        if turns and turns[-1][-1].job.model and _fit(_demands([*turns[-1], stop]), nodes):
            turns[-1].append(stop)
        else:
            turns.append([stop])
    for turn in turns:
        # An endpoint gets one replica, so that its `concurrency` is a true bound.
        growing = [stop for stop in turn if not stop.job.model or stop.job.model.spec.engine != "openai"]
        while growing:
            stop = growing.pop(0)
            if stop.demand != Resources() and stop.replicas < shards and _fit([*_demands(turn), stop.demand], nodes):
                stop.replicas += 1
                growing.append(stop)
    return turns


def _demands(turn: Turn) -> list[Resources]:
    return [stop.demand for stop in turn for _ in range(stop.replicas)]


def _fit(demands: Sequence[Resources], nodes: Sequence[Resources]) -> bool:
    """Largest first, each on the tightest node that holds it."""
    free = sorted(nodes)
    for demand in sorted(demands, reverse=True):
        node = next((node for node in free if node.holds(demand)), None)
        if node is None:
            return False
        free.remove(node)
        free = sorted([*free, Resources(node.gpus - demand.gpus, node.cpus - demand.cpus)])
    return True
