import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from epiqal.answering import answer_pattern
from epiqal.engines.base import Sample
from epiqal.parsing import BadReply, parse_answer, parse_verdict


@pytest.mark.parametrize(
    ("reply", "chosen"),
    [
        ("<think>Answer: A</think>Answer: B", [1]),
        ("Answer: A</think>\nAnswer: B", [1]),
        *[(reply, [1]) for reply in ("**B**", "$B$", "(B)", "b", "B.", r"\boxed{B}", "**Answer:** B", "Option B")],
        ("A, B, and C", [0, 1, 2]),
        ("A,C,", [0, 2]),
        ("(A) and (C)", [0, 2]),
        ("(A), (C)", [0, 2]),
        ("Answer: A\nOn reflection:\nAnswer: C", [2]),
        ("The correct answers are A and C.", [0, 2]),
        ("Answer: B. A vaccine was given.", [1]),
        ("Answer: B) Wells", [1]),
        ("Answer: B (wells)", [1]),
        ("Answer: A (wells), C (rivers)", [0, 2]),
        ("Answer: A. Wells, C. Rivers", [0, 2]),
        ("Answer:\n- A. Wells\n- C. Rivers", [0, 2]),
        ("Answer: A. Wells\nC. Rivers", [0, 2]),
        ("Answer: A - wells, C - rivers", [0, 2]),
        ("Answer: A. Wells. C. Rivers.", [0, 2]),
        ("Answer: A\nC", [0, 2]),
        ("Answer: A and C are correct", [0, 2]),
        ("Answer: B\n\nWrong answers: A, C", [1]),
        ("Answer: B\n\nA. This is wrong.", [1]),
        ("Answer: B\n\nA. Wells were clean.\nB. Rivers were not.\nC. Taps were clean.", [1]),
        ("Answer: B. Infection with S. mansoni", [1]),
        ("Answer: B. Malaria. C. neoformans was absent", [1]),
        ("Answer: B\nThis answer is based on Table 2.", [1]),
        ('{"answer": ["A", "C"]}', [0, 2]),
        *[(reply, []) for reply in ("None of the above", "Answer: None", "Answer: none.", "Answer: []")],
    ],
)
def test_an_answer_is_read_however_it_is_decorated(reply, chosen):
    assert parse_answer(Sample(text=reply), 3) == chosen


@pytest.mark.parametrize(
    "reply",
    [
        "Don't know",
        "E",
        "Answer: A, E",
        "",
        "Answer:",
        "A vaccine was given",
        "I think so",
        "Nonetheless",
        "A or B",
        "bad",
    ],
)
def test_anything_else_is_unparsed_not_empty(reply):
    with pytest.raises(BadReply) as refusal:
        parse_answer(Sample(text=reply), 4)
    assert refusal.value.status == "unparsed"


@pytest.mark.parametrize("sample", [Sample(text="<think>Answer: A"), Sample(text="Answer: A", finish="length")])
def test_a_reply_that_was_cut_off_is_truncated(sample):
    with pytest.raises(BadReply) as refusal:
        parse_answer(sample, 4)
    assert refusal.value.status == "truncated"


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("Yes", True),
        ("**No**", False),
        ("Yes, the article says so and", True),
        ("<think>Yes</think>No.", False),
        ("No study says otherwise.\nVerdict: yes", True),
        ("Yes, at first sight.\nAnswer: No", False),
    ],
)
def test_a_verdict_is_read(reply, verdict):
    assert parse_verdict(Sample(text=reply)) is verdict


@given(st.text(alphabet="AaBIi ,.:\n()[]*ıİſK") | st.text())
def test_no_reply_crashes_the_parser(text):
    try:
        assert set(parse_answer(Sample(text=f"Answer: {text}"), 3)) <= {0, 1, 2}
    except BadReply as refusal:
        assert refusal.status in ("unparsed", "truncated")


def test_the_chain_of_thought_form_demands_reasoning_before_the_answer():
    pattern = answer_pattern(4, chain_of_thought=True)
    assert not re.fullmatch(pattern, "Answer: B") and not re.fullmatch(pattern, "Reasoning: B.\nAnswer: B")
    assert re.fullmatch(pattern, f"Reasoning: {'because ' * 6}\n\nAnd so.\nAnswer: A, D")
