import gzip
import io
import json
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epiqal.corpus import limits
from epiqal.corpus.overrides import Overrides
from epiqal.corpus.reading import read_source
from epiqal.corpus.sources import Source
from epiqal.storage import Location
from tests.corpus.samples import jats, markdown, outcome, outcomes, plain, sec, typeset


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, compression)
    return stream.getvalue()


def tarred(members):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content.encode())
            archive.addfile(entry, io.BytesIO(content.encode()))
    return stream.getvalue()


def parquet():
    stream = io.BytesIO()
    pq.write_table(pa.table({"id": ["a"], "text": [plain()]}), stream)
    return stream.getvalue()


MEMBERS = {
    "a/1.xml": jats(doi="10.5555/1"),
    "a/bad.xml": "<article>",
    "../2.xml": jats(doi="10.5555/2"),
    "._1.xml": "x",
}
ARCHIVES = {"a.zip": zipped(MEMBERS), "a.tar": tarred(MEMBERS), "a.TAR.GZ": gzip.compress(tarred(MEMBERS), mtime=0)}
BAD_FILES = [
    ("a.xml", b"", "empty"),
    ("a.md", b"\xef\xbb\xbf \r\n", "empty"),
    ("a.zip", zipped({}), "empty"),
    ("a.xml", jats()[:900], "corrupt"),
    ("a.xml.gz", gzip.compress(jats().encode())[:200], "corrupt"),
    ("a.pdf", b"%PDF-1.7\nnothing more", "corrupt"),
    ("a.zip", b"not an archive", "corrupt"),
    ("a.tgz", b"not an archive", "corrupt"),
    ("a.parquet", b"PAR1 and no more", "corrupt"),
    ("a.pdf", "<!DOCTYPE html><html>Please log in</html>", "mislabelled"),
    ("a.pdf", "Access denied", "mislabelled"),
    ("a.txt", zipped({"word/document.xml": "x"}), "mislabelled"),
    ("a.xml", "<PubmedArticleSet/>", "not_jats"),
    ("a.docx", b"PK", "unsupported"),
    ("README.md", markdown(), "not_an_article"),
    ("a.xml", jats(sec("Results", "<bold>" * 300 + "</bold>" * 300)), "too_deep"),
    ("a.zip", zipped({"b.zip": zipped({"c.zip": zipped({"d.xml": jats()})})}), "too_deep"),
    ("a.md", "# a\n" * 6000, "too_large"),
    ("a.txt", "word " * 1_100_000, "too_large"),
]


@pytest.mark.parametrize(("name", "content", "reason"), BAD_FILES, ids=[f"{bad[0]}-{bad[2]}" for bad in BAD_FILES])
def test_a_bad_file_is_listed_with_its_cause(tmp_path, name, content, reason):
    result = outcome(tmp_path / name, content)
    assert (result.article, result.reason) == (None, reason)
    assert result.detail.endswith(".")


def test_pdf_and_jats_are_known_by_their_content(tmp_path):
    assert outcome(tmp_path / "a.xml", typeset().pdf()).article.source_format == "pdf"
    assert outcome(tmp_path / "journal.pntd.0000001", jats()).article.source_format == "jats"


@pytest.mark.parametrize("name", ARCHIVES)
def test_archives_are_read_in_place(tmp_path, name):
    found = outcomes(tmp_path / name, ARCHIVES[name])
    assert [one.id or one.reason for one in found] == ["10.5555/1", "corrupt", "10.5555/2"]
    assert found[0].source == f"{tmp_path / name}/a/1.xml"
    assert list(tmp_path.iterdir()) == [tmp_path / name]


@pytest.mark.parametrize("name", [*ARCHIVES, "rows.jsonl", "broken.zip"])
def test_workers_that_share_a_file_read_each_member_once(tmp_path, name):
    rows = "\n".join(json.dumps({"id": number, "text": plain()}) for number in range(5))
    whole = outcomes(tmp_path / name, ARCHIVES.get(name, rows))
    stripes = [Source(Location.of(tmp_path / name), 0, stripe, 4) for stripe in range(4)]
    shared = [one for source in stripes for one in read_source(source, Overrides())]
    assert sorted(one.source for one in shared) == sorted(one.source for one in whole)


