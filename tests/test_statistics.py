import itertools
import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from epiqal import score
from epiqal.statistics.intervals import difference_interval, share_interval
from epiqal.statistics.paired import holm, letter_groups, sign_flip_p
from tests.test_scoring import lines

LARGE, QWEN = "Mistral-Large-Instruct-2411", "Qwen3-30B-A3B-Instruct-2507"


def right_answers(folder, subset):
    """Straight from the files, with none of our code."""
    gold = {row["id"]: set(row["answer"]) for row in map(json.loads, (folder / f"gold_{subset}.jsonl").open())}
    right = {}
    for row in map(json.loads, (folder / f"pred_{subset}.jsonl").open()):
        right.setdefault((row["model"], row["cot"]), set())
        if set(row["answer"]) == gold[row["id"]]:
            right[row["model"], row["cot"]].add(row["id"])
    return right


def test_the_papers_predictions_give_what_an_independent_computation_gives(data):
    folder, neighbours_apart = data / "released/table3", 0
    for subset in "ABC":
        right = right_answers(folder, subset)
        scores = {(s.model, s.cot): s for s in score(folder / f"gold_{subset}.jsonl", folder / f"pred_{subset}.jsonl")}
        for (model, cot), ours in scores.items():
            wilson = stats.binomtest(len(right[model, cot]), 500).proportion_ci(method="wilson")
            assert ours.em_interval == pytest.approx(tuple(wilson), abs=3e-4)
            tests = {(other, cot): test for other, test in ours.standing.against.items()}
            for other, test in (tests | ({(model, False): ours.cot_effect} if cot else {})).items():
                wins, losses = len(right[model, cot] - right[other]), len(right[other] - right[model, cot])
                assert (test.wins, test.losses, test.em) == (wins, losses, pytest.approx((wins - losses) / 500))
                assert test.p == pytest.approx(stats.binomtest(wins, wins + losses).pvalue, rel=1e-6)
            for other, test in tests.items():
                assert bool(set(ours.standing.groups) & set(scores[other].standing.groups)) == (
                    test.p_corrected >= 0.05
                )
        order = sorted((each for each in scores.values() if not each.cot), key=lambda each: -each.em)
        neighbours_apart += sum(a.standing.against[b.model].p < 0.05 for a, b in itertools.pairwise(order))
        if subset == "A":
            test = scores[LARGE, False].standing.against[QWEN]
            assert (test.wins, test.losses, round(test.p, 3)) == (39, 25, 0.103)
            assert scores[LARGE, False].standing.rank == scores[QWEN, False].standing.rank == 1
    assert neighbours_apart == 12


def simulated(random, articles, mean):
    """One to six items an article, whose chance of being right is the article's own (correlation 1/3)."""
    sizes = random.integers(1, 7, articles)
    chances = np.repeat(random.beta(2 * mean, 2 * (1 - mean), articles), sizes)
    return chances, np.repeat(np.arange(articles), sizes).tolist()


def coverage(articles, mean, trials=1500):
    random, hits = np.random.default_rng(articles), np.zeros(4)
    for _ in range(trials):
        chances, names = simulated(random, articles, mean)
        em, f1 = random.binomial(1, chances), random.binomial(3, chances) / 3
        weaker = random.binomial(1, chances * 0.8)
        found = [
            (share_interval(em, names), mean),
            (share_interval(f1, names), mean),
            (difference_interval(em - weaker, names), 0.2 * mean),
            (share_interval(em, range(len(em))), mean),
        ]
        hits += [low <= truth <= high for (low, high), truth in found]
    return dict(zip(("em", "f1", "difference", "unclustered"), hits / trials, strict=True))


@pytest.mark.parametrize(("articles", "mean"), [(20, 0.6), (50, 0.9), (200, 0.6)])
def test_intervals_cover_about_95_percent_where_ignoring_articles_does_not(articles, mean):
    covered = coverage(articles, mean)
    assert covered.pop("unclustered") < 0.92
    assert all(0.93 <= share <= 0.975 for share in covered.values()), covered


def test_equal_models_are_seldom_told_apart_though_each_has_its_good_articles():
    random, alarms = np.random.default_rng(0), 0
    for _ in range(400):
        names = np.repeat(np.arange(40), 5)
        first, second = (random.binomial(1, random.beta(1, 1, 40)[names]) for _ in range(2))
        alarms += sign_flip_p(first - second, names.tolist()) < 0.05
    assert 0 < alarms / 400 <= 0.05


