"""Read graph and glossary files once, and keep what is needed of them in the run folder, where workers can reach it."""

import gzip
import hashlib
import zlib
from collections.abc import Sequence

from pydantic import BaseModel, ValidationError

from epiqal.errors import UserError
from epiqal.hashing import digest
from epiqal.knowledge.concepts import Concept
from epiqal.knowledge.ontologies import read_json_ontology, read_obo
from epiqal.knowledge.outbreaks import read_outbreaks
from epiqal.knowledge.tables import read_hetionet, read_ibkh, read_table
from epiqal.storage import Location

_READERS = {"ttl": read_outbreaks, "obo": read_obo, "json": read_json_ontology} | dict.fromkeys(
    ("csv", "tsv", "txt"), read_table
)
_SAMPLED_BYTES = 16 << 20


class _Compiled(BaseModel):
    format_version: int = 1
    concepts: list[Concept]


def read_concepts(place: Location) -> list[Concept]:
    try:
        concepts = _read_folder(place) if place.is_folder() else _read_file(place)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise UserError(f"{place}: a gzip file is damaged ({error})") from None
    if not concepts:
        raise UserError(f"{place}: no disease or term was found in it")
    for concept in concepts:
        concept.facts = [fact for facts in concept.relations() for fact in facts]
    return concepts


def _read_file(file: Location) -> list[Concept]:
    reader = _READERS.get(file.name.lower().removesuffix(".gz").rpartition(".")[2])
    if reader is None:
        raise UserError(f"{file}: a graph is a Hetionet or iBKH folder, or a .{', .'.join(_READERS)} file")
    return reader(file)


def _read_folder(folder: Location) -> list[Concept]:
    files = _files(folder)
    if any(file.name.lower().startswith("disease_vocab.") for file in files):
        return read_ibkh(files)
    nodes, edges = ([file for file in files if mark in file.name.lower()] for mark in ("nodes.tsv", "edges.sif"))
    if not (nodes and edges):
        raise UserError(f"{folder}: neither iBKH (disease_vocab.csv) nor Hetionet (*nodes.tsv and *edges.sif.gz)")
    return read_hetionet(nodes[0], edges[0])


def _files(place: Location) -> list[Location]:
    if not place.is_folder():
        return [place]
    return [file for child in place.children() if not child.name.startswith(".") for file in _files(child)]


def _fingerprint(place: Location) -> str:
    """Of a file of gigabytes, the size, the time and both ends."""
    parts = []
    for file in _files(place):
        with file.open() as stream:
            ends = hashlib.sha256(stream.read(_SAMPLED_BYTES))
            size = stream.seek(0, 2)
            stream.seek(max(size - _SAMPLED_BYTES, 0))
            ends.update(stream.read())
        changed = file.filesystem.get_file_info(file.path).mtime_ns if size > 2 * _SAMPLED_BYTES else None
        parts.append((file.name, size, ends.hexdigest(), changed))
    return digest(parts)


def compile_sources(paths: Sequence[str], store: Location) -> list[Location]:
    """The stored form of each source, made now unless an earlier invocation made it."""
    compiled = []
    for place in map(Location.of, paths):
        file = store / f"concepts-{_fingerprint(place)}.json"
        try:
            whole = file.is_file() and bool(load_compiled([file]))
        except ValidationError:
            whole = False
        if not whole:
            file.write(_Compiled(concepts=read_concepts(place)).model_dump_json())
        compiled.append(file)
    return compiled


def load_compiled(files: Sequence[Location]) -> list[Concept]:
    return [concept for file in files for concept in _Compiled.model_validate_json(file.read()).concepts]
