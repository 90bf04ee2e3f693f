"""The order in which a page's running text is read."""

from itertools import pairwise

from epiqal.corpus.pdf.lines import Line

_NARROWEST_GUTTER = 4.0
_MAX_DEPTH = 12


def reading_order(lines: list[Line], landmarks: list[Line], leading: float) -> tuple[list[Line], bool]:
    """The lines in order, and whether it is certain which of them precede each landmark (a main heading).

    Where a figure or a gap crosses both columns, journals differ on whether a column runs on below it. The order
    in which the file draws the text settles that, if it agrees with either reading.
    """
    by_column = _cut(lines, 0)
    by_band = [line for band in _bands(lines, 2.5 * leading) for line in _cut(band, 0)]
    drawn = sorted(lines, key=lambda line: line.number)

    def agree(one: list[Line], other: list[Line]) -> bool:
        return all(set(one[: one.index(mark)]) == set(other[: other.index(mark)]) for mark in landmarks)

    if by_band == drawn:
        return by_band, True
    if agree(by_column, by_band) or agree(by_column, drawn):
        return by_column, True
    return (by_band, True) if agree(by_band, drawn) else (by_column, False)


def _cut(lines: list[Line], depth: int) -> list[Line]:
    """Recursive X-Y cut: columns where a gutter runs right through, else strips that are merged while one does."""
    parts = _columns(lines)
    if len(parts) == 1:
        parts = []
        for row in _bands(lines, 0):
            joined = _columns(parts[-1] + row) if parts else []
            if len(joined) > 1:
                parts[-1] += row
            else:
                parts.append(row)
        parts = _with_column_tops(parts)
    if len(parts) == 1 or depth > _MAX_DEPTH:
        return [line for row in _bands(lines, 0) for line in sorted(row, key=lambda line: line.left)]
    return [line for part in parts for line in _cut(part, depth + 1)]


def _with_column_tops(parts: list[list[Line]]) -> list[list[Line]]:
    """One column may start higher than its neighbour; those first rows belong with the columns below them."""
    merged: list[list[Line]] = []
    for part in parts:
        while merged and len(_columns(part)) > 1 and len(_columns(merged[-1] + part)) > 1:
            part = merged.pop() + part  # noqa: PLW2901
        merged.append(part)
    return merged


def _columns(lines: list[Line]) -> list[list[Line]]:
    columns: list[list[Line]] = []
    edge = float("-inf")
    for line in sorted(lines, key=lambda line: line.left):
        if not columns or line.left - edge >= _NARROWEST_GUTTER:
            columns.append([])
        columns[-1].append(line)
        edge = max(edge, line.right)
    return columns


def _bands(lines: list[Line], gap: float) -> list[list[Line]]:
    """Split wherever more than `gap` separates one row from the next."""
    ordered = sorted(lines, key=lambda line: line.middle)
    bands = [ordered[:1]]
    for above, below in pairwise(ordered):
        if below.middle - above.middle > max(gap, 0.4 * below.style.size):
            bands.append([])
        bands[-1].append(below)
    return bands
