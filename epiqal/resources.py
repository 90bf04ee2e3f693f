"""What a node has, what a model asks for, and whether the one holds the other."""

from collections.abc import Sequence
from dataclasses import dataclass

from epiqal.engines.spec import ModelSpec


@dataclass(frozen=True, order=True)
class Resources:
    gpus: float = 0
    cpus: float = 0

    @classmethod
    def of_model(cls, spec: ModelSpec, nodes: Sequence["Resources"]) -> "Resources":
        """A model that runs on CPUs takes a whole node's unless told otherwise, and so has its memory to itself too."""
        whole_node = max(node.cpus for node in nodes)
        return cls(spec.gpu_count, spec.cpus or (whole_node if spec.has_weights and not spec.gpu_count else 0))

    def holds(self, other: "Resources") -> bool:
        return self.gpus >= other.gpus and self.cpus >= other.cpus

    def __str__(self) -> str:
        parts = [f"{n:g} {unit}{'s' * (n != 1)}" for n, unit in ((self.gpus, "GPU"), (self.cpus, "CPU")) if n]
        return " and ".join(parts) or "no GPU or CPU of its own"


def fit(demands: Sequence[Resources], nodes: Sequence[Resources]) -> bool:
    """Largest first, each on the tightest node that holds it."""
    free = sorted(nodes)
    for demand in sorted(demands, reverse=True):
        node = next((node for node in free if node.holds(demand)), None)
        if node is None:
            return False
        free.remove(node)
        free = sorted([*free, Resources(node.gpus - demand.gpus, node.cpus - demand.cpus)])
    return True
