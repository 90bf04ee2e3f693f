"""People's decisions on waiting options: a file for each, written once, so that copies of a folder merge by copying."""

import uuid
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import AwareDatetime, Field

from epiqal.records import Draft
from epiqal.stored import Versioned

Verdict = Literal["accept", "reject", "discard"]


class ReviewRecord(Versioned):
    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    reviewer: str
    time: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    comment: str = ""


class Decision(ReviewRecord):
    """It is bound to `option_id`, which covers the question, the option's text and its label."""

    option_id: str
    question: str
    option: str
    verdict: Verdict | Literal["comment", "undo"]
    replaces: list[str] = []  # the decisions that this one undoes or settles


def standing(decisions: Iterable[Decision]) -> dict[str, list[Decision]]:
    """By option, the verdicts that nothing has undone or replaced. No clock is trusted to order them."""
    decisions = list(decisions)
    undone = {key for decision in decisions if decision.verdict == "undo" for key in decision.replaces}
    live = [decision for decision in decisions if decision.id not in undone]
    replaced = {key for decision in live for key in decision.replaces}
    by_option = defaultdict(list)
    for decision in live:
        if decision.id not in replaced and decision.verdict not in ("comment", "undo"):
            by_option[decision.option_id].append(decision)
    return dict(by_option)


@dataclass(frozen=True)
class Verdicts:
    """What the reviewers agree on, by option. An option on which they differ keeps waiting."""

    by_option: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, decisions: Iterable[Decision]) -> Self:
        verdicts = {option: {each.verdict for each in made} for option, made in standing(decisions).items()}
        return cls({option: verdict.pop() for option, verdict in verdicts.items() if len(verdict) == 1})

    def apply(self, draft: Draft) -> None:
        verdicts = [self.by_option.get(option.id) for option in draft.options]
        draft.discarded = "discard" in verdicts
        for option, verdict in zip(draft.options, verdicts, strict=True):
            option.decision = "accept" if verdict == "accept" else "reject" if verdict == "reject" else None
