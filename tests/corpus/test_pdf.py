import pymupdf
import pytest

from tests.corpus.samples import PARTS, TITLE, assert_well_cut, outcome, prose, typeset
from tests.corpus.typesetter import MARGIN, Layout

LAYOUTS = {
    "one column": Layout(),
    "two columns": Layout(columns=2, size=9),
    "three columns": Layout(columns=3, size=8),
    "drawn out of order": Layout(columns=2, size=9, shuffled=True),
    "capitals only": Layout(columns=2, size=9, heading_font="tiro", heading_size=9, upper=True),
    "manuscript": Layout(size=12, spacing=2, heading_font="tibo", line_numbers=True),
}
ROWS = [("Town", "Ill", "Well"), ("Lugar", "31", "69"), ("Porto", "12", "88")]


@pytest.fixture
def read(tmp_path):
    return lambda setter: outcome(tmp_path / "article.pdf", setter.pdf())


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_the_text_comes_back_without_heads_or_numbers(read, layout):
    article = read(typeset(layout=layout)).article
    assert_well_cut(article)
    paragraphs = [block for block in article.text.split("\n\n") if not block.startswith("## ")]
    assert " ".join(paragraphs) == " ".join(prose(word, 30) for _, word in PARTS[1:6])
    assert (article.doi, article.journal) == ("10.5555/fo.17", "Fictional Outbreaks")


def test_methods_may_follow_the_discussion(read):
    article = read(typeset([PARTS[number] for number in (0, 1, 3, 4, 5, 2, 7)], LAYOUTS["two columns"])).article
    assert_well_cut(article)
    assert article.title == TITLE


def test_a_structured_abstract_is_not_the_body(read):
    abstract = [(title, "Abstractword") for title in ("Background", "Methods", "Results", "Conclusions")]
    assert_well_cut(read(typeset(abstract + PARTS[1:])).article)


def test_an_opening_that_may_be_the_abstract_is_withheld(read):
    article = read(typeset([("", "Abstractword"), ("", "Introword"), *PARTS[2:]])).article
    assert "Abstractword" not in article.masked_text
    assert "Introword" in article.masked_text


def test_hyphens_and_ligatures(read):
    setter = typeset(PARTS[:4])
    for line in (
        "A well-known con\ufb01rmed case was a well-",
        "known source of trans-",
        "mission of SARS-",
        "CoV here.",
    ):
        setter.line(line)
    text = read(setter).article.text
    assert "A well-known confirmed case was a well-known source of transmission of SARS-CoV here." in text


def test_floats_go_to_the_section_that_cites_them(read):
    setter = typeset(PARTS[:4]).paragraph("Most were well (Table 1).").table("Table 2. Lateword.", ROWS)
    setter.heading("Discussion").paragraph(prose("Discussword", 10)).table("Table 1. Earlyword.", ROWS)
    article = read(setter.line("In 2020, Discussword (Table 2)").paragraph(prose("Discussword"))).article
    assert "Table 1. Earlyword.\n\nTown | Ill | Well\nLugar | 31 | 69\nPorto | 12 | 88" in article.masked_text
    assert "Lateword" in article.withheld
    assert "Discussword" not in article.masked_text


@pytest.mark.parametrize("title", ["Key points", "In a nutshell"])
def test_a_box_in_the_body_style_is_not_shown(read, title):
    setter = typeset(PARTS[:2], sentences=10).box(title, prose("Boxword")).paragraph(prose("Afterword", 30))
    article = read(setter.heading("Discussion").paragraph(prose("Discussword"))).article
    assert "Boxword" not in article.masked_text
    assert "Afterword" in article.masked_text


def test_a_heading_broken_over_two_lines_is_one(read):
    setter = typeset(PARTS[:3]).line("Results and", "hebo", 12).line("Discussion", "hebo", 12)
    merged = read(setter.paragraph(prose("Resultword")))
    assert (merged.article.masked_text, merged.detail) == (None, "Results and Discussion are one section.")


def test_a_discussion_that_cannot_be_bounded_gives_no_masked_text(read):
    unmarked = read(typeset([*PARTS[:4], ("", "Discussword"), *PARTS[5:]]))
    assert (unmarked.article.masked_text, unmarked.detail) == (None, "No Discussion section was found.")
    early = read(typeset([PARTS[1], PARTS[4], *[("", "Resultword")] * 5]))
    assert early.article.masked_text is None
    assert "Too little" in early.detail


@pytest.mark.parametrize("shuffled", [False, True])
def test_columns_broken_by_a_figure_are_read_as_drawn_or_not_at_all(read, shuffled):
    setter = typeset(PARTS[:4], Layout(columns=2, size=9, shuffled=shuffled))
    setter.pages.append([])
    for column, y in ((0, 0), (1, 0), (0, 400), (1, 400)):
        setter.column, setter.y = column, MARGIN + 40 + y
        if (column, y) == (1, 0):
            setter.heading("Discussion")
        setter.paragraph(prose("Discussword" if column or y else "Resultword", 8))
    result = read(setter)
    if shuffled:
        assert result.article.masked_text is None
        assert "order of the columns" in result.detail
    else:
        assert "Discussword" not in result.article.masked_text


def test_a_page_turned_sideways_reads_the_same(read, tmp_path):
    setter = typeset()
    upright, turned = pymupdf.open(stream=setter.pdf()), pymupdf.open()
    for page in upright:
        sheet = turned.new_page(width=page.rect.height, height=page.rect.width)
        sheet.show_pdf_page(sheet.rect, upright, page.number, rotate=90)
    assert outcome(tmp_path / "turned.pdf", turned.tobytes()).article.text == read(setter).article.text


def test_only_a_password_to_open_stops_the_reader(tmp_path):
    file, locked = tmp_path / "article.pdf", {"encryption": pymupdf.PDF_ENCRYPT_AES_256, "owner_pw": "owner"}
    assert outcome(file, typeset().pdf(**locked, user_pw="reader")).reason == "encrypted"
    assert_well_cut(outcome(file, typeset().pdf(**locked)).article)


@pytest.mark.parametrize(("pages", "reason"), [(2, "no_text"), (501, "too_large")])
def test_scans_and_books_are_refused(tmp_path, pages, reason):
    file = pymupdf.open()
    for _ in range(pages):
        file.new_page()
    assert outcome(tmp_path / "scan.pdf", file.tobytes()).reason == reason


def test_notices_and_lone_abstracts_are_skipped(read):
    notice = typeset([("", "Mistakeword")])
    notice.put(MARGIN, 70, "CORRECTION", "helv")
    assert read(notice).reason == "correction"
    assert read(typeset(PARTS[:1])).reason == "abstract_only"
