"""Charts as SVG, drawn by matplotlib."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import matplotlib
import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ray_app.score_tables import Board, label
from ray_app.tables import Table, printable, spaced

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
_GREY, _PALE = "#6b7280", "#cbd0d8"
_WIDTH_INCHES = 8.5
_MOST_BARS = 40


@dataclass(frozen=True)
class Chart:
    name: str  # of its file
    title: str
    svg: str


@contextmanager
def _style() -> Iterator[None]:
    settings = {
        "svg.fonttype": "none",  # text stays text, which an editor can change
        "svg.hashsalt": "epiqal",  # the same chart gives the same bytes
        "text.parse_math": False,  # a $ in a name is a dollar
        "font.size": 9,
        "font.sans-serif": ["DejaVu Sans", "Verdana"],
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "grid.color": "#e5e7eb",
        "legend.frameon": False,
    }
    with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the viewer's fonts draw them
        yield


def _rows(labels: Sequence[str], inches_each: float) -> tuple[Figure, Axes]:
    wrapped = [textwrap.fill(printable(text), 48, max_lines=3) for text in labels]
    lines = max(text.count("\n") + 1 for text in wrapped)
    figure = Figure((_WIDTH_INCHES, 0.9 + max(inches_each, 0.16 * lines) * len(labels)), layout="constrained")
    axes = figure.subplots()
    axes.set_yticks(range(len(labels)), wrapped)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    return figure, axes


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


def leaderboard(board: Board, name: str) -> Chart | None:
    if not (scores := [score for score in board.scores if score.n]):
        return None
    with _style():
        figure, axes = _rows([label(s) + (f", n = {s.n}" if board.shared_items else "") for s in scores], 0.34)
        for metric, title, shift, colour, marker in (
            ("em", "exact match", -0.14, _COLOURS[0], "o"),
            ("f1", "F1", 0.14, _COLOURS[1], "s"),
        ):
            places = [place + shift for place in range(len(scores))]
            values = [getattr(score, metric) for score in scores]
            axes.plot(values, places, marker, color=colour, markersize=5, label=title, clip_on=False)
            for place, score in zip(places, scores, strict=True):
                if interval := getattr(score, f"{metric}_interval"):
                    axes.hlines(place, *interval, color=colour, linewidth=1.6)
        for rule, means in board.rules[:1]:
            title = f"exact match of the best guessing rule ({spaced(rule)})"
            axes.axvline(means.em or 0, color=_GREY, linestyle="--", linewidth=1, label=title)
        groups = axes.secondary_yaxis("right")
        groups.set_yticks(range(len(scores)), [" ".join(s.standing.groups) if s.standing else "" for s in scores])
        groups.tick_params(length=0, pad=6)
        groups.set_ylabel("group")
        groups.spines["right"].set_visible(False)
        axes.set(xlim=(-0.02, 1.02), xlabel="score, with its 95% interval")
        if board.shared_items:
            axes.set_xlabel(
                f"score on its own items, with its 95% interval; groups use the {board.shared_items} shared"
            )
        figure.legend(loc="outside upper right", ncols=3)
        return Chart(name, board.title, _svg(figure))


def bars(counts: Table, unit: str, *, stacked: bool = False) -> Chart | None:
    """A bar for each row of a table of counts, in a colour for each column but the first."""
    if not (rows := counts.rows[:_MOST_BARS]):
        return None
    series, colours = counts.columns[1:], (*_COLOURS[:2], _PALE) if stacked else _COLOURS
    with _style():
        figure, axes = _rows([str(row[0]) for row in rows], 0.4 if stacked else 0.1 + 0.14 * len(series))
        height, left = 0.7 if stacked else 0.8 / len(series), [0.0] * len(rows)
        for number, name in enumerate(series):
            values = [cell if isinstance(cell := row[number + 1], int) else 0 for row in rows]
            shift = 0 if stacked else (number + 0.5) * height - 0.4
            places = [place + shift for place in range(len(rows))]
            # The space keeps a name that starts with an underscore in the legend.
            colour, name_shown = colours[number % len(colours)], f" {printable(name)}"
            drawn = axes.barh(places, values, height, left=left, color=colour, label=name_shown)
            labels = [f"{value:,}" if value else "" for value in values]
            if stacked:
                axes.bar_label(drawn, labels, label_type="center", fontsize=8, color="k" if number else "w")
                left = [start + value for start, value in zip(left, values, strict=True)]
            else:
                axes.bar_label(drawn, labels, padding=2, fontsize=8)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set_xlabel(unit)
        figure.legend(loc="outside upper right", ncols=min(len(series), 6))
        cut = f" (the commonest {_MOST_BARS} of {len(counts.rows)})" if len(counts.rows) > _MOST_BARS else ""
        return Chart(counts.name, counts.title + cut, _svg(figure))
