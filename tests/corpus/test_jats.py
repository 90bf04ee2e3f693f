import gzip
import re

import pytest

from epiqal.corpus import read_file
from epiqal.errors import UserError
from tests.corpus.samples import BODY, TITLE, assert_well_cut, jats, outcome, outcomes, prose, sec

DISCUSSION = sec("Discussion", "Discussword")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "article.xml"


@pytest.fixture
def results(file):
    """The blocks that some markup gives in the Results."""
    return lambda markup: outcome(file, jats(sec("Results", markup) + DISCUSSION)).article.masked_text.split("\n\n")[1:]


def test_an_article_is_cut_and_described(file):
    file.write_text(jats(after=f"<sub-article><body>{sec('Results', 'Reviewword')}</body></sub-article>"))
    (article,) = read_file(file)
    assert_well_cut(article)
    assert "Reviewword" not in article.text
    assert article.masked_text.startswith("## Introduction\n\nIntroword")
    assert (article.id, article.title, article.journal) == ("10.5555/fo.17", TITLE, "Fictional Outbreaks")
    assert (article.date, article.licence, article.source_format) == ("2020-02-03", "CC BY-NC 4.0", "jats")
    assert "Abstractword" in article.abstract


def test_without_a_doi_the_id_comes_from_the_text_alone(tmp_path):
    ids = {outcome(tmp_path / name, jats(doi="")).article.id for name in ("a.xml", "b.nxml")}
    assert len(ids) == 1
    assert re.fullmatch("text-[0-9a-f]{12}", ids.pop())


def test_sets_namespaces_and_gzip(tmp_path):
    second = jats(doi="10.5555/b").replace("<article ", '<article xmlns="https://jats.nlm.nih.gov/ns/archiving/1.3/" ')
    content = gzip.compress(f"<pmc-articleset>{jats()}{second}</pmc-articleset>".encode())
    first, other = outcomes(tmp_path / "set.xml.gz", content)
    assert (first.id, other.id) == ("10.5555/fo.17", "10.5555/b")
    assert first.article.text == other.article.text


def test_named_entities_need_no_dtd(file):
    doctype = '<!DOCTYPE article PUBLIC "-//NLM//DTD JATS" "absent.dtd" [<!ENTITY town "Lug&aacute;r">]>'
    text = "&alpha; &bgr; &le; 5&nbsp;km &LT; &town; <![CDATA[&beta;]]>"
    article = outcome(file, doctype + jats(sec("Results", text) + DISCUSSION)).article
    assert article.masked_text.endswith("α β ≤ 5 km < Lugár &beta;")


def test_no_outside_entity_or_dtd_is_loaded(file, tmp_path):
    (tmp_path / "private.txt").write_text("Privateword")
    (tmp_path / "own.dtd").write_text('<!ENTITY declared "Privateword">')
    doctype = f"""<!DOCTYPE article SYSTEM "{(tmp_path / "own.dtd").as_uri()}" [
        <!ENTITY outside SYSTEM "{(tmp_path / "private.txt").as_uri()}">]>"""
    article = outcome(file, doctype + jats(sec("Results", "a &outside; b &declared;") + DISCUSSION)).article
    assert article.masked_text.endswith("a \ufffd b \ufffd")


def test_entities_do_not_multiply(file):
    chain = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    content = f'<!DOCTYPE article [<!ENTITY e0 "ha">{chain}]>' + jats(sec("Results", "x &e12;") + DISCUSSION)
    assert len(outcome(file, content).article.text) < 100


def test_formulas_and_superscripts(results):
    fraction = (
        "<mml:mfrac><mml:mi>β</mml:mi><mml:mrow><mml:mi>γ</mml:mi><mml:mo>+</mml:mo><mml:mn>1</mml:mn></mml:mrow>"
    )
    math = (
        f"<mml:math><mml:msub><mml:mi>R</mml:mi><mml:mn>0</mml:mn></mml:msub><mml:mo>=</mml:mo>{fraction}</mml:mfrac>"
    )
    formula = f"<alternatives><tex-math>unused</tex-math>{math}</mml:math></alternatives>"
    assert results(f"So {formula} per 10<sup>5</sup> in 2019<sup><xref>4</xref></sup>.") == [
        "So R_0=β/(γ+1) per 10^5 in 2019[4]."
    ]


