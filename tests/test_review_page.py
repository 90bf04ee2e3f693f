"""The review page in headless Chromium. Set EPIQAL_SCREENSHOTS to a folder to keep pictures of it."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests import scripted
from tests.servers import free_port
from tests.test_build import PLAIN
from tests.test_review import DOUBTFUL, doubting

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
SCRIPT = "<script>window.ran = true</script><img src=x onerror='window.ran = true'> 🦟🦟"


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-background-networking"])
        page = browser.new_page(viewport={"width": 1280, "height": 760})
        requested, errors = [], []
        page.on("request", lambda request: requested.append(request.url))
        page.on("pageerror", lambda error: errors.append(error.message))
        yield page
        browser.close()
    assert errors == [] and all(url.startswith("http://127.0.0.1:") for url in requested)


@contextmanager
def server(run, port, *arguments):
    """Ends by being killed."""
    command = [sys.executable, "-m", "ray_app.cli", "review", run, "--port", str(port), *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            httpx.get(url, timeout=60).raise_for_status()
            yield url
        finally:
            process.kill()


def sign_in(page, url):
    page.goto(url)
    expect(page.locator("#name")).to_be_focused()
    page.keyboard.type("Ann\n")
    expect(page.locator("#card h1")).to_be_visible()


def photograph(page, name):
    if folder := os.environ.get("EPIQAL_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png")


def test_from_a_waiting_option_to_a_changed_benchmark_by_keyboard(bench, script, page):
    script(doubting)
    plain = scripted.article(1, sentences=200)
    texts = {name: f"{SCRIPT}\n\n{getattr(plain, name)}" for name in ("text", "masked_text")}
    articles = [plain.model_copy(update=texts | {"title": SCRIPT})]
    assert bench.build(articles, **DOUBTFUL).kept == 0
    (draft,) = bench.drafts
    (span,) = draft.options[0].evidence
    port = free_port()

    with server(bench.run, port) as url:
        sign_in(page, url)
        expect(page.locator(".box")).to_contain_text(draft.options[0].text)
        expect(page.locator("#card")).to_contain_text("third objects: The <b>evidence</b> is about another village.")
        expect(page.locator("#article")).to_contain_text(SCRIPT)
        expect(page.locator("mark")).to_have_text(articles[0].text[span.start : span.end])
        expect(page.locator("mark")).to_be_in_viewport()
        assert page.evaluate("window.ran") is None
        photograph(page, "queue")
        page.keyboard.press("s")
        expect(page.locator("#card")).to_contain_text("You skipped the rest")
        page.keyboard.press("v")
        expect(page.locator(".box")).to_be_visible()
        page.keyboard.press("r")
        expect(page.locator("#progress")).to_contain_text("1 decided, 0 to go")

    page.keyboard.press("u")
    expect(page.locator("#error")).to_contain_text("Not saved")
    with server(bench.run, port):
        page.keyboard.press("u")
        expect(page.locator("#progress")).to_contain_text("0 decided, 1 to go")
        page.keyboard.type("cA sound reading\na")
        expect(page.locator("#card")).to_contain_text("No option is waiting")

    stored = [json.loads(file.read_text()) for file in (bench.run / "review/decisions").iterdir()]
    assert {(each["reviewer"], each["verdict"], each["comment"]) for each in stored} == {
        ("Ann", "reject", ""),
        ("Ann", "undo", ""),
        ("Ann", "accept", "A sound reading"),
    }
    bench.build(articles, **DOUBTFUL)
    (item,) = bench.items
    assert item.options[item.answer[0]] == draft.options[0].text


def test_a_sample_is_answered_and_rated_by_keyboard_behind_a_token(bench, page, epiqal, monkeypatch):
    bench.build(1, subsets=["A"], options=PLAIN)
    monkeypatch.setenv("EPIQAL_REVIEW_TOKEN", "a token")
    with server(bench.run, free_port(), "--sample", "1") as url:
        sign_in(page, url)
        expect(page.locator("mark")).to_have_count(0)
        page.keyboard.press("abcd"[bench.items[0].answer[0]])
        photograph(page, "sample-answer")
        page.keyboard.press("Enter")
        expect(page.locator("#card")).to_contain_text("(your pick)")
        page.keyboard.type("32")
        photograph(page, "sample-rate")
        page.keyboard.type("1\n")
        expect(page.locator("#card")).to_contain_text("rated the whole sample")
    shown = epiqal("review", bench.run, "--sample", 1, "--summary").out
    assert all(figure in shown for figure in ("1.000", "3.00", "2.00", "1.00 "))
