import random
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from epiqal.evidence import Document
from epiqal.excerpt import estimate_tokens, excerpt
from epiqal.words import wording, words
from tests import scripted

SENTENCES = [
    "Smith et al. found S. mansoni in 12.5% of children (Fig. 2).",
    "The “İzmir” café’s well-water was clean [3].",
    "Site | Cases. Total",
    "North ward | 40",
]
DOCUMENT = Document(f"## Results\n\n{SENTENCES[0]} {SENTENCES[1]}\n\n{SENTENCES[2]}\n{SENTENCES[3]}")


@pytest.mark.parametrize(
    ("quote", "found"),
    [
        ("S. mansoni in 12.5% of children", [0]),
        ("CAFÉ'S WELL WATER was clean", [1]),
        ("Smith et al. fuond S. mansoni in 12.5% of childern", [0]),
        ("Smith et al. found ... well-water was clean", [0, 1]),
        ("North ward 40", [3]),
        ("Smith et al. found S. mansoni in 13.5% of children", []),
        ("The parasite was common among children", []),
        ("children", []),
    ],
)
def test_a_quote_snaps_to_its_whole_sentences(quote, found):
    assert [DOCUMENT[span] for span in DOCUMENT.snap([quote])] == [SENTENCES[place] for place in found]


@given(st.text("aB1 .|\n#İß", max_size=80), st.text("aB1 .İß", max_size=30))
def test_evidence_always_lies_in_the_document(text, quote):
    assert all(0 <= span.start < span.end <= len(text) for span in Document(text).snap([quote, text]))


def test_signs_tell_options_apart_and_case_does_not():
    assert len({wording(text) for text in ("<5 years", ">5 years", "-5 years", "5 years", "CD4+", "CD4-")}) == 6
    assert wording("The Shallow wells.") == wording("shallow wells")


@pytest.mark.parametrize("limit", [400, 700])
def test_an_excerpt_is_whole_paragraphs_in_the_same_two_parts(limit):
    article = scripted.article(0, sentences=60)
    part = excerpt(article, limit)
    assert estimate_tokens(part.text) <= limit < estimate_tokens(article.text)
    assert set(part.masked_text.split("\n\n")) <= set(article.masked_text.split("\n\n"))
    assert part.withheld == article.withheld and excerpt(article, 10_000) is article


def test_an_article_of_which_no_paragraph_fits_has_no_excerpt():
    assert excerpt(scripted.article(0).model_copy(update={"text": "word " * 500, "masked_text": None}), 100) is None


def test_an_opening_is_indexed_as_if_it_stood_alone():
    for length in range(len(DOCUMENT.text) + 1):
        part, alone = DOCUMENT.opening(length), Document(DOCUMENT.text[:length])
        assert part.sentences == alone.sentences and part.snap(SENTENCES) == alone.snap(SENTENCES)


def test_a_claim_is_found_in_one_sentence_by_whole_terms():
    document = Document("Bed nets lowered the incidence of malaria. Cabinets were inspected in every village.")
    assert document.has_sentence_with("Malaria's incidence was lowered by nets", 1)
    assert document.has_sentence_with("Nets were inspected in every village", 0.75)
    assert not document.has_sentence_with("Nets were inspected in every village", 0.8)


def test_ascii_text_has_the_same_words_as_any_other():
    chance = random.Random(0)
    for _ in range(300):
        text = "".join(chance.choices(string.printable + "0.,1 _", k=40))
        assert words(text) == words(f"{text} é")[:-1]
