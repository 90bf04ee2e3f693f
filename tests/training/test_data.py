"""What the models learn from: labels, splits, passages and token ids."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu

from epiqal.answering import answer_prompt
from epiqal.engines.base import Sample
from epiqal.engines.spec import ModelSpec
from epiqal.errors import UserError
from epiqal.excerpt import estimate_tokens
from epiqal.parsing import parse_answer
from epiqal.passages import reduce_document
from epiqal.prompting import Prompts
from epiqal.review.store import Verdicts
from epiqal.run_folder import RunFolder
from epiqal.settings import Config
from epiqal.storage import Location
from epiqal.training import calibration, lessons
from epiqal.training.encoding import LessonEncoder
from epiqal.training.splits import SPLITS, read_split, store_splits
from tests import scripted, tiny

FILLER = [f"Site {number} enrolled its participants on time." for number in range(300)]
DOCUMENT = " ".join([*FILLER[:100], "Wells held cholera.", *FILLER[100:], "Bed nets halved malaria."])


def test_each_option_gets_its_passage_in_document_order_whatever_the_order_of_the_options():
    options = ["Bed nets against malaria", "Cholera in wells", "Enrolled participants at each site on time"]
    passages = reduce_document(DOCUMENT, "What was found?", options, 40)
    assert 0 <= passages.index("Wells held cholera.") < passages.index("Bed nets halved malaria.")
    assert passages == reduce_document(DOCUMENT, "What was found?", options[::-1], 40)
    assert reduce_document(DOCUMENT, "What was found?", options, 10_000) == DOCUMENT


@given(st.text(min_size=1, max_size=60), st.integers(1, 200), st.integers(32, 200))
def test_passages_fit_their_window_and_are_never_empty(text, repeats, window):
    passages = reduce_document(text * repeats, "Why?", [text], window)
    assert passages and estimate_tokens(passages) <= window


def split(tmp_path, items, task="evaluator"):
    folder = RunFolder(Location.of(tmp_path / "out"), "training")
    corpus = store_splits(task, Location.of(tiny.write_items(tmp_path / "items.jsonl", items)), Config(), folder)
    return corpus, {name: [each for shard in read_split(folder, name) for each in shard] for name in SPLITS}


def test_an_article_is_on_one_side_only_even_under_another_id_and_with_its_discussion_withheld(tmp_path):
    items = [tiny.item(article, number, sentences=30) for article in range(40) for number in range(3)]
    for each in items[::3]:
        each |= {"article_id": None, "document": each["document"][:600]}
    corpus, sides = split(tmp_path, [*items, tiny.item(99) | {"options": [], "answer": []}])
    articles = {name: {each.id.partition("#")[0] for each in side} for name, side in sides.items()}
    assert [len(articles[name]) for name in SPLITS] == [28, 6, 6] == [corpus.sizes[name].articles for name in SPLITS]
    assert corpus.left_out == {"items with no options": 1}
    assert not corpus.trained_on & {key for each in sides["test"] for key in each.keys}


@pytest.mark.parametrize(
    ("items", "task", "message"),
    [
        ([tiny.item(article, number) for article in (1, 2) for number in range(9)], "evaluator", "only 2 articles"),
        ([tiny.item(article, correct=3) for article in range(9)], "evaluator", "21 correct and 0 wrong"),
        ([tiny.item(article, correct=0) for article in range(9)], "public-model", "one class only"),
    ],
)
def test_too_little_data_or_one_class_is_refused(tmp_path, items, task, message):
    with pytest.raises(UserError, match=message):
        split(tmp_path, items, task)


def test_the_evaluator_learns_vote_shares_of_rejected_options_too_and_people_override_them(bench, script, monkeypatch):
    script(lambda model, request, sample: "No" if model == "third" and "Reply Yes" in request.prompt else None)
    bench.build(2, checking={"check": "blind", "early_stop": False, "reject_below": 0.8})
    options = {option.text: option for draft in bench.drafts for option in draft.options if option.votes}
    overruled = next(option for option in options.values() if not option.correct)
    monkeypatch.setattr(lessons, "read_verdicts", lambda root: Verdicts({overruled.id: "reject"}))
    read = list(lessons.read_lessons("evaluator", Location.of(bench.run), Counter()))
    labels = {text: label for each in read for text, label in zip(each.options, each.labels, strict=True)}
    assert labels.keys() == options.keys()
    assert labels.pop(overruled.text) == lessons.Label(target=1, group=False, person=True)
    assert {(options[text].correct, label.target) for text, label in labels.items()} == {(True, 0.75), (False, 0)}
    assert all(scripted.DISCUSSION_MARKER not in each.document for each in read if each.subset == "C")


@pytest.mark.parametrize("missing", ["tables", "tables/final", "tables/articles", "tables/gathered.json"])
def test_the_votes_of_a_stopped_rebuild_are_never_taken_for_the_benchmarks(bench, epiqal, missing):
    bench.build(2)
    run = RunFolder(Location.of(bench.run), "build")
    (run.root / missing).delete()
    with pytest.raises(UserError, match="lacks some of its votes"):
        list(lessons.read_lessons("evaluator", run.root, Counter()))
    assert epiqal("report", bench.run).code == 0 and not (bench.run / "report-files/checkers.csv").exists()
    assert "lacks some of its votes" in (bench.run / "report.html").read_text()


def test_an_unclear_vote_is_no_vote_for_the_other_label(bench, script):
    doubt = '{"reason": "Hard to say.", "label": "unclear"}'
    script(lambda model, request, sample: doubt if scripted.kind_of(request.prompt) == "labelled" else None)
    bench.build(1, checking={"check": "labelled", "early_stop": False})
    read = lessons.read_lessons("evaluator", Location.of(bench.run), Counter())
    assert {(label.target, label.group) for each in read for label in each.labels} == {(0.5, None)}


def encoded(base, row, task, epochs=1, document_tokens=200, **spec):
    encoder = LessonEncoder(ModelSpec(model=str(base), **spec), tiny.info(base, task, document_tokens), seed=0)
    return encoder.encode(tiny.lesson(row), epochs)


@pytest.fixture(scope="module")
def decode(tiny_base):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(tiny_base).decode


@pytest.mark.model
def test_the_public_model_learns_the_evaluations_prompt_with_its_options_shuffled(tiny_base, decode):
    row, replies = tiny.item(1, correct=2), set()
    for example in encoded(tiny_base, row, "public-model", epochs=12):
        prompt, reply = decode(example.tokens[: example.places[0] + 1]), decode(example.targets)
        shown = sorted(row["options"], key=prompt.index)
        asked = answer_prompt(Prompts.load(), row["document"], row["question"], shown)
        assert prompt == f"<|start|>user\n{asked}<|end|>\n<|start|>assistant\n"
        assert all(shown[place].endswith("indeed") for place in parse_answer(Sample(text=reply[:-7]), 3))
        replies.add(reply)
    assert replies == {f"Answer: {letters}<|end|>" for letters in ("A, B", "A, C", "B, C")}
    assert decode(encoded(tiny_base, tiny.item(1, correct=0), "public-model")[0].targets) == "Answer: None<|end|>"


@pytest.mark.model
@pytest.mark.parametrize("task", ["evaluator", "public-model"])
def test_a_long_article_is_reduced_or_refused_and_its_answer_is_never_cut(tiny_base, decode, task):
    row = tiny.item(1, sentences=1000)
    assert estimate_tokens(row["document"]) > 5000
    (example,) = encoded(tiny_base, row, task, document_tokens=50, context_tokens=512)
    assert len(example.tokens) < 512 and decode(example.targets).endswith("<|end|>")
    assert example.places[-1] == len(example.tokens) - 1
    assert encoded(tiny_base, row, task, document_tokens=4000, context_tokens=512) == []


def test_calibration_recovers_a_known_scaling_and_never_reverses_the_order():
    random = np.random.default_rng(0)
    odds = random.normal(3, 4, 20_000)
    correct = random.random(len(odds)) < 1 / (1 + np.exp(-(0.5 * odds - 2)))
    fitted = calibration.fit_calibration(odds, correct)
    assert (fitted.slope, fitted.intercept) == pytest.approx((0.5, -2), abs=0.06)
    raw, scaled = 1 / (1 + np.exp(-odds)), np.array([fitted.probability(each) for each in odds])
    assert calibration.calibration_error(scaled, correct) < 0.02 < 0.2 < calibration.calibration_error(raw, correct)
    assert calibration.fit_calibration(-odds, correct).slope > 0


def test_the_measures_agree_with_scipy_and_with_a_worked_case():
    scores, correct = np.array([0.9, 0.6, 0.6, 0.4, 0.15]), np.array([True, False, True, False, False])
    assert calibration.auroc(scores, correct) == mannwhitneyu(scores[correct], scores[~correct]).statistic / 6
    assert calibration.balanced_accuracy(scores, correct) == pytest.approx((1 + 2 / 3) / 2)
    assert calibration.calibration_error(scores, correct) == pytest.approx((0.1 + 0.2 + 0.4 + 0.15) / 5)
    assert calibration.auroc(scores, np.ones(5, bool)) is None
