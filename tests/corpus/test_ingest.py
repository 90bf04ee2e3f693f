import csv
import json
import os

import pytest

from epiqal.corpus.overrides import Overrides
from epiqal.corpus.sources import find_sources, plan_tasks
from epiqal.corpus.spreadsheet import safe_cell
from epiqal.errors import UserError
from epiqal.storage import Location
from tests.corpus.samples import PARTS, assert_well_cut, jats, markdown, outcome, prose, sec, typeset
from tests.corpus.test_bad_input import zipped

ODD = markdown([*PARTS[:4], ("What we make of it", "Discussword"), *PARTS[5:]])
OTHER_TITLE = "A second imaginary outbreak in another town"


@pytest.fixture
def folder(tmp_path):
    files = {
        "a.xml": jats(),
        "copy/a.XML": jats(),
        "copy/a.pdf": typeset().pdf(),
        "copy/no-doi.md": markdown().replace("café", "cafe"),
        "b.xml": jats(sec("Results and discussion", prose("Both", 20)), "10.5555/B", title=f"={OTHER_TITLE}"),
        "broken.xml": "<article>",
        ".hidden/c.xml": jats(doi="10.5555/c"),
    }
    for name, content in files.items():
        (Location.of(tmp_path / "in") / name).write(content)
    return tmp_path / "in"


def table(file):
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return {row["source"].rpartition("/in/")[2]: row for row in csv.DictReader(stream)}


def names(*paths):
    return [source.file.label.rpartition("/in/")[2] for source in find_sources(list(map(str, paths)))]


def test_paths_globs_and_uris(folder):
    assert names(folder / "**" / "a.xml") == ["a.xml", "copy/a.XML"]
    assert names(folder / "*.xml", folder / "a.xml") == ["a.xml", "b.xml", "broken.xml"]
    assert names((folder / "copy").as_uri()) == ["copy/a.XML", "copy/a.pdf", "copy/no-doi.md"]
    for path, cause in ((folder / "x.xml", "no such file"), (folder / "*.zip", "matches no file")):
        with pytest.raises(UserError, match=cause):
            names(folder, path)


def test_few_files_are_one_task_and_a_large_archive_is_shared(folder):
    assert len(plan_tasks(find_sources([str(folder)]), workers=8)) == 1
    with (folder / "all.zip").open("wb") as archive:
        archive.truncate(2**27)
    tasks = plan_tasks(find_sources([str(folder / "all.zip")]), workers=3)
    assert [(source.stripe, source.stripes) for (source,) in tasks] == [(0, 3), (1, 3), (2, 3)]


@pytest.mark.parametrize("cell", ["=1+1", "+1", "-1", "@A1", "\t=1", " =1"])
def test_formulas_are_shown_as_text(cell):
    assert (safe_cell(cell), safe_cell("a=1"), safe_cell(-1)) == (f"'{cell}", "a=1", "-1")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_overrides_correct_a_heading(tmp_path, encoding):
    before = outcome(tmp_path / "é.md", ODD)
    file = tmp_path / "overrides.yaml"
    file.write_bytes(
        "articles:\r\n  é.md:\r\n    headings:\r\n      WHAT WE MAKE OF IT: discussion\r\n".encode(encoding)
    )
    after = outcome(tmp_path / "é.md", overrides=Overrides.read(Location.of(file)))
    assert before.article.masked_text is None
    assert_well_cut(after.article)
    assert after.id == before.id


def test_overrides_can_keep_an_editorial(tmp_path):
    overrides = Overrides(articles={"https://doi.org/10.5555/FO.17": {"include": True}})
    assert outcome(tmp_path / "a.xml", jats(sec("Plea", "Act."), kind="editorial"), overrides).article.text.endswith(
        "Act."
    )


def test_a_corpus_has_each_article_once_and_xml_wins(cluster, folder, tmp_path):
    from pipelines.ingest import ingest_corpus, read_articles

    out, progress = Location.of(folder / "corpus"), []
    (out / "stale.xml").write(jats(doi="10.5555/stale"))
    corpus = ingest_corpus([str(folder)], out, on_progress=lambda *counts: progress.append(counts))
    assert [(entry.id, entry.has_masked_text) for entry in corpus.entries] == [
        ("10.5555/b", False),
        ("10.5555/fo.17", True),
    ]
    assert [skip.reason for skip in corpus.skipped] == ["corrupt", "duplicate", "duplicate", "duplicate"]
    kept, merged = read_articles(out, corpus.entries[::-1])
    assert_well_cut(kept)
    assert (kept.source, merged.id) == (str(folder / "a.xml"), "10.5555/b")
    assert (progress[0], progress[-1]) == ((0, 6), (6, 6))
    assert [child.name for child in out.children()] == [corpus.entries[0].shard, "sources.csv"]

    rows = table(folder / "corpus" / "sources.csv")
    assert (rows["a.xml"]["status"], rows["a.xml"]["share_withheld"]) == (
        "kept",
        f"{len(kept.withheld) / len(kept.text):.2f}",
    )
    assert "Results [results]; Discussion [discussion]" in rows["a.xml"]["headings"]
    assert (rows["copy/a.pdf"]["format"], rows["copy/a.pdf"]["reason"]) == ("pdf", "duplicate")
    assert rows["b.xml"]["title"] == f"'={OTHER_TITLE}"
    with pytest.raises(UserError, match="cannot also hold the input"):
        ingest_corpus([str(folder)], Location.of(tmp_path))
    assert (folder / "a.xml").exists()