@given(st.lists(st.lists(st.integers(-1, 1), min_size=1, max_size=4), min_size=1, max_size=7))
def test_the_paired_test_is_the_share_of_sign_flips_as_extreme(articles):
    totals = [sum(article) for article in articles]
    flipped = [abs(np.dot(signs, totals)) for signs in itertools.product((1, -1), repeat=len(totals))]
    names = [number for number, article in enumerate(articles) for _ in article]
    expected = np.mean([total >= abs(sum(totals)) for total in flipped])
    assert sign_flip_p(list(itertools.chain(*articles)), names) == pytest.approx(expected)


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.005, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.025, 0.9])


@given(st.sets(st.sampled_from(list(itertools.combinations(range(6), 2)))))
def test_models_share_a_letter_unless_they_differ(different):
    groups = letter_groups(6, sorted(different))
    assert all(groups) and "a" in groups[0]
    for first, second in itertools.combinations(range(6), 2):
        assert set(groups[first]).isdisjoint(groups[second]) == ((first, second) in different)


def test_a_perfect_score_is_not_certain_and_one_article_gives_no_interval():
    assert share_interval([1] * 30, list("abcdefghij") * 3) == pytest.approx((0.025**0.1, 1))
    assert share_interval([1, 0], ["a", "a"]) is None
    low, high = difference_interval([0] * 10, list("abcdefghij"))
    assert math.isclose(-low, high) and high > 0.3


def test_ranks_use_only_the_items_that_every_model_was_given(tmp_path, epiqal):
    gold = lines(tmp_path / "gold", *({"id": n, "answer": [0]} for n in range(40)))
    rows = [{"id": n, "model": "roomy", "answer": [int(n >= 10)]} for n in range(40)]
    rows += [
        {"id": n, "model": "cramped", "answer": [n % 2], "status": "too_long" if n >= 10 else None} for n in range(40)
    ]
    rows += [{"id": 0, "model": "down", "answer": None, "status": "failed"}]
    cramped, down, roomy = score(gold, lines(tmp_path / "predictions", *rows))
    assert (roomy.em, roomy.standing.n, roomy.standing.em, cramped.em, down.standing) == (0.25, 10, 1, 0.5, None)
    assert roomy.standing.against["cramped"].wins == cramped.standing.against["roomy"].losses == 5
    shown = epiqal("score", gold, tmp_path / "predictions").out
    assert shown.index("roomy") < shown.index("cramped") and "the 10 items on which every model" in shown


def test_breakdowns_distractors_selection_and_guessing(tmp_path, epiqal):
    item = {
        "subset": "B",
        "question": "Why?",
        "options": ["a", "bbb", "cc"],
        "answer": [1],
        "generator": "m",
        "round": 1,
    }
    item |= {"kinds": ["reversal", None, "shift"], "topic": "Bias", "topic_class": "Methods"}
    old = {"date": "2009-03-01", "passed_blind": [True] * 3, "stems": [{"round": 1, "question": "?", "hard": False}]}
    new = {"date": "2025", "passed_blind": [True, False, True], "stems": [{"round": 1, "question": "?", "hard": True}]}
    gold = lines(tmp_path / "gold", *(item | (old if n < 2 else new) | {"id": n} for n in range(5)))
    answers = [[1], [1], [0, 1], [0], None]
    predictions = lines(tmp_path / "p", *({"id": n, "model": "m", "answer": a} for n, a in enumerate(answers)))
    (found,) = score(gold, predictions)
    assert {facet: {value: (m.n, m.em) for value, m in parts.items()} for facet, parts in found.breakdowns.items()} == {
        "class": {"Methods": (5, 0.4)},
        "topic": {"Bias": (5, 0.4)},
        "generator": {"m": (5, 0.4)},
        "year": {"2009": (2, 1), "2025": (3, 0)},
        "difficulty": {"not hard": (2, 1), "hard": (3, 0)},
        "blind_check": {"passed": (2, 1), "not passed": (3, 0)},
    }
    assert {kind: (f.picked, f.offered) for kind, f in found.distractors.items()} == {
        "reversal": (2, 4),
        "shift": (0, 4),
    }
    assert dict(found.selection) == {"picked": 1.25, "correct": 1, "over": 0.25}
    assert found.gap == pytest.approx(2 / 15) and found.roles == ["generator"]
    audited = json.loads(epiqal("audit", gold, "--json").out)["B"]["em"]
    assert {rule: means.em for rule, means in found.guessing.items()} == pytest.approx(audited)
    shown = epiqal("score", gold, predictions, "--details").out
    assert all(text in shown for text in ("m (generator)", "rule: longest", "Scores by year", "reversal"))
