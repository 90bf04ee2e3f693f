"""Reviewers' records on disk: a file each, written once."""

import itertools
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Generic, TypeVar

from pydantic import BaseModel

from epiqal.article import Article
from epiqal.decisions import Decision, ReviewRecord, Verdicts
from epiqal.errors import UserError
from epiqal.records import Draft, Span, Work
from epiqal.roles import stored_config
from epiqal.run_folder import RunFolder
from epiqal.settings import Config
from epiqal.storage import Location
from epiqal.stored import Versioned
from epiqal.subsets import SUBSETS
from epiqal.textfiles import decode, validated
from epiqal.votes import VoteRule

Record = TypeVar("Record", bound=ReviewRecord)
DECISIONS, RATINGS = "decisions", "ratings"
WAITING = "waiting.jsonl"


class Store(Generic[Record]):
    """Each reading picks up the files that other servers have written since."""

    def __init__(self, run: Location, name: str, kind: type[Record]) -> None:
        self._folder = run / "review" / name
        self._kind = kind
        self._known: dict[str, Record] = {}

    def all(self) -> list[Record]:
        """Oldest first. A file cut short is passed over; one that is whole but wrong is an error, not lost work."""
        for file in self._folder.children():
            if file.name not in self._known and file.name.endswith(".json") and not file.name.startswith("."):
                with suppress(json.JSONDecodeError):
                    self._known[file.name] = validated(self._kind, json.loads(decode(file.read())), str(file))
        return sorted({record.id: record for record in self._known.values()}.values(), key=lambda record: record.time)

    def add(self, record: Record) -> None:
        (self._folder / f"{record.id}.json").write(record.model_dump_json(indent=2), durable=True)


def built_config(run: Location) -> Config:
    """The settings of the folder's last build. The paths in them need not exist here."""
    if not (run / "funnel.json").is_file():
        raise UserError(f"{run} holds no finished build")
    RunFolder(run, "build").check()
    return stored_config(run)


def merge_reviews(copy: Location, run: Location) -> int:
    built_config(run)
    if not (copy / "review").is_folder():
        raise UserError(f"{copy} holds no review folder")
    taken = 0
    for name in (DECISIONS, RATINGS):
        for file in (copy / "review" / name).children():
            target = run / "review" / name / file.name
            # A shorter file of the same name is one that was cut short.
            if file.is_file() and (not target.is_file() or len(target.read()) < len(file.read())):
                target.write(file.read(), durable=True)
                taken += 1
    return taken


class Segment(BaseModel):
    text: str
    evidence: bool


def segments(document: str, evidence: Sequence[Span]) -> list[Segment]:
    """The document cut at its evidence. Done here because a browser counts characters differently."""
    cuts = sorted({0, len(document), *(span.start for span in evidence), *(span.end for span in evidence)})
    return [
        Segment(text=document[start:end], evidence=any(span.start <= start < span.end for span in evidence))
        for start, end in itertools.pairwise(cuts)
    ]


def read_verdicts(run: Location) -> Verdicts:
    return Verdicts.of(Store(run, DECISIONS, Decision).all())


class Doubtful(Versioned):
    """A draft with a waiting option, and all else that its reviewer needs. A build that stops leaves these alone."""

    title: str
    doi: str | None
    document: str
    draft: Draft


def doubtful_drafts(config: Config, article: Article, work: Work) -> Iterator[Doubtful]:
    rule = VoteRule.of(config.checking)
    for draft in work.drafts:
        if any(rule.band(option.votes) == "waiting" for option in draft.options):
            document = SUBSETS[draft.subset].document(article)
            yield Doubtful(title=article.title or article.id, doi=article.doi, document=document, draft=draft)
