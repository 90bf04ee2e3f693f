"""What a long command says of itself while it runs."""

from collections.abc import Callable
from dataclasses import dataclass

from epiqal.waves import Usage


@dataclass(frozen=True)
class Progress:
    activity: str
    done: int = 0
    total: int = 0
    usage: Usage | None = None
    detail: str = ""


Watcher = Callable[[Progress], None]
