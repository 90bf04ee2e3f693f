"""Join a corpus's shards into the one file that `epiqal ingest` leaves."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import pyarrow as pa
import pyarrow.parquet as pq

from epiqal.article import Article
from epiqal.corpus.catalogue import ARTICLE_SCHEMA, TABLE_NAME, Corpus, read_articles
from epiqal.errors import UserError
from epiqal.storage import Location


@dataclass(frozen=True)
class CorpusFiles:
    articles: Location
    table: Location
    shards: Location  # beside the output, since that is the one place known to be open to every worker

    @classmethod
    def named(cls, out: str) -> "CorpusFiles":
        file = Location.of(out)
        if not file.name.lower().endswith((".jsonl", ".parquet")) or file.is_folder():
            raise UserError(f"--out {file}: must be a file whose name ends in .jsonl or .parquet")

        def beside(suffix: str) -> Location:
            path, label = (name.rpartition(".")[0] + suffix for name in (file.path, file.label))
            return Location(file.filesystem, path, label)

        return cls(file, beside(".sources.csv"), beside(".ingest-shards.partial"))

    def write(self, corpus: Corpus) -> None:
        """An ingest that yields nothing leaves only the table, and does not replace earlier articles."""
        with (self.shards / TABLE_NAME).open() as table, self.table.writing() as copy:
            shutil.copyfileobj(table, copy)
        if not corpus.entries:
            return
        with self.articles.writing() as stream:
            if self.articles.name.lower().endswith(".jsonl"):
                for articles in self._shard_by_shard(corpus):
                    stream.write(b"".join(article.model_dump_json().encode() + b"\n" for article in articles))
                return
            with pq.ParquetWriter(stream, ARTICLE_SCHEMA, compression="zstd") as writer:
                for articles in self._shard_by_shard(corpus):
                    writer.write_table(pa.Table.from_pylist([one.model_dump() for one in articles], ARTICLE_SCHEMA))

    def _shard_by_shard(self, corpus: Corpus) -> Iterator[list[Article]]:
        in_order = sorted(corpus.entries, key=lambda entry: (entry.shard, entry.row))
        for _, entries in groupby(in_order, lambda entry: entry.shard):
            yield read_articles(self.shards, list(entries))
