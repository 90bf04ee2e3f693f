"""Fill a folder with a search's articles. What is already there is not asked for again."""

import re
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field

from epiqal.corpus.document import UnusableError, find_doi
from epiqal.corpus.fetch.client import Clock, Pace, PoliteClient, ServiceClosedError, ServiceError
from epiqal.corpus.fetch.listing import Listing
from epiqal.corpus.fetch.services import Search, Service
from epiqal.corpus.formats import HEAD_BYTES, format_of
from epiqal.corpus.jats import read_jats
from epiqal.storage import Location

STATE_FOLDER = ".fetch"  # hidden, so that ingest passes over it
_FAULTS_IN_A_ROW = 5


@dataclass
class Fetched:
    downloaded: list[str] = field(default_factory=list)
    already_there: list[str] = field(default_factory=list)
    not_open: list[str] = field(default_factory=list)  # by the service's own word
    no_full_text: list[str] = field(default_factory=list)  # listed as open, yet 404 while other articles were served
    failed: dict[str, str] = field(default_factory=dict)  # each keeps its place in the sample, for a rerun
    stopped_because: str = ""  # the service's failure, if it ended the run

    @property
    def in_folder(self) -> list[str]:
        return self.already_there + self.downloaded


def fetch_articles(
    service: Service,
    search: Search,
    out: Location,
    *,
    limit: int,
    seed: int | None = None,
    contact: str | None = None,
    say: Callable[[str], None] = lambda _: None,
    clock: Clock | None = None,
) -> Fetched:
    with closing(PoliteClient(contact, clock or Clock())) as client:
        run = _Run(service, client, out)
        try:
            for hit in Listing(service, client, out / STATE_FOLDER, say).hits(search, seed):
                if hit.is_open:
                    run.take(hit.id)
                else:
                    run.fetched.not_open.append(hit.id)
                have = len(run.fetched.downloaded) + len(run.fetched.already_there)
                say(f"Fetched {have:,} of {limit:,}")
                if have + len(run.fetched.failed) >= limit:
                    break
            run.settle_absences()
        except ServiceError as error:
            run.fetched.stopped_because = str(error)
        return run.fetched


class _Run:
    def __init__(self, service: Service, client: PoliteClient, out: Location) -> None:
        self.fetched = Fetched()
        self._service = service
        self._client = client
        self._out = out
        self._pace = Pace(service.download_seconds)
        self._absent: list[str] = []  # 404 since the last article served: the article's fault, or the service's
        self._failures_in_a_row = 0

    def take(self, article_id: str) -> None:
        file = self._out / _file_name(article_id)
        if file.is_file() and _is_whole(file.read()):
            self.fetched.already_there.append(article_id)
            return
        try:
            content = self._download(article_id)
        except ServiceError as error:
            self.fetched.failed[article_id] = str(error)
            self._failures_in_a_row += 1
            if isinstance(error, ServiceClosedError) or self._failures_in_a_row >= _FAULTS_IN_A_ROW:
                raise
            return
        if content is None:
            self._absent.append(article_id)
            if len(self._absent) >= _FAULTS_IN_A_ROW:
                self.settle_absences()
            return
        file.write(content)
        self.fetched.downloaded.append(article_id)
        self.fetched.no_full_text += self._absent
        self._absent, self._failures_in_a_row = [], 0

    def settle_absences(self) -> None:
        """A retired service answers 404 to everything, so ask for an article that it is known to have."""
        if not self._absent:
            return
        known = self.fetched.in_folder
        if not known or self._download(known[-1]) is None:
            raise ServiceError("it answers HTTP 404 for every article tried, though it lists them as open")
        self.fetched.no_full_text += self._absent
        self._absent = []

    def _download(self, article_id: str) -> bytes | None:
        reply = self._client.get(*self._service.article_request(article_id), self._pace)
        if reply.status in (404, 410):
            return None
        if reply.status != 200:
            raise ServiceError(f"HTTP {reply.status}")
        try:
            format_of("reply.xml", reply.content[:HEAD_BYTES])
            sent = read_jats(reply.content)[0].doi
        except UnusableError as error:
            raise ServiceError(f"its reply is not the article ({error.detail.rstrip('.')})") from None
        if sent and find_doi(article_id) not in (None, sent):
            raise ServiceError(f"it sent another article, {sent}")
        return reply.content


def _file_name(article_id: str) -> str:
    """The id is the service's text, so it must not be able to name a path."""
    return re.sub(r"[^A-Za-z0-9.-]", "_", article_id.removeprefix("10.1371/")).lstrip(".")[:200] + ".xml"


def _is_whole(content: bytes) -> bool:
    return bool(re.search(rb"</[\w:-]*article(?:set)?\s*>", content[-1024:]))
