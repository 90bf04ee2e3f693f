"""Versioned records, and the JSON files that hold them."""

import json
from collections.abc import Iterable
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict

from epiqal.storage import Location
from epiqal.textfiles import decode, validated

FORMAT_VERSION = 1
Stored = TypeVar("Stored", bound=BaseModel)


def _not_newer(version: int) -> int:
    if version > FORMAT_VERSION:
        raise ValueError(f"format {version} is newer than this epiqal, which reads up to {FORMAT_VERSION}: upgrade")
    return version


FormatVersion = Annotated[int, AfterValidator(_not_newer)]


class Versioned(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    format_version: FormatVersion = FORMAT_VERSION


def read_stored(file: Location, kind: type[Stored]) -> Stored | None:
    """None if the file is absent or was cut short. One that is whole but wrong is an error, lest it be overwritten."""
    if not file.is_file():
        return None
    try:
        record = json.loads(decode(file.read()))
    except json.JSONDecodeError:
        return None
    validated(Versioned, record, str(file))  # first, since a newer format may differ in any other field
    return validated(kind, record, str(file))


def write_stored(file: Location, record: BaseModel) -> None:
    file.write(record.model_dump_json(indent=2) + "\n")


def write_lines(file: Location, records: Iterable[BaseModel]) -> None:
    with file.writing() as stream:
        for record in records:
            # In ASCII, because some readers split lines at Unicode's own separators.
            stream.write(json.dumps(record.model_dump(mode="json")).encode() + b"\n")
