"""From an article's text to a bounded, ranked set of triples about its diseases."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from pydantic import ValidationError

from epiqal.errors import UserError
from epiqal.hashing import digest
from epiqal.knowledge.concepts import Concept, NameIndex, is_abbreviation, usable_names
from epiqal.knowledge.graphs import load_compiled
from epiqal.knowledge.mentions import GlinerMentions, abbreviations
from epiqal.records import Facts
from epiqal.settings import Knowledge
from epiqal.storage import Location

if TYPE_CHECKING:
    from epiqal.knowledge.encoder import NearestNames


class Linker:
    """Graphs and models load when first needed, and each article's result is stored, so a rerun loads none."""

    def __init__(self, settings: Knowledge, graphs: Sequence[Location], store: Location) -> None:
        self._settings = settings
        self._graphs = graphs
        self._store = store

    @cached_property
    def index(self) -> NameIndex:
        return NameIndex(load_compiled(self._graphs))

    @cached_property
    def _gliner(self) -> GlinerMentions:
        try:
            return GlinerMentions(self._settings.mention_model or "", self._settings.mention_threshold)
        except (OSError, ValueError) as error:
            raise UserError(f"knowledge.mention_model could not be loaded: {error}") from None

    @cached_property
    def _nearest(self) -> "NearestNames":
        from epiqal.knowledge.encoder import NearestNames

        concepts = self.index.concepts
        names = sorted({name for concept in concepts for name in usable_names(concept) if not is_abbreviation(name)})
        try:
            return NearestNames(self._settings.encoder or "", self._settings.pooling, names, self._store)
        except (OSError, ValueError) as error:
            raise UserError(f"knowledge.encoder could not be loaded: {error}") from None

    def facts(self, text: str) -> Facts:
        settings = self._settings.model_dump(exclude={"graphs"})
        file = self._store / "links" / f"{digest(text, settings, [graph.name for graph in self._graphs])}.json"
        try:
            if file.is_file():
                return Facts.model_validate_json(file.read())
        except ValidationError:
            pass  # cut short
        facts = self._retrieve(text)
        file.write(facts.model_dump_json())
        return facts

    def link(self, mention: str, defined: dict[str, str]) -> list[int]:
        """The places in `index` of the concepts that a mention means. `defined` is the article's abbreviations."""
        name = defined.get(mention) or defined.get(mention.removesuffix("s")) or mention
        places = self.index.named(name)
        # An encoder would guess at an abbreviation that the article never spells out.
        if not places and self._settings.encoder and not is_abbreviation(name):
            near = self._nearest.nearest(name, self._settings.link_threshold)
            places = [place for name in near for place in self.index.named(name)]
        return self.index.with_equivalents(places)

    def _mentions(self, text: str, defined: dict[str, str]) -> Counter[str]:
        if self._settings.mention_model:
            return Counter(self._gliner.find(text))
        found = Counter(match.text for match in self.index.find(text))
        for short, long in defined.items():
            if self.index.named(long):
                found[short] = len(re.findall(rf"\b{re.escape(short)}\b", text))
        return found

    def _retrieve(self, text: str) -> Facts:
        """The most mentioned diseases come first, and take turns, as do each one's sources and relations."""
        defined = abbreviations(text)
        diseases: list[tuple[int, dict[int, None]]] = []
        for mention, count in self._mentions(text, defined).most_common():
            places = dict.fromkeys(self.link(mention, defined))
            same = next((n for n, (_, known) in enumerate(diseases) if known.keys() & places.keys()), None)
            if same is not None:
                diseases[same] = (diseases[same][0] + count, diseases[same][1] | places)
            elif places:
                diseases.append((count, places))
        ranked = sorted(diseases, key=lambda disease: -disease[0])[: self._settings.max_diseases]
        concepts = [[self.index.concepts[place] for place in places] for _, places in ranked]
        triples = _in_turn([_in_turn([_statements(concept) for concept in disease]) for disease in concepts])
        return Facts(
            status="linked" if triples else "no_match",
            entities=[f"{concept.name} ({concept.source})" for disease in concepts for concept in disease],
            triples=list(dict.fromkeys(triples))[: self._settings.max_triples],
        )


def _statements(concept: Concept) -> list[str]:
    definition = [[f"{concept.name}: {concept.definition}"]] if concept.definition else []
    facts = [[f"{concept.name} {fact.relation} {fact.target}" for fact in facts] for facts in concept.relations()]
    return _in_turn(definition + facts)


def _in_turn(lists: list[list[str]]) -> list[str]:
    return [entry for row in itertools.zip_longest(*lists) for entry in row if entry is not None]
