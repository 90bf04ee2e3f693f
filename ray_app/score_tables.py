"""Scores as tables, for the terminal and the report alike."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from epiqal.statistics.results import Difference, Means, Score
from epiqal.statistics.traits import FACETS
from ray_app.tables import Cell, Estimate, PValue, Table, spaced

RANK_NOTE = (
    "In brackets, 95% intervals clustered by article. Rank is one more than the number of models shown to be better; "
    "models that share a group letter cannot be told apart (paired test of exact match, Holm-corrected, at 5%)."
)
_STATUSES = ("answered", "abstained", "unparsed", "truncated", "too_long", "failed", "missing")
_DIFFERENCE = ("n", "F1 difference", "EM difference", "wins", "losses", "p", "p corrected")
_RUN = ("subset", "model", "CoT")


@dataclass(frozen=True)
class Board:
    """The models of one subset and mode, best first."""

    subset: str | None
    cot: bool
    scores: list[Score]

    @property
    def title(self) -> str:
        mode = f"with{'' if self.cot else 'out'} chain of thought"
        return f"Subset {self.subset}, {mode}" if self.subset else f"All items, {mode}"

    @property
    def shared_items(self) -> int | None:
        """How many items the ranks rest on, if some model was scored on more."""
        return next((s.standing.n for s in self.scores if s.standing and s.standing.n != s.n), None)

    @property
    def rules(self) -> list[tuple[str, Means]]:
        """The guessing rules, best first."""
        guessing = next((score.guessing for score in self.scores if score.guessing), {})
        return sorted(guessing.items(), key=lambda rule: -(rule[1].em or 0))


def boards(scores: Sequence[Score]) -> list[Board]:
    grouped = defaultdict(list)
    for score in sorted(scores, key=lambda score: (-(score.standing.em if score.standing else -1), -(score.em or 0))):
        if score.round is None:
            grouped[score.subset, score.cot].append(score)
    return [Board(*key, grouped[key]) for key in sorted(grouped, key=lambda key: (key[0] or "", key[1]))]


def label(score: Score) -> str:
    notes = [*score.roles, *score.marks]
    return score.model + (f" ({', '.join(notes)})" if notes else "")


def leaderboard(board: Board, name: str, rules: Sequence[tuple[str, Means]]) -> Table:
    """Where some model was scored on more items than the rest, the score behind its rank gets a column."""
    shared = board.shared_items
    rows: list[list[Cell]] = []
    for score in board.scores:
        standing = score.standing
        place: list[Cell] = [standing.rank, " ".join(standing.groups)] if standing else [None, None]
        rows.append([label(score), *place, *_means(score), *([standing.em if standing else None] if shared else [])])
    rows += [[f"rule: {spaced(rule)}", None, None, *_means(m), *([m.em] if shared else [])] for rule, m in rules]
    note = ""
    if shared:
        note = f"Ranks and rules use the {shared} items on which every model was scored."
    elif not any(score.standing for score in board.scores) and any(score.n for score in board.scores):
        note = "No item was scored for every model, so none is ranked."
    columns = ["model", "rank", "group", "n", "F1", "EM", *(["shared EM"] if shared else [])]
    return Table(name, board.title, columns, rows, note)


def replies(scores: Sequence[Score]) -> Table:
    statuses = [status for status in _STATUSES if any(status in score.counts for score in scores)]
    return Table(
        "replies",
        "Replies",
        [*_RUN, *map(spaced, statuses)],
        [[*_run(score), *(score.counts.get(status, 0) for status in statuses)] for score in _shipped(scores)],
        "Unparsed and truncated replies score 0. Too long, failed and missing ones are left out.",
    )


def over_selection(scores: Sequence[Score]) -> Table:
    return Table(
        "over-selection",
        "Partial credit and over-selection",
        [*_RUN, "F1 - EM", "picked", "correct", "over"],
        [
            [*_run(s), s.gap, chosen.picked, chosen.correct, chosen.over]
            for s in _shipped(scores)
            if (chosen := s.selection)
        ],
        "Picked and correct are options per item; over is the share of replies that pick more than are correct.",
    )


def chain_of_thought(scores: Sequence[Score]) -> Table:
    return Table(
        "chain-of-thought",
        "Effect of chain of thought",
        ["subset", "model", *_DIFFERENCE],
        [[s.subset, s.model, *_difference(s.cot_effect)] for s in _shipped(scores) if s.cot_effect],
        "With less without, on the same items. Wins and losses are the items that only one mode got exactly right.",
    )


def comparisons(scores: Sequence[Score]) -> Table:
    rows = [
        [*_run(score), other.model, *_difference(score.standing.against[other.model])]
        for board in boards(scores)
        for place, score in enumerate(board.scores)
        for other in board.scores[place + 1 :]
        if score.standing and other.standing
    ]
    note = "Wins and losses are the items that only one of the two got exactly right."
    return Table("comparisons", "Paired comparisons", [*_RUN, "against", *_DIFFERENCE], rows, note)


def breakdowns(scores: Sequence[Score]) -> Iterator[Table]:
    for facet in FACETS:
        rows = [
            [*_run(score), value, *_means(means)]
            for score in _shipped(scores)
            for value, means in score.breakdowns.get(facet, {}).items()
        ]
        name = spaced(facet)
        yield Table(f"by-{name.replace(' ', '-')}", f"Scores by {name}", [*_RUN, name, "n", "F1", "EM"], rows)


def distractors(scores: Sequence[Score]) -> Table:
    rows = [
        [
            *_run(score),
            spaced(kind),
            found.offered,
            found.picked,
            Estimate(found.picked / found.offered, found.interval),
        ]
        for score in _shipped(scores)
        for kind, found in score.distractors.items()
    ]
    columns = [*_RUN, "kind", "offered", "picked", "share"]
    return Table("distractors", "Which distractors fool which model", columns, rows, "Kinds are model-labelled.")


def stem_versions(scores: Sequence[Score]) -> Table:
    runs: dict[tuple[Cell, ...], dict[int, Score]] = defaultdict(dict)
    for score in sorted(scores, key=lambda score: score.subset or ""):
        if score.round is not None:
            runs[tuple(_run(score))][score.round] = score
    rounds = sorted({number for run in runs.values() for number in run})
    rows = [
        [
            *key,
            min(score.n for score in run.values()),
            *(Estimate(run[number].em, run[number].em_interval) if number in run else None for number in rounds),
        ]
        for key, run in runs.items()
    ]
    columns = [*_RUN, "n", *(f"round {number}" if number else "original" for number in rounds)]
    return Table("stem-versions", "Exact match by stem version", columns, rows, "On the items that have every version.")


def _shipped(scores: Sequence[Score]) -> list[Score]:
    return [score for board in boards(scores) for score in board.scores]


def _run(score: Score) -> list[Cell]:
    return [score.subset, score.model, "yes" if score.cot else "no"]


def _means(means: Means) -> list[Cell]:
    return [means.n, Estimate(means.f1, means.f1_interval), Estimate(means.em, means.em_interval)]


def _difference(test: Difference) -> list[Cell]:
    estimates = [Estimate(test.f1, test.f1_interval, signed=True), Estimate(test.em, test.em_interval, signed=True)]
    return [test.n, *estimates, test.wins, test.losses, PValue(test.p), PValue(test.p_corrected)]