def test_an_archive_cut_short_gives_what_it_has_and_says_so(tmp_path):
    content = tarred({f"{number}.xml": jats(doi=f"10.5555/{number}") for number in range(3)})
    found = outcomes(tmp_path / "a.tar", content[: content.index(b"2.xml") + 100])
    assert [one.id or one.reason for one in found] == ["10.5555/0", "10.5555/1", "corrupt"]


def test_a_member_with_a_password_is_named(tmp_path):
    content = bytearray(zipped({"a.xml": jats()}))
    content[content.index(b"PK\x01\x02") + 8] |= 1
    assert outcome(tmp_path / "a.zip", bytes(content)).reason == "encrypted"


def test_what_unpacks_too_far_is_refused(tmp_path, monkeypatch):
    blank = {"a.xml": " " * 2_000_000}
    monkeypatch.setattr(limits, "UNPACKED_ALLOWANCE", 1_000_000)
    assert "times its own size" in outcome(tmp_path / "a.zip", zipped(blank)).detail
    assert "times its own size" in outcome(tmp_path / "a.tgz", gzip.compress(tarred(blank))).detail
    assert "times its own size" in outcome(tmp_path / "a.jsonl.gz", gzip.compress(b"\n" * 2_000_000)).detail
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2**20)
    assert outcome(tmp_path / "a.xml.gz", gzip.compress(b"<a>" * 10**6)).reason == "too_large"


def test_broken_and_looping_links_cost_only_themselves(tmp_path):
    (tmp_path / "a.xml").write_text(jats())
    (tmp_path / "gone.xml").symlink_to(tmp_path / "nowhere")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert [one.reason for one in outcomes(tmp_path)] == ["", "unreadable"]


TABLE = '<table-wrap><table><tr><td rowspan="2" colspan="2">1</td><td>2<sup>3</sup></td></tr></table></table-wrap>'
ORIGINALS = {
    **ARCHIVES,
    "a.xml": jats(sec("Results", "<math><mfrac><mi>a</mi><mi>b</mi></mfrac></math>", TABLE) + sec("Discussion", "x")),
    "a.md": "---\ndoi: 10.5555/a\n---\n" + markdown() + "| a | b |\n|-|-|\n**Limitations.** Few.\n",
    "a.txt": plain(),
    "a.jsonl": json.dumps({"id": 1, "text": "a b", "masked_text": "a"}) + "\n" + json.dumps({"text": plain()}),
    "a.parquet": parquet(),
    "a.pdf": typeset(sentences=4).table("Table 1. Cases.", [("a", "1", "2")] * 2).pdf(expand=255, no_new_id=True),
}
SCRAPS = [b"<", b"</sec>", b"<sec>", b"&x;", b"\n", b"\n\n", b"#", b"|", b"*", b'"', b"\\ud800", b"0", b"-", b"\0"]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 9999), st.sampled_from([0, 1, 8, 200, 10**6]), st.sampled_from(SCRAPS) | st.binary(max_size=4)
    ),
    min_size=1,
    max_size=5,
)


@pytest.mark.parametrize("name", ORIGINALS)
@settings(max_examples=80)
@given(edits=EDITS)
def test_no_mutation_crashes_a_reader(tmp_path_factory, name, edits):
    content = bytearray(ORIGINALS[name].encode() if isinstance(ORIGINALS[name], str) else ORIGINALS[name])
    for place, length, scrap in edits:
        start = len(content) * place // 10000
        content[start : start + length] = scrap
    found = outcomes(tmp_path_factory.getbasetemp() / name, bytes(content))
    assert found
    for one in found:
        # `reader_failed` is the last resort that catches a reader's own bug.
        assert one.reason != "reader_failed", one.detail
        assert one.article.model_dump_json() if one.article else one.reason and one.detail.encode()