def test_what_excludes_one_copy_excludes_the_others(cluster, folder, tmp_path):
    from pipelines.ingest import ingest_corpus

    overrides = Location.of(tmp_path / "overrides.yaml")
    overrides.write("articles: {10.5555/fo.17: {exclude: true}, copy/b.xml: {exclude: true}}")
    corpus = ingest_corpus([str(folder)], Location.of(tmp_path / "out"), overrides)
    assert [entry.id for entry in corpus.entries] == ["10.5555/b"]
    assert corpus.unused_overrides == ["copy/b.xml"]


def test_a_large_archive_makes_small_shards(cluster, tmp_path):
    from pipelines.ingest import ingest_corpus, read_articles

    (tmp_path / "all.zip").write_bytes(zipped({f"{n}.xml": jats(doi=f"10.5555/{n}") for n in range(450)}))
    out = Location.of(tmp_path / "out")
    corpus = ingest_corpus([str(tmp_path / "all.zip")], out)
    assert len({entry.shard for entry in corpus.entries}) == 3
    assert [one.id for one in read_articles(out, corpus.entries)] == sorted(f"10.5555/{n}" for n in range(450))


def test_a_file_that_kills_its_worker_costs_only_itself(cluster, folder, tmp_path, monkeypatch):
    from pipelines import ingest

    def with_a_fatal_pdf_reader(batch, out, overrides):
        from unittest import mock

        from pipelines.ingest import _read_tasks as read_tasks  # the worker's own, which is not patched

        with mock.patch("epiqal.corpus.pdf.reader.read_pdf", lambda _: os._exit(1)):
            yield from read_tasks(batch, out, overrides)

    monkeypatch.setattr(ingest, "_read_tasks", with_a_fatal_pdf_reader)
    corpus = ingest.ingest_corpus([str(folder)], Location.of(tmp_path / "out"))
    assert len(corpus.entries) == 2
    assert [skip.reason for skip in corpus.skipped if skip.source.endswith(".pdf")] == ["reader_failed"]


def test_what_the_command_writes_can_be_read_again(cluster, epiqal, folder, tmp_path):
    first = epiqal("ingest", folder, "--out", folder / "all.jsonl")
    assert (first.code, first.out.splitlines()[1]) == (0, "Skipped: 3 duplicate, 1 corrupt")
    assert "broken.xml (corrupt)" in first.err
    assert len(table(folder / "all.sources.csv")) == 6
    written = (folder / "all.jsonl").read_text()
    assert json.loads(written.splitlines()[0])["licence"] == "CC BY-NC 4.0"
    assert epiqal("ingest", folder, "--out", folder / "all.jsonl").out == first.out

    assert epiqal("ingest", folder / "all.jsonl", "--out", tmp_path / "all.parquet").code == 0
    assert epiqal("ingest", tmp_path / "all.parquet", "--out", tmp_path / "again.jsonl").code == 0
    assert (tmp_path / "again.jsonl").read_text() == written
    assert not list(tmp_path.rglob("*.partial"))


def test_an_ingest_that_yields_nothing_exits_1(cluster, epiqal, folder, tmp_path):
    result = epiqal("ingest", folder / "broken.xml", "--out", tmp_path / "all.jsonl")
    assert (result.code, (tmp_path / "all.jsonl").exists()) == (1, False)
    assert "not well-formed XML" in result.err


def test_mistakes_exit_2_before_ray_starts(epiqal, folder, tmp_path):
    out, overrides = tmp_path / "all.jsonl", tmp_path / "overrides.yaml"
    overrides.write_text("headings: {Comment: talk}")
    for arguments, cause in [
        ((folder, "--out", tmp_path / "all.csv"), ".jsonl or .parquet"),
        ((folder / "absent", "--out", out), "no such file or folder"),
        ((folder, "--out", folder / "a.xml" / "all.jsonl"), "cannot be written"),
        ((folder, "--out", out, "--overrides", overrides), "overrides.yaml: headings.Comment: Input should be"),
    ]:
        result = epiqal("ingest", *arguments)
        assert result.code == 2
        assert cause in result.err