def test_spanning_cells_keep_values_under_their_labels(results):
    table = """<table-wrap><label>Table 1</label><caption><p>Cases.</p></caption><table>
        <thead><tr><th rowspan="2">Town</th><th colspan="2">Ill</th></tr><tr><th>n</th><th>%</th></tr></thead>
        <tbody><tr><td rowspan="2">Lugar</td><td>3</td><td>30</td></tr><tr><td>4</td><td>40</td></tr></tbody>
        </table><table-wrap-foot><fn><p>Made up.</p></fn></table-wrap-foot></table-wrap>"""
    rows = "Town | Ill | Ill\nTown | n | %\nLugar | 3 | 30\nLugar | 4 | 40"
    assert results(f"Before {table} after.") == ["Before after.", "Table 1 Cases.", rows, "Made up."]


def test_key_points_go_and_other_boxes_stay(results):
    boxes = "".join(
        f"<boxed-text><caption><title>{title}</title></caption><p>{text}</p></boxed-text>"
        for title, text in (("What this study adds", "Keyword"), ("Case definition", "Fever."))
    )
    assert results(boxes) == ["Case definition", "Fever."]


def test_floats_kept_apart_go_where_they_are_first_cited(file):
    body = sec("Results", 'See <xref rid="a">1</xref>.') + sec("Discussion", 'See <xref rid="a b">1, 2</xref>.')
    floats = "".join(f'<fig id="{name}"><caption><p>Caption-{name}</p></caption></fig>' for name in "abc")
    article = outcome(file, jats(body, after=f"<floats-group>{floats}</floats-group>")).article
    assert re.findall("Caption-(.)", article.masked_text) == ["a"]
    assert re.findall("Caption-(.)", article.withheld) == ["b", "c"]


def test_key_points_above_the_introduction_and_methods_in_the_back(file):
    body = sec("At a glance", "Keyword") + sec("Introduction", "Introword") + DISCUSSION
    content = jats(body).replace("<back>", f"<back>{sec('Online methods', 'Methodword')}")
    article = outcome(file, content).article
    assert article.masked_text == "## Introduction\n\nIntroword\n\n## Online methods\n\nMethodword"
    assert "Keyword" not in article.text


def test_bold_words_can_be_the_headings(file):
    body = f"<p>{prose('Resultword')}</p><p><bold>Discussion.</bold> Discussword</p><p>Laterword</p>"
    assert outcome(file, jats(body)).article.withheld == "## Discussion\n\nDiscussword\n\nLaterword"


def test_a_merged_discussion_leaves_the_body_in_order(file):
    body = sec("Results and discussion", prose("One")) + sec("Conclusions", "Two") + sec("Methods", "Three")
    merged = outcome(file, jats(body))
    assert merged.article.masked_text is None
    assert merged.article.text.endswith("Two\n\n## Methods\n\nThree")
    assert merged.detail == "Results and Discussion are one section."


VIEWPOINT = '<article-categories><subj-group subj-group-type="heading"><subject>Viewpoint</subject></subj-group>'
ESSAY = sec("A plea", prose("Opinion", 20))


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"kind": "correction", "body": ESSAY}, "correction"),
        ({"title": "Erratum to: A fever", "body": ESSAY}, "correction"),
        ({"kind": "retraction"}, "retraction"),
        ({"title": "RETRACTED: A fever"}, "retraction"),
        ({"kind": "editorial", "body": ESSAY}, "editorial"),
        ({"meta": f"{VIEWPOINT}</article-categories>", "body": ESSAY}, "not_research"),
        ({"body": ""}, "abstract_only"),
        ({"meta": f"{VIEWPOINT}</article-categories>", "body": BODY}, ""),
        ({"title": "Correction of misclassification: a method"}, ""),
    ],
)
def test_what_is_not_research_is_skipped(file, options, reason):
    assert outcome(file, jats(**options)).reason == reason


def test_read_file_says_why_there_is_no_article(file):
    file.write_text(jats().replace("</sec>", "", 1))
    with pytest.raises(UserError, match=r"article.xml: corrupt: It is not well-formed XML: line 9"):
        read_file(file)
