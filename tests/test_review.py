import json
import shutil

import pytest
from fastapi.testclient import TestClient

from epiqal.errors import EpiqalError, UserError
from epiqal.review.agreement import ordinal_alpha
from epiqal.review.queue import ReviewQueue
from epiqal.review.sample import Grades, SampleReview
from epiqal.review.store import merge_reviews
from epiqal.storage import Location
from ray_app.review.server import make_app, token_for
from tests import scripted
from tests.test_build import PLAIN

DOUBT = json.dumps({"reason": "The <b>evidence</b> is about another village.", "label": "unclear"})
DOUBTFUL = {
    "subsets": ["C"],
    "options": PLAIN,
    "checking": {"check": "labelled"},
    "difficulty": {"models": ["first"], "rounds": 0},
}


def doubting(model, request, sample):
    """One checker doubts each correct option, and in article 0 every option."""
    if model == "third" and scripted.kind_of(request.prompt) == "labelled":
        return DOUBT if "labelled correct" in request.prompt or "is number 0." in request.prompt else None
    return None


@pytest.fixture
def queue(bench, script):
    script(doubting)
    assert bench.build(3, **DOUBTFUL).kept == 0
    return ReviewQueue(Location.of(bench.run))


def decide(queue, reviewer, verdict, card=None):
    card = card or queue.state(reviewer).card
    queue.decide(reviewer, card.option_id, verdict, "", [each.id for each in card.opposed])
    return card


def test_what_frees_an_item_soonest_comes_first_and_reviewers_get_different_options(queue):
    one, two, three = (queue.state(name).card for name in ("Ann", "Bo", "Cy"))
    assert [card.decisions_needed for card in (one, two, three)] == [1, 1, 3]
    assert one.option_id != two.option_id and queue.state("Ann").card == one
    assert (queue.state("Ann").remaining, [vote.keep for vote in one.votes].count(False)) == (6, 3)


def test_the_next_build_applies_decisions_and_judges_only_the_freed_item(bench, queue):
    accepted = decide(queue, "Ann", "accept")
    decide(queue, "Ann", "reject")
    decide(queue, "Ann", "discard")
    assert queue.state("Ann").card is None
    funnel = bench.build(3, **DOUBTFUL)
    (item,) = bench.items
    assert item.question == accepted.question and item.reviewed == [place in item.answer for place in range(4)]
    assert funnel.subsets["C"].dropped == {"too_few_correct_options": 1, "discarded_by_reviewer": 1}
    assert [call["kind"] for call in bench.calls] == ["load", "answer"]


def test_a_decision_does_not_pass_to_other_wording(bench, queue, script):
    decide(queue, "Ann", "accept")

    def reworded(model, request, sample):
        if scripted.kind_of(request.prompt) == "write_C":
            return scripted.reply_to(request.prompt).replace("what about", "and what of")
        return doubting(model, request, sample)

    script(reworded)
    assert bench.build(3, models={"writer": bench.model("another")}, **DOUBTFUL).kept == 0


def test_undo_skip_and_comment_survive_a_restart(bench, queue):
    card = decide(queue, "Ann", "reject")
    restarted = ReviewQueue(Location.of(bench.run))
    assert not restarted.state("Bo").can_undo and restarted.undo("Ann").card == card
    assert restarted.skip("Ann", card.option_id, "Ask a statistician").card != card
    assert [each.comment for each in ReviewQueue(Location.of(bench.run)).state("Cy").card.comments] == [
        "Ask a statistician"
    ]


def test_a_copys_decisions_merge_back_and_a_disagreement_waits_until_it_is_settled(bench, queue, tmp_path):
    copy = Location.of(shutil.copytree(bench.run, tmp_path / "copy", ignore=shutil.ignore_patterns("replies")))
    card = decide(queue, "Ann", "accept")
    decide(ReviewQueue(copy), "Bo", "reject", card)
    assert [merge_reviews(copy, Location.of(bench.run)) for _ in range(2)] == [1, 0]
    (bench.run / "review/decisions/cut.json").write_text('{"reviewer": "An')
    assert bench.build(3, **DOUBTFUL).subsets["C"].held == {"waiting": 3}
    assert queue.state("Cy").card.option_id != card.option_id
    assert {each.reviewer for each in decide(queue, "Ann", "accept").opposed} == {"Ann", "Bo"}
    assert bench.build(3, **DOUBTFUL).kept == 1
    assert len(queue.undo("Ann").card.opposed) == 2


