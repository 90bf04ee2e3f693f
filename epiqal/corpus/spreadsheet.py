"""CSV files that are safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence

from epiqal.storage import Location

_MAX_CELL_CHARACTERS = 32_000  # Excel spills a longer cell into the next row


def safe_cell(value: object) -> str:
    """Text that a spreadsheet will show, and not run as a formula."""
    text = "" if value is None else str(value)[:_MAX_CELL_CHARACTERS]
    is_formula = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@", "＝", "＋", "－", "＠"))
    return f"'{text}" if isinstance(value, str) and is_formula else text


def write_csv(file: Location, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """The byte-order mark makes Excel read UTF-8; quoting every cell keeps a `;` from starting a new one."""
    with file.writing() as stream:
        text = io.TextIOWrapper(stream, "utf-8-sig", "replace", newline="")
        writer = csv.writer(text, quoting=csv.QUOTE_ALL)
        writer.writerow(header)
        writer.writerows(map(safe_cell, row) for row in rows)
        text.flush()
        text.detach()
