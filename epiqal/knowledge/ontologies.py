"""Ontologies: OBO files, and Mondo's JSON as cellxgene-ontology-guide ships it."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from pydantic import BaseModel, RootModel

from epiqal.errors import UserError
from epiqal.knowledge.concepts import Concept
from epiqal.storage import Location
from epiqal.textfiles import open_text, validated

_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"\s*(\w*)')


def read_obo(file: Location) -> list[Concept]:
    terms = [term for term in _stanzas(file) if term["id"] and term["name"] and term["is_obsolete"] != ["true"]]
    # An ontology also carries terms that it imports, such as species and chemicals. Its own have the commonest prefix.
    prefixes = Counter(term["id"][0].partition(":")[0] for term in terms)
    names = {term["id"][0]: term["name"][0] for term in terms}
    concepts = []
    for term in terms:
        if term["id"][0].partition(":")[0] != prefixes.most_common(1)[0][0]:
            continue
        synonyms = [text for text, scope in map(_unquoted, term["synonym"]) if scope in ("EXACT", "RELATED", "")]
        definition = _readable(_unquoted(term["def"][0])[0]) if term["def"] else None
        concept = Concept(
            source=file.name, id=term["id"][0], name=term["name"][0], synonyms=synonyms, definition=definition
        )
        for parent in term["is_a"]:
            if name := names.get(parent.partition(" ")[0]) or parent.partition("! ")[2]:
                concept.add("is a kind of", name)
        concepts.append(concept)
    return concepts


def _stanzas(file: Location) -> Iterator[dict[str, list[str]]]:
    term: dict[str, list[str]] | None = None
    with open_text(file) as lines:
        for number, line in enumerate(map(str.strip, lines), 1):
            if line.startswith("["):
                if term:
                    yield term
                term = defaultdict(list) if line == "[Term]" else None
            elif term is not None and line and not line.startswith("!"):
                tag, colon, value = line.partition(":")
                if not colon or (tag in ("def", "synonym") and not _QUOTED.match(value.strip())):
                    raise UserError(f"{file}, line {number}: not an OBO `tag: value` line; is the file cut short?")
                term[tag].append(value.strip())
    if term:
        yield term


def _unquoted(value: str) -> tuple[str, str]:
    match = _QUOTED.match(value)
    assert match
    return re.sub(r"\\(.)", r"\1", match[1].replace("\\n", " ")), match[2]


def _readable(definition: str) -> str:
    """The Disease Ontology writes its relations into the prose."""
    return definition.replace("_", " ").replace("has material basis in", "is caused by")


class _JsonTerm(BaseModel):
    label: str
    description: str | None = None
    synonyms: list[str] = []
    ancestors: dict[str, int] = {}
    deprecated: bool = False


def read_json_ontology(file: Location) -> list[Concept]:
    try:
        with open_text(file) as text:
            raw = json.load(text)
    except json.JSONDecodeError as error:
        raise UserError(f"{file}, line {error.lineno}: not valid JSON ({error.msg})") from None
    terms = validated(RootModel[dict[str, _JsonTerm]], raw, f"{file} (a mapping of ids to terms)").root
    concepts = []
    for key, term in terms.items():
        if not term.deprecated:
            concept = Concept(
                source=file.name, id=key, name=term.label, synonyms=term.synonyms, definition=term.description
            )
            for parent, distance in term.ancestors.items():
                if distance == 1 and parent in terms:
                    concept.add("is a kind of", terms[parent].label)
            concepts.append(concept)
    return concepts
