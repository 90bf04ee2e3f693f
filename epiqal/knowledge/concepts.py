"""A disease or term as one source describes it, and an index of concepts by name."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

FACTS_PER_RELATION = 50
_LONGEST_NAME_WORDS = 8
_TOKEN = re.compile(r"[^\W_]+(?:['’]s\b)?")
# A name made of these alone, such as an ontology's root, says nothing about an article.
_GENERIC = frozenset(
    re.findall(
        r"\w+",
        """acute and bacterial chronic condition disease diseases disorder human illness infection infections
        infectious none of or other outbreak parasitic syndrome unknown viral virus""",
    )
)


class Fact(BaseModel):
    relation: str
    target: str
    weight: float = 0


class Concept(BaseModel):
    source: str
    name: str
    id: str | None = None
    synonyms: list[str] = []
    definition: str | None = None
    facts: list[Fact] = []

    def add(self, relation: str, target: str, weight: float = 0) -> None:
        """Only the weightiest facts of each relation are kept, so a file of any length takes little memory."""
        self.facts.append(Fact(relation=relation, target=target, weight=weight))
        if len(self.facts) % (8 * FACTS_PER_RELATION) == 0:
            self.facts = [fact for facts in self.relations() for fact in facts]

    def relations(self) -> list[list[Fact]]:
        """Each relation's facts, weightiest first."""
        grouped: dict[str, dict[str, Fact]] = defaultdict(dict)
        for fact in sorted(self.facts, key=lambda fact: (-fact.weight, fact.target)):
            grouped[fact.relation].setdefault(fact.target, fact)
        return [list(grouped[relation].values())[:FACTS_PER_RELATION] for relation in sorted(grouped)]


def _folded(token: str) -> str:
    plain = unicodedata.normalize("NFKD", re.sub(r"['’]s$", "", token).casefold())
    return "".join(letter for letter in plain if not unicodedata.combining(letter))


def name_key(name: str) -> str:
    return " ".join(map(_folded, _TOKEN.findall(name)))


def is_abbreviation(name: str) -> bool:
    return bool(re.fullmatch(r"[a-z]?[A-Z][A-Za-z]?[A-Z]*s?", name)) and sum(map(str.isupper, name)) >= 2


def usable_names(concept: Concept) -> list[str]:
    """Two or three capitals stand for too many things; only an article's own definition can settle which."""
    names = [
        name
        for name in (concept.name, *concept.synonyms)
        if len(name) > 3 and not set(name_key(name).split()) <= _GENERIC
    ]
    # "X disease" is called plain "X" when X is its proper name, as a synonym such as "X fever" shows.
    head, *rest = name_key(concept.name).split() or [""]
    others = (name_key(name).split() for name in names)
    if rest == ["disease"] and any(len(o) == 2 and o[0] == head and o[1] not in _GENERIC for o in others):
        names.append(head)
    return names


@dataclass(frozen=True)
class NameMatch:
    text: str
    start: int


class NameIndex:
    def __init__(self, concepts: Sequence[Concept]) -> None:
        self.concepts = concepts
        self._by_name: dict[str, list[int]] = defaultdict(list)
        self._by_id: dict[str, list[int]] = defaultdict(list)
        self._words: set[str] = set()  # the names that are not abbreviations, which match in any case
        for place, concept in enumerate(concepts):
            names = usable_names(concept)
            for key in {name_key(name) for name in names}:
                self._by_name[key].append(place)
            self._words.update(name_key(name) for name in names if not is_abbreviation(name))
            if concept.id:
                self._by_id[concept.id].append(place)
        self._first_words = {key.partition(" ")[0] for key in self._by_name}

    def named(self, name: str) -> list[int]:
        key = name_key(name)
        return self._by_name.get(key, []) if key in self._words or is_abbreviation(name) else []

    def with_equivalents(self, places: Sequence[int]) -> list[int]:
        """Add the concepts of other sources that share an id or a name: so an ontology's synonyms bridge graphs."""
        found = dict.fromkeys(places)
        for concept in (self.concepts[place] for place in places):
            names = [name for name in usable_names(concept) if not is_abbreviation(name)]
            others = [*self._by_id.get(concept.id or "", []), *(place for name in names for place in self.named(name))]
            found.update((other, None) for other in others if self.concepts[other].source != concept.source)
        return list(found)

    def find(self, text: str) -> Iterator[NameMatch]:
        """The longest names that stand in the text, left to right."""
        tokens = list(_TOKEN.finditer(text))
        place = 0
        while place < len(tokens):
            start, step = tokens[place].start(), 1
            if _folded(tokens[place][0]) in self._first_words:
                for length in range(min(_LONGEST_NAME_WORDS, len(tokens) - place), 0, -1):
                    if self.named(name := text[start : tokens[place + length - 1].end()]):
                        yield NameMatch(name, start)
                        step = length
                        break
            place += step
