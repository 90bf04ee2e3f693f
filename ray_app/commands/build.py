"""`epiqal build`"""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from epiqal.config import load_config
from epiqal.errors import EpiqalError
from epiqal.storage import Location
from epiqal.words import counted
from ray_app.audit_display import warn_of_cues
from ray_app.commands.options import Changes, ConfigName
from ray_app.connection import connect
from ray_app.console import progress, results
from ray_app.display import show_funnel, tally, watching

if TYPE_CHECKING:
    from epiqal.funnel import Funnel

_REMEDIES = {
    "failed": "The same command makes the failed calls again.",
    "too_long": "Raise its context_tokens, or set max_document_tokens.",
    "truncated": "Raise its reply_tokens, or set `thinks: true`. In the pool, these make items look hard.",
    "unparsed": "Its replies are in the run folder. In the pool, these make items look hard.",
}


def build(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Article files, folders, globs or archives.")],
    config: ConfigName,
    out: Annotated[str, typer.Option(metavar="RUN", help="The run folder. Give it again to resume.")],
    subsets: Annotated[str | None, typer.Option(metavar="A,B,C", help="Build only these subsets.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Use a seeded sample of this many articles.")] = None,
    changes: Changes = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the plan and its cost; load no model.")] = False,
) -> None:
    """Build a benchmark from articles."""
    settings = load_config(config, [*(changes or []), *([f"subsets={subsets.upper()}"] if subsets else [])])
    run = Location.of(out)
    with connect(), watching() as watch:
        from pipelines.build import build as run_build
        from pipelines.dry_run import preview
        from ray_app.dry_run_display import show_preview

        if dry_run:
            show_preview(preview(paths, settings, run, limit, watch))
            return
        funnel = run_build(paths, settings, run, limit, watch)
    conclude(funnel, run)


def conclude(funnel: "Funnel", run: Location) -> None:
    show_funnel(funnel)
    held = sum((subset.held for subset in funnel.subsets.values()), Counter[str]())
    dropped = sum((subset.dropped for subset in funnel.subsets.values()), Counter[str]())
    for model, replies in funnel.replies.items():
        for cause in replies.keys() - {"usable"}:
            share = f"{replies[cause]} of {replies.total()} votes and pool answers of {model}"
            progress.print(f"warning: {share} were {cause.replace('_', ' ')}. {_REMEDIES.get(cause, '')}")
    if dropped["failed"]:
        progress.print(f"warning: {counted(dropped['failed'], 'item')} could not be written. {_REMEDIES['failed']}")
    if held["waiting"]:
        waiting = counted(held["waiting"], "item")
        results.print(f"For the {waiting} waiting for a person, run `epiqal review {run}` and build again.")
    if not funnel.kept:
        raise EpiqalError(f"no item was kept ({tally(dropped + held)}); see {run / 'dropped.jsonl'}")
    warn_of_cues(run)
    results.print(f"{counted(funnel.kept, 'item')} written to {run / 'benchmark.jsonl'}", soft_wrap=True)
