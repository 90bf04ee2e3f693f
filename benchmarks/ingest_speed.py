"""Ingest speed per core, and the driver's memory, on copies of a folder's JATS articles.

    python -m benchmarks.ingest_speed FOLDER [--sizes 1000 10000]

Speed is in CPU seconds of the whole machine, so run nothing else meanwhile.
"""

import argparse
import itertools
import re
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.usage import cpu_seconds, memory_samples
from epiqal.corpus import read_file
from epiqal.errors import UserError
from epiqal.storage import Location
from ray_app.connection import connect

_DOI = re.compile(rb"""(<article-id[^>]*pub-id-type=["']doi["'][^>]*>[^<]*)""")
_WARM_UP_ARTICLES = 200


def research_articles(folder: Path) -> list[bytes]:
    """The files that hold one article with a DOI; notices are short, and would flatter the figure."""
    contents = []
    for file in sorted(folder.rglob("*xml")):
        with suppress(UserError):
            if len(articles := read_file(file)) == 1 and articles[0].doi:
                contents.append(file.read_bytes())
    return contents


def write_copies(originals: list[bytes], count: int, folder: Path) -> None:
    folder.mkdir()
    for number, content in zip(range(count), itertools.cycle(originals)):
        (folder / f"{number}.xml").write_bytes(_DOI.sub(rb"\1-%d" % number, content, count=1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 10_000])
    options = parser.parse_args()
    originals = research_articles(options.folder)
    if not originals:
        parser.error(f"{options.folder} holds no JATS research article with a DOI")
    print(f"{len(originals)} originals, {sum(map(len, originals)) / len(originals) / 1000:.0f} kB each on average")
    print("articles  wall s  CPU s  articles per CPU s  driver's peak MB")
    with connect():
        from pipelines.ingest import ingest_corpus

        for run, size in enumerate([_WARM_UP_ARTICLES, *options.sizes]):
            with tempfile.TemporaryDirectory() as scratch:
                write_copies(originals, size, Path(scratch, "in"))
                started, cpu_before = time.monotonic(), cpu_seconds()
                with memory_samples() as memory:
                    corpus = ingest_corpus([f"{scratch}/in"], Location.of(f"{scratch}/out"))
                wall, cpu = time.monotonic() - started, cpu_seconds() - cpu_before
            if len(corpus.entries) != size:
                raise SystemExit(f"only {len(corpus.entries)} of {size} articles came through")
            note = "" if run else "  (start-up)"
            print(f"{size:8}  {wall:6.1f}  {cpu:5.1f}  {size / cpu:18.1f}  {max(memory) / 1e6:16.0f}{note}")


if __name__ == "__main__":
    main()
