"""Stem refinement: make a question harder by putting a description where it names an entity.

The model writes only the description and code makes the swap, so the rest of the stem cannot drift. Every entity is
one of the original stem's, never part of an earlier description.
"""

import re
from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict

from epiqal.article import Article
from epiqal.asking import Asker, Failure
from epiqal.definitions import Definition, Definitions, SourceUnavailable
from epiqal.engines.base import Sample
from epiqal.parsing import BadReply, parse_json, visible_text
from epiqal.records import Draft, Drop, Stem
from epiqal.waves import Stage, together
from epiqal.words import holds_phrase, terms, words

MAX_DESCRIPTION_WORDS = 20
_DESCRIPTION = r"Description: (?:an?|the) [^\n.]+\."
_LINKS = (
    "about|after|against|among|and|are|as|at|before|between|by|can|did|do|does|during|for|from|had|has|have|if|in|is|"
    "of|on|or|than|that|to|was|were|when|which|will|with|would"
)
_MEASURES = "burden|cases|control|diagnosis|incidence|outbreaks?|prevalence|rates?|risk|severity|transmission|treatment"
_BEFORE = rf"(?P<lead>^|[,;:] |\b(?:{_LINKS}|(?=(?:an?|the) )) ?)(?P<article>(?:an?|the) )?\b"
# An abbreviation goes with the name, and "X cases" becomes "cases of ...".
_AFTER = rf"(?: \((?P<short>(?-i:[A-Z][A-Za-z]?[A-Z]+))\))?(?: (?P<measure>{_MEASURES}))?(?=[,;:.?]|$| (?:{_LINKS})\b)"


class _Entities(BaseModel):
    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})

    entities: list[str]


def refine(asker: Asker, definitions: Definitions, article: Article, draft: Draft) -> Stage[list[Drop]]:
    """Add the stem's versions to the draft, and return what was refused."""
    rounds = asker.config.difficulty.rounds
    if not rounds or not asker.config.difficulty.models:
        return []
    refused: list[tuple[str, str]] = []
    names = definitions.terms_in(draft.question)
    if definitions.has_web_source and len(names) < rounds:
        picked = yield from _pick_entities(asker, article, draft)
        if isinstance(picked, Failure):
            refused.append((picked.reason, picked.detail))
        else:
            names += picked
    found: list[tuple[re.Match[str], Definition]] = []
    for place in _places(draft.question, names):
        try:
            if len(found) < rounds and (definition := definitions.look_up(place["name"])):
                found.append((place, definition))
        except SourceUnavailable as error:
            refused.append(("source_unavailable", f"{place['name']}: {error}"))
    if not found and not refused:
        refused.append(("no_definition", "No noun phrase of the stem is known to a definition source."))
    descriptions = yield from together(_describe(asker, article, draft, place, known) for place, known in found)
    swaps: list[tuple[re.Match[str], str]] = []
    for (place, _), description in zip(found, descriptions, strict=True):
        if isinstance(description, Failure):
            refused.append((description.reason, f"{place['name']}: {description.detail}"))
        elif any(holds_phrase(description, earlier["name"]) for earlier, _ in swaps):
            refused.append(("names_the_entity", f"{place['name']}: its description names an entity replaced before."))
        else:
            swaps.append((place, description))
            draft.stems.append(Stem(round=len(swaps), text=_swapped(draft.question, swaps), entity=place["name"]))
    return [
        Drop(level="stem", id=draft.id, subset=draft.subset, stage="refine", reason=reason, detail=detail)
        for reason, detail in refused
    ]


def _pick_entities(asker: Asker, article: Article, draft: Draft) -> Stage[list[str] | Failure]:
    rounds = asker.config.difficulty.rounds
    prompt = asker.prompts.render("pick_entities", article.text, question=draft.question, count=rounds)
    budget = asker.model.spec.reply_tokens.reason
    request = asker.request(prompt, budget, 0, (draft.id, "entities"), schema=_Entities.model_json_schema())
    return (yield from asker.ask(request, lambda sample: parse_json(sample, _Entities).entities[:rounds]))


def _places(question: str, names: Sequence[str]) -> list[re.Match[str]]:
    """Where each name stands as a noun phrase of its own, leaving out names that overlap an earlier one.

    A description cannot take the place of a name inside a longer phrase, such as "severe X" or "X clinics".
    """
    places: list[re.Match[str]] = []
    for name in filter(words, names):
        place = re.search(rf"{_BEFORE}(?P<name>{re.escape(name.strip())}){_AFTER}", question, re.I)
        if place and all(place.end() <= other.start() or other.end() <= place.start() for other in places):
            places.append(place)
    return places


def _swapped(question: str, swaps: list[tuple[re.Match[str], str]]) -> str:
    for place, description in sorted(swaps, key=lambda swap: -swap[0].start()):
        phrase = f"{place['article'] or ''}{place['measure']} of {description}" if place["measure"] else description
        question = question[: place.start()] + place["lead"] + phrase + question[place.end() :]
    return question[0].upper() + question[1:]


def _describe(
    asker: Asker, article: Article, draft: Draft, place: re.Match[str], known: Definition
) -> Stage[str | Failure]:
    def read(sample: Sample) -> str:
        description = " ".join(visible_text(sample).rpartition("Description:")[2].split()).strip('".* ')
        if not 2 <= len(words(description)) <= MAX_DESCRIPTION_WORDS:
            raise BadReply("bad_description", f"Use between 2 and {MAX_DESCRIPTION_WORDS} words.")
        if any(holds_phrase(description, name) for name in (entity, *known.names)):
            raise BadReply("names_the_entity", f"Do not use the name {entity}, or any other name for it.")
        if clue := _clues(draft) & set(terms(description)):
            word = next(word for word in words(description) if set(terms(word)) & clue)
            raise BadReply("gives_away_an_option", f'Do not use the word "{word}".')
        return description

    entity, rest = place["name"], f"{draft.question[: place.start()]} {draft.question[place.end() :]}"
    if any(holds_phrase(rest, name) for name in (entity, place["short"] or "", *known.names)):
        return Failure("names_the_entity", "The stem names it more than once.")
    prompt = asker.prompts.render("describe_entity", article.text, entity=entity, snippets=known.snippets)
    budget = asker.model.spec.reply_tokens.reason
    return (yield from asker.ask(asker.request(prompt, budget, 0, (draft.id, entity), pattern=_DESCRIPTION), read))


def _clues(draft: Draft) -> set[str]:
    """Terms that only correct options have, and that the stem did not have already."""
    correct = {term for option in draft.options if option.correct for term in terms(option.text)}
    others = {term for option in draft.options if not option.correct for term in terms(option.text)}
    return correct - others - set(terms(draft.question))
