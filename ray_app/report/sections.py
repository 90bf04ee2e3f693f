"""What the report says, in order."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from epiqal.audit import audit
from epiqal.export.folder import subset_names
from epiqal.review.sample import SampleReview
from epiqal.scoring import Score
from ray_app import score_tables
from ray_app.report import benchmark_tables, charts, methods
from ray_app.report.browser import has_questions
from ray_app.report.charts import Chart
from ray_app.report.source import Build, Source
from ray_app.tables import Cell, Table

_NO_VOTES = (
    "The checkers' figures are left out: this folder lacks some of its votes, as after a build that was stopped. "
    "Run the same build again to restore them."
)


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    blocks: list[Table | Chart]
    lead: str = ""

    @property
    def tables(self) -> list[Table]:
        return [block for block in self.blocks if isinstance(block, Table)]


def sections(source: Source) -> list[Section]:
    """A section with nothing to show is left out."""
    build, scores = source.build, source.scores
    checking = benchmark_tables.read_checking(build) if build else None
    votes = benchmark_tables.checkers(checking) if checking else []
    coverage = [benchmark_tables.coverage(source.items, facet) for facet in ("class", "topic")]
    found = [
        _section("leaderboard", "Leaderboard", _leaderboards(scores), score_tables.RANK_NOTE),
        _section("analysis", "Analysis", _analysis(scores)),
        _section("funnel", "Funnel", _funnel(build) if build else [], "" if checking else _NO_VOTES),
        _section(
            "benchmark",
            "Benchmark",
            [
                benchmark_tables.dataset(source.items, checking),
                *(block for counts in coverage for block in (charts.bars(counts, "items"), counts)),
            ],
        ),
        _section("checking", "Checking", [*votes, _rated(source)] if build else []),
        _section("audit", "Audit", benchmark_tables.audit(audit(source.benchmark)) if has_questions(source) else []),
        _section("methods", "Cost and methods", [methods.cost(source), *methods.methods(source)]),
    ]
    return [section for section in found if section.blocks]


def _section(name: str, title: str, blocks: Iterable[Table | Chart | None], lead: str = "") -> Section:
    return Section(name, title, [block for block in blocks if isinstance(block, Chart) or (block and block.rows)], lead)


def _leaderboards(scores: Sequence[Score]) -> Iterator[Table | Chart | None]:
    names = subset_names(score.subset for score in scores)
    for board in score_tables.boards(scores):
        name = f"leaderboard-{names[board.subset]}" + ("-cot" if board.cot else "")
        yield charts.leaderboard(board, name)
        yield score_tables.leaderboard(board, name, board.rules)


def _analysis(scores: Sequence[Score]) -> Iterator[Table]:
    yield _all_scores(scores)
    yield score_tables.replies(scores)
    yield score_tables.chain_of_thought(scores)
    yield score_tables.stem_versions(scores)
    yield score_tables.over_selection(scores)
    yield score_tables.comparisons(scores)
    yield score_tables.distractors(scores)
    yield from score_tables.breakdowns(scores)


def _all_scores(scores: Sequence[Score]) -> Table:
    """The paper's Table 3."""
    boards = score_tables.boards(scores)
    by_model: dict[str, list[Cell]] = {}
    labels: dict[str, str] = {}
    for place, board in enumerate(boards):
        for score in board.scores:
            row = by_model.setdefault(score.model, [None for _ in range(2 * len(boards))])
            row[2 * place : 2 * place + 2] = [score.f1, score.em]
            labels[score.model] = max(labels.get(score.model, ""), score_tables.label(score), key=len)
    columns = [
        " ".join(filter(None, (board.subset, "CoT" * board.cot, metric))) for board in boards for metric in ("F1", "EM")
    ]
    rows = [[labels[model], *cells] for model, cells in by_model.items()]
    return Table("scores", "F1 and exact match, by subset and mode", ["model", *columns], rows)


def _funnel(build: Build) -> Iterator[Table | Chart | None]:
    fates: list[list[Cell]] = [
        [name, subset.kept, subset.held.total(), subset.dropped.total()]
        for name, subset in build.funnel.subsets.items()
    ]
    planned = Table("funnel", "What became of the planned items", ["subset", "kept", "held", "dropped"], fates)
    yield charts.bars(planned, "items", stacked=True)
    yield benchmark_tables.funnel(build.funnel)
    yield benchmark_tables.skipped_articles(build.funnel)


def _rated(source: Source) -> Table | None:
    if not source.items or not (source.benchmark / "review").is_folder():
        return None
    return benchmark_tables.rated_sample(SampleReview(source.benchmark, len(source.items)).summary())
