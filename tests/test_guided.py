"""The guided style, on the demo's cholera article, with the mistakes that a small model makes."""

import json
import re
import subprocess
import sys

import pytest

from epiqal.config import DATA
from epiqal.corpus import read_file
from epiqal.offers import like_figures
from tests import scripted
from tests.test_build import PLAIN

REPLIES = {
    "Write a quiz question": "Question: What was the attack rate in Harbour ward?\nAnswer: 14%",
    "wrong answers to this question": "Wrong answers:\n- 6%\n- 3%\n- 1%\nThey belong to another place.",
    "predict the effect": (
        "Question: What would most likely happen if the wells were closed?\n"
        "Answer: Illness in the town would likely fall.\nPrinciple: Removing a source prevents cases."
    ),
    "Ask about the subject": (
        "Question: Which conclusions about the wells do the results support?\n"
        "Answer: Chlorinating the wells reduced new cases."
    ),
    "opposite.*Illness": "Rewritten: Illness in the town would likely rise.",
    "opposite.*Chlorinating": "Rewritten: Chlorinating the wells raised new cases.",
    "swapped": "Rewritten: New cases were reduced by chlorinating the wells.",
    "plain claim.*vaccines": "Rewritten: Oral vaccines shorten outbreaks.",
    "plain claim.*Mild": "Rewritten: Mild cases were missed.",
    "plain claim.*acute": "Rewritten: The disease spreads through food.",
}


@pytest.fixture
def build(bench, script, monkeypatch):
    monkeypatch.setattr(scripted, "_CALLS", scripted._CALLS | {"guided": ""})

    def run(subset, changes=None, spare=0):
        def reply(model, request, sample):
            instruction = request.prompt.rpartition("---")[2]
            found = (text for cue, text in (REPLIES | (changes or {})).items() if re.search(cue, instruction, re.S))
            return next(found, None)

        script(reply)
        settings = {"generation": {"style": "guided", "attempts": 1}, "options": PLAIN | {"spare_distractors": spare}}
        return bench.build(read_file(DATA / "demo/cholera.xml"), subsets=[subset], **settings).subsets[subset]

    return run


def kinds(bench):
    return {option.kind: option.text for option in bench.drafts[0].options}


def test_the_offered_sentence_is_the_evidence_and_the_articles_figures_are_the_distractors(bench, build):
    build("A")
    (article,) = read_file(DATA / "demo/cholera.xml")
    assert [option.text for option in bench.drafts[0].options] == ["14%", "6%", "3%", "1%"]
    for option in bench.drafts[0].options:
        assert [article.text[span.start : span.end][:19] for span in option.evidence] == ["The attack rate was"]


def test_an_answer_that_the_sentence_does_not_state_is_refused(build):
    invented = {"Write a quiz question": "Question: What was the attack rate in Harbour ward?\nAnswer: 41%"}
    assert build("A", invented).dropped == {"not_stated": 1}


def test_b_gets_a_reversed_and_an_unchanged_prediction(bench, build):
    build("B")
    assert kinds(bench) == {
        None: "Illness in the town would likely fall.",
        "causal_reversal": "Illness in the town would likely rise.",
        "principle_mismatch": "Illness in the town would likely stay the same.",
    }


def test_a_distractor_that_only_rewords_the_answer_is_refused(bench, build):
    funnel = build("C", {"opposite.*Chlorinating": "Rewritten: Treating wells lowered the number of cases."}, spare=2)
    assert funnel.options_refused == {"not_of_its_kind": 2}
    assert set(kinds(bench)) == {None, "outside_literature", "limitation", "background"}


def test_like_figures_share_the_answers_unit():
    sentences = ["It was 14% (95% CI 10–18%) in 48 cases.", "Elsewhere it was 6.5% of 15 cases, or 14%."]
    assert [like_figures(answer, sentences) for answer in ("14%", "48 cases", "wells")] == [["6.5%"], ["15 cases"], []]


@pytest.mark.slow
@pytest.mark.ray
@pytest.mark.model
@pytest.mark.timeout(1800)
def test_the_demo_keeps_items_of_every_subset(tmp_path):
    command = [sys.executable, "-m", "ray_app.cli", "demo", "--out", tmp_path]
    shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    kept = json.loads((tmp_path / "stats.json").read_text())["items"]
    assert all(kept[subset] for subset in "ABC")
    assert all(part in shown for part in ("Evidence for", "Funnel", "smollm2-1.7b", "single-gpu"))
