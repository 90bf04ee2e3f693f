import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from markdown_it import MarkdownIt

from epiqal import load_benchmark
from epiqal.engines.base import Reply, Sample
from epiqal.export.huggingface import may_republish
from tests import scripted
from tests.evaluating import evaluate
from tests.test_scoring import lines

HOSTILE = "<img src=x> | [a](http://a.example) {{ 7*7 }}\n---\n# $y"
REPLIES = [
    ("Answer: None", "stop"),
    ("zxq blorp", "stop"),
    ("", "stop"),
    ("Answer: **A**, and C", "stop"),
    ("<think>Answer: A</think>\n\nAnswer: (b)", "stop"),
    ("<think>Answer: A", "stop"),
    ("Answer: E", "stop"),
    ("Don't know", "stop"),
]
CUT_OFF = [("Answer: None", "max_tokens"), ("", "model_length")]  # which lm-eval does not tell a task of


def item(number, **changes):
    return {
        "id": f"item-{number}",
        "subset": "A",
        "article_id": f"article-{number}",
        "document": f"Text number {number}. {HOSTILE} 🦟",
        "question": f"Question {number}?",
        "options": ["one", "two", "three"],
        "answer": [0],
    } | changes


@pytest.mark.parametrize("harness", ["lm-eval", "inspect"])
def test_the_real_harness_sends_our_prompts_and_gives_our_scores(harness, bench, script, epiqal, tmp_path):
    said = REPLIES + (CUT_OFF if harness == "inspect" else [])
    # Every reply meets every answer, and the items with no correct option are a subset of their own.
    cases = [(reply, answer) for reply in said for answer in ([], [1], [0, 1, 2], [0, 2])]
    bench.run.mkdir()
    rows = [item(n, answer=answer, subset="A" if answer else "empty") for n, (_, answer) in enumerate(cases)]
    lines(bench.run / "benchmark.jsonl", *rows)
    replies = {}

    def reply(model, request, sample):
        number = int(request.prompt.partition("Text number ")[2].partition(".")[0])
        text, stop_reason = replies[request.prompt] = cases[number][0]
        if stop_reason == "model_length":
            return Reply(failure="too_long")
        return Sample(text=text, finish="length" if stop_reason == "max_tokens" else "stop")

    script(reply)
    scores = evaluate(bench, tmp_path / "evaluation")
    ours = {f"epiqal_{s.subset}{'_cot' * s.cot}": pytest.approx([s.n, s.f1, s.em]) for s in scores}
    assert [s.em * s.n for s in scores if s.subset == "empty"] == [pytest.approx(1)] * 2  # the abstention alone

    assert epiqal("export", bench.run, "--format", harness, "--out", tmp_path / "first").code == 0
    (tmp_path / "first").rename(tmp_path / "moved task")
    (tmp_path / "replies.json").write_text(json.dumps(replies))
    command = [sys.executable, "-I", Path(__file__).with_name("harnesses.py"), harness]
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hf"), "XDG_DATA_HOME": str(tmp_path / "data")}
    done = subprocess.run(
        [*command, "moved task", "replies.json", "results.json"],
        cwd=tmp_path,
        env=os.environ | offline,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / "results.json").read_text()) == ours


def test_datasets_loads_the_folder_with_splits_by_article_and_only_licensed_documents(
    bench, epiqal, tmp_path, monkeypatch
):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    licences = ["CC BY 4.0", "CC BY-NC 4.0", None]
    articles = [
        scripted.article(n).model_copy(update={"licence": licences[n % 3], "doi": f"10.1/{n}", "journal": HOSTILE})
        for n in range(24)
    ]
    bench.build(articles)
    out, items = tmp_path / "hf", {each.id: each for each in bench.items}
    outcome = epiqal("export", bench.run, "--format", "hf", "--out", out)
    splits, withheld = {}, 0
    for subset in "AC":
        for split, rows in datasets.load_dataset(str(out), subset, cache_dir=str(tmp_path / "cache")).items():
            for row in rows:
                ours = items.pop(row["id"])
                assert splits.setdefault(row["article_id"], split) == split and row["subset"] == subset
                assert row["document"] == (ours.document if ours.licence == "CC BY 4.0" else None)
                assert row["document_sha256"] == hashlib.sha256(ours.document.encode()).hexdigest()
                same = ours.model_dump(include={"doi", "question", "options", "answer", "evidence", "fingerprint"})
                assert same.items() <= row.items()
                withheld += row["document"] is None
    assert not items and {"train", "test"} <= set(splits.values())
    card = (out / "README.md").read_text()
    assert f"{withheld} of the {len(bench.items)} items have their document withheld" in card
    assert f"{withheld} of {len(bench.items)} items have no document" in outcome.err
    assert "| writer | not recorded | none set | generator, checker |" in card
    assert f"votes of models | {sum(len(each.options) for each in bench.items)} |" in card
    page = MarkdownIt("gfm-like").render(card)
    assert "<td>&lt;img src=x&gt; | [a](http://a.example) {{ 7*7 }} --- # $y</td>" in page


