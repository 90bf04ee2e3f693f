"""The index of an ingested corpus: which articles it has, in which shard, and what was skipped."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import pyarrow as pa

from epiqal.article import Article
from epiqal.corpus.outcome import TEXT_ID_PREFIX, Outcome
from epiqal.corpus.roles import words_of
from epiqal.corpus.spreadsheet import write_csv
from epiqal.hashing import digest
from epiqal.storage import Location

TABLE_NAME = "sources.csv"
TABLE_COLUMNS = ("source", "format", "id", "title", "status", "reason", "detail", "words", "share_withheld", "headings")
ARTICLE_SCHEMA = pa.schema(
    [(name, pa.int64() if name == "format_version" else pa.string()) for name in Article.model_fields]
)

_TABLE_PARTS = "table-parts"
_FORMATS_BEST_FIRST = ("jats", "markdown", "text", "jsonl", "parquet", "pdf")
# What one copy's label says of the article holds for its other copies.
_VERDICTS_ON_THE_ARTICLE = frozenset({"correction", "retraction", "editorial", "not_research", "excluded"})
_FEWEST_TITLE_WORDS = 5


@dataclass(frozen=True, slots=True)
class Entry:
    id: str
    shard: str  # the file's name in the corpus folder
    has_masked_text: bool
    row: int  # a shard may also hold the article's losing copy


@dataclass(frozen=True, slots=True)
class Skipped:
    source: str
    reason: str
    detail: str


@dataclass(frozen=True)
class Corpus:
    entries: list[Entry]
    skipped: list[Skipped]
    unused_overrides: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Receipt:
    """The little that the driver learns of an outcome."""

    shard: str
    position: int  # among the shard's outcomes
    row: int  # among its articles; -1 if skipped
    source: str
    source_format: str
    id: str
    title_digest: str
    text_digest: str
    has_masked_text: bool
    length: int
    reason: str
    detail: str


def write_shard(out: Location, shard: str, outcomes: Sequence[Outcome]) -> list[Receipt]:
    """Store the articles, and this shard's part of the table."""
    receipts = []
    rows: list[dict[str, object]] = []
    for position, outcome in enumerate(outcomes):
        article, title = outcome.article, words_of(outcome.title)
        receipts.append(
            Receipt(
                shard,
                position,
                len(rows) if article else -1,
                outcome.source,
                outcome.source_format,
                outcome.id,
                digest(title.replace(" ", "")) if len(title.split()) >= _FEWEST_TITLE_WORDS else "",
                digest(article.text) if article else "",
                bool(article and article.masked_text),
                len(article.text) if article else 0,
                outcome.reason,
                "" if article else outcome.detail,
            )
        )
        if article:
            rows.append(article.model_dump())
    if rows:
        (out / shard).write_rows(rows, ARTICLE_SCHEMA)
    (out / _TABLE_PARTS / shard).write_rows([_table_row(outcome) for outcome in outcomes])
    return receipts


def _table_row(outcome: Outcome) -> dict[str, str]:
    article = outcome.article
    cells = (
        outcome.source,
        outcome.source_format,
        outcome.id,
        outcome.title,
        "skipped" if not article else "kept" if article.masked_text else "kept_without_masked_text",
        outcome.reason,
        outcome.detail,
        str(len(article.text.split())) if article else "",
        f"{len(article.withheld) / len(article.text):.2f}" if article and article.masked_text else "",
        "; ".join(f"{'>' * (level - 1)}{title} [{role}]" for title, level, role in outcome.headings),
    )
    return dict(zip(TABLE_COLUMNS, cells, strict=True))


def finish_corpus(out: Location, receipts: list[Receipt], unused_overrides: list[str]) -> Corpus:
    """Settle duplicates, and join the table's parts."""
    receipts.sort(key=lambda receipt: (receipt.shard, receipt.position))
    losers = _losing_copies(receipts)
    entries, skipped = [], []
    for receipt in receipts:
        if receipt in losers:
            skipped.append(losers[receipt])
        elif receipt.reason:
            skipped.append(Skipped(receipt.source, receipt.reason, receipt.detail))
        else:
            entries.append(Entry(receipt.id, receipt.shard, receipt.has_masked_text, receipt.row))
    write_csv(out / TABLE_NAME, TABLE_COLUMNS, _table_rows(out, receipts, losers))
    (out / _TABLE_PARTS).delete()
    entries.sort(key=lambda entry: entry.id)
    skipped.sort(key=lambda skip: skip.source)
    return Corpus(entries, skipped, unused_overrides)


def _table_rows(out: Location, receipts: list[Receipt], losers: dict[Receipt, Skipped]) -> Iterator[Iterable[str]]:
    for shard, own in groupby(receipts, lambda receipt: receipt.shard):
        for receipt, row in zip(own, (out / _TABLE_PARTS / shard).read_rows(), strict=True):
            if skip := losers.get(receipt):
                row.update(status="skipped", reason=skip.reason, detail=skip.detail)
            yield row.values()


def _preference(receipt: Receipt) -> tuple[object, ...]:
    """The content decides before the path does, so that moving files changes no article."""
    formats = _FORMATS_BEST_FIRST
    return (
        formats.index(receipt.source_format) if receipt.source_format in formats else len(formats),
        receipt.id.startswith(TEXT_ID_PREFIX),
        not receipt.has_masked_text,
        -receipt.length,
        receipt.text_digest,
        receipt.source,
    )


def _losing_copies(receipts: list[Receipt]) -> dict[Receipt, Skipped]:
    """Copies share an id. One with no id of its own is also known by its text, or by its title in another format."""
    losers = {}
    by_id: dict[str, Receipt] = {}
    by_content: dict[str, Receipt] = {}
    rivals = [one for one in receipts if one.id and (not one.reason or one.reason in _VERDICTS_ON_THE_ARTICLE)]
    for receipt in sorted(rivals, key=_preference):
        winner = by_id.get(receipt.id)
        for key in (receipt.text_digest, receipt.title_digest):
            other = by_content.get(key)
            if winner or not other or not any(one.id.startswith(TEXT_ID_PREFIX) for one in (receipt, other)):
                continue
            if key == receipt.text_digest or other.source_format != receipt.source_format:
                winner = other
        if winner is None:
            by_id[receipt.id] = receipt
            for key in filter(None, (receipt.text_digest, receipt.title_digest)):
                by_content.setdefault(key, receipt)
        elif not receipt.reason:
            detail = f"It is the same article as {winner.source}. {winner.detail}".strip()
            losers[receipt] = Skipped(receipt.source, winner.reason or "duplicate", detail)
    return losers


def read_articles(out: Location, entries: Sequence[Entry]) -> list[Article]:
    """The articles of `entries`, in that order. Each shard is read once."""
    found: dict[Entry, Article] = {}
    for shard, group in groupby(sorted(entries, key=lambda entry: entry.shard), lambda entry: entry.shard):
        rows = (out / shard).read_rows()
        found.update((entry, Article.model_validate(rows[entry.row])) for entry in group)
    return [found[entry] for entry in entries]
