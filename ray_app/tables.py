"""A table that can be shown in a terminal or a page, and written as CSV or LaTeX."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    value: float | None
    interval: tuple[float, float] | None
    signed: bool = False


@dataclass(frozen=True)
class PValue:
    value: float


Cell = str | int | float | Estimate | PValue | None


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""

    def is_numeric(self, column: int) -> bool:
        return not any(isinstance(row[column], str) and row[column] for row in self.rows)


def shown(cell: Cell, interval_digits: int = 3) -> str:
    match cell:
        case None | Estimate(value=None):
            return "-"
        case Estimate(value, interval, signed):
            sign = "+" if signed else ""
            ends = ", ".join(f"{end:{sign}.{interval_digits}f}" for end in interval or ())
            return f"{value:{sign}.3f}" + (f" [{ends}]" if ends else "")
        case PValue(value):
            return "<0.001" if value < 0.001 else f"{value:.3f}"
        case float():
            return f"{cell:.3f}"
        case int():
            return f"{cell:,}"
    return str(cell)


def spaced(name: str) -> str:
    return name.replace("_", " ")


def printable(text: str) -> str:
    """Less the control characters, which could steer a terminal, and which XML and LaTeX refuse."""
    return "".join(character if character.isprintable() else " " for character in text)
