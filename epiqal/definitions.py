"""Where stem refinement gets definitions: glossary and ontology files first, then Wikipedia if it is configured."""

import time
from collections.abc import Sequence
from functools import cached_property
from importlib import metadata

import httpx
from pydantic import BaseModel, ValidationError

from epiqal.hashing import digest
from epiqal.knowledge.concepts import NameIndex, usable_names
from epiqal.knowledge.graphs import load_compiled
from epiqal.retrying import retry_after
from epiqal.settings import Difficulty, Wikipedia
from epiqal.storage import Location

_LONGEST_WAIT_SECONDS = 10  # a model's GPU stands idle meanwhile
_REST_SECONDS = 60  # after a refusal that names no time
_GAP_SECONDS = 0.3


class Definition(BaseModel):
    format_version: int = 1
    names: list[str] = []
    snippets: list[str] = []


class SourceUnavailable(Exception):
    pass


class Definitions:
    def __init__(self, settings: Difficulty, glossaries: Sequence[Location], store: Location) -> None:
        self._snippets = settings.snippets
        self._glossaries = glossaries
        self._web = settings.wikipedia and _Wikipedia(settings.wikipedia, settings.snippets, store)

    @cached_property
    def _index(self) -> NameIndex:
        return NameIndex([concept for concept in load_compiled(self._glossaries) if concept.definition])

    @property
    def has_web_source(self) -> bool:
        return self._web is not None

    def terms_in(self, text: str) -> list[str]:
        """Longest first: the most specific."""
        return sorted((match.text for match in self._index.find(text)), key=len, reverse=True)

    def look_up(self, term: str) -> Definition | None:
        concepts = [self._index.concepts[place] for place in self._index.named(term)]
        if not concepts:
            found = self._web.look_up(term) if self._web else None
            return found if found and found.snippets else None
        return Definition(
            names=[name for concept in concepts for name in usable_names(concept)],
            snippets=[concept.definition for concept in concepts if concept.definition][: self._snippets],
        )


class _Wikipedia:
    """One request at a time. Answers are stored; failures are not, so the next build asks again."""

    def __init__(self, settings: Wikipedia, snippets: int, store: Location) -> None:
        self._settings = settings
        self._snippets = snippets
        self._store = store
        self._not_before = 0.0

    def look_up(self, term: str) -> Definition:
        file = self._store / f"{digest(self._settings.url, term.casefold(), self._snippets)}.json"
        try:
            if file.is_file():
                return Definition.model_validate_json(file.read())
        except ValidationError:
            pass  # cut short
        try:
            definition = self._read(self._get(term))
        except (httpx.HTTPError, ValueError, LookupError, TypeError, AttributeError) as error:
            self._not_before = time.monotonic() + _REST_SECONDS
            raise SourceUnavailable(f"Wikipedia gave no usable answer ({type(error).__name__})") from None
        file.write(definition.model_dump_json())
        return definition

    def _get(self, term: str) -> httpx.Response:
        parameters: dict[str, str | int] = {
            "action": "query",
            "format": "json",
            "formatversion": 2,
            "generator": "search",
            # In quotes, so that nothing in the term is read as search syntax.
            "gsrsearch": '"' + " ".join(term.replace('"', " ").replace("\\", " ").split()) + '"',
            "gsrlimit": min(self._snippets, 20),
            "prop": "extracts",
            "exintro": 1,
            "explaintext": 1,
            "exsentences": 2,
        }
        headers = {"User-Agent": f"epiqal/{metadata.version('epiqal')} ({self._settings.contact})"}
        cause = "Wikipedia is being left alone after it refused a request"
        for _ in range(2):
            if (wait := self._not_before - time.monotonic()) > _LONGEST_WAIT_SECONDS:
                break
            time.sleep(max(wait, 0))
            response = httpx.get(self._settings.url, params=parameters, headers=headers, timeout=15)
            if response.status_code == 200:
                self._not_before = time.monotonic() + _GAP_SECONDS
                return response
            self._not_before = time.monotonic() + (retry_after(response) or _REST_SECONDS)
            cause = f"Wikipedia answered HTTP {response.status_code}"
        raise SourceUnavailable(cause)

    def _read(self, response: httpx.Response) -> Definition:
        answer = response.json()
        if "error" in answer:
            raise ValueError(answer["error"])
        pages = sorted(answer.get("query", {}).get("pages", []), key=lambda page: page["index"])
        snippets = [" ".join(page["extract"].split()) for page in pages if page.get("extract")]
        return Definition(names=[page["title"] for page in pages[:1]], snippets=snippets[: self._snippets])
