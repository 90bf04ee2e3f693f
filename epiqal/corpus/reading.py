"""Read any supported file into outcomes. A bad file costs only itself."""

import gzip
import io
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, cast

from epiqal.article import Article
from epiqal.corpus.archives import tar_members, zip_members
from epiqal.corpus.document import UnusableError
from epiqal.corpus.formats import ARCHIVES, HEAD_BYTES, Format, format_by_name, format_of, require_article_name
from epiqal.corpus.jats import read_jats
from epiqal.corpus.limits import MAX_ARCHIVE_DEPTH, MEGABYTE, check_file_size, check_text_length, read_bounded
from epiqal.corpus.outcome import Outcome, outcome_of
from epiqal.corpus.overrides import Overrides
from epiqal.corpus.plaintext import read_text
from epiqal.corpus.records import Row, jsonl_rows, outcome_of_row, parquet_rows
from epiqal.corpus.sources import Source, find_sources
from epiqal.errors import UserError
from epiqal.textfiles import codec_of, decode

# Entered, with the file's name, while a library written in C reads a PDF; it may raise UnusableError.
PdfGuard = Callable[[str], AbstractContextManager[None]]

_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    NotImplementedError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    tarfile.TarError,
)
_ROWS_TRIED = 20


def read_file(path: str | os.PathLike[str], overrides: Overrides | None = None) -> list[Article]:
    """One file's articles, without Ray. If it gives none, a `UserError` says why; `read_source` gives every skip."""
    sources = find_sources([os.fspath(path)])
    outcomes = [outcome for source in sources for outcome in read_source(source, overrides or Overrides())]
    articles = [outcome.article for outcome in outcomes if outcome.article]
    if not articles:
        raise UserError("\n".join(f"{outcome.source}: {outcome.reason}: {outcome.detail}" for outcome in outcomes))
    return articles


def read_source(source: Source, overrides: Overrides, guard: PdfGuard | None = None) -> Iterator[Outcome]:
    def open_file() -> BinaryIO:
        if source.file.is_local and not Path(source.file.path).is_file():
            raise UnusableError("unreadable", "It is a broken link, a folder that cannot be listed, or no plain file.")
        # On an object store each of an archive reader's many small reads would be a request.
        return io.BufferedReader(cast(io.RawIOBase, source.file.open()), MEGABYTE)

    reader = _Reader(overrides, guard or (lambda _: nullcontext()), source.stripe, source.stripes)
    for outcome in reader.file(source.file.label, open_file):
        # Every worker that shares a file meets the same fault in it; the first reports it.
        if source.stripe == 0 or outcome.source != source.file.label:
            yield outcome


@dataclass(frozen=True)
class _Reader:
    overrides: Overrides
    guard: PdfGuard
    stripe: int = 0
    stripes: int = 1
    depth: int = 0  # of archives round the file

    def file(self, name: str, open_file: Callable[[], BinaryIO]) -> Iterator[Outcome]:
        """At least one outcome, and never an exception."""
        kind = format_by_name(name)
        try:
            require_article_name(name.replace("\\", "/").rpartition("/")[2])
            with open_file() as stream:
                is_empty = True
                for outcome in self._contents(name, stream):
                    is_empty = False
                    yield outcome
            if is_empty and self.stripes == 1:
                raise UnusableError("empty", "It holds no files or rows.")
        except Exception as error:
            yield Outcome.failed(name, _as_unusable(error), kind or "")

    def _contents(self, name: str, stream: BinaryIO) -> Iterator[Outcome]:
        size = stream.seek(0, os.SEEK_END)
        if size == 0:
            raise UnusableError("empty", "The file is empty.")
        kind = format_by_name(name)
        if kind in ARCHIVES:
            stream.seek(0)
            yield from self._archive(name, kind, stream, size)
            return
        if _head(stream).startswith(b"\x1f\x8b"):
            stream = cast(BinaryIO, gzip.GzipFile(fileobj=stream, mode="rb"))
        kind = format_of(name, _head(stream))
        if kind is Format.JSONL:
            yield from self._rows(name, kind, jsonl_rows(_text_stream(stream), size, self.stripe, self.stripes))
        elif kind is Format.PARQUET:
            yield from self._rows(name, kind, parquet_rows(stream, size, self.stripe, self.stripes))
        else:
            check_file_size(size)
            yield from self._documents(name, kind, read_bounded(stream))

    def _documents(self, name: str, kind: Format, content: bytes) -> Iterator[Outcome]:
        if kind is Format.JATS:
            documents = read_jats(content)
        elif kind is Format.PDF:
            from epiqal.corpus.pdf.reader import read_pdf  # slow to import, and under the AGPL

            with self.guard(name):
                documents = [read_pdf(content)]
        else:
            text = decode(content)
            check_text_length(len(text))
            documents = [read_text(text, kind.value)]
        for document in documents:
            yield outcome_of(document, name, self.overrides)

    def _archive(self, name: str, kind: Format, stream: BinaryIO, size: int) -> Iterator[Outcome]:
        if self.depth >= MAX_ARCHIVE_DEPTH:
            raise UnusableError("too_deep", f"Archives nest deeper than the limit of {MAX_ARCHIVE_DEPTH}.")
        inner = _Reader(self.overrides, self.guard, depth=self.depth + 1)
        members = zip_members if kind is Format.ZIP else tar_members
        for member in members(stream, size, self.stripe, self.stripes):
            printable = member.name.encode(errors="replace").decode()
            yield from inner.file(f"{name}/{printable}", partial(_in_memory, member.read))

    def _rows(self, name: str, kind: Format, rows: Iterator[Row]) -> Iterator[Outcome]:
        first = list(islice(rows, _ROWS_TRIED))
        if first and all(
            isinstance(row, dict) and "text" not in {key.strip().lower() for key in row} for _, row in first
        ):
            raise UnusableError("bad_record", "Its rows have no `text`, so it is not a table of articles.")
        for place, row in chain(first, rows):
            try:
                yield outcome_of_row(row, f"{name}, {place}", kind.value, self.overrides)
            except Exception as error:
                yield Outcome.failed(f"{name}, {place}", _as_unusable(error), kind)


def _in_memory(read: Callable[[], bytes]) -> BinaryIO:
    return io.BytesIO(read())


def _head(stream: BinaryIO) -> bytes:
    stream.seek(0)
    head = stream.read(HEAD_BYTES)
    stream.seek(0)
    return head


def _text_stream(stream: BinaryIO) -> io.TextIOWrapper:
    return io.TextIOWrapper(stream, *codec_of(_head(stream)[:256]))


def _as_unusable(error: Exception) -> UnusableError:
    if isinstance(error, UnusableError):
        return error
    cause = " ".join(str(error).encode(errors="replace").decode().split()).rstrip(".")[:300]
    if isinstance(error, UserError):
        return UnusableError("unreadable", f"{cause}.")
    if isinstance(error, _DAMAGE):
        return UnusableError("corrupt", f"It is damaged, cut short or not what its name says: {cause}.")
    return UnusableError("reader_failed", f"The reader failed on it with {type(error).__name__}: {cause}.")
