"""Scores, for a terminal."""

from collections.abc import Iterator, Sequence

from rich.console import Console

from epiqal.scoring import Score
from ray_app import score_tables
from ray_app.console import progress, results
from ray_app.display import table
from ray_app.tables import Table, printable, shown

_ROOMY_WIDTH, _UNBOUNDED_WIDTH = 110, 1000


def show_scores(scores: Sequence[Score], *, details: bool = False, brief: bool = False) -> None:
    """`brief` keeps to the leaderboards, each with its best guessing rule, and the counts of replies."""
    for each in _leaderboards(scores, brief):
        _show(each)
    results.print(score_tables.RANK_NOTE + "\n", style="dim")
    _show(score_tables.replies(scores))
    if not brief:
        for make in (score_tables.over_selection, score_tables.chain_of_thought, score_tables.stem_versions):
            _show(make(scores))
    if details:
        for each in (
            score_tables.comparisons(scores),
            *score_tables.breakdowns(scores),
            score_tables.distractors(scores),
        ):
            _show(each)
    elif not brief:
        progress.print("--details adds every paired test, the breakdowns and the distractors.")
    if cut := sum(score.counts.get("truncated", 0) for score in scores):
        share = cut / sum(score.n for score in scores)
        progress.print(
            f"{share:.1%} of the replies were cut off and scored 0. Raise the model's reply_tokens to redo them."
        )


def _leaderboards(scores: Sequence[Score], brief: bool) -> Iterator[Table]:
    for board in score_tables.boards(scores):
        yield score_tables.leaderboard(board, "leaderboard", board.rules[:1] if brief else board.rules)


def _show(found: Table) -> None:
    if not found.rows:
        return
    filled = [place for place in range(len(found.columns)) if any(row[place] is not None for row in found.rows)]
    made = table(found.title, *(found.columns[place] for place in filled))
    made.collapse_padding, made.pad_edge, made.show_edge = True, False, False
    digits = 2 if results.is_terminal and results.width < _ROOMY_WIDTH else 3
    for column, place in zip(made.columns, filled, strict=True):
        column.justify = "right" if found.is_numeric(place) else "left"
    for row in found.rows:
        made.add_row(*(printable(shown(row[place], digits)) for place in filled))
    # A file or a pipe has no edge, and a name folded over two lines cannot be searched for.
    unbounded = Console(markup=False, highlight=False, emoji=False, width=_UNBOUNDED_WIDTH)
    (results if results.is_terminal else unbounded).print(made)
    results.print(found.note and found.note + "\n", style="dim")
