import codecs
import gzip
import json
import textwrap

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.corpus.samples import PARTS, TITLE, assert_well_cut, jats, markdown, outcome, outcomes, plain, prose

ROW = {"id": "Study-1", "text": plain()}
CLEAN = {
    "xml": '<?xml version="1.0" encoding="UTF-8"?>\n' + jats(),
    "md": markdown(),
    "txt": plain(),
    "jsonl": json.dumps(ROW, ensure_ascii=False) + "\n",
}
SAVED = {
    "byte-order mark": lambda text: codecs.BOM_UTF8 + text.encode(),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 with no mark": lambda text: text.encode("utf-16-be"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "blank lines": lambda text: f"\n\n{text}\n \n".encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("suffix", CLEAN)
@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them_read_the_same(tmp_path, suffix, way):
    clean = outcome(tmp_path / f"clean.{suffix}", CLEAN[suffix]).article
    folder = tmp_path / "Área de trabalho [1]"
    folder.mkdir()
    saved = outcome(folder / f"mon étude.{suffix.upper()}", SAVED[way](CLEAN[suffix])).article
    assert_well_cut(saved)
    assert saved.model_dump(exclude={"source"}) == clean.model_dump(exclude={"source"})


HEADING_STYLES = [
    "# {title}\n{text}\n",
    "### {number}. {title} ###\n\n{text}\n\n",
    "{title}\n=======\n\n{text}\n\n",
    "**{title}**\n\n{text}\n\n",
    "{number}. {title}\n{wrapped}\n",
    "{title}:\n{wrapped}\n\n",
    "{title}\n{text}\n",
    "**{title}.** {text}\n\n",
    "{title}: {text}\n",
]


@pytest.mark.parametrize("style", HEADING_STYLES)
def test_headings_however_they_are_marked(tmp_path, style):
    text = f"{TITLE}\n\n" + "".join(
        style.format(title=title, number=number, text=prose(word), wrapped=textwrap.fill(prose(word), 60))
        for number, (title, word) in enumerate(PARTS, 1)
    )
    article = outcome(tmp_path / "article.md", text).article
    assert_well_cut(article)
    assert prose("Methodword") in article.masked_text.split("\n\n")
    assert article.title == TITLE


@pytest.mark.parametrize(
    "body", [PARTS[1:], [("Background", "Introword"), *PARTS[2:]], [("Setting", "Introword"), *PARTS[2:]]]
)
def test_a_structured_abstract_is_not_the_body(tmp_path, body):
    abstract = [(title, "Abstractword") for title in ("Background", "Methods", "Results", "Conclusions")]
    article = outcome(tmp_path / "article.md", markdown(abstract + body)).article
    assert_well_cut(article)
    assert "Abstractword" in article.abstract


def test_a_body_that_runs_on_from_the_abstract_is_not_lost(tmp_path):
    paragraphs = ["Abstract", prose("Abstractword", 40), prose("Resultword"), "Discussion", prose("Discussword")]
    assert outcome(tmp_path / "a.txt", "\n\n".join(paragraphs)).article.masked_text == prose("Resultword")


def test_markdown_fields_tables_and_markup(tmp_path):
    front = "---\ntitle: Fever: a study\ndoi: https://doi.org/10.5555/AB.1\nlicense: CC-BY 4.0\ndate: 2020-02-03\n---\n"
    results = (
        "## Results\nSee *the* [map](map.png) of p_1 and p_2.<!-- a note -->\n\n| Town | Ill |\n|--|--:|\n| A | 3 |\n"
    )
    article = outcome(tmp_path / "a.md", f"{front}{results}\n## Discussion\nSo.").article
    assert article.masked_text == "## Results\n\nSee the map of p_1 and p_2.\n\nTown | Ill\nA | 3"
    assert (article.id, article.title, article.licence) == ("10.5555/ab.1", "Fever: a study", "CC BY 4.0")
    assert article.date == "2020-02-03"


def test_text_with_no_headings_is_kept_whole(tmp_path):
    text = prose("Plain") + ' It has {"question": 1}, {x} and $y.'
    article = outcome(tmp_path / "a.txt", text).article
    assert (article.text, article.masked_text) == (text, None)


def test_a_bad_row_costs_only_itself(tmp_path):
    rows = [ROW, {"id": 7, "text": markdown(), "license": "CC0"}, {"id": "x"}, [1], {"text": "a", "masked_text": "b"}]
    found = outcomes(tmp_path / "rows.jsonl", "\n".join([*map(json.dumps, rows), "{cut"]))
    assert [one.id or one.reason for one in found] == ["Study-1", "7", *["bad_record"] * 3, "corrupt"]
    assert found[1].article.licence == "CC0"
    assert found[4].source.endswith("rows.jsonl, line 5")
    assert "must start with `masked_text`" in found[4].detail


def test_parquet_rows_are_cut_like_text(tmp_path):
    pq.write_table(pa.table({"id": [1, 2], "text": [markdown(), None]}), tmp_path / "rows.parquet")
    good, bad = outcomes(tmp_path / "rows.parquet")
    assert_well_cut(good.article)
    assert (good.id, bad.reason) == ("1", "bad_record")


def test_a_table_of_something_else_is_one_skip(tmp_path):
    assert "no `text`" in outcome(tmp_path / "votes.jsonl", '{"vote": 1}\n' * 50).detail
    pq.write_table(pa.table({"body": ["x"]}), tmp_path / "rows.parquet")
    assert "its columns are body" in outcome(tmp_path / "rows.parquet").detail
