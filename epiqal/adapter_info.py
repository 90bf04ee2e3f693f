"""epiqal.json: what is stored beside a trained adapter, so that it is used as it was trained."""

import math
from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import BaseModel, Field, JsonValue, PlainSerializer

from epiqal.hashing import digest
from epiqal.storage import Location
from epiqal.stored import Versioned
from epiqal.textfiles import read_json
from epiqal.words import words

Task = Literal["evaluator", "public-model"]
INFO_FILE = "epiqal.json"
_OPENING_CHARACTERS = 400


class Calibration(BaseModel):
    """Platt scaling of the log-odds of Yes against No."""

    slope: float = Field(1, gt=0, allow_inf_nan=False)
    intercept: float = Field(0, allow_inf_nan=False)

    def probability(self, log_odds: float) -> float:
        return 1 / (1 + math.exp(min(-self.slope * log_odds - self.intercept, 700)))


class AdapterInfo(Versioned):
    task: Task
    base_model: str
    base_revision: str | None = None
    chat_template_args: dict[str, JsonValue] = {}
    context_tokens: int | None = None
    document_tokens: int = Field(ge=1)
    prompts: dict[str, str]  # the templates themselves, so that a later release's wording changes nothing
    calibration: Calibration = Calibration()
    trained_on: Annotated[frozenset[str], PlainSerializer(sorted)] = (
        frozenset()
    )  # the `article_keys` of all but the test

    def has_seen(self, keys: Iterable[str]) -> bool:
        return not self.trained_on.isdisjoint(keys)


def read_info(folder: Location) -> AdapterInfo | None:
    """None for a model or adapter that was trained elsewhere."""
    return read_json(folder / INFO_FILE, AdapterInfo) if (folder / INFO_FILE).is_file() else None


def article_keys(article_id: str | None, doi: str | None, document: str) -> list[str]:
    """Hashes by which an article is known again under another id. Its two documents open alike."""
    opening = words(document[: 4 * _OPENING_CHARACTERS])
    names = (article_id, doi and doi.lower(), " ".join(opening)[:_OPENING_CHARACTERS])
    return [digest(name, length=12) for name in dict.fromkeys(names) if name]
