"""Progress, funnels, items and scores, for a terminal."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich import box
from rich.table import Table
from rich.text import Text

from epiqal.items import Item
from epiqal.parsing import LETTERS
from epiqal.words import counted
from ray_app.console import progress, results

if TYPE_CHECKING:
    from epiqal.funnel import Funnel
    from epiqal.progress import Progress

_LOG_SECONDS = 20


@contextmanager
def watching() -> Iterator[Callable[["Progress"], None]]:
    """A live line on a terminal; in a log, a line at each change of activity and now and then between."""
    started = time.monotonic()
    logged = ("", started)
    with progress.status("starting") as status:

        def watch(state: "Progress") -> None:
            nonlocal logged
            now = time.monotonic()
            line = f"[{int(now - started) // 60}:{int(now - started) % 60:02}] {state.activity}"
            if state.total:
                line += f": {state.done} of {state.total}"
            if state.usage and state.usage.requests:
                line += f", {state.usage.requests:,} requests, {state.usage.generated_tokens:,} tokens written"
            line += f", {state.detail}" if state.detail else ""
            status.update(Text(line))
            if state.activity != logged[0] or (not progress.is_terminal and now - logged[1] >= _LOG_SECONDS):
                progress.print(line)
                logged = (state.activity, now)

        yield watch


def table(title: str, *columns: str) -> Table:
    made = Table(title=title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD, min_width=len(title))
    for column in columns:
        made.add_column(column, overflow="fold")
    return made


def tally(counts: Counter[Any]) -> str:
    return ", ".join(f"{count} {str(name).replace('_', ' ')}" for name, count in counts.most_common()) or "-"


def show_funnel(funnel: "Funnel") -> None:
    subsets = funnel.subsets.values()
    shown = table(f"Funnel of {counted(funnel.articles, 'article')}", "", *funnel.subsets)

    def row(label: str, cells: Sequence[object], *, always: bool = False) -> None:
        if always or any(cells):
            shown.add_row(label, *(tally(cell) if isinstance(cell, Counter) else str(cell) for cell in cells))

    row("items planned", [subset.planned for subset in subsets], always=True)
    row("generated", [subset.written for subset in subsets], always=True)
    for reason in sorted({reason for subset in subsets for reason in subset.dropped}):
        row(f"dropped: {reason.replace('_', ' ')}", [subset.dropped[reason] for subset in subsets])
    row("waiting for a person", [subset.held["waiting"] for subset in subsets], always=True)
    row("incomplete: votes are missing", [subset.held["incomplete"] for subset in subsets])
    row("kept", [subset.kept for subset in subsets], always=True)
    shown.add_section()
    row("options refused by code", [subset.options_refused for subset in subsets])
    row("options voted on", [subset.options for subset in subsets])
    row("knowledge graph", [subset.knowledge for subset in subsets])
    row("stems left alone", [subset.stems_refused for subset in subsets])
    row("kept with a refined stem", [subset.shipped_round.total() - subset.shipped_round[0] for subset in subsets])
    row("kept and judged hard", [subset.hard for subset in subsets])
    results.print(shown)
    if funnel.articles_skipped:
        results.print(f"Articles left out: {tally(funnel.articles_skipped)}.")


def show_item(item: Item) -> None:
    results.print(f"\n{item.id}" + (f"  ({item.topic})" if item.topic else ""), style="dim")
    results.print(item.question, style="bold")
    for place, option in enumerate(item.options):
        correct = place in item.answer
        label = "correct" if correct else (item.kinds[place] or "distractor").replace("_", " ")
        results.print(f"  {LETTERS[place]}. {option}  [{label}]", style="green" if correct else None)
    for span in sorted({(span.start, span.end) for spans in item.evidence for span in spans}):
        backed = [LETTERS[n] for n, spans in enumerate(item.evidence) if span in {(s.start, s.end) for s in spans}]
        results.print(f'  Evidence for {", ".join(backed)}: "{item.document[slice(*span)]}"', style="dim")
    if item.principle:
        results.print(f"  Principle: {item.principle}", style="dim")
