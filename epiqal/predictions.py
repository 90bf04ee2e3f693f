"""A model's answer to an item, and the files that hold such answers: ours and the EpiQAL authors'."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from pydantic import StrictInt, model_validator

from epiqal.errors import UserError
from epiqal.records import Status
from epiqal.storage import Location
from epiqal.stored import Versioned
from epiqal.textfiles import open_text, read_jsonl, validated

_OUR_KEYS = {"id", "model", "answer"}
_MODE = re.compile(r"(?<![a-z])(no[_-]?)?cot(?![a-z])", re.I)


class RunKey(NamedTuple):
    model: str
    cot: bool
    round: int | None


class Prediction(Versioned):
    id: str
    model: str
    cot: bool = False
    answer: list[StrictInt] | None
    status: Status | None = None
    fingerprint: str | None = None
    round: int | None = None  # set only on an answer to one of the stem's versions
    stem: str | None = None  # a hash of that version's wording
    marks: list[str] = []
    roles: list[str] | None = None  # in building the benchmark; null if not known
    reply: str | None = None

    @model_validator(mode="after")
    def _settle_status(self) -> Self:
        implied: Status = "unparsed" if self.answer is None else "answered" if self.answer else "abstained"
        self.status = self.status or implied
        if self.status not in ("answered", "abstained"):
            self.answer = None
        elif self.status != implied:
            raise ValueError(f"the status `{self.status}` does not go with the answer {self.answer}")
        return self

    @property
    def run(self) -> RunKey:
        return RunKey(self.model, self.cot, self.round)


def read_predictions(place: Location) -> Iterator[Prediction]:
    """From a file, an evaluation's folder, or the authors' `evaluation` folder or one below it."""
    for file in _files_in(place) if place.is_folder() else [place]:
        whole = _as_one_value(file)
        if whole is None:
            yield from read_jsonl(file, Prediction)
        elif isinstance(whole, dict) and not whole.keys() & _OUR_KEYS:
            yield from _from_authors(file, whole)
        else:
            for number, row in enumerate(whole if isinstance(whole, list) else [whole], 1):
                yield validated(Prediction, row, f"{file}, record {number}")


def _files_in(folder: Location) -> list[Location]:
    if (folder / "predictions.jsonl").is_file():
        return [folder / "predictions.jsonl"]
    below = [folder] if folder.name == "model" else [folder / mode / "model" for mode in ("noCOT", "COT")]
    files = [file for each in [*below, folder / "model"] for file in each.children() if file.name.endswith(".json")]
    if not files:
        raise UserError(f"{folder} holds no predictions.jsonl, nor the EpiQAL authors' model/NAME.json files")
    return files


def _as_one_value(file: Location) -> Any:
    """The file as a single JSON value, or None if it is JSON lines."""

    def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise UserError(f"{file}: the key {key} is given twice")
            found[key] = value
        return found

    with open_text(file) as stream:
        start = ""
        while not start.strip() and (line := stream.readline()):
            start += line
        if not start.lstrip().startswith(("{", "[")) or re.match(r'\s*\{.*"(id|model|answer)"\s*:.*\}\s*$', start):
            return None
        try:
            return json.loads(start + stream.read(), object_pairs_hook=unique_keys)
        except json.JSONDecodeError as error:
            if error.msg == "Extra data":
                return None
            raise UserError(f"{file}, line {error.lineno}: not valid JSON ({error.msg})") from None
        except RecursionError:
            raise UserError(f"{file}: not valid JSON (nested too deeply)") from None


def _from_authors(file: Location, by_item: dict[str, Any]) -> Iterator[Prediction]:
    """`{id: picks}` for the model that the file is named after, or `{id: {model: picks}}`."""
    # Their files say whether chain of thought was used only by where they lie: COT/model/NAME.json, COT/answers.json.
    folders = [name for name in file.path.split("/")[-3:-1] if name in ("COT", "noCOT")]
    mode = _MODE.search(folders[-1] if folders else file.name)
    cot = bool(mode and not mode[1])
    for item_id, given in by_item.items():
        by_model = given if isinstance(given, dict) else {re.sub(r"\.json(\.gz)?$", "", file.name): given}
        for model, picks in by_model.items():
            if model != "ref_ans":
                yield Prediction(id=item_id, model=model, cot=cot, answer=_indices(picks, f"{file}, item {item_id}"))


def _indices(picks: Any, place: str) -> list[int] | None:
    """The authors count a pick that is no number, such as an option's text, as wrong: here it is a negative index."""
    if picks is None:
        return None
    if not isinstance(picks, list) or not all(type(pick) in (str, int) for pick in picks):
        raise UserError(f'{place}: an answer in the EpiQAL authors\' layout is a list of indices, such as ["0", "2"]')
    texts = dict.fromkeys(str(pick).strip() for pick in picks)
    return [int(text) if re.fullmatch(r"\d{1,9}", text) else -number for number, text in enumerate(texts, 1)]
