"""Work out which models fit the cluster together, and which take turns."""

from collections.abc import Sequence
from dataclasses import dataclass

from epiqal.jobs import Job
from epiqal.resources import Resources, fit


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
    return Resources.of_model(job.model.spec, nodes) if job.model else Resources(cpus=max(node.cpus for node in nodes))


def unplaceable(jobs: Sequence[Job], nodes: Sequence[Resources]) -> list[str]:
    faults = [
        f"models.{job.model.name} needs {demand_of(job, nodes)} on one node, but the largest has {max(nodes)}"
        + ("" if max(nodes).gpus else " and no GPU (the `cpu` config needs none)")
        for job in jobs
        if job.model and not fit([demand_of(job, nodes)], nodes)
    ]
    return list(dict.fromkeys(faults))


def plan_turns(jobs: Sequence[Job], nodes: Sequence[Resources], shards: int) -> list[Turn]:
    """Jobs join a turn, in order, while they fit. What is left over goes to more replicas, in rotation."""
    turns: list[Turn] = []
    for job in jobs:
        stop = Stop(job, demand_of(job, nodes))
        # Graph linking has a turn to itself, so that no GPU is held while CPUs do it.
        if turns and turns[-1][-1].job.model and fit(_demands([*turns[-1], stop]), nodes):
            turns[-1].append(stop)
        else:
            turns.append([stop])
    for turn in turns:
        # An endpoint gets one replica, so that its `concurrency` is a true bound.
        growing = [stop for stop in turn if not stop.job.model or not stop.job.model.spec.is_endpoint]
        while growing:
            stop = growing.pop(0)
            if stop.demand != Resources() and stop.replicas < shards and fit([*_demands(turn), stop.demand], nodes):
                stop.replicas += 1
                growing.append(stop)
    return turns


def _demands(turn: Turn) -> list[Resources]:
    return [stop.demand for stop in turn for _ in range(stop.replicas)]
