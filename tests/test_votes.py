import json
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from epiqal.records import Vote
from epiqal.settings import Checking
from epiqal.votes import VoteRule


def votes(keeps):
    return [Vote(model="m", keep=keep) for keep in keeps]


def stopping_early(rule, by_checker):
    cast = []
    for keeps in by_checker:
        if rule.band(cast) == "incomplete":
            cast += votes(keeps)
    return rule.band(cast), len(cast)


@pytest.mark.parametrize(
    ("checkers", "each", "keeps", "band"),
    [(4, 3, 10, "accepted"), (4, 3, 9, "waiting"), (4, 3, 8, "rejected"), (5, 2, 7, "waiting"), (5, 2, 8, "waiting")],
)
def test_both_thresholds_belong_to_the_waiting_band(checkers, each, keeps, band):
    rule = VoteRule.of(Checking(models=list("abcde"[:checkers]), votes=each))
    assert rule.band(votes([True] * keeps + [False] * (checkers * each - keeps))) == band


def test_an_outstanding_vote_matters_only_if_it_could_change_the_band():
    rule = VoteRule.of(Checking(models=list("abcd")))
    assert rule.band(votes([True] * 10 + [None] * 2)) == "accepted"
    assert rule.band(votes([True] * 9 + [False, False, None])) == "incomplete"


@given(
    st.lists(st.lists(st.booleans(), min_size=3, max_size=3), min_size=1, max_size=5),
    st.lists(st.fractions(0, 1, max_denominator=20), min_size=2, max_size=2).map(sorted),
)
def test_the_early_stop_never_changes_a_decision(by_checker, thresholds):
    ratio = Fraction(sum(map(sum, by_checker)), 3 * len(by_checker))
    expected = "rejected" if ratio < thresholds[0] else "accepted" if ratio > thresholds[1] else "waiting"
    assert stopping_early(VoteRule(3 * len(by_checker), *thresholds), by_checker)[0] == expected


def test_the_released_votes_give_every_stored_band(data):
    rows = [json.loads(line) for file in (data / "released/votes").glob("*.jsonl") for line in file.open()]
    rows = [row for row in rows if row.get("votes")]
    rule = VoteRule.of(Checking(models=list("abc"), reject_below=0.5, accept_above=0.6))
    assert len(rows) == 2785
    cast = 0
    for row in rows:
        by_checker = [[bool(vote) for vote in runs] for runs in row["votes"].values()]
        stored = {"accept": "accepted", "review": "waiting", "reject": "rejected"}[row["band"]]
        band, count = stopping_early(rule, by_checker)
        assert rule.band(votes(keep for keeps in by_checker for keep in keeps)) == band == stored
        cast += count
    assert cast < 9 * len(rows)
