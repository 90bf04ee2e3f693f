"""Text, JSON lines and YAML, read as people save them."""

import codecs
import gzip
import io
import json
from collections.abc import Hashable, Iterator
from typing import Any, BinaryIO, TypeVar, cast

import yaml
from pydantic import BaseModel, ValidationError

from epiqal.errors import UserError, validation_faults
from epiqal.storage import Location

Record = TypeVar("Record", bound=BaseModel)

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def _windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return bytes(error.object[error.start : error.end]).decode("cp1252", "replace"), error.end


codecs.register_error("epiqal-1252", _windows_1252)


def codec_of(head: bytes) -> tuple[str, str]:
    """The encoding and error handler for a file that starts with `head`: UTF-16 or 32, else UTF-8 or Windows-1252."""
    name = next((name for mark, name in _MARKS if head.startswith(mark)), "utf-8")
    if name == "utf-8" and head.count(0) > len(head) // 4:
        name = "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    return name, "epiqal-1252" if name.startswith("utf-8") else "replace"


def decode(content: bytes) -> str:
    """Text with plain line ends and no byte-order mark."""
    return content.decode(*codec_of(content[:256])).replace("\r\n", "\n").replace("\r", "\n")


def open_text(file: Location) -> io.TextIOWrapper:
    """As `decode`, for a file too large to hold. It may be gzipped."""
    stream = file.open()
    if stream.read(2) == b"\x1f\x8b":
        stream.seek(0)
        stream = cast(BinaryIO, gzip.GzipFile(fileobj=stream))
    stream.seek(0)
    encoding, errors = codec_of(stream.read(256))
    stream.seek(0)
    return io.TextIOWrapper(stream, encoding, errors)


def read_jsonl(file: Location, record: type[Record]) -> Iterator[Record]:
    with open_text(file) as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                yield validated(record, json.loads(line), f"{file}, line {number}")
            except (json.JSONDecodeError, RecursionError) as error:
                cause = error.msg if isinstance(error, json.JSONDecodeError) else "nested too deeply"
                raise UserError(f"{file}, line {number}: not one JSON object per line ({cause})") from None


def read_json(file: Location, record: type[Record]) -> Record:
    try:
        return validated(record, json.loads(decode(file.read())), str(file))
    except (json.JSONDecodeError, RecursionError) as error:
        raise UserError(f"{file}: not valid JSON ({error})") from None


def validated(record: type[Record], value: object, place: str) -> Record:
    try:
        return record.model_validate(value)
    except ValidationError as error:
        raise UserError(f"{place}: {'; '.join(validation_faults(error))}") from None


class _UniqueKeyLoader(yaml.SafeLoader):
    """PyYAML lets a repeated key silently replace the first."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"`{key.value}` is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def parse_yaml(text: str, source: str) -> Any:
    try:
        return yaml.load(text, _UniqueKeyLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{source}{line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UserError(f"{source}: not valid YAML: {error}") from None


def read_yaml(file: Location) -> Any:
    return parse_yaml(decode(file.read()), str(file))
