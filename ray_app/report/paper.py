"""Tables as files for a paper: CSV, LaTeX, and the methods sheet in Markdown."""

import re
from collections.abc import Iterable

from epiqal.corpus.spreadsheet import write_csv
from epiqal.export.card import markdown_text
from epiqal.storage import Location
from ray_app.tables import Cell, Estimate, PValue, Table, printable, shown

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # Braced, or at the start of a row they would be read as arguments of the line break before it.
    "[": "{[}",
    "*": "{*}",
    **{character: f"\\{character}" for character in "&%$#_{}"},
}


def write_table_csv(table: Table, file: Location) -> None:
    """Numbers are unrounded, and an interval's ends have columns of their own."""
    ranged = [any(isinstance(row[place], Estimate) for row in table.rows) for place in range(len(table.columns))]
    header = [
        name
        for column, has_range in zip(table.columns, ranged, strict=True)
        for name in ([column, f"{column} low", f"{column} high"] if has_range else [column])
    ]

    def values(cell: Cell, has_range: bool) -> list[object]:
        if isinstance(cell, Estimate):
            return [cell.value, *(cell.interval or (None, None))]
        return [cell.value if isinstance(cell, PValue) else cell, *([None, None] if has_range else [])]

    rows = ([value for pair in zip(row, ranged, strict=True) for value in values(*pair)] for row in table.rows)
    write_csv(file, header, rows)


def latex(table: Table) -> str:
    def text(cell: Cell) -> str:
        escaped = "".join(_LATEX.get(character, character) for character in printable(shown(cell)))
        return re.sub(r"-(?=\d)", "$-$", escaped) if isinstance(cell, float | Estimate) else escaped

    def line(cells: Iterable[Cell]) -> str:
        return " & ".join(map(text, cells)) + r" \\"

    alignment = "".join("r" if table.is_numeric(place) else "l" for place in range(len(table.columns)))
    lines = [
        f"% {printable(table.title)}. {printable(table.note)}".strip(),
        r"% Needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        line(table.columns),
        r"\midrule",
        *map(line, table.rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def methods_sheet(tables: Iterable[Table]) -> str:
    def line(cells: Iterable[Cell]) -> str:
        return "| " + " | ".join(markdown_text(shown(cell)) for cell in cells) + " |"

    parts = ["# Methods sheet"]
    for table in tables:
        grid = [line(table.columns), "|" + "---|" * len(table.columns), *map(line, table.rows)]
        parts += [f"## {table.title}", "\n".join(grid), *filter(None, [table.note])]
    return "\n\n".join(parts) + "\n"
