import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import pairwise
from urllib.parse import parse_qsl, urlsplit

import pytest

from epiqal.corpus.fetch import download
from epiqal.corpus.fetch.client import Clock
from tests.corpus.samples import jats, outcomes

WEB_PAGE = (200, "<!DOCTYPE html><html><body>We have moved</body></html>", {})
NOT_FOUND = (404, "", {})


class MockService(HTTPServer):
    """Both services, on a clock that only moves when the client sleeps."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.time, self.total, self.closed, self.requests = 1000.0, 8, set(), []
        self.fault = lambda path, query: None

    def sleep(self, seconds):
        self.time += seconds

    def asked(self, kind):
        return [request for request in self.requests if request["path"].endswith("/search") == (kind == "search")]

    def answer(self, path, query):
        if path.endswith("/file"):
            return jats(doi=query["id"])
        if path.endswith("/fullTextXML"):
            return jats(doi=f"10.5555{path[:-12]}")
        if "q" in query:
            numbers = range(self.total)[int(query["start"]) :][: int(query["rows"])]
            docs = [{"id": f"10.1371/journal.pntd.{number:07}"} for number in numbers]
            return json.dumps({"response": {"numFound": self.total, "docs": docs}})
        start = int(query["cursorMark"].replace("*", "0"))
        records = [
            {"id": str(number), "pmcid": f"PMC{number}", "isOpenAccess": "N" if number in self.closed else "Y"}
            for number in range(self.total)[start : start + 3]
        ]
        cursor = str(start + len(records))
        return json.dumps({"hitCount": self.total, "nextCursorMark": cursor, "resultList": {"result": records}})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, service = urlsplit(self.path), self.server
        query = dict(parse_qsl(url.query))
        service.requests.append({"path": url.path, "at": service.time, "agent": self.headers["User-Agent"], **query})
        status, body, headers = service.fault(url.path, query) or (200, service.answer(url.path, query), {})
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def service(monkeypatch):
    with MockService() as server:
        monkeypatch.setattr(download, "Clock", lambda: Clock(lambda: server.time, server.sleep))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def out(tmp_path):
    return tmp_path / "articles"


@pytest.fixture
def fetch(epiqal, service, out):
    def run(name, limit, *options, out=out):
        url = f"http://127.0.0.1:{service.server_port}"
        return epiqal("fetch", name, "dengue OR zika", "--limit", limit, "--out", out, "--base-url", url, *options)

    return run


def saved(folder):
    return sorted(file.stem for file in folder.glob("*.xml"))


def test_plos_is_asked_as_it_documents_and_at_its_pace(fetch, service, out):
    service.total = 350
    assert fetch("plos", 3, "--seed", 1, "--journal", "PLOS Medicine", "--contact", "me@example.org").code == 0
    fetch("plos", 1, out=out)
    searches = service.asked("search")
    assert [(search["start"], search["rows"]) for search in searches[:4]] == [(str(n * 100), "100") for n in range(4)]
    assert searches[0]["fq"].startswith("doc_type:full")
    assert '"PLOS Medicine" OR "PLoS Medicine"' in searches[0]["fq"]
    assert "me@example.org" in searches[0]["agent"]
    assert min(later["at"] - earlier["at"] for earlier, later in pairwise(searches)) >= 3600 / 300
    assert [one.reason for one in outcomes(out)] == [""] * 4


def test_a_sample_is_seeded_and_a_larger_one_costs_only_the_rest(fetch, service, out, tmp_path):
    service.total = 150
    fetch("plos", 4, "--seed", 1)
    small = saved(out)
    service.requests.clear()
    assert "7 in" in fetch("plos", 7, "--seed", 1).out
    assert (len(service.asked("search")), len(service.asked("article"))) == (0, 3)
    assert set(small) < set(saved(out))
    for seed, is_same in ((1, True), (2, False)):
        fetch("plos", 4, "--seed", seed, out=tmp_path / str(seed))
        assert (saved(tmp_path / str(seed)) == small) is is_same


def test_europe_pmc_tells_closed_and_absent_articles_apart(fetch, service, out):
    service.closed = {1}
    service.fault = lambda path, _: NOT_FOUND if "PMC2" in path or "PMC7" in path else None
    result = fetch("europepmc", 20, "--journal", "Epidemics")
    assert (result.code, saved(out)) == (0, ["PMC0", "PMC3", "PMC4", "PMC5", "PMC6"])
    assert service.requests[0]["query"] == '(dengue OR zika) AND JOURNAL:"Epidemics" AND OPEN_ACCESS:y'
    assert "PMC1: not open access" in result.err
    assert "PMC7: listed as open, but Europe PMC has no XML" in result.err


@pytest.mark.parametrize("name", ["plos", "europepmc"])
@pytest.mark.parametrize("reply", [NOT_FOUND, WEB_PAGE, (503, "", {}), (403, "", {}), (200, "{}", {})])
@pytest.mark.parametrize("search_works", [False, True])
def test_a_failing_service_is_reported_as_one_and_nothing_is_kept(fetch, service, out, name, reply, search_works):
    service.fault = lambda path, _: None if search_works and path == "/search" else reply
    result = fetch(name, 6)
    assert (result.code, saved(out), out.exists()) == (1, [], search_works)
    assert "is failing" in result.err
    assert "not open" not in result.err
    service.fault = lambda *_: None
    assert (fetch(name, 6).code, len(saved(out))) == (0, 6)


def test_a_listing_that_ends_early_is_neither_sampled_nor_kept(fetch, service, out):
    short = {"hitCount": 8, "resultList": {"result": [{"id": "1", "pmcid": "PMC1"}]}}
    service.fault = lambda path, _: (200, json.dumps(short), {}) if path == "/search" else None
    assert "1 of 8 results" in fetch("europepmc", 6, "--seed", 1).err and saved(out) == []
    service.fault = lambda *_: None
    assert (fetch("europepmc", 6, "--seed", 1).code, len(saved(out))) == (0, 6)


def test_throttling_is_waited_out(fetch, service, out):
    replies = [(429, "", {"Retry-After": "90"}), (202, "", {})]
    service.fault = lambda *_: replies.pop(0) if replies else None
    assert (fetch("europepmc", 2).code, len(saved(out))) == (0, 2)
    assert service.requests[1]["at"] - service.requests[0]["at"] >= 90


def test_a_request_to_stay_away_ends_the_run(fetch, service):
    service.fault = lambda path, _: None if path == "/search" else (429, "", {"Retry-After": "7200"})
    assert "wait of 120 minutes" in fetch("plos", 5).err
    assert len(service.asked("article")) == 1


def test_a_failed_or_cut_download_keeps_its_place_for_the_rerun(fetch, service, out):
    service.fault = lambda path, _: (200, jats()[:500], {}) if "PMC1" in path else None
    assert (fetch("europepmc", 3).code, saved(out)) == (1, ["PMC0", "PMC2"])
    (out / "PMC2.xml").write_text("<article>")
    service.fault = lambda *_: None
    assert "3 in" in fetch("europepmc", 3).out
    assert [one.reason for one in outcomes(out)] == [""] * 3


def test_another_article_than_the_one_asked_for_is_not_kept(fetch, service, out):
    service.fault = lambda path, _: (200, jats(), {}) if path.endswith("/file") else None
    assert ("sent another article" in fetch("plos", 1).err, saved(out)) == (True, [])


def test_searches_that_cannot_give_articles_say_why(fetch, service):
    service.total = 60_000
    assert "Narrow the query" in fetch("plos", 1, "--seed", 0).err
    service.total = 0
    assert "no article that matches" in fetch("plos", 1).err
    service.total = 4
    nothing = (200, '{"hitCount": 0, "resultList": {"result": []}}', {})
    service.fault = lambda _, query: nothing if "OPEN_ACCESS" in query["query"] else None
    assert "4 matching articles, but none of them is open" in fetch("europepmc", 1).err
    service.fault = lambda *_: (400, '{"error": {"msg": "undefined field titel"}}', {})
    refused = fetch("plos", 1)
    assert refused.code == 2
    assert "undefined field titel" in refused.err