def test_a_build_that_fails_leaves_the_last_ones_queue(bench, queue, script):
    script(lambda model, request, sample: 1 / 0)
    with pytest.raises(EpiqalError):
        bench.build(1, **DOUBTFUL | {"checking": {"votes": 5}})
    assert ReviewQueue(Location.of(bench.run)).state("Ann").remaining == 6


def test_a_persons_acceptance_stands_when_the_votes_come_to_reject(bench, queue):
    decide(queue, "Ann", "accept")
    checking = {
        "models": ["writer", "third", "second", "first"],
        "check": "labelled",
        "reject_below": 0.76,
        "accept_above": 0.8,
    }
    bench.build(3, **DOUBTFUL | {"checking": checking})
    assert len(bench.items) == 1


def test_a_folder_with_no_build_is_refused(tmp_path):
    with pytest.raises(UserError, match="no finished build"):
        ReviewQueue(Location.of(tmp_path))


@pytest.mark.parametrize(
    ("token", "headers", "status"),
    [
        (None, {}, 200),
        (None, {"Origin": "http://localhost"}, 200),
        (None, {"Origin": "http://localhost:9"}, 403),
        (None, {"Origin": "null"}, 403),
        (None, {"Host": "other.example"}, 403),
        (None, {"Content-Type": "text/plain"}, 415),
        ("secret", {"Host": "lab.example"}, 401),
        ("secret", {"Host": "lab.example", "Authorization": "Bearer wrong"}, 401),
        ("secret", {"Host": "lab.example", "Authorization": "Bearer secret"}, 200),
    ],
)
def test_the_server_refuses_other_origins_and_wants_its_token(queue, token, headers, status):
    client = TestClient(make_app(queue, token), base_url="http://localhost")
    assert client.post("/api/state", json={"reviewer": "Ann"}, headers=headers).status_code == status


def test_any_address_but_loopback_gets_a_token():
    assert [token_for(host) is None for host in ("127.0.0.1", "::1", "localhost", "0.0.0.0", "lab")] == [True] * 3 + [
        False
    ] * 2


def test_a_sample_is_answered_blind_then_rated_and_summed_up(bench, epiqal):
    bench.build(5, options=PLAIN)
    sample, labels = SampleReview(Location.of(bench.run), 4), {item.id: item.answer for item in bench.items}
    seen = []
    for reviewer in ("Ann", "Bo"):
        for number in range(4):
            card = sample.state(reviewer).card
            assert card.label is None and not any(part.evidence for part in card.document)
            grades = Grades(correctness=3 if number else 1, clarity=2, distractors=2)
            with pytest.raises(UserError, match="Answer the item"):
                sample.grade(reviewer, card.item_id, grades, "")
            shown = sample.answer(reviewer, card.item_id, labels[card.item_id] if number else []).card
            assert shown.label == labels[card.item_id] and any(part.evidence for part in shown.document)
            sample.answer(reviewer, card.item_id, shown.label)  # too late: the first answer stands
            sample.grade(reviewer, card.item_id, grades, "")
            seen.append((card.item_id, card.subset))
    assert seen[:4] == seen[4:] and [subset for _, subset in seen[:4]] == ["A", "C", "A", "C"]
    result = sample.summary()["all"]
    assert (result.items, result.label_errors, result.exact_match) == (4, 1, 0.75)
    assert result.alpha == {"correctness": 1, "clarity": None, "distractors": None}
    assert "4.6% to 69.9%" in epiqal("review", bench.run, "--sample", 4, "--summary").out


def test_a_rating_does_not_pass_to_a_corrected_label(bench):
    bench.build(1, subsets=["A"], options=PLAIN)
    run, (item,) = Location.of(bench.run), bench.items
    sample = SampleReview(run, 1)
    sample.answer("Ann", item.id, [])
    sample.grade("Ann", item.id, Grades(correctness=1, clarity=2, distractors=2), "")
    assert sample.summary()["all"].label_errors == 1
    (run / "benchmark.jsonl").write(item.model_copy(update={"answer": []}).model_dump_json())
    assert SampleReview(run, 1).summary() == {}


def test_alpha_matches_krippendorffs_worked_example():
    units = [
        [1, 1, 1],
        [2, 2, 3, 2],
        [3] * 4,
        [3] * 4,
        [2] * 4,
        [1, 2, 3, 4],
        [4] * 4,
        [1, 1, 2, 1],
        [2] * 4,
        [5] * 3,
        [1, 1],
        [3],
    ]
    assert ordinal_alpha(units) == pytest.approx(0.815, abs=0.0005)
