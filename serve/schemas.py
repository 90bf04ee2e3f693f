"""What the endpoint takes and gives, and its limits."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, StrictInt, model_validator

from epiqal.evaluator import Judgement
from epiqal.metrics import exact_match, set_f1

MAX_BODY_BYTES = 4 << 20
MAX_DOCUMENT_CHARACTERS = 1_000_000
MAX_TEXT_CHARACTERS = 4000
MAX_OPTIONS = 32
MAX_CASES = 32

_Text = Annotated[str, Field(max_length=MAX_TEXT_CHARACTERS, pattern=r"\S")]


class Case(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={
            "examples": [
                {
                    "document": "The attack rate was 14% in Harbour ward and 6% in Mill ward.",
                    "question": "Which ward had the higher attack rate?",
                    "options": ["Harbour ward", "Mill ward"],
                    "selected": [0],
                }
            ]
        },
    )

    document: str = Field(max_length=MAX_DOCUMENT_CHARACTERS, pattern=r"\S")
    question: _Text
    options: list[_Text] = Field(min_length=1, max_length=MAX_OPTIONS)
    selected: list[Annotated[StrictInt, Field(ge=0)]] | None = Field(
        None, max_length=MAX_OPTIONS, description="Someone's answer, as indices from 0, to score against ours."
    )

    @model_validator(mode="after")
    def _selects_options(self) -> Self:
        if any(index >= len(self.options) for index in self.selected or ()):
            raise ValueError(f"`selected` counts from 0, and there are only {len(self.options)} options")
        return self


class Scored(BaseModel):
    probabilities: list[float] = Field(description="That each option is correct.", examples=[[0.93, 0.04]])
    answer: list[int] = Field(description="The options with a probability of 0.5 or more.", examples=[[0]])
    model: str = Field(description="The adapter's name, and a hash that changes with it.")
    reduced: bool = Field(description="Whether the document was reduced to its most relevant passages.")
    f1: float | None = Field(None, description="Of `selected` against `answer`; two empty sets score 1.")
    exact_match: bool | None = None

    @classmethod
    def of(cls, case: Case, judged: Judgement, model: str) -> Self:
        scored = cls(probabilities=judged.probabilities, answer=judged.answer, model=model, reduced=judged.reduced)
        if case.selected is not None:
            scored.f1 = float(set_f1(judged.answer, case.selected))
            scored.exact_match = exact_match(judged.answer, case.selected)
        return scored


class Problem(BaseModel):
    detail: str


class Batch(BaseModel):
    model_config = ConfigDict(extra="forbid")

    cases: list[Case] = Field(min_length=1, max_length=MAX_CASES)


class BatchScored(BaseModel):
    results: list[Scored | Problem] = Field(description="In order. A case that cannot be scored gives its cause.")