def test_a_new_export_leaves_nothing_of_the_old_one_and_spares_other_files(epiqal, tmp_path):
    def documents():
        return [text for file in out.rglob("*.parquet") for text in pq.read_table(file)["document"].to_pylist()]

    out = tmp_path / "out"
    first = lines(tmp_path / "first", item(0, subset="../../up"), item(1, subset="up"), item(2, subset=None))
    assert epiqal("export", first, "--format", "hf", "--out", out, "--documents", "all").code == 0
    assert len(documents()) == 3 and all(documents())
    (out / "notes.txt").write_text("mine")
    second = lines(tmp_path / "second", item(0, licence="CC0", reviewed=[True, False, False]))
    assert epiqal("export", second, "--format", "hf", "--out", out, "--documents", "none").code == 0
    assert documents() == [None] and (out / "notes.txt").exists()
    assert "(`reviewed` is true) | 1 |" in (out / "README.md").read_text()


def test_an_export_replaces_neither_its_input_nor_a_users_file(epiqal, tmp_path):
    items, out = lines(tmp_path / "items", item(0, subset="A")), tmp_path / "out"
    assert epiqal("export", items, "--format", "epiqal", "--out", out).code == 0
    assert "holds the benchmark" in epiqal("export", out / "A", "--format", "lm-eval", "--out", out).err
    assert (out / "A/final_qa.json").is_file()
    (out / "README.md").write_text("Mine.")
    assert "README.md is not part of an earlier export" in epiqal("export", items, "--format", "hf", "--out", out).err
    assert (out / "README.md").read_text() == "Mine."
    (out / "README.md").unlink()
    assert epiqal("export", items, "--format", "hf", "--out", out).code == 0


def test_only_a_licence_known_to_allow_it_lets_a_document_out():
    allowed = ["CC BY 4.0", "cc-by-4.0", "CC BY", "CC BY-SA 3.0", "CC0", "cc0-1.0", "public domain"]
    allowed += ["https://creativecommons.org/licenses/by/4.0/"]
    refused = [None, "", "CC BY-NC 4.0", "CC BY-ND", "CC BY-NC-SA", "not in the public domain", "All rights reserved"]
    refused += ["https://creativecommons.org/licenses/by-nc/4.0/", "CC BY for the abstract only"]
    assert [licence for licence in allowed + refused if may_republish(licence)] == allowed


def test_jsonl_and_the_authors_layout_read_back_as_the_same_items(bench, epiqal, tmp_path):
    def essence(path):
        return {each.id: (each.fingerprint, each.answer) for each in load_benchmark(path)}

    bench.build(4)
    for format_name, out in (("jsonl", "items.jsonl"), ("epiqal", "final_qa.json"), ("epiqal", "authors")):
        assert epiqal("export", bench.run, "--format", format_name, "--out", tmp_path / out).code == 0
    assert load_benchmark(tmp_path / "items.jsonl") == bench.items
    by_subset = essence(tmp_path / "authors/A") | essence(tmp_path / "authors/C/final_qa.json")
    assert essence(tmp_path / "final_qa.json") == by_subset == essence(bench.run)


def test_the_authors_own_file_comes_out_as_it_went_in(data, epiqal, tmp_path):
    file = data / "released/original_layout/B/final_qa.json"
    assert epiqal("export", file, "--format", "epiqal", "--out", tmp_path / "out").code == 0
    assert json.loads((tmp_path / "out/final_qa.json").read_text()) == json.loads(file.read_text())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["hf", "--out", "."], "is not an earlier export"),
        (["inspect", "--out", "notes.txt"], "is a file, and the inspect format is a folder"),
        (["jsonl", "--out", "."], "is a folder"),
        (["epiqal", "--out", "./items.json"], "is the benchmark itself"),
        (["jsonl", "--out", "new", "--documents", "none"], "goes with --format hf"),
    ],
)
def test_an_export_that_would_do_harm_is_refused(epiqal, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    before = [lines(tmp_path / name, item(0)).read_bytes() for name in ("items.json", "notes.txt")]
    outcome = epiqal("export", "items.json", "--format", *arguments)
    assert outcome.code == 2 and message in outcome.err
    assert [file.read_bytes() for file in sorted(tmp_path.iterdir())] == before
