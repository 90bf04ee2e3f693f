import json
from collections import Counter, defaultdict
from fractions import Fraction
from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from epiqal.config import load_config
from epiqal.difficulty import DifficultyRule
from epiqal.engines.base import Reply
from epiqal.records import PoolAnswer, Stem
from epiqal.refinement import _places, _swapped
from tests import scripted
from tests.scripted import kind_of
from tests.servers import serving
from tests.test_build import PLAIN

POOL = ["first", "second", "third"]


def answers(chosen):
    return [PoolAnswer(model="m", status="too_long" if each is None else "answered", answer=each) for each in chosen]


def replay(rule, gold, pools, *, early_stop):
    """The round that ships, and how many answers it took."""
    versions = [Stem(round=number, text="") for number in range(len(pools))]
    for model in range(rule.pool_size):
        for version in rule.contenders(gold, versions) if early_stop else versions:
            version.pool += answers([pools[version.round][model]])
    shipped = rule.shipped(gold, versions)
    return (shipped.round, rule.is_hard(gold, shipped.pool)), sum(len(version.pool) for version in versions)


def released(data):
    return [
        (file.stem, json.loads(line)) for file in (data / "released/difficulty").glob("*.jsonl") for line in file.open()
    ]


def test_every_released_score_is_reproduced(data):
    rule, rows = DifficultyRule(4, Fraction(3, 10), Fraction(1, 5)), released(data)
    assert len(rows) == 3828
    for _, row in rows:
        score = rule.score(row["answer"], answers(row["pool"].values()))
        assert score.at_least == score.at_most == pytest.approx(row["diff_score"], abs=1e-9)


@pytest.mark.parametrize(("alpha", "threshold"), [("0.7", "0.9"), ("0.3", "0.2"), ("0.7", "0.25")])
def test_the_early_stop_changes_no_released_decision(data, alpha, threshold):
    rule, items = DifficultyRule(4, Fraction(alpha), Fraction(threshold)), defaultdict(list)
    for subset, row in released(data):
        items[subset, row["id"]].append(row)
    for rounds in items.values():
        pools = [list(row["pool"].values()) for row in rounds]
        early, full = (replay(rule, rounds[0]["answer"], pools, early_stop=stop)[0] for stop in (True, False))
        assert early == full


@given(
    st.lists(
        st.lists(st.none() | st.lists(st.integers(0, 2), max_size=3), min_size=3, max_size=3), min_size=1, max_size=4
    ),
    st.lists(st.integers(0, 2), max_size=2),
    st.fractions(0, 1, max_denominator=12),
)
def test_the_early_stop_never_changes_what_ships(pools, gold, threshold):
    rule = DifficultyRule(3, Fraction(7, 10), threshold)
    assert replay(rule, gold, pools, early_stop=True)[0] == replay(rule, gold, pools, early_stop=False)[0]


@pytest.fixture
def build(bench, tmp_path):
    (tmp_path / "glossary.csv").write_text("term,definition,synonyms\nmarsh fever,A made-up illness.,bog ague\n")

    def run(articles=1, **difficulty):
        return bench.build(
            articles,
            subsets=["C"],
            options=PLAIN,
            difficulty={"models": POOL, "glossaries": ["glossary.csv"]} | difficulty,
        )

    return run


def test_the_first_version_that_is_hard_enough_ships_with_its_own_score(bench, build, script):
    script(
        lambda model, request, sample: (
            kind_of(request.prompt) == "answer" and "condition, what" in request.prompt and "Answer: None"
        )
    )
    build()
    (item,) = bench.items
    easy, hard = item.stems
    assert (item.round, item.question, hard.entity) == (1, hard.question, "marsh fever")
    assert "marsh fever" not in item.question and item.question.endswith(easy.question.partition("fever")[2])
    assert (easy.hard, easy.diff_score) == (False, 0)
    assert (hard.hard, hard.diff_score, hard.diff_score_at_least, hard.diff_score_at_most) == (True, None, 1 / 3, 1)
    shown = "\n".join(f"{letter}. {option}" for letter, option in zip("ABCD", item.options, strict=True))
    assert all(shown in call["prompt"] for call in bench.asked("answer"))


def test_if_none_is_hard_the_last_sound_version_ships(bench, build, script):
    build()
    assert bench.items[0].round == 1
    script(lambda model, request, sample: kind_of(request.prompt) == "stem" and "No")
    bench.folder.joinpath("run/replies").rename(bench.folder / "old")
    assert build().subsets["C"].stems_refused == {"not_confirmed": 1}
    assert [stem.round for stem in bench.items[0].stems] == [0] and "marsh fever" in bench.items[0].question


def test_a_failed_pool_call_holds_the_item_only_if_it_could_change_the_version(bench, build, script):
    script(
        lambda model, request, sample: (
            kind_of(request.prompt) == "answer" and model == "third" and Reply(failure="failed")
        )
    )
    assert build().subsets["C"].held == {"incomplete": 1}
    assert build(threshold=0.5).kept == 1


