"""Gather a build's shards into its benchmark, with an account of all that was left out."""

import json
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO

from pydantic import BaseModel

from epiqal.article import Article
from epiqal.duplicates import NearDuplicates
from epiqal.items import Item
from epiqal.records import Drop, Work
from epiqal.review.store import WAITING, doubtful_drafts
from epiqal.settings import Config
from epiqal.shipping import Hold, settle
from epiqal.storage import Location
from epiqal.stored import FORMAT_VERSION, Versioned, write_lines, write_stored
from epiqal.votes import VoteRule

GATHERED = "tables/gathered.json"  # says that the tables are those of the benchmark beside them


class SubsetFunnel(BaseModel):
    """Items: `planned` = `kept` + `held` + `dropped`."""

    planned: int = 0
    written: int = 0
    kept: int = 0
    held: Counter[str] = Counter()
    dropped: Counter[str] = Counter()
    options: Counter[str] = Counter()
    options_refused: Counter[str] = Counter()
    stems_refused: Counter[str] = Counter()
    knowledge: Counter[str] = Counter()
    shipped_round: Counter[int] = Counter()
    hard: int = 0


class Funnel(BaseModel):
    format_version: int = FORMAT_VERSION
    articles: int = 0
    articles_skipped: Counter[str] = Counter()
    subsets: dict[str, SubsetFunnel] = {}
    replies: dict[str, Counter[str]] = {}  # by model, its votes and pool answers: `usable`, or why not

    @property
    def kept(self) -> int:
        return sum(subset.kept for subset in self.subsets.values())

    def count(self, drop: Drop) -> None:
        if drop.subset is None:
            self.articles_skipped[drop.reason] += 1
        elif drop.level in ("article", "item"):
            self.subsets[drop.subset].dropped[drop.reason] += 1
            self.subsets[drop.subset].planned += drop.stage == "write"
        elif drop.level == "stem":
            self.subsets[drop.subset].stems_refused[drop.reason] += 1
        elif drop.stage == "write":
            self.subsets[drop.subset].options_refused[drop.reason] += 1


@dataclass
class _Spool:
    """Items wait on the local disk to be sorted, since each carries its whole document."""

    file: IO[bytes]
    offsets: dict[str, int]

    def add(self, item: Item) -> None:
        self.offsets[item.id] = self.file.tell()
        self.file.write(item.model_dump_json().encode() + b"\n")

    def by_id(self) -> Iterator[Item]:
        for item_id in sorted(self.offsets):
            self.file.seek(self.offsets[item_id])
            yield Item.model_validate_json(self.file.readline())


def gather(config: Config, finished: Iterable[tuple[Article, Work]], skipped: Iterable[Drop], out: Location) -> Funnel:
    """Write benchmark.jsonl, and beside it what was dropped, what is held and what waits for review."""
    funnel = Funnel(subsets={name: SubsetFunnel() for name in sorted(config.subsets)})
    holds: list[Hold] = []
    with (
        tempfile.TemporaryFile() as scratch,
        (out / "dropped.jsonl").writing() as dropped,
        (out / WAITING).writing() as waiting,
    ):

        def record(drops: Iterable[Drop]) -> None:
            for drop in drops:
                funnel.count(drop)
                dropped.write(json.dumps({"format_version": FORMAT_VERSION} | drop.model_dump()).encode() + b"\n")

        def unique(items: Iterable[Item]) -> Iterator[Item]:
            seen = NearDuplicates()
            for item in items:
                if twin := seen.earlier_twin(item):
                    place = {"level": "item", "id": item.id, "subset": item.subset, "stage": "gather"}
                    record([Drop.model_validate(place | {"reason": "near_duplicate", "detail": f"of {twin}"})])
                else:
                    _count_kept(funnel.subsets[item.subset or ""], item)
                    yield item

        spool = _Spool(scratch, {})
        record(skipped)
        for article, work in finished:
            funnel.articles += 1
            _count_written(config, funnel, work)
            settled = settle(config, article, work)
            record(settled.drops)
            holds += settled.holds
            for doubtful in doubtful_drafts(config, article, work):
                waiting.write(doubtful.model_dump_json().encode() + b"\n")
            for item in settled.items:
                spool.add(item)
        write_lines(out / "benchmark.jsonl", unique(spool.by_id()))
    for hold in holds:
        funnel.subsets[hold.subset].held[hold.reason] += 1
    write_lines(out / "held.jsonl", sorted(holds, key=lambda hold: hold.id))
    write_stored(out / "funnel.json", funnel)
    write_stored(out / GATHERED, Versioned())
    return funnel


def _count_written(config: Config, funnel: Funnel, work: Work) -> None:
    for draft in work.drafts:
        subset = funnel.subsets[draft.subset]
        subset.planned += 1
        subset.written += 1
        subset.knowledge.update([draft.knowledge] if draft.knowledge else [])
        for option in draft.options:
            band = VoteRule.of(config.checking).option_band(option)
            skipped = band == "incomplete" and not any(vote.failure for vote in option.votes)
            subset.options["not_needed" if skipped else band] += 1
        votes = [vote for option in draft.options for vote in option.votes]
        votes += [vote for stem in draft.stems for vote in stem.votes]
        replies = Counter((vote.model, vote.failure or "usable") for vote in votes)
        pool = [given for stem in draft.stems for given in stem.pool]
        replies.update((given.model, given.status if given.answer is None else "usable") for given in pool)
        for (model, outcome), count in replies.items():
            funnel.replies.setdefault(model, Counter())[outcome] += count


def _count_kept(subset: SubsetFunnel, item: Item) -> None:
    subset.kept += 1
    subset.shipped_round.update(stem.round for stem in item.stems if stem.round == item.round)
    subset.hard += any(stem.hard for stem in item.stems if stem.round == item.round)
