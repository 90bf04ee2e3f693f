"""What passes between the stages of a build."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from epiqal.settings import SubsetName

Band = Literal["accepted", "waiting", "rejected", "incomplete"]
Status = Literal["answered", "abstained", "unparsed", "truncated", "too_long", "failed"]


class Span(BaseModel):
    start: int
    end: int


class Drop(BaseModel):
    """Something that left the flow, and why."""

    level: Literal["article", "item", "option", "stem"]
    id: str
    subset: SubsetName | None = None
    stage: str
    reason: str
    detail: str = ""


@dataclass(slots=True, kw_only=True)  # an article has hundreds, and a pydantic model is slow to make and to change
class Vote:
    model: str
    blind: bool | None = None  # whether the blind judgement agreed with the label
    keep: bool | None = None  # None while outstanding, or when the early stop made it needless
    unclear: bool = False  # a vote to drop that does not say that the other label is right
    reason: str = ""
    failure: str | None = None  # why the call gave no vote


class Option(BaseModel):
    id: str  # covers the item, question, text and label, so a vote or decision never passes to other wording
    text: str
    correct: bool
    kind: str | None = None
    evidence: list[Span] = []
    votes: list[Vote] = []
    decision: Literal["accept", "reject"] | None = None  # a person's, which overrides the votes


class PoolAnswer(BaseModel):
    model: str
    status: Status
    answer: list[int] | None = None


class Stem(BaseModel):
    """A version of the question. Round 0 is the generator's own."""

    round: int
    text: str
    entity: str | None = None
    votes: list[Vote] = []
    pool: list[PoolAnswer] = []


class Plan(BaseModel):
    """How many options are correct in the item, and how many of each sort to write for it."""

    correct: int
    write_correct: int
    write_distractors: int


class Draft(BaseModel):
    """An item, with every option that was written for it."""

    id: str
    subset: SubsetName
    generator: str
    plan: Plan
    topic: str | None = None
    topic_class: str | None = None
    principle: str | None = None
    knowledge: str | None = None
    stems: list[Stem]
    options: list[Option]
    discarded: bool = False  # by a person

    @property
    def question(self) -> str:
        return self.stems[0].text


class Facts(BaseModel):
    """What the knowledge graphs hold on an article's diseases."""

    status: Literal["linked", "no_match", "no_graph"] = "no_graph"
    entities: list[str] = []
    triples: list[str] = []


class Work(BaseModel):
    """All that the build has made of one article so far."""

    article_id: str
    facts: Facts = Facts()
    drafts: list[Draft] = []
    drops: list[Drop] = []
