"""Look in any benchmark for ways to score without reading."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from pydantic import BaseModel, NonNegativeInt, model_validator

from epiqal.duplicates import NearDuplicates
from epiqal.errors import UserError
from epiqal.evidence import Document
from epiqal.guessing import RULES, chance, expected_match
from epiqal.items import Question, read_benchmark
from epiqal.proportions import wilson_interval
from epiqal.storage import Location
from epiqal.stored import FORMAT_VERSION
from epiqal.words import wording

_FALSE_ALARMS = 0.05  # per subset, shared among the rules that can differ from their chance
_PICKING_RULES = 5
_ONE_COUNT_SHARE, _ONE_COUNT_ITEMS = 0.95, 20


class _Audited(Question):
    options: list[str] = []  # a release may list questions that it did not keep, with no options
    answer: list[NonNegativeInt] = []
    quotes: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _loosen(cls, row: Any) -> Any:
        if not isinstance(row, dict):
            return row
        if row.get("kept") is False:
            return {key: value for key, value in row.items() if key not in ("options", "answer")}
        if missing := [key for key in ("options", "answer") if key not in row]:
            raise ValueError(f"`{missing[0]}` is missing")
        evidence = row.get("evidence")
        return row | {
            "quotes": [part for part in evidence if isinstance(part, str)] if isinstance(evidence, list) else []
        }

    @property
    def key(self) -> object:
        return self.subset, self.id


class SubsetAudit(BaseModel):
    format_version: int = FORMAT_VERSION
    n: int = 0
    without_options: int = 0
    em: dict[str, float] = {}
    interval: dict[str, tuple[float, float]] = {}
    chance: dict[str, float] = {}
    cues: list[str] = []  # the rules that beat their chance, and `answer_count` if nearly all items have the same
    answer_counts: Counter[int] = Counter()
    answer_positions: Counter[int] = Counter()
    right_and_wrong: list[str] = []  # items with one text as both
    duplicate_options: list[str] = []
    near_duplicates: list[tuple[str, str]] = []
    evidence: int = 0
    evidence_found: int = 0
    topics: Counter[str] = Counter()
    models: dict[str, dict[str, float | None]] = {}


@dataclass
class _Tally:
    audit: SubsetAudit = field(default_factory=SubsetAudit)
    matches: dict[str, Fraction] = field(default_factory=lambda: defaultdict(Fraction))
    chances: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    seen: NearDuplicates = field(default_factory=NearDuplicates)

    def add(self, item: _Audited) -> None:
        audit, answer = self.audit, sorted(set(item.answer))
        audit.n += 1
        for name, rule in RULES.items():
            guesses = rule(item.question, item.options)
            self.matches[name] += expected_match(guesses, answer)
            self.chances[name].append(float(chance(guesses, answer, len(item.options))))
        audit.answer_counts[len(answer)] += 1
        audit.answer_positions.update(answer)
        audit.topics.update([item.topic] if item.topic else [])
        labelled = {(wording(option), place in answer) for place, option in enumerate(item.options)}
        if len({text for text, _ in labelled}) < len(labelled):
            audit.right_and_wrong.append(item.id)
        if len(labelled) < len(item.options):
            audit.duplicate_options.append(item.id)
        if twin := self.seen.earlier_twin(item):
            audit.near_duplicates.append((twin, item.id))
        if item.document is not None:
            document = Document(item.document)
            found = [0 <= span.start < span.end <= len(item.document) for spans in item.evidence for span in spans]
            found += [bool(document.snap([quote])) for quote in item.quotes]
            audit.evidence += len(found)
            audit.evidence_found += sum(found)

    def finish(self) -> SubsetAudit:
        audit = self.audit
        for name, chances in self.chances.items():
            matches = float(self.matches[name])
            audit.em[name], audit.chance[name] = matches / audit.n, sum(chances) / audit.n
            audit.interval[name] = wilson_interval(matches, audit.n)
            if (
                audit.em[name] > audit.chance[name] + 1e-9
                and _tail(round(matches), chances) < _FALSE_ALARMS / _PICKING_RULES
            ):
                audit.cues.append(name)
        if audit.n >= _ONE_COUNT_ITEMS and max(audit.answer_counts.values()) >= _ONE_COUNT_SHARE * audit.n:
            audit.cues.append("answer_count")
        return audit


def _tail(matches: int, chances: list[float]) -> float:
    """The exact probability of so many matches or more, when each item has its own chance of one."""
    import numpy as np
    from scipy import stats

    distribution: Any = np.ones(1)
    for probability, items in Counter(chances).items():
        distribution = np.convolve(distribution, stats.binom.pmf(range(items + 1), items, probability))
    return float(distribution[matches:].sum())


def audit(benchmark: Location) -> dict[str, SubsetAudit]:
    """By subset; items that name none are under `all`."""
    tallies: dict[str, _Tally] = defaultdict(_Tally)
    for item in read_benchmark(benchmark, _Audited):
        tally = tallies[item.subset or "all"]
        if item.options:
            tally.add(item)
        else:
            tally.audit.without_options += 1
    if not any(tally.audit.n for tally in tallies.values()):
        raise UserError(f"{benchmark} holds no item with options")
    return {subset: tallies[subset].finish() for subset in sorted(tallies)}


def as_json(audits: dict[str, SubsetAudit]) -> str:
    return json.dumps({subset: found.model_dump(mode="json") for subset, found in audits.items()}, indent=2)


def write_audit(run: Location) -> None:
    with (run / "benchmark.jsonl").open() as benchmark:
        has_items = bool(benchmark.read(1))
    (run / "audit.json").write(as_json(audit(run) if has_items else {}) + "\n")


def ablated(benchmark: Location) -> Iterable[Question]:
    """Each item twice more: without its article, and with nothing but its options."""
    for item in read_benchmark(benchmark, _Audited):
        for view, question in (("no_article", item.question), ("options_only", "(The question is not given.)")):
            if item.options:
                yield Question(
                    id=f"{item.subset}/{item.id}/{view}",
                    subset=f"{item.subset or 'all'}/{view}",
                    article_id=item.id,
                    document="(The article is not given. Make your best guess.)",
                    question=question,
                    options=item.options,
                    answer=item.answer,
                )
