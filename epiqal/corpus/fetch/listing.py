"""A search's results, page by page. Good pages are kept, so a rerun asks for none twice and draws the same sample."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import Any

from pydantic import ValidationError

from epiqal.corpus.fetch.client import Pace, PoliteClient, ServiceError
from epiqal.corpus.fetch.services import Hit, ResultsPage, Search, Service
from epiqal.errors import EpiqalError, UserError
from epiqal.hashing import digest
from epiqal.storage import Location


class Listing:
    def __init__(self, service: Service, client: PoliteClient, state: Location, say: Callable[[str], None]) -> None:
        self._service = service
        self._client = client
        self._state = state
        self._say = say
        self._pace = Pace(service.search_seconds)
        with suppress(ValueError):
            self._pace.last = float(self._stamp.read()) if self._stamp.is_file() else self._pace.last

    @property
    def _stamp(self) -> Location:
        """When the last good search was, so that runs in quick succession keep to the pace too."""
        return self._state / f"last-search-{digest(self._service.name, length=6)}"

    def hits(self, search: Search, seed: int | None) -> Iterator[Hit]:
        """Best matches first or, with a seed, in a random order in which a larger sample contains a smaller."""
        if seed is None:
            return self._all(search)
        return iter(sorted(self._all(replace(search, in_id_order=True)), key=lambda hit: digest(seed, hit.id)))

    def _all(self, search: Search) -> Iterator[Hit]:
        service = self._service
        folder = self._state / digest(service.search_request(search, service.first_cursor))
        seen: set[str] = set()
        cursor = service.first_cursor
        for number in count():
            file = folder / f"page-{number:05}.json"
            stored = _stored_page(file)
            page = stored or self._ask(search, cursor)
            if number == 0 and page.total == 0:
                raise self._nothing_found(search)
            if search.in_id_order and page.total > service.max_listed:
                raise UserError(
                    f"{page.total:,} articles match, and a seeded sample must list them all. "
                    f"Narrow the query to at most {service.max_listed:,}, or leave out --seed."
                )
            fresh = list({hit.id: hit for hit in page.hits if hit.id not in seen}.values())
            listed = len(seen) + len(fresh)
            ends_early = page.next_cursor is None and listed < 0.9 * page.total
            if ends_early or (not fresh and (number == 0 or page.next_cursor)):
                raise ServiceError(f"its search gave {listed:,} of {page.total:,} results and then no more")
            if not stored:
                file.write(page.model_dump_json())
                self._stamp.write(str(self._pace.last))
            seen.update(hit.id for hit in fresh)
            self._say(f"Listed {len(seen):,} of {page.total:,}")
            yield from fresh
            if page.next_cursor is None:
                return
            cursor = page.next_cursor

    def _ask(self, search: Search, cursor: str) -> ResultsPage:
        reply = self._client.get(*self._service.search_request(search, cursor), self._pace)
        try:
            value = json.loads(reply.content)
        except (ValueError, RecursionError):
            value = None
        complaint = _complaint(value)
        if reply.status == 400 or (complaint and reply.status == 200):
            raise UserError(f"{self._service.name} refuses the query {search.query!r}: {complaint or 'HTTP 400'}")
        if reply.status != 200:
            raise ServiceError(f"its search answers HTTP {reply.status}")
        try:
            return self._service.read_page(value, cursor)
        except (LookupError, TypeError, ValueError, AttributeError):
            raise ServiceError("its search answers with something other than results") from None

    def _nothing_found(self, search: Search) -> EpiqalError:
        name = self._service.name
        if self._service.has_closed_articles:
            closed = self._ask(replace(search, open_only=False), self._service.first_cursor).total
            if closed:
                return EpiqalError(f"{name} has {closed:,} matching articles, but none of them is open access")
        return EpiqalError(f"{name} has no article that matches" + (" in that journal" if search.journal else ""))


def _stored_page(file: Location) -> ResultsPage | None:
    try:
        return ResultsPage.model_validate_json(file.read()) if file.is_file() else None
    except ValidationError:
        return None


def _complaint(reply: Any) -> str:
    """Solr's `error.msg`, or Europe PMC's `errMsg`, which comes with status 200."""
    if not isinstance(reply, dict):
        return ""
    error = reply.get("error")
    return str(reply.get("errMsg") or (error.get("msg") if isinstance(error, dict) else "") or "")[:300]
