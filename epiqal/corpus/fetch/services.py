"""How each service is searched, how its replies read, and how fast it may be asked."""

import re
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from pydantic import BaseModel

from epiqal.corpus.fetch.client import Parameters


class Hit(BaseModel):
    id: str  # a DOI at PLOS, a PMCID at Europe PMC
    is_open: bool = True


class ResultsPage(BaseModel):
    hits: list[Hit]
    total: int
    next_cursor: str | None


@dataclass(frozen=True)
class Search:
    query: str
    journal: str | None = None
    in_id_order: bool = False  # for a full listing, which must not shift between pages
    open_only: bool = True


class Service(Protocol):
    name: ClassVar[str]
    first_cursor: ClassVar[str]
    search_seconds: ClassVar[float]
    download_seconds: ClassVar[float]
    max_listed: ClassVar[int]  # the most results that a sample may be drawn from
    has_closed_articles: ClassVar[bool]

    def search_request(self, search: Search, cursor: str) -> tuple[str, Parameters]: ...
    def read_page(self, reply: Any, cursor: str) -> ResultsPage: ...
    def article_request(self, article_id: str) -> tuple[str, Parameters]: ...


def _phrase(text: str) -> str:
    return '"' + re.sub(r'["\\]', " ", text).strip() + '"'


@dataclass(frozen=True)
class Plos:
    """PLOS allows 10 searches a minute, 300 an hour and 7,200 a day, of 100 rows at most. One in 12 s meets all."""

    base_url: str | None = None

    name: ClassVar[str] = "PLOS"
    first_cursor: ClassVar[str] = "0"
    search_seconds: ClassVar[float] = 12.1
    download_seconds: ClassVar[float] = 1.0
    max_listed: ClassVar[int] = 50_000
    has_closed_articles: ClassVar[bool] = False

    def search_request(self, search: Search, cursor: str) -> tuple[str, Parameters]:
        # Without `doc_type:full` each section of an article is a result.
        filters = ["doc_type:full", '!article_type_facet:"Issue Image"']
        if search.journal:
            # The journals were spelt "PLoS" in their first years.
            bare = re.sub(r"(?i)^plos\s+", "", search.journal.strip())
            filters.append(f"journal:({_phrase(f'PLOS {bare}')} OR {_phrase(f'PLoS {bare}')})")
        parameters = {"q": search.query, "fq": " AND ".join(filters), "fl": "id", "wt": "json", "start": cursor}
        order = "id asc" if search.in_id_order else "score desc,id asc"
        return f"{self.base_url or 'https://api.plos.org'}/search", {**parameters, "rows": 100, "sort": order}

    def read_page(self, reply: Any, cursor: str) -> ResultsPage:
        total = int(reply["response"]["numFound"])
        hits = [Hit(id=record["id"]) for record in reply["response"]["docs"]]
        reached = int(cursor) + len(hits)
        return ResultsPage(hits=hits, total=total, next_cursor=str(reached) if reached < total else None)

    def article_request(self, article_id: str) -> tuple[str, Parameters]:
        # PLOS ONE's address serves every journal's articles.
        url = f"{self.base_url or 'https://journals.plos.org'}/plosone/article/file"
        return url, {"id": article_id, "type": "manuscript"}


@dataclass(frozen=True)
class EuropePmc:
    """Full text is served only for the open-access subset, which the search marks."""

    base_url: str | None = None

    name: ClassVar[str] = "Europe PMC"
    first_cursor: ClassVar[str] = "*"
    search_seconds: ClassVar[float] = 0.5
    download_seconds: ClassVar[float] = 0.25
    max_listed: ClassVar[int] = 500_000
    has_closed_articles: ClassVar[bool] = True

    @property
    def _root(self) -> str:
        return self.base_url or "https://www.ebi.ac.uk/europepmc/webservices/rest"

    def search_request(self, search: Search, cursor: str) -> tuple[str, Parameters]:
        terms = [f"({search.query})"]
        terms += [f"JOURNAL:{_phrase(search.journal)}"] if search.journal else []
        terms += ["OPEN_ACCESS:y"] if search.open_only else []
        parameters = {"query": " AND ".join(terms), "format": "json", "resultType": "lite", "cursorMark": cursor}
        return f"{self._root}/search", {**parameters, "pageSize": 1000 if search.open_only else 1}

    def read_page(self, reply: Any, cursor: str) -> ResultsPage:
        hits = [
            Hit(
                id=record.get("pmcid") or f"{record.get('source', '')}:{record['id']}",
                is_open=record.get("isOpenAccess") != "N" and bool(re.fullmatch(r"PMC\d+", record.get("pmcid") or "")),
            )
            for record in reply["resultList"]["result"]
        ]
        # The last page gives no cursor, or gives back the one that it was sent.
        following = reply.get("nextCursorMark")
        return ResultsPage(
            hits=hits, total=reply["hitCount"], next_cursor=following if hits and following != cursor else None
        )

    def article_request(self, article_id: str) -> tuple[str, Parameters]:
        return f"{self._root}/{article_id}/fullTextXML", {}
