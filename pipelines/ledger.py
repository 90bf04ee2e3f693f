"""The actor that adds up a run's usage. It has a module to itself so that its process need not import Ray Data."""

from typing import Any

import ray

from epiqal.jobs import Tally
from epiqal.waves import Usage
from pipelines.dashboard import count_usage, count_work


class UsageLedger:
    """Adds up usage as it happens, so that a dead actor's share is not lost with it."""

    def __init__(self) -> None:
        self._usage: dict[str, Usage] = {}
        self._work: list[tuple[str, Tally]] = []

    def add(self, model: str, usage: Usage) -> None:
        self._usage[model] = self._usage.get(model, Usage()) + usage

    def add_work(self, stage: str, tally: Tally) -> None:
        self._work.append((stage, tally))

    def read(self) -> tuple[dict[str, Usage], list[tuple[str, Tally]]]:
        """The total usage, and the work since the last reading."""
        work, self._work = self._work, []
        return self._usage, work


def update_usage(usage: dict[str, Usage], ledger: Any) -> None:
    totals, work = ray.get(ledger.read.remote(), timeout=30)
    for model, total in totals.items():
        count_usage(model, total, usage.get(model, Usage()))
    for stage, tally in work:
        count_work(stage, tally)
    usage.update(totals)
