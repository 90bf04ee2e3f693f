"""JSONL and Parquet: what `ingest` wrote, or rows with an id and a text."""

import io
import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import ValidationError

from epiqal.article import Article
from epiqal.corpus.document import UnusableError, find_doi, tidy
from epiqal.corpus.limits import MAX_FILE_BYTES, check_text_length, check_unpacked_size
from epiqal.corpus.outcome import TEXT_ID_PREFIX, Outcome, outcome_of
from epiqal.corpus.overrides import Overrides
from epiqal.corpus.plaintext import read_text
from epiqal.errors import validation_faults
from epiqal.hashing import digest
from epiqal.stored import FORMAT_VERSION
from epiqal.textfiles import decode

Row = tuple[str, object]  # its place in the file, and its value or the error that it gave

_DESCRIPTIVE = ("title", "journal", "date", "licence", "abstract")


def jsonl_rows(lines: io.TextIOBase, size: int, stripe: int, stripes: int) -> Iterator[Row]:
    unpacked = 0
    for number, line in enumerate(iter(lambda: lines.readline(MAX_FILE_BYTES), "")):
        unpacked += len(line)
        check_unpacked_size(unpacked, size)
        if len(line) >= MAX_FILE_BYTES:
            raise UnusableError("too_large", f"Line {number + 1} is longer than the limit for a file.")
        # Files joined with `cat` keep a byte-order mark at each seam.
        if number % stripes == stripe and (line := line.strip().lstrip("\ufeff").rstrip(",")):
            try:
                yield f"line {number + 1}", json.loads(line, strict=False)
            except (ValueError, RecursionError) as error:
                cause = getattr(error, "msg", "nested too deeply")
                yield f"line {number + 1}", UnusableError("corrupt", f"It is not one JSON object per line ({cause}).")


def parquet_rows(stream: BinaryIO, size: int, stripe: int, stripes: int) -> Iterator[Row]:
    try:
        file = pq.ParquetFile(stream)
        if "text" not in map(str.lower, file.schema_arrow.names):
            columns = ", ".join(file.schema_arrow.names[:12])
            raise UnusableError("bad_record", f"It has no `text` column; its columns are {columns}.")
        first = 1
        for group in range(file.num_row_groups):
            if group % stripes == stripe:
                check_unpacked_size(file.metadata.row_group(group).total_byte_size, size)
                batches = file.iter_batches(batch_size=64, row_groups=[group], use_threads=False)
                rows = (row for batch in batches for row in batch.to_pylist())
                yield from ((f"row {number}", row) for number, row in enumerate(rows, first))
            first += file.metadata.row_group(group).num_rows
    except pa.ArrowException as error:
        raise UnusableError("corrupt", f"It is not a readable Parquet file: {str(error).rstrip('.')}.") from None


def outcome_of_row(value: object, source: str, source_format: str, overrides: Overrides) -> Outcome:
    if isinstance(value, UnusableError):
        raise value
    if not isinstance(value, dict):
        raise UnusableError("bad_record", "It is not an object with an `id` and a `text`.")
    row = {key.strip().lower().replace("license", "licence"): cell for key, cell in value.items()}
    if not isinstance(row.get("text"), str) or not row["text"].strip():
        raise UnusableError("bad_record", "Its `text` is missing, empty or not a string.")
    check_text_length(len(row["text"]))
    if "masked_text" in row:
        return _already_cut(row, source, source_format, overrides)
    document = read_text(_clean(row["text"]), source_format)
    document.id = _cell(row, "id") or document.id
    document.doi = _doi(row) or document.doi
    for name in _DESCRIPTIVE:
        setattr(document, name, _cell(row, name) or getattr(document, name))
    return outcome_of(document, source, overrides)


def _clean(text: str) -> str:
    """JSON can spell line ends and halves of characters that a text file could not hold."""
    return decode(b"\xef\xbb\xbf" + text.encode(errors="replace"))


def _cell(row: Mapping[str, Any], name: str) -> str | None:
    value = row.get(name)
    if isinstance(value, list | dict | bool):
        raise UnusableError("bad_record", f"Its `{name}` is not a string or a number.")
    if value is None or value != value:  # pandas writes a missing value as NaN
        return None
    return (_clean(value).strip() if name == "abstract" and isinstance(value, str) else tidy(str(value))) or None


def _doi(row: Mapping[str, Any]) -> str | None:
    own_id = _cell(row, "id") or ""
    in_id = find_doi(own_id)
    return find_doi(_cell(row, "doi") or "") or (in_id if in_id and own_id.lower().endswith(in_id) else None)


def _already_cut(row: Mapping[str, Any], source: str, source_format: str, overrides: Overrides) -> Outcome:
    """A row that has `masked_text`, even as null, is taken as it stands."""
    if (version := row.get("format_version")) not in (None, *range(1, FORMAT_VERSION + 1)):
        raise UnusableError(
            "bad_record", f"It has format {version}; this epiqal reads up to {FORMAT_VERSION}: upgrade."
        )
    text, masked = _clean(row["text"]), row["masked_text"]
    try:
        article = Article(
            id=_doi(row) or _cell(row, "id") or TEXT_ID_PREFIX + digest(text, length=12),
            source=_cell(row, "source") or source,
            source_format=_cell(row, "source_format") or source_format,
            doi=_doi(row),
            text=text,
            masked_text=(_clean(masked) or None) if isinstance(masked, str) else masked,
            **{name: _cell(row, name) for name in _DESCRIPTIVE},
        )
    except ValidationError as error:
        raise UnusableError("bad_record", f"{'; '.join(validation_faults(error))}.") from None
    if article.masked_text and not article.withheld:
        article = article.model_copy(update={"masked_text": None})
    keys = overrides.keys_for(article.source, article.id)
    detail = "" if article.masked_text else "The row has no `masked_text` that leaves something withheld."
    outcome = Outcome(
        source, article.source_format, article, article.id, article.title or "", "", detail, (), tuple(keys)
    )
    if overrides.merged(keys).exclude:
        return replace(outcome, article=None, reason="excluded", detail="The overrides file excludes it.")
    return outcome
