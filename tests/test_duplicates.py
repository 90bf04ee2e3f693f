"""The index of near-duplicate questions."""

import random
import tracemalloc
from unittest import mock

import pytest

from epiqal import EpiqalError, duplicates
from epiqal.items import Question
from epiqal.words import overlap, terms
from tests.scripted import made_up


def question(number, text):
    return Question(id=str(number), question=text, options=["yes"], answer=[0])


def test_it_finds_what_comparing_every_pair_finds():
    chance, index, kept = random.Random(0), duplicates.NearDuplicates(), []
    vocabulary = made_up(chance, 14).split()
    for number in range(400):
        text = " ".join(chance.sample(vocabulary, chance.randint(3, 10)))
        held = set(terms(f"{text} yes"))
        repeats = any(overlap(held, other) >= duplicates.SIMILAR for other in kept)
        assert (index.earlier_twin(question(number, text)) is not None) == repeats
        kept += [] if repeats else [held]
    assert 50 < len(kept) < 350


def test_words_that_every_question_has_do_not_make_it_compare_every_pair():
    chance, index = random.Random(0), duplicates.NearDuplicates()
    with mock.patch.object(duplicates, "overlap", wraps=overlap) as compared:
        for number in range(500):
            text = f"Which conclusions do the results of this cohort study support about {made_up(chance, 5)}?"
            assert index.earlier_twin(question(number, text)) is None
    assert compared.call_count < 500


def test_it_keeps_no_python_object_for_an_item():
    chance, index = random.Random(0), duplicates.NearDuplicates()
    questions = [question(number, made_up(chance, 12)) for number in range(500)]
    tracemalloc.start()
    try:
        assert not any(map(index.earlier_twin, questions))
        kept = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, duplicates.__file__)])
    finally:
        tracemalloc.stop()
    assert len(kept.traces) < len(questions)


def test_a_full_temporary_folder_is_named():
    chance = random.Random(0)
    with mock.patch.object(duplicates, "_TABLES", duplicates._TABLES + "PRAGMA max_page_count = 8;"):
        index = duplicates.NearDuplicates()
    with pytest.raises(EpiqalError, match=r"temporary folder.*full"):
        for number in range(500):
            index.earlier_twin(question(number, made_up(chance, 12)))
