"""An audit, for a terminal."""

from collections import Counter
from collections.abc import Iterator

from pydantic import TypeAdapter

from epiqal.audit import SubsetAudit
from epiqal.storage import Location
from epiqal.words import counted
from ray_app.console import progress, results
from ray_app.display import table

_NAMED_IDS = 8
_FEW_ITEMS = 50


def show_audit(audits: dict[str, SubsetAudit]) -> None:
    for subset, audit in audits.items():
        shown = table(
            f"Subset {subset}: {counted(audit.n, 'item')}", "rule", "exact match", "95% interval", "chance", ""
        )
        for rule, score in audit.em.items():
            low, high = audit.interval[rule]
            verdict = "beats chance" if rule in audit.cues else ""
            shown.add_row(
                rule.replace("_", " "), f"{score:.3f}", f"{low:.3f} to {high:.3f}", f"{audit.chance[rule]:.3f}", verdict
            )
        for model, views in audit.models.items():
            for view, em in views.items():
                shown.add_row(f"{model}, {view.replace('_', ' ')}", "-" if em is None else f"{em:.3f}")
        results.print(shown)
        results.print(f"Items by number of correct options: {_spread(audit.answer_counts)}")
        results.print(f"Correct options by position, from 0: {_spread(audit.answer_positions)}")
        if audit.evidence:
            share = audit.evidence_found / audit.evidence
            results.print(f"Evidence found in the document: {audit.evidence_found} of {audit.evidence} ({share:.1%})")
        if audit.topics:
            topic, count = audit.topics.most_common(1)[0]
            results.print(f"Topics: {len(audit.topics)}; the commonest has {counted(count, 'item')} ({topic})")
        if audit.without_options:
            results.print(f"Left out for having no options: {audit.without_options}")
        for finding in list(findings(audit)) or [_no_cue(audit.n)]:
            results.print(finding, style="bold")
        results.print()


def findings(audit: SubsetAudit) -> Iterator[str]:
    for cue in audit.cues:
        if cue == "answer_count":
            size, count = audit.answer_counts.most_common(1)[0]
            yield f"Cue: {count} of {audit.n} items have exactly {size} correct, so always picking {size} pays."
        else:
            yield f"Cue: the rule `{cue}` scores {audit.em[cue]:.3f} where chance is {audit.chance[cue]:.3f}."
    for fault, ids in (
        ("One text is both right and wrong in", audit.right_and_wrong),
        ("An option is repeated in", audit.duplicate_options),
        ("Near-duplicate questions", [" and ".join(pair) for pair in audit.near_duplicates]),
    ):
        if ids:
            more = f" and {len(ids) - _NAMED_IDS} more" if len(ids) > _NAMED_IDS else ""
            yield f"{fault}: {', '.join(ids[:_NAMED_IDS])}{more}."


def warn_of_cues(run: Location) -> None:
    audits = TypeAdapter(dict[str, SubsetAudit]).validate_json((run / "audit.json").read())
    warnings = [
        f"warning: subset {subset}. {finding}" for subset, audit in audits.items() for finding in findings(audit)
    ]
    for line in warnings or [_no_cue(min((audit.n for audit in audits.values()), default=0))]:
        progress.print(line)


def _no_cue(items: int) -> str:
    return f"The audit found no cue{', though so few items could hide one' if items < _FEW_ITEMS else ''}."


def _spread(counts: Counter[int]) -> str:
    return ", ".join(f"{key}: {count}" for key, count in sorted(counts.items())) or "-"
