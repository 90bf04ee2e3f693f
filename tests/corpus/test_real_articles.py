import re

import pytest

from tests.corpus.probes import NOWHERE, WITHHELD, expectations, found, missing, probes, squeezed
from tests.corpus.samples import outcomes


@pytest.fixture(scope="module")
def read(data):
    return {
        folder: [(row, outcomes(data / "articles" / row["file"])[0]) for row in expectations(data, folder)]
        for folder in ("jats", "pdf")
    }


def test_every_probe_holds_in_jats(read):
    for row, outcome in read["jats"]:
        article = outcome.article
        assert (article is not None) == (row["kind"] == "research"), row["file"]
        if article is None:
            continue
        assert (article.masked_text is not None) == (row["has_discussion"] == "separate"), row["file"]
        assert not missing(row["body_probes"], article.masked_text or article.text), row["file"]
        assert not missing(probes(row, WITHHELD), article.text), row["file"]
        assert not found(probes(row, WITHHELD), article.masked_text), row["file"]
        assert not found(probes(row, NOWHERE), article.text), row["file"]
        assert article.id == row["doi"].lower()
        assert squeezed(article.title) == squeezed(row["title"])
        assert article.licence
        assert article.journal
        assert article.date


def test_pdfs_leak_no_probe_and_keep_their_body(read):
    wanted = lost = masked = 0
    for row, outcome in read["pdf"]:
        article = outcome.article
        assert not found(probes(row, WITHHELD), article.masked_text), row["file"]
        assert not found(probes(row, NOWHERE), article.text), row["file"]
        assert article.masked_text is None or row["has_discussion"] == "separate"
        assert article.doi in (None, row["doi"].lower())
        assert squeezed(article.title) == squeezed(row["title"])
        masked += article.masked_text is not None
        wanted += len(row["body_probes"])
        lost += len(missing(row["body_probes"], article.masked_text or article.text))
    assert masked >= 8
    assert lost <= 0.1 * wanted


def phrases(text):
    words = re.findall(r"[^\W\d]{2,}", (text or "").lower())
    return set(zip(*(words[start:] for start in range(6)), strict=False))


def test_no_phrase_that_the_xml_withholds_is_shown_by_the_pdf(read):
    xml = {row["doi"]: outcome.article for row, outcome in read["jats"] if "derived" not in row["file"]}
    for row, outcome in read["pdf"]:
        twin = xml[row["doi"]]
        secret = (phrases(twin.withheld) | phrases(twin.abstract)) - phrases(twin.masked_text)
        assert not secret & phrases(outcome.article.masked_text), row["file"]
