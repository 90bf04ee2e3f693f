"""`epiqal ingest`"""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from epiqal.errors import EpiqalError, UserError
from ray_app.connection import connect
from ray_app.console import progress, results

if TYPE_CHECKING:
    from epiqal.corpus.catalogue import Corpus

_SKIPS_SHOWN = 20


def ingest(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Files, folders, globs, archives or URIs.")],
    out: Annotated[str, typer.Option(metavar="FILE", help="Where to write the articles: .jsonl or .parquet.")],
    overrides: Annotated[
        str | None, typer.Option(metavar="FILE", help="YAML that corrects headings' roles or excludes articles.")
    ] = None,
) -> None:
    """Read JATS, PDF, Markdown or text articles, and cut out their Discussion."""
    from epiqal.corpus.export import CorpusFiles
    from epiqal.corpus.overrides import Overrides
    from epiqal.corpus.sources import find_sources
    from epiqal.storage import Location

    # Mistakes are reported before Ray is started.
    files = CorpusFiles.named(out)
    overrides_file = None if overrides is None else Location.of(overrides)
    Overrides.read(overrides_file)
    find_sources(paths)
    if any(Location.of(path).path == files.articles.path for path in paths):
        raise UserError(f"--out {files.articles}: is also an input, and would be overwritten")
    (files.shards / "writable").write(b"")

    columns = ("Reading", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    try:
        with connect(), Progress(*columns, console=progress, transient=True) as bar:
            from pipelines.ingest import ingest_corpus

            task = bar.add_task("", total=None)
            corpus = ingest_corpus(
                paths,
                files.shards,
                overrides_file,
                lambda done, total: bar.update(task, completed=done, total=total),
                ignore=[files.articles, files.table],
            )
        files.write(corpus)
    finally:
        files.shards.delete()

    _report_skips(corpus)
    if not corpus.entries:
        raise EpiqalError(f"no file gave an article; {files.table} lists each with its cause")
    masked = sum(entry.has_masked_text for entry in corpus.entries)
    counts = Counter(skip.reason for skip in corpus.skipped)
    reasons = ", ".join(f"{count} {reason}" for reason, count in counts.most_common())
    summary = (
        f"Articles: {len(corpus.entries)}, of which {masked} with masked_text, in {files.articles}\n"
        f"Skipped: {reasons or 'none'}\nHeadings, roles and reasons: {files.table}"
    )
    results.print(summary, soft_wrap=True)


def _report_skips(corpus: "Corpus") -> None:
    # Files that were never meant as articles come last, so that they do not crowd out real faults.
    skipped = sorted(corpus.skipped, key=lambda skip: skip.reason in ("unsupported", "not_an_article", "duplicate"))
    for skip in skipped[:_SKIPS_SHOWN]:
        progress.print(f"skipped {skip.source} ({skip.reason}): {skip.detail}")
    if len(skipped) > _SKIPS_SHOWN:
        progress.print(f"and {len(skipped) - _SKIPS_SHOWN} more")
    for name in corpus.unused_overrides:
        progress.print(f"warning: the override for {name} matched nothing")
