"""A benchmark's items, and the files that hold them."""

import json
import os
from collections.abc import Iterator
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, Field, StrictInt, field_validator, model_validator

from epiqal.errors import UserError
from epiqal.hashing import digest
from epiqal.records import Span
from epiqal.storage import Location
from epiqal.stored import Versioned, read_stored
from epiqal.textfiles import decode, read_jsonl, validated


class Gold(Versioned):
    """As much of an item as scoring needs."""

    id: str
    fingerprint: str | None = None
    subset: str | None = None
    article_id: str | None = None
    answer: list[Annotated[StrictInt, Field(ge=0)]]

    @property
    def key(self) -> object:
        """What must be unique in a file. Predictions name an item by its id alone."""
        return self.id


class StemVersion(BaseModel):
    """A sound version of the question. `diff_score` is null where the early stop left only its bounds."""

    round: int
    question: str
    entity: str | None = None
    hard: bool | None = None
    diff_score: float | None = None
    diff_score_at_least: float | None = None
    diff_score_at_most: float | None = None


class Question(Gold):
    """An item that may lack its document."""

    doi: str | None = None
    licence: str | None = None
    journal: str | None = None
    date: str | None = None
    source_format: str | None = None
    topic: str | None = None
    topic_class: str | None = None
    document: str | None = None
    question: str
    options: list[str] = Field(min_length=1, max_length=26)
    evidence: list[list[Span]] = []
    kinds: list[str | None] = []
    passed_blind: list[bool | None] = []
    reviewed: list[bool] = []
    generator: str | None = None
    principle: str | None = None
    knowledge: str | None = None
    round: int | None = None
    stems: list[StemVersion] = []

    @field_validator("evidence", mode="before")
    @classmethod
    def _ranges_only(cls, evidence: Any) -> Any:
        """Other benchmarks keep quotes under this name."""
        return evidence if isinstance(evidence, list) and all(isinstance(part, list) for part in evidence) else []

    @model_validator(mode="after")
    def _answer_is_an_option(self) -> Self:
        if any(index >= len(self.options) for index in self.answer):
            raise ValueError(f"`answer` counts from 0, and there are only {len(self.options)} options")
        return self


class Item(Question):
    """One line of benchmark.jsonl."""

    document: str

    @model_validator(mode="after")
    def _identify(self) -> Self:
        # Always from the contents, so that an item edited by hand no longer matches its old predictions.
        self.fingerprint = digest(self.document, self.question, self.options)
        self.article_id = self.article_id or self.doi or f"text-{digest(self.document, length=12)}"
        return self


Kind = TypeVar("Kind", bound=Gold)


def load_benchmark(path: str | os.PathLike[str]) -> list[Item]:
    """The items of a run folder, an items file or the EpiQAL authors' final_qa.json."""
    return list(read_benchmark(Location.of(path), Item))


def read_benchmark(place: Location, kind: type[Kind]) -> Iterator[Kind]:
    """From a run folder, an evaluation's folder, a JSON-lines file or the EpiQAL authors' final_qa.json."""
    file = place
    if file.is_folder():
        read_stored(file / "run.json", Versioned)  # refuses a newer format
        held = [file / name for name in ("benchmark.jsonl", "items.jsonl", "final_qa.json") if (file / name).is_file()]
        if not held:
            raise UserError(f"{file} holds no benchmark.jsonl: its build has not finished")
        file = held[0]
    seen: set[object] = set()
    for record in _read_list(file, kind) if _is_list(file) else read_jsonl(file, kind):
        if record.key in seen:
            raise UserError(f"{file}: the id {record.id} is used twice")
        seen.add(record.key)
        yield record
    if not seen:
        raise UserError(f"{file} holds no items")


def _is_list(file: Location) -> bool:
    with file.open() as stream:
        return decode(stream.read(256)).lstrip().startswith("[")


def _read_list(file: Location, kind: type[Kind]) -> Iterator[Kind]:
    try:
        rows = json.loads(decode(file.read()))
    except json.JSONDecodeError as error:
        raise UserError(f"{file}, line {error.lineno}: not valid JSON ({error.msg})") from None
    for number, row in enumerate(rows, 1):
        place = f"{file}, record {number}"
        yield validated(kind, _from_authors(row, place) if isinstance(row, dict) and "idx" in row else row, place)


def _from_authors(row: dict[str, Any], place: str) -> dict[str, Any]:
    try:
        numbers = [int(choice["Index"]) for choice in row["choices"]]
        return {
            "id": row["idx"],
            "document": row["paragraph"],
            **_authors_question(row),
            "options": [choice["Option"] for choice in row["choices"]],
            "answer": sorted({numbers.index(int(index)) for index in row["ref_answers"]}),
        }
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{place}: not in the layout of final_qa.json ({type(error).__name__}: {error})") from None


def _authors_question(row: dict[str, Any]) -> dict[str, Any]:
    """final_qa.json has the question's text. final_results.json has a record, and says more of the item."""
    question = row["question"]
    if not isinstance(question, dict):
        return {"question": question}
    found = {"evidence": dict(row.get("ori_question") or question).get("Evidence")}
    for ours, theirs, key in (("topic_class", "category", "Class"), ("topic", "topic", "Topic")):
        found[ours] = row[theirs].get(key) if isinstance(row.get(theirs), dict) else None
    if "Revised Question" not in question:
        return found | {"question": question["Question"]}
    shipped = {"question": question["Revised Question"], "round": question["Revised Time"]}
    return found | shipped | {"stems": [shipped | {"diff_score": question.get("Difficulty Score")}]}
