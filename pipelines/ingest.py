"""Ingest as a Ray Data stage: workers read files and write shards, and the driver keeps only an index."""

import faulthandler
import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
import ray
import ray.data
from ray import cloudpickle

from epiqal.corpus.catalogue import Corpus, Entry, Receipt, Skipped, finish_corpus, read_articles, write_shard
from epiqal.corpus.document import UnusableError
from epiqal.corpus.limits import MAX_PDF_SECONDS
from epiqal.corpus.outcome import Outcome, heading_override
from epiqal.corpus.overrides import Overrides
from epiqal.corpus.reading import read_source
from epiqal.corpus.sources import Source, find_sources, plan_tasks
from epiqal.errors import UserError
from epiqal.hashing import digest
from epiqal.storage import Location
from pipelines.cluster import refuse_unshared

__all__ = ["Corpus", "Entry", "Skipped", "ingest_corpus", "read_articles"]

ARTICLES_PER_SHARD = 200
_ATTEMPTS_FOLDER = "attempts"
_PROBED_FILES = 10
_MAX_CRASHES = 2  # the first may be the machine's fault


@dataclass(frozen=True)
class _Report:
    """What a worker tells the driver after each shard."""

    receipts: list[Receipt]
    overrides_used: set[str]
    sources_finished: int


def ingest_corpus(
    paths: Sequence[str],
    out: Location,
    overrides: Location | None = None,
    on_progress: Callable[[int, int], None] | None = None,
    ignore: Sequence[Location] = (),
) -> Corpus:
    """Replace `out` with Parquet shards of the articles in `paths`, and the table `sources.csv`.

    `on_progress` gets the records read and the total known so far, which grows as archives are opened.
    `ignore` names the caller's own output files and folders, in case they lie in an input folder.
    """
    corrections = Overrides.read(overrides)
    sources = _input_files(paths, out, ignore)
    refuse_unshared(out, [source.file for source in sources[:: -(-len(sources) // _PROBED_FILES)]])
    out.delete()
    tasks = plan_tasks(sources, workers=max(1, int(ray.cluster_resources().get("CPU", 1))))
    waiting = sum(map(len, tasks))
    if on_progress:
        on_progress(0, waiting)
    plan = ray.data.from_items(
        [{"number": number, "sources": cloudpickle.dumps(task)} for number, task in enumerate(tasks)],
        override_num_blocks=len(tasks),
    )
    plan.context.target_max_block_size = 1  # else a task's reports are held back until it ends
    reports = plan.map_batches(
        partial(_read_tasks, out=out, overrides=corrections), batch_size=1, batch_format="pyarrow"
    )
    receipts: list[Receipt] = []
    used: set[str] = set()
    for row in reports.iter_rows():
        report: _Report = cloudpickle.loads(row["report"])
        receipts += report.receipts
        used |= report.overrides_used
        waiting -= report.sources_finished
        if on_progress:
            on_progress(len(receipts), len(receipts) + waiting)
    (out / _ATTEMPTS_FOLDER).delete()
    return finish_corpus(out, receipts, [name for name in _override_names(corrections) if name not in used])


def _input_files(paths: Sequence[str], out: Location, ignore: Sequence[Location]) -> list[Source]:
    named = [Location.of(path) for path in paths]
    if any(_lies_in(place, out) for place in named):
        raise UserError(f"{out}: this is replaced by the ingest, so it cannot also hold the input")
    unwanted = [out, *(own for own in ignore if not any(_lies_in(place, own) for place in named))]
    sources = [source for source in find_sources(paths) if not any(_lies_in(source.file, own) for own in unwanted)]
    if not sources:
        raise UserError(f"{', '.join(map(str, named))}: holds nothing but this command's own output")
    return sources


def _lies_in(place: Location, other: Location) -> bool:
    inner, outer = (posixpath.normpath(one.path).rstrip("/") + "/" for one in (place, other))
    return place.filesystem.type_name == other.filesystem.type_name and inner.startswith(outer)


def _override_names(overrides: Overrides) -> Iterator[str]:
    yield from (heading_override("", title) for title in overrides.headings)
    for key, override in overrides.articles.items():
        yield key
        yield from (heading_override(key, title) for title in override.headings)


def _read_tasks(batch: Any, out: Location, overrides: Overrides) -> Iterator[pa.Table]:
    for task in batch.to_pylist():
        for report in _read_task(task["number"], cloudpickle.loads(task["sources"]), out, overrides):
            yield pa.table({"report": [cloudpickle.dumps(report)]})


def _read_task(number: int, sources: list[Source], out: Location, overrides: Overrides) -> Iterator[_Report]:
    """Shard names depend only on the plan, so a retried task writes over its own files."""
    outcomes: list[Outcome] = []
    shards = finished = 0

    def report() -> _Report:
        receipts = write_shard(out, f"articles-{number:05}-{shards:05}.parquet", outcomes) if outcomes else []
        return _Report(receipts, {name for outcome in outcomes for name in outcome.overrides_used}, finished)

    for source in sources:
        for outcome in read_source(source, overrides, partial(_surviving_crashes, out)):
            if len(outcomes) == ARTICLES_PER_SHARD:
                yield report()
                outcomes, shards, finished = [], shards + 1, 0
            outcomes.append(outcome)
        finished += 1
    yield report()


@contextmanager
def _surviving_crashes(out: Location, name: str) -> Iterator[None]:
    """Ray retries for ever a task whose worker died. A note left by the dead worker lets the retry skip the file."""
    note = out / _ATTEMPTS_FOLDER / digest(name)
    crashes = len(note.read()) if note.is_file() else 0
    if crashes >= _MAX_CRASHES:
        raise UnusableError("reader_failed", f"It crashed the PDF reader, or took over {MAX_PDF_SECONDS} s, twice.")
    note.write("x" * (crashes + 1))
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        faulthandler.dump_traceback_later(MAX_PDF_SECONDS, exit=True, file=nowhere)  # no signal interrupts C code
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()
            note.delete()
