"""A Hugging Face dataset folder, made for publishing."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import pyarrow as pa

from epiqal.corpus.spreadsheet import write_csv
from epiqal.export.card import Part, dataset_card
from epiqal.export.folder import export_folder, subset_names
from epiqal.hashing import seed_of
from epiqal.items import Item
from epiqal.settings import Config
from epiqal.storage import Location

Documents = Literal["licensed", "all", "none"]

# Whole names only, so that "CC BY-NC" or "not in the public domain" cannot pass. NC binds whoever downloads the
# dataset, and ND forbids the cut and rearranged text that a document is.
_OPEN_LICENCE = re.compile(
    r"(cc by( sa)?|cc ?0|public domain)( \d\.\d)?( igo| international| universal)?"
    r"|https? (www\.)?creativecommons\.org (licenses by( sa)?|publicdomain (zero|mark))( \d\.\d)?( igo)?( legalcode)?"
)
_SPLITS = ("train",) * 7 + ("validation",) + ("test",) * 2
_TEXT = pa.string()
_SCHEMA = pa.schema(
    {
        **dict.fromkeys(("id", "fingerprint", "subset", "article_id", "doi", "licence", "journal", "date"), _TEXT),
        **dict.fromkeys(("topic_class", "topic", "document", "document_sha256", "question"), _TEXT),
        "options": pa.list_(_TEXT),
        "answer": pa.list_(pa.int32()),
        "evidence": pa.list_(pa.list_(pa.struct({"start": pa.int64(), "end": pa.int64()}))),
        "kinds": pa.list_(_TEXT),
        "passed_blind": pa.list_(pa.bool_()),
        "reviewed": pa.list_(pa.bool_()),
        "generator": _TEXT,
        "format_version": pa.int32(),
    }
)


def may_republish(licence: str | None) -> bool:
    return bool(_OPEN_LICENCE.fullmatch(re.sub(r"[\s/:_–-]+", " ", (licence or "").lower()).strip()))


def split_of(item: Item) -> str:
    """From the article alone, so that it is the same in every subset and stays put as the benchmark grows."""
    return _SPLITS[seed_of("split", item.article_id) % len(_SPLITS)]


def export_hf(items: Sequence[Item], out: Location, config: Config | None, documents: Documents) -> int:
    """Returns the number of items whose document was withheld. `config` is the build's, if it is known."""
    withheld = {
        item.id
        for item in items
        if documents == "none" or (documents == "licensed" and not may_republish(item.licence))
    }
    names = subset_names(item.subset for item in items)
    grouped = defaultdict(list)
    for item in items:
        grouped[names[item.subset], split_of(item)].append(item)
    parts = [
        Part(name, split, f"data/{name}/{split}.parquet", grouped[name, split])
        for name in names.values()
        for split in dict.fromkeys(_SPLITS)
        if (name, split) in grouped
    ]
    with export_folder(out, "hf") as folder:
        for part in parts:
            folder.file(part.path).write_rows([_row(item, item.id in withheld) for item in part.items], _SCHEMA)
        articles = {item.article_id: item for item in items}
        write_csv(
            folder.file("sources.csv"),
            ("article_id", "doi", "journal", "date", "licence"),
            ((item.article_id, item.doi, item.journal, item.date, item.licence) for item in articles.values()),
        )
        folder.file("README.md").write(dataset_card(parts, withheld, documents, config))
    return len(withheld)


def _row(item: Item, withheld: bool) -> dict[str, object]:
    return item.model_dump(include=set(_SCHEMA.names)) | {
        "document": None if withheld else item.document,
        "document_sha256": hashlib.sha256(item.document.encode()).hexdigest(),
    }
