"""What the statistics know of an item, and the ways to break scores down by it."""

import re
from collections.abc import Callable
from typing import Any

from pydantic import (
    AliasChoices,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticUseDefault

from epiqal.hashing import digest
from epiqal.items import Gold, StemVersion

UNKNOWN = "unknown"
_DESCRIPTIVE = (
    *("doi", "date", "topic", "topic_class", "generator", "question", "options"),
    *("kinds", "passed_blind", "round", "stems"),
)


class Traits(Gold):
    """An item less its document. Only `id` and `answer` are needed."""

    doi: str | None = None
    date: str | None = None
    topic: str | None = None
    topic_class: str | None = Field(None, validation_alias=AliasChoices("topic_class", "class"))
    generator: str | None = None
    question: str | None = None
    options: list[str] = []
    kinds: list[str | None] = []
    passed_blind: list[bool | None] = []
    round: int | None = None
    stems: list[StemVersion] = []

    @field_validator(*_DESCRIPTIVE, mode="wrap")
    @classmethod
    def _ignored_if_foreign(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        """Another benchmark may keep something else under the same name, and can still be scored."""
        try:
            return validate(value)
        except ValidationError:
            raise PydanticUseDefault from None

    @model_validator(mode="before")
    @classmethod
    def _identify(cls, row: Any) -> Any:
        """As `Item` does, so that an item edited by hand no longer matches its old predictions."""
        if not isinstance(row, dict) or not isinstance(document := row.get("document"), str):
            return row
        found = {"article_id": row.get("article_id") or row.get("doi") or f"text-{digest(document, length=12)}"}
        question, options = row.get("question"), row.get("options")
        if isinstance(question, str) and isinstance(options, list):
            found["fingerprint"] = digest(document, question, list(map(str, options)))
        return row | found

    @property
    def article(self) -> str:
        """An item that names no article is taken to have one of its own."""
        return self.article_id or self.doi or f"item {self.id}"


def _difficulty(item: Traits) -> str | None:
    stem = next((stem for stem in item.stems if stem.round == item.round), None)
    if stem and stem.hard is not None:
        return "hard" if stem.hard else "not hard"
    if stem and stem.diff_score is not None:  # a benchmark that gives the score but not its threshold
        quarter = min(int(stem.diff_score * 4), 3)
        return f"DiffScore {quarter / 4:.2f} to {(quarter + 1) / 4:.2f}"
    return None


def _year(item: Traits) -> str | None:
    year = re.search(r"\b(1[89]|20)\d\d", item.date or "")
    return year[0] if year else None


def _blind_check(item: Traits) -> str | None:
    if False in item.passed_blind:
        return "not passed"
    return "passed" if item.passed_blind and all(item.passed_blind) else None


FACETS: dict[str, Callable[[Traits], str | None]] = {
    "class": lambda item: item.topic_class,
    "topic": lambda item: item.topic,
    "difficulty": _difficulty,
    "generator": lambda item: item.generator,
    "year": _year,
    "blind_check": _blind_check,
}
