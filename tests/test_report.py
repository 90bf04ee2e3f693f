import csv
import json
import shutil
from contextlib import contextmanager

import pytest
from lxml import etree
from playwright.sync_api import expect, sync_playwright

from epiqal.hashing import random_of
from epiqal.provenance import Provenance
from epiqal.records import Draft, Option, Plan, Vote
from epiqal.review.sample import Grades, SampleReview
from epiqal.settings import Checking as CheckingSettings
from epiqal.statistics.checkers import Checking
from epiqal.storage import Location
from epiqal.stored import write_stored
from epiqal.votes import VoteRule
from ray_app.report.paper import latex
from ray_app.tables import Estimate, Table
from tests import scripted
from tests.evaluating import evaluate
from tests.test_scoring import lines

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
HOSTILE = "=1 </script><!--<script>window.ran=1</script><img src=x onerror='window.ran=1'> $x^$ & 🦟"


@contextmanager
def opened(file):
    """The page, offline. It must ask for nothing, and meet no error."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-background-networking"])
        page = browser.new_page(viewport={"width": 1100, "height": 800}, offline=True)
        requested, errors = [], []
        page.on("request", lambda request: requested.append(request.url))
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(file.as_uri(), timeout=120_000)
        yield page
        assert [url for url in requested if not url.startswith(("data:", "blob:"))] == [file.as_uri()] and not errors


def table(folder, name):
    with (folder / f"report-files/{name}.csv").open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def test_a_build_and_its_evaluation_give_the_runs_own_figures(bench, epiqal):
    funnel = bench.build(8)
    says_a = {"says-a": bench.model("says-a", engine_args={"says": {"answer": "Answer: A"}})}
    evaluate(bench, bench.run / "tested", models=says_a, evaluation={"models": ["says-a"], "temperature": 0.9})
    first_requests = len(bench.asked("answer"))
    evaluate(bench, bench.run / "tested", evaluation={"shots": 1})
    scores = evaluate(bench, bench.run / "tested")
    write_stored(Location.of(bench.run / "provenance.json"), Provenance.now(None))
    assert epiqal("report", bench.run).code == 0

    steps = {row["step"]: row for row in table(bench.run, "funnel")}
    assert [int(steps["items kept"][name]) for name in "AC"] == [funnel.subsets[name].kept for name in "AC"]
    for row in table(bench.run, "dataset"):
        correct = [len(item.answer) for item in bench.items if item.subset == row["subset"]]
        assert (int(row["items"]), float(row["mean correct"])) == (len(correct), sum(correct) / len(correct))
    wanted = next(each for each in scores if (each.model, each.subset, each.cot) == ("says-a", "A", True))
    (row,) = [row for row in table(bench.run, "leaderboard-A-cot") if row["model"] == "says-a"]
    assert [float(row[key]) for key in ("EM", "EM low", "EM high")] == [wanted.em, *wanted.em_interval]
    assert {row["model"]: float(row["A CoT EM"]) for row in table(bench.run, "scores")} == {
        "first (checker)": 1,
        "says-a": wanted.em,
    }
    cost = {row["model"]: int(row["requests"]) for row in table(bench.run, "cost") if row["run"] == "evaluation"}
    assert cost == {"says-a": first_requests, "first": 2 * first_requests}
    settings = {row["model"]: row["temperature"] for row in table(bench.run, "methods-evaluation")}
    assert settings == {"first": "0.3", "says-a": "0.9"}
    assert {row["agreement"] for row in table(bench.run, "checker-agreement")} == {"1.0"}
    sheet = (bench.run / "report-files/methods.md").read_text()
    assert "| checking.reject\\_below | 0.7 |" in sheet and "recorded none" not in sheet
    assert f"| answer.j2 | {Provenance.now(None).prompts['answer.j2'][:16]} | build, evaluation of first" in sheet
    files = {file.name for file in (bench.run / "report-files").iterdir()}
    assert {"funnel.svg", "items-by-class.svg", "items-by-topic.svg", "leaderboard-C.svg", "audit.csv"} <= files
    assert {name[:-4] for name in files if name.endswith(".csv")} == {n[:-4] for n in files if n.endswith(".tex")}

    shutil.copytree(bench.run / "tested", bench.run / "again")
    assert "several evaluations (again, tested)" in epiqal("report", bench.run).err
    assert epiqal("report", bench.run / "again").code == 0
    assert table(bench.run / "again", "scores") == table(bench.run, "scores")


def test_the_error_rate_that_people_measured_is_reported(bench, epiqal):
    bench.build(4)
    sample = SampleReview(Location.of(bench.run), len(bench.items))
    for item, correctness in zip(bench.items, (1, 3), strict=False):
        sample.answer("ann", item.id, item.answer)
        sample.grade("ann", item.id, Grades(**dict.fromkeys(Grades.model_fields, correctness)), "")
    assert epiqal("report", bench.run).code == 0
    (row,) = [row for row in table(bench.run, "rated-sample") if row["subset"] == "all"]
    assert (row["items"], row["label error rate"]) == ("2", "0.5")


def test_a_build_that_kept_nothing_still_gets_its_funnel(bench, script, epiqal):
    script(lambda model, request, sample: scripted.kind_of(request.prompt).startswith("write") and "Prose.")
    bench.build(2)
    assert epiqal("report", bench.run).code == 0
    assert {"step": "items dropped", "reason": "unparsed", "A": "2", "C": "2"} in table(bench.run, "funnel")
    assert "The build recorded none." in (bench.run / "report.html").read_text()


def test_a_page_that_is_not_a_report_is_not_overwritten(bench, epiqal):
    bench.build(1)
    (bench.run / "report.html").write_text("Mine.")
    assert "is not an earlier report" in epiqal("report", bench.run).err
    assert (bench.run / "report.html").read_text() == "Mine."


def test_stem_versions_and_bare_answers_are_reported(epiqal, tmp_path):
    gold = lines(tmp_path / "gold", *({"id": n, "answer": [0]} for n in range(4)))
    rows = [
        {"id": n, "model": "m", "round": r, "answer": [int(n < (r or 0))]} for n in range(4) for r in (None, 0, 1, 2)
    ]
    predictions = lines(tmp_path / "predictions", *rows)
    assert "say where the report goes with --out" in epiqal("report", gold, "--predictions", predictions).err
    assert epiqal("report", gold, "--predictions", predictions, "--out", tmp_path / "out").code == 0
    (row,) = table(tmp_path / "out", "stem-versions")
    assert [row[key] for key in ("original", "round 1", "round 2")] == ["1.0", "0.75", "0.5"]
    assert "is not the folder of a build or an evaluation" in epiqal("report", tmp_path).err


def test_kappa_is_over_each_checkers_majority():
    verdicts = [(True, True)] * 20 + [(True, False)] * 5 + [(False, True)] * 10 + [(False, False)] * 15
    options = [
        Option(
            id="",
            text="",
            correct=True,
            votes=[*(Vote(model="a", keep=keep) for keep in (a, not a, a)), Vote(model="b", keep=b), Vote(model="c")],
        )
        for a, b in verdicts
    ]
    plan = Plan(correct=1, write_correct=1, write_distractors=1)
    draft = Draft(id="", subset="A", generator="", plan=plan, stems=[], options=options)
    found = Checking.of([draft], VoteRule.of(CheckingSettings(models=["a", "b", "c"])))
    assert {names: (pair.agreement, pair.kappa) for names, pair in found.pairs.items()} == {
        ("a", "b"): pytest.approx((0.7, 0.4))
    }
    assert (found.checkers["a"].repeated, found.checkers["a"].unanimous) == (50, 0)


def test_text_stays_text_in_latex():
    rows = [["[x] \\input{a} 5% & $_#~^\n<", Estimate(-0.1, (-0.2, 0.1), signed=True)]]
    assert latex(Table("t", "Title\n\\input{b}", ["a", "b"], rows)).splitlines()[::6] == [
        r"% Title \input{b}.",
        r"{[}x] \textbackslash{}input\{a\} 5\% \& \$\_\#\textasciitilde{}\textasciicircum{} \textless{} & "
        r"$-$0.100 {[}$-$0.200, +0.100] \\",
    ]


@needs_chromium
def test_the_page_works_offline_and_text_stays_text(epiqal, tmp_path):
    document = f"🦟🦟 {HOSTILE} Wells were fouled. Rivers were clean."
    spans = [
        {"start": document.index(text), "end": document.index(text) + len(text)} for text in ("Wells were", "were f")
    ]
    item = {"subset": "A", "article_id": "a", "document": document + " Withheld.", "topic": HOSTILE, "answer": [0]}
    item |= {"options": [HOSTILE, "Rivers"], "evidence": [[span] for span in spans]}
    items = [item | {"id": f"a{n}", "question": f"Plain {n}?"} for n in range(30)]
    items += [item | {"id": "c", "subset": "C", "document": document, "question": f"Côte {HOSTILE}"}]
    rows = [
        {"id": each["id"], "model": HOSTILE, "answer": [int(each["id"] == "a7")], "reply": HOSTILE} for each in items
    ]
    gold, predictions, out = lines(tmp_path / "<b>", *items), lines(tmp_path / "p", *rows), tmp_path / "out"
    assert epiqal("report", gold, "--predictions", predictions, "--out", out).code == 0

    assert table(out, "scores")[0]["model"] == f"'{HOSTILE}"
    chart = etree.parse(out / "report-files/items-by-topic.svg")
    assert not chart.findall(".//{*}script") and "$x^$ & 🦟" in " ".join(chart.getroot().itertext())
    with opened(out / "report.html") as page:
        expect(page.locator("h1")).to_have_text("<b>")
        expect(page.locator("#table-scores td").first).to_have_text(HOSTILE)
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
        expect(page.locator("#found")).to_have_text("1 to 25 of 31 items")
        page.click("#next")
        expect(page.locator(".item")).to_have_count(6)
        page.select_option("[name=outcome]", label="wrong")
        expect(page.locator(".item summary")).to_contain_text(["Plain 7?"])
        page.select_option("[name=outcome]", label="any")
        page.fill("#search", "COTE rivers")
        page.click(".item summary")
        expect(page.locator(".document")).to_have_text(document)
        assert page.locator("mark").all_text_contents() == ["Wells ", "were", " f"]
        assert page.locator("mark.supports").all_text_contents() == ["Wells ", "were"]
        expect(page.locator(".reply pre")).to_have_text(HOSTILE)
        expect(page.locator("li.correct")).to_contain_text(HOSTILE)
        page.select_option("[name=subset]", label="A")
        expect(page.locator("#found")).to_have_text("No item matches.")
        assert page.evaluate("[window.ran, document.images.length]") == [None, 3]


def large_benchmark(folder, count=5000, models=10):
    """Three items to an article of about 35,000 characters, and every model's reply in both modes."""
    random = random_of("large")
    words = scripted.made_up(random, 3000).split()
    weights = [1 / rank for rank in range(1, len(words) + 1)]  # as in a real language, so that it packs like one
    items, rows = [], []
    for number in range(count):
        if number % 3 == 0:
            text = " ".join(random.choices(words, weights, k=4700))
        items.append(
            {
                "id": f"item-{number}",
                "subset": "ABC"[number % 3],
                "article_id": f"article-{number // 3}",
                "topic": f"topic {number % 25}",
                "document": text[: 25_000 if number % 3 == 2 else None],
                "question": f"Question number{number}x on {' '.join(random.sample(words, 20))}?",
                "options": [" ".join(random.sample(words, 12)) for _ in range(4)],
                "answer": [number % 4],
                "evidence": [[{"start": 4000 * place, "end": 4000 * place + 150}] for place in range(4)],
            }
        )
        for model in range(models):
            for cot in (False, True):
                answer = [number % 4 if random.random() < 0.4 + model / 25 else (number + 1) % 4]
                reply = " ".join(random.choices(words[:300], k=40 * cot)) + f"\nAnswer: {'ABCD'[answer[0]]}"
                rows.append(
                    {"id": f"item-{number}", "model": f"m{model}", "cot": cot, "answer": answer, "reply": reply}
                )
    return lines(folder / "items.jsonl", *items), lines(folder / "predictions.jsonl", *rows)


@pytest.mark.slow
@needs_chromium
def test_five_thousand_items_can_be_searched_and_opened(epiqal, tmp_path):
    gold, predictions = large_benchmark(tmp_path)
    assert epiqal("report", gold, "--predictions", predictions, "--out", tmp_path / "out").code == 0
    assert (tmp_path / "out/report.html").stat().st_size < gold.stat().st_size / 2
    with opened(tmp_path / "out/report.html") as page:
        expect(page.locator("#found")).to_have_text("1 to 25 of 5000 items")
        page.fill("#search", "number4999x")
        page.click(".item summary")
        expect(page.locator(".reply")).to_have_count(20)
        assert page.locator(".document").text_content() == json.loads(gold.read_text().splitlines()[-1])["document"]
