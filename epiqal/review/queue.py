"""The options that wait for a person, shared among reviewers, most useful first."""

import time
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations

from pydantic import BaseModel

from epiqal.decisions import Decision, Verdict, Verdicts, standing
from epiqal.errors import UserError
from epiqal.records import Draft, Option, Vote
from epiqal.review.store import DECISIONS, WAITING, Doubtful, Segment, Store, built_config, segments
from epiqal.selection import select
from epiqal.shipping import options_in
from epiqal.storage import Location
from epiqal.textfiles import read_jsonl
from epiqal.votes import VoteRule

CLAIM_SECONDS = 600  # an option that someone has open is not dealt to others for this long


@dataclass(frozen=True)
class _Entry:
    source: Doubtful
    draft: Draft
    option: Option


class OtherOption(BaseModel):
    text: str
    correct: bool
    band: str


class Card(BaseModel):
    """All that the page shows of one waiting option."""

    option_id: str
    subset: str
    title: str
    doi: str | None
    question: str
    principle: str | None
    option: str
    correct: bool
    kind: str | None
    others: list[OtherOption]
    votes: list[Vote]
    planned_votes: int
    decisions_needed: int | None  # to free its item; None if the item does not depend on this option
    opposed: list[Decision]  # verdicts that disagree, which this one will settle
    comments: list[Decision]
    document: list[Segment]


class QueueState(BaseModel):
    mode: str = "queue"
    card: Card | None
    decided: int
    remaining: int
    needed: int  # of the remaining, those that a held item depends on
    skipped: int
    can_undo: bool


class ReviewQueue:
    def __init__(self, run: Location) -> None:
        self._config = built_config(run)
        self._rule = VoteRule.of(self._config.checking)
        self._store = Store(run, DECISIONS, Decision)
        self._entries: dict[str, _Entry] = {}
        for doubtful in read_jsonl(run / WAITING, Doubtful):
            waiting = (option for option in doubtful.draft.options if self._rule.band(option.votes) == "waiting")
            self._entries |= {option.id: _Entry(doubtful, doubtful.draft, option) for option in waiting}
        self._needs: dict[tuple[object, ...], dict[str, int | None]] = {}
        self._claims: dict[str, tuple[str, float]] = {}
        self._skipped: dict[str, set[str]] = defaultdict(set)

    def state(self, reviewer: str, *, wanted: str | None = None) -> QueueState:
        decisions = self._store.all()
        made = standing(decisions)
        verdicts = Verdicts.of(decisions)
        needs = self._open_options(verdicts)
        now = time.monotonic()
        taken = {
            option for name, (option, since) in self._claims.items() if name != reviewer and now - since < CLAIM_SECONDS
        }

        def is_mine(option_id: str) -> bool:
            # A disagreement goes to those who disagreed, and to others only once they have nothing else to do.
            return option_id not in made or reviewer in {decision.reviewer for decision in made[option_id]}

        free = [option_id for option_id in needs if option_id not in taken | self._skipped[reviewer]]
        best = min(free, key=lambda key: (not is_mine(key), needs[key] is None, needs[key] or 0, key), default=None)
        best = wanted if wanted in needs else best
        self._claims.pop(reviewer, None)
        if best:
            self._claims[reviewer] = (best, now)
        comments = [each for each in decisions if each.option_id == best and each.verdict == "comment"]
        return QueueState(
            card=self._card(self._entries[best], needs[best], made.get(best, []), comments) if best else None,
            decided=len(verdicts.by_option.keys() & self._entries.keys()),
            remaining=len(needs),
            needed=sum(need is not None for need in needs.values()),
            skipped=len(self._skipped[reviewer] & needs.keys()),
            can_undo=self._latest(reviewer) is not None,
        )

    def decide(self, reviewer: str, option_id: str, verdict: Verdict, comment: str, seen: list[str]) -> QueueState:
        """`seen` is the opposed verdicts that the page showed. Only those, and the reviewer's own, are replaced."""
        made = standing(self._store.all()).get(option_id, [])
        replaces = [decision.id for decision in made if decision.id in seen or decision.reviewer == reviewer]
        self._record(reviewer, option_id, verdict=verdict, comment=comment, replaces=replaces)
        return self.state(reviewer)

    def skip(self, reviewer: str, option_id: str, comment: str) -> QueueState:
        if comment:
            self._record(reviewer, option_id, verdict="comment", comment=comment)
        self._skipped[reviewer].add(option_id)
        return self.state(reviewer)

    def revisit(self, reviewer: str) -> QueueState:
        self._skipped[reviewer].clear()
        return self.state(reviewer)

    def undo(self, reviewer: str) -> QueueState:
        if latest := self._latest(reviewer):
            self._record(reviewer, latest.option_id, verdict="undo", replaces=[latest.id])
        return self.state(reviewer, wanted=latest.option_id if latest else None)

    def _latest(self, reviewer: str) -> Decision | None:
        made = (decision for each in standing(self._store.all()).values() for decision in each)
        mine = (decision for decision in made if decision.reviewer == reviewer and decision.option_id in self._entries)
        return max(mine, key=lambda decision: decision.time, default=None)

    def _record(self, reviewer: str, option_id: str, **fields: object) -> None:
        if not (entry := self._entries.get(option_id)):
            raise UserError("This option is not in the queue any more. Reload the page.")
        bound = {"option_id": option_id, "question": entry.draft.question, "option": entry.option.text}
        self._store.add(Decision.model_validate({"reviewer": reviewer} | bound | fields))

    def _open_options(self, verdicts: Verdicts) -> dict[str, int | None]:
        needs: dict[str, int | None] = {}
        for draft in {entry.draft.id: entry.draft for entry in self._entries.values()}.values():
            verdicts.apply(draft)
            key = (draft.id, *(verdicts.by_option.get(option.id) for option in draft.options))
            if key not in self._needs:
                self._needs[key] = {} if draft.discarded else self._decisions_needed(draft)
            needs |= self._needs[key]
        return needs

    def _decisions_needed(self, draft: Draft) -> dict[str, int | None]:
        """For each waiting option, the size of the smallest set that frees the item, if the option is in one."""
        accepted, waiting = (options_in(self._config, draft, band) for band in ("accepted", "waiting"))
        if isinstance(select(self._config, draft, accepted + waiting), str):
            return {}  # no decision can save the item
        for size in range(min(len(waiting), self._config.options.count) + 1):
            enough = [
                chosen
                for chosen in combinations(waiting, size)
                if isinstance(select(self._config, draft, [*accepted, *chosen]), list)
            ]
            if enough:
                useful = {option.id for chosen in enough for option in chosen}
                return {option.id: size if option.id in useful else None for option in waiting}
        return {option.id: len(waiting) for option in waiting}

    def _card(self, entry: _Entry, needed: int | None, opposed: list[Decision], comments: list[Decision]) -> Card:
        draft, option = entry.draft, entry.option
        return Card(
            option_id=option.id,
            subset=draft.subset,
            title=entry.source.title,
            doi=entry.source.doi,
            question=draft.question,
            principle=draft.principle,
            option=option.text,
            correct=option.correct,
            kind=option.kind,
            others=[
                OtherOption(text=other.text, correct=other.correct, band=self._rule.option_band(other))
                for other in draft.options
                if other.id != option.id
            ],
            votes=option.votes,
            planned_votes=self._rule.planned,
            decisions_needed=needed,
            opposed=opposed,
            comments=comments,
            document=segments(entry.source.document, option.evidence),
        )
