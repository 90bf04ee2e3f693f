"""Tables of how a benchmark was built, and of what it holds."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean

from epiqal.audit import SubsetAudit
from epiqal.funnel import Funnel, SubsetFunnel
from epiqal.jobs import FINAL, finished_shards
from epiqal.records import Work
from epiqal.review.sample import SampleResult
from epiqal.statistics.checkers import Checking
from epiqal.statistics.traits import FACETS, Traits
from epiqal.votes import VoteRule
from ray_app.audit_display import findings
from ray_app.report.source import Build
from ray_app.tables import Cell, Estimate, Table, spaced


def read_checking(build: Build) -> Checking | None:
    if (shards := finished_shards(build.folder)) is None:
        return None
    rows = (row for shard in shards for row in build.folder.shard(FINAL, shard).read_rows())
    drafts = (draft for row in rows for draft in Work.model_validate_json(row["work"]).drafts)
    return Checking.of(drafts, VoteRule.of(build.config.checking))


def funnel(found: Funnel) -> Table:
    subsets = list(found.subsets.values())

    def reasons(step: str, counts_of: Callable[[SubsetFunnel], Counter[str]]) -> list[list[Cell]]:
        named = sum((counts_of(subset) for subset in subsets), Counter[str]()).most_common()
        return [[step, spaced(reason), *(counts_of(subset)[reason] for subset in subsets)] for reason, _ in named]

    rows: list[list[Cell]] = [
        ["items planned", "", *(subset.planned for subset in subsets)],
        ["items generated", "", *(subset.written for subset in subsets)],
        *reasons("items dropped", lambda subset: subset.dropped),
        *reasons("items held", lambda subset: subset.held),
        ["items kept", "", *(subset.kept for subset in subsets)],
        ["items kept and judged hard", "", *(subset.hard for subset in subsets)],
        *reasons("options refused by code", lambda subset: subset.options_refused),
        *reasons("options voted on", lambda subset: subset.options),
        *reasons("knowledge graph", lambda subset: subset.knowledge),
        *reasons("stems left alone", lambda subset: subset.stems_refused),
    ]
    note = "Items planned = dropped + held + kept. dropped.jsonl in the run folder names each one that left."
    return Table("funnel", f"Funnel of {found.articles:,} articles", ["step", "reason", *found.subsets], rows, note)


def skipped_articles(found: Funnel) -> Table:
    rows: list[list[Cell]] = [[spaced(reason), count] for reason, count in found.articles_skipped.most_common()]
    return Table("articles-left-out", "Articles left out", ["reason", "articles"], rows)


def dataset(items: Sequence[Traits], checking: Checking | None) -> Table:
    """The paper's Table 2."""
    subsets = defaultdict(list)
    for item in items:
        subsets[item.subset or "all"].append(item)
    rows = []
    for name, held in sorted(subsets.items()):
        row: list[Cell] = [name, len(held), len({item.article for item in held})]
        row.append(fmean(len(item.options) for item in held) if all(item.options for item in held) else None)
        row += [fmean(len(set(item.answer)) for item in held), sum(not item.answer for item in held)]
        if checking:
            row += [_share(checking.sent_to_review[name], checking.options[name]), checking.decided[name]]
        rows.append(row)
    columns = ["subset", "items", "articles", "mean options", "mean correct", "none correct"]
    if not checking:
        return Table("dataset", "Dataset statistics", columns, rows)
    note = "Share for review is of all the options voted on, whether or not they shipped."
    return Table("dataset", "Dataset statistics", [*columns, "share for review", "decided by a person"], rows, note)


def coverage(items: Sequence[Traits], facet: str) -> Table:
    """The figures behind the paper's class and topic charts."""
    counts = Counter((value, item.subset or "all") for item in items if (value := FACETS[facet](item)))
    subsets = sorted({subset for _, subset in counts})
    values = Counter(value for value, _ in sorted(counts.elements())).most_common()
    rows: list[list[Cell]] = [[value, *(counts[value, subset] for subset in subsets)] for value, _ in values]
    return Table(f"items-by-{facet}", f"Items by {facet}", [facet, *subsets], rows)


def checkers(checking: Checking) -> Iterator[Table]:
    yield Table(
        "checkers",
        "Checkers",
        ["checker", "options", "votes", "keep", "agrees with the label blind", "agrees with itself"],
        [
            [
                name,
                each.options,
                each.votes,
                _share(each.keeps, each.votes),
                _share(each.blind_agreements, each.blind_votes),
                _share(each.unanimous, each.repeated),
            ]
            for name, each in checking.checkers.items()
        ],
        "With the early stop, later checkers see only the options still open, so their shares are not comparable.",
    )
    yield Table(
        "checker-agreement",
        "Agreement between checkers",
        ["checker", "and", "options", "agreement", "Cohen's kappa"],
        [[*names, pair.verdicts.total(), pair.agreement, pair.kappa] for names, pair in sorted(checking.pairs.items())],
        "Each checker's majority vote, on the options that both judged. Kappa is undefined if both keep everything.",
    )


def rated_sample(summary: dict[str, SampleResult]) -> Table:
    return Table(
        "rated-sample",
        "The sample that people rated",
        ["subset", "items", "reviewers", "label error rate", "people's exact match"],
        [
            [name, s.items, s.reviewers, Estimate(s.label_errors / s.items, s.error_interval), s.exact_match]
            for name, s in summary.items()
        ],
    )


def audit(audits: dict[str, SubsetAudit]) -> Iterator[Table]:
    yield Table(
        "audit-findings",
        "Findings",
        ["subset", "items", "evidence found", "finding"],
        [
            [name, found.n, _share(found.evidence_found, found.evidence), finding]
            for name, found in audits.items()
            for finding in list(findings(found)) or ["No cue was found."]
        ],
        "A subset of few items can hide a cue.",
    )
    yield Table(
        "audit",
        "Exact match without reading",
        ["subset", "rule", "EM", "chance", "beats chance"],
        [
            [name, spaced(rule), Estimate(em, found.interval[rule]), found.chance[rule], "yes" * (rule in found.cues)]
            for name, found in audits.items()
            for rule, em in found.em.items()
        ],
        "Chance is the rule's score with each item's labels shuffled. These intervals take items as independent.",
    )


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