@pytest.mark.parametrize(
    ("description", "reason"),
    [
        ("a kind of Marsh Fever", "names_the_entity"),
        ("the bog ague", "names_the_entity"),
        ("a long " * 15, "bad_description"),
        (None, "gives_away_an_option"),
    ],
)
def test_a_bad_rewrite_is_refused_and_the_stem_left_alone(bench, build, script, description, reason):
    build(rounds=0)
    (item,) = bench.items
    description = description or f"an illness of {item.options[item.answer[0]].split()[0]}"
    script(lambda model, request, sample: kind_of(request.prompt) == "describe" and description)
    assert build().subsets["C"].stems_refused == {reason: 1}
    assert bench.items[0].question == item.question


@pytest.mark.parametrize(
    ("question", "rewritten"),
    [
        ("What drives the risk of marsh fever (MF) in towns?", "What drives the risk of an illness in towns?"),
        (
            "What would happen to marsh fever cases if it rained?",
            "What would happen to cases of an illness if it rained?",
        ),
        ("What ended the marsh fever outbreak?", "What ended the outbreak of an illness?"),
        ("Marsh fever is worst where?", "An illness is worst where?"),
        ("What was the peak of marsh fever (2019) in towns?", None),
        ("Who died of severe marsh fever?", None),
        ("Who went to marsh fever clinics?", None),
    ],
)
def test_a_description_replaces_only_a_whole_noun_phrase(question, rewritten):
    places = _places(question, ["marsh fever", "fever"])
    assert (_swapped(question, [(place, "an illness") for place in places]) if places else None) == rewritten


class TestWikipedia:
    PAGE = {"query": {"pages": [{"index": 1, "title": "Marsh fever", "extract": "An illness of the fens."}]}}

    def test_a_definition_is_fetched_once_and_politely(self, bench, build):
        with serving(lambda call: self.PAGE) as server:
            for _ in range(2):
                build(2, glossaries=[], wikipedia={"contact": "me@example.org", "url": server.url})
                assert [item.round for item in bench.items] == [1, 1]
        (call,) = server.calls
        assert "me@example.org" in call.headers["User-Agent"]
        assert parse_qs(urlsplit(call.path).query)["gsrsearch"] == ['"marsh fever"']

    @pytest.mark.parametrize(
        "fault",
        [(202, "", {}), (429, "", {"Retry-After": 600}), (200, "<html>", {}), {"error": {"code": "maxlag"}}, None],
    )
    def test_a_source_that_is_down_leaves_the_stem_alone_until_it_is_back(self, bench, build, fault):
        down = True
        with serving(lambda call: fault if down else self.PAGE) as server:
            settings = {"glossaries": [], "wikipedia": {"contact": "me@example.org", "url": server.url}}
            funnel = build(3, **settings)
            assert (funnel.kept, funnel.subsets["C"].stems_refused, len(server.calls)) == (
                3,
                {"source_unavailable": 3},
                1,
            )
            down = False
            assert build(3, **settings).subsets["C"].shipped_round == {1: 3} and not bench.asked("write")

    def test_an_empty_result_leaves_the_stem_alone(self, build):
        with serving(lambda call: {"batchcomplete": True}) as server:
            funnel = build(glossaries=[], wikipedia={"contact": "me@example.org", "url": server.url})
        assert (funnel.kept, funnel.subsets["C"].stems_refused) == (1, {"no_definition": 1})


def test_evaluate_scores_each_version_on_the_items_that_have_them_all(bench, build, script, cluster, epiqal, tmp_path):
    script(
        lambda model, request, sample: kind_of(request.prompt) == "stem" and "is number 0." in request.prompt and "No"
    )
    build(3)
    config = bench.config_file(evaluation={"stem_versions": True, "chain_of_thought": "without"})
    outcome = epiqal("evaluate", bench.run, "--config", config, "--out", tmp_path / "out")
    scores = json.loads((tmp_path / "out/scores.json").read_text())
    assert [(row["round"], row["n"]) for row in scores] == [
        (None, 3),
        (0, 2),
        (1, 2),
    ] and "by stem version" in outcome.out


@pytest.mark.slow
def test_the_paper_panel_loads_each_model_at_most_once_a_phase_and_none_on_a_rerun(bench, cluster, epiqal, tmp_path):
    (tmp_path / "glossary.csv").write_text("term,definition\nmarsh fever,A made-up illness.\n")
    paper = load_config("paper")
    # The pool is always wrong, so no early stop spares a load.
    models = {
        name: bench.model(name, gpus=1, engine_args={"says": {"answer": "Answer: None"}}) for name in paper.models
    }
    tree = paper.model_dump() | {"models": models}
    tree["difficulty"]["glossaries"] = ["glossary.csv"]
    (tmp_path / "paper.json").write_text(json.dumps(tree))
    articles = scripted.write_articles(tmp_path / "articles.jsonl", range(2))
    loads = []
    for _ in range(2):
        assert epiqal("build", articles, "--config", tmp_path / "paper.json", "--out", bench.run).code == 0
        stats = json.loads((bench.run / "stats.json").read_text())
        loads.append(Counter({name: used["loads"] for name, used in stats["models"].items()}))
        assert stats["items"] == {"A": 2, "B": 2, "C": 2}
    assert len(+loads[0]) == 10 and max(loads[0].values()) == 2 and loads[0].total() == 12
    assert loads[1].total() == 0 and sum(call["kind"] == "load" for call in scripted.read_log(bench.log)) == 12
