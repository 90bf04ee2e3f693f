"""The item browser's data: a small index to search, and a packed parcel per article that opens when it is shown."""

import base64
import gzip
import json
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from epiqal.items import Question, read_benchmark
from epiqal.metrics import exact_match
from epiqal.predictions import Prediction
from epiqal.statistics.traits import FACETS, Traits
from ray_app.report.source import Source
from ray_app.score_tables import label
from ray_app.tables import spaced


@dataclass(frozen=True)
class BrowserData:
    index: dict[str, Any]
    parcels: list[str]  # gzipped JSON in base 64


def browser_data(source: Source) -> BrowserData:
    labels = {(s.model, s.cot): label(s) + (", CoT" if s.cot else "") for s in source.scores if s.round is None}
    given = {(p.id, p.model, p.cot): p for p in source.predictions if p.round is None}
    documents: dict[str, list[str]] = defaultdict(list)
    details: dict[str, list[dict[str, Any]]] = defaultdict(list)
    parcel_of: dict[str, int] = {}
    rows = []
    for traits, item in zip(source.items, read_benchmark(source.benchmark, Question), strict=True):
        answers = [given.get((item.id, *run)) for run in labels]
        rows.append(
            item.model_dump(include={"id", "doi", "question", "options", "answer"})
            | {
                "facets": {"subset": item.subset} | {spaced(name): value(traits) for name, value in FACETS.items()},
                "outcomes": [_outcome(traits, answer) for answer in answers],
                "parcel": parcel_of.setdefault(traits.article, len(parcel_of)),
                "place": len(details[traits.article]),
            }
        )
        details[traits.article].append(
            item.model_dump(include={"evidence", "kinds", "passed_blind", "reviewed", "principle", "stems", "licence"})
            | {
                "document": _shared(documents[traits.article], item.document or ""),
                "length": len(item.document or ""),
                "replies": [answer and answer.model_dump(include={"answer", "reply"}) for answer in answers],
            }
        )
    parcels = [_packed({"documents": documents[article], "items": details[article]}) for article in parcel_of]
    return BrowserData({"runs": list(labels.values()), "items": rows}, parcels)


def has_questions(source: Source) -> bool:
    """A file of bare answers can be scored, but there is nothing in it to browse or audit."""
    return bool(source.items) and all(item.question is not None and item.options for item in source.items)


def _outcome(item: Traits, prediction: Prediction | None) -> str:
    if prediction is None:
        return "missing"
    if prediction.answer is None:
        return spaced(str(prediction.status))
    return "right" if exact_match(item.answer, prediction.answer) else "wrong"


def _shared(documents: list[str], document: str) -> int:
    """The place in `documents` of a text that starts with this one. C's document is the start of A's and B's."""
    for place, kept in enumerate(documents):
        if kept.startswith(document) or document.startswith(kept):
            documents[place] = max(kept, document, key=len)
            return place
    documents.append(document)
    return len(documents) - 1


def _packed(value: object) -> str:
    return base64.b64encode(gzip.compress(json.dumps(value).encode(), compresslevel=6, mtime=0)).decode()
