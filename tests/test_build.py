"""The method from articles to items, with scripted models."""

import json
import re
from collections import Counter

import pytest

from epiqal.audit import write_audit
from epiqal.engines.base import Reply, Sample
from epiqal.errors import EpiqalError, UserError
from epiqal.records import Draft, Option, Stem
from epiqal.selection import plan_item, select
from epiqal.settings import Config
from epiqal.storage import Location
from epiqal.subsets import SUBSETS
from ray_app.commands.build import conclude
from tests import scripted
from tests.scripted import DISCUSSION_MARKER, is_true, kind_of

PLAIN = {
    "answer_mix": {"none": 0, "one": 1, "several": 0},
    "spare_correct": 0,
    "spare_distractors": 0,
    "balance_length": False,
}
ALL = ["A", "B", "C"]


def test_items_are_labelled_rightly_and_carry_evidence_and_kinds(bench):
    funnel = bench.build(12, subsets=ALL)
    assert {item.subset for item in bench.items} == set(ALL)
    assert [item.id for item in bench.items] == sorted(item.id for item in bench.items)
    for item in bench.items:
        assert item.answer == [place for place, text in enumerate(item.options) if is_true(text)]
        assert len(set(item.options)) == 4
        assert (item.topic is None) == (item.subset == "C")
        for place, spans in enumerate(item.evidence):
            assert spans and all(0 <= span.start < span.end <= len(item.document) for span in spans)
            assert item.kinds[place] in ([None] if place in item.answer else SUBSETS[item.subset].kinds)
            if item.subset == "A":
                assert item.document[spans[0].start : spans[0].end].startswith(item.options[place])
    for subset in funnel.subsets.values():
        assert subset.planned == 12 == subset.kept + subset.held.total() + subset.dropped.total()


def test_every_option_of_a_shipped_item_is_in_it_or_is_recorded_as_dropped(bench):
    bench.build(12, subsets=ALL)
    shipped = {item.id: item.options for item in bench.items}
    drafts = [draft for draft in bench.drafts if draft.id in shipped]
    unused = {option.id for draft in drafts for option in draft.options if option.text not in shipped[draft.id]}
    reasons = {drop["id"]: drop["reason"] for drop in bench.lines("dropped.jsonl")}
    assert {reasons.get(option) for option in unused} == {"spare", "not_needed"}


def test_no_checker_or_pool_model_sees_the_discussion_of_a_c_item(bench):
    doubting = bench.model("first", engine_args={"says": {"blind": "No"}})
    bench.build(4, subsets=["C"], models={"first": doubting}, difficulty={"models": ["second"]})
    assert all(DISCUSSION_MARKER in call["prompt"] for call in bench.asked("write"))
    judging = bench.asked("blind", "labelled", "answer")
    assert {call["kind"] for call in judging} == {"blind", "labelled", "answer"}
    assert not any(DISCUSSION_MARKER in call["prompt"] for call in judging)
    assert DISCUSSION_MARKER not in (bench.run / "benchmark.jsonl").read_text()


def test_an_article_without_a_separable_discussion_gives_no_c_item(bench):
    funnel = bench.build([scripted.article(0).model_copy(update={"masked_text": None})], options=PLAIN)
    assert [item.subset for item in bench.items] == ["A"]
    assert funnel.subsets["C"].dropped == {"no_discussion": 1}


def test_an_articles_items_do_not_depend_on_the_other_articles(bench, tmp_path):
    bench.build(8)
    together = [item for item in bench.items if item.article_id == "study-0005"]
    bench.folder = tmp_path / "alone"
    bench.folder.mkdir()
    bench.build([scripted.article(5)])
    assert bench.items == together != []


def test_the_key_is_spread_over_the_positions_and_follows_the_seed(bench):
    bench.logged = False
    quick = {"subsets": ["A"], "options": PLAIN, "checking": {"models": ["writer"]}}
    bench.build(200, **quick)
    first = [item.answer[0] for item in bench.items]
    assert len(first) == 200 and all(35 <= count <= 65 for count in Counter(first).values()) and len(set(first)) == 4
    assert len({item.topic for item in bench.items}) >= 24
    bench.build(200, **quick)
    assert [item.answer[0] for item in bench.items] == first
    bench.build(20, seed=1, **quick)
    assert [item.answer[0] for item in bench.items] != first[:20]


def test_several_generators_share_the_articles_and_write_several_items_each(bench):
    bench.build(10, generation={"models": ["writer", "first"], "items_per_article": 2}, options=PLAIN)
    assert len(bench.items) == len(bench.asked("write")) == 40
    assert {item.generator for item in bench.items} == {"writer", "first"}
    assert len({(item.article_id, item.generator) for item in bench.items}) == 10


def test_a_users_taxonomy_replaces_ours(bench, tmp_path):
    (tmp_path / "topics.yaml").write_text("Vectors:\n  Ticks: About ticks.\n")
    bench.build(1, subsets=["A"], generation={"taxonomy": "topics.yaml"}, options=PLAIN)
    assert (bench.items[0].topic_class, bench.items[0].topic) == ("Vectors", "Ticks")


class TestChecking:
    def test_the_last_checker_is_not_loaded_once_every_option_is_decided(self, bench):
        bench.build(3, checking={"reject_below": 0.5, "accept_above": 0.6})
        assert [call["model"] for call in bench.asked("load")] == ["writer", "first", "second"]
        assert {call["n"] for call in bench.asked("blind")} == {3} and not bench.asked("labelled")

    def test_a_hard_but_sound_option_survives_by_the_second_look(self, bench, script):
        script(lambda model, request, sample: kind_of(request.prompt) == "blind" and "No")
        bench.build(1, subsets=["A"], options=PLAIN)
        (item,) = bench.items
        assert item.passed_blind == [place not in item.answer for place in range(4)]
        assert len(bench.asked("labelled")) == 4

    def test_the_blind_check_alone_rejects_it_and_spares_the_distractors_votes(self, bench, script):
        script(lambda model, request, sample: kind_of(request.prompt) == "blind" and "No")
        funnel = bench.build(1, subsets=["A"], options=PLAIN, checking={"check": "blind"})
        assert funnel.subsets["A"].dropped == {"too_few_correct_options": 1}
        assert Counter(call["model"] for call in bench.asked("blind")) == {"writer": 4, "first": 1}

    def test_nine_votes_of_twelve_hold_the_item_for_a_person(self, bench):
        against = bench.model(
            "third", engine_args={"says": {"labelled": '{"reason": "Doubtful.", "label": "unclear"}'}}
        )
        funnel = bench.build(1, subsets=["A"], options=PLAIN, models={"third": against}, checking={"check": "labelled"})
        assert (funnel.kept, funnel.subsets["A"].held) == (0, {"waiting": 1})
        assert not bench.asked("blind")

    def test_three_samples_stay_three_votes_fresh_and_resumed(self, bench, script):
        verdicts = [json.dumps({"reason": "", "label": label}) for label in ("correct", "wrong", "correct")]
        script(lambda model, request, sample: kind_of(request.prompt) == "labelled" and verdicts[sample])
        for _ in range(2):
            bench.build(1, subsets=["A"], checking={"models": ["first"], "check": "labelled", "early_stop": False})
            assert [vote.keep for vote in bench.drafts[0].options[0].votes] == [True, False, True]
        assert bench.calls == []

    def test_a_failed_call_is_no_vote_and_is_made_again(self, bench, script):
        script(lambda model, request, sample: model == "first" and Reply(failure="failed", detail="HTTP 500"))
        funnel = bench.build(2, options=PLAIN)
        assert funnel.kept == 0 and funnel.subsets["A"].held == {"incomplete": 2}
        script(lambda model, request, sample: None)
        assert bench.build(2, options=PLAIN).kept == 4
        assert {call["model"] for call in bench.calls} == {"first"}


def test_options_of_one_length_always_meet_the_length_plan():
    config = Config()
    for number in range(50):
        plan = plan_item(config, str(number))
        years = [Option(id=str(n), text=str(2000 + n), correct=n < 3) for n in range(10)]
        draft = Draft(
            id=str(number), subset="A", generator="g", plan=plan, stems=[Stem(round=0, text="When?")], options=years
        )
        assert sum(option.correct for option in select(config, draft, years)) == plan.correct


def test_an_item_planned_to_have_no_answer_is_asked_for_like_any_other(bench):
    prompts = []
    for mix in ({"none": 1, "one": 0, "several": 0}, {"none": 0, "one": 1, "several": 0}):
        bench.build(1, subsets=["A"], options={"answer_mix": mix, "balance_length": False})
        prompts += [re.sub(r"\d+ distractors", "", call["prompt"]) for call in bench.asked("write")]
        assert len(bench.items[0].answer) == mix["one"]
    assert prompts[0] == prompts[1]


def test_a_models_unusable_votes_and_answers_are_counted_and_warned_of(bench, script, capsys):
    def faulty(model, request, sample):
        if model == "third":
            return Reply(failure="too_long") if kind_of(request.prompt) == "blind" else Sample(text="", finish="length")
        return None

    script(faulty)
    for _ in range(2):
        funnel = bench.build(
            1,
            subsets=["C"],
            options=PLAIN,
            checking={"models": ["writer", "third", "first"], "reject_below": 0.3, "accept_above": 0.6},
            difficulty={"models": ["first", "third"], "early_stop": False},
        )
        assert funnel.replies["third"] == {"too_long": 12, "truncated": 1}
    write_audit(Location.of(bench.run))
    conclude(funnel, Location.of(bench.run))
    assert "12 of 13 votes and pool answers of third were too long" in capsys.readouterr().err


def test_an_engines_own_error_names_the_model(bench, script):
    script(lambda model, request, sample: 1 / 0)
    with pytest.raises(EpiqalError, match="writer failed: ZeroDivisionError"):
        bench.build(1)


class TestResume:
    def test_a_rerun_asks_and_loads_nothing(self, bench):
        bench.build(4, subsets=ALL)
        before = (bench.run / "benchmark.jsonl").read_bytes()
        bench.build(4, subsets=ALL)
        assert bench.calls == [] and (bench.run / "benchmark.jsonl").read_bytes() == before

    def test_added_articles_cost_only_their_own_work(self, bench):
        for count, new in ((6, 6), (10, 4), (12, 2)):
            bench.build(count)
            assert len(bench.asked("write")) == 2 * new
            assert all(f"is number {count - new - 1}." not in call.get("prompt", "") for call in bench.calls)

    def test_a_changed_threshold_prompt_or_model_redoes_only_what_it_affects(self, bench, tmp_path):
        bench.build(2)
        bench.build(2, checking={"accept_above": 0.7})
        assert bench.calls == []
        bench.build(2, models={"second": bench.model("another")})
        assert {call["model"] for call in bench.calls} == {"another"}
        (tmp_path / "mine").mkdir()
        (tmp_path / "mine" / "check_blind.j2").write_text("{{ question }}\nProposed answer: {{ option }}\nWell?")
        bench.build(2, prompts="mine")
        assert {call["kind"] for call in bench.calls} == {"load", "blind"}

    def test_a_changed_temperature_misses_the_cache(self, bench):
        bench.build(1)
        bench.build(1, checking={"temperature": 0.9})
        assert bench.asked("blind") and not bench.asked("write")

    def test_a_larger_budget_redoes_only_the_replies_that_were_cut_off(self, bench, script):
        def cut_two(model, request, sample):
            cut = any(f"is number {number}." in request.prompt for number in (3, 7))
            if kind_of(request.prompt) == "write_A" and cut and request.max_tokens < 2000:
                return Sample(text='{"question": "Wh', finish="length")
            return None

        script(cut_two)
        assert bench.build(10, subsets=["A"], options=PLAIN).subsets["A"].dropped == {"truncated": 2}
        roomier = bench.model("writer", reply_tokens={"write": 2000})
        assert bench.build(10, subsets=["A"], options=PLAIN, models={"writer": roomier}).kept == 10
        assert len(bench.asked("write")) == 2

    def test_a_cache_file_cut_short_costs_only_its_wave(self, bench):
        bench.build(3)
        before = (bench.run / "benchmark.jsonl").read_bytes()
        file = max((bench.run / "replies").rglob("*.json"), key=lambda file: file.stat().st_mtime_ns)
        wave = len(json.loads(file.read_text())["entries"])
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
        bench.build(3)
        assert len(bench.calls) == 1 + wave and (bench.run / "benchmark.jsonl").read_bytes() == before


class TestModelOutput:
    @pytest.mark.parametrize("text", ['{"question": "Which group', " " * 500])
    def test_a_reply_cut_off_is_retried_a_bounded_number_of_times_and_never_patched(self, bench, script, text):
        script(lambda model, request, sample: "write" in kind_of(request.prompt) and Sample(text=text, finish="length"))
        funnel = bench.build(1, subsets=["A"])
        assert (funnel.kept, funnel.subsets["A"].dropped, len(bench.asked("write"))) == (0, {"truncated": 1}, 3)

    def test_one_bad_reply_in_twenty_costs_one_item(self, bench, script):
        script(lambda model, request, sample: "is number 4." in request.prompt and "I would rather not.")
        funnel = bench.build(20, subsets=["C"], options=PLAIN)
        assert (funnel.kept, funnel.subsets["C"].dropped) == (19, {"unparsed": 1})

    def test_feedback_follows_the_prompt_and_can_mend_the_item(self, bench, script):
        script(
            lambda model, request, sample: (
                "write" in kind_of(request.prompt) and "earlier reply" not in request.prompt and "Hm."
            )
        )
        assert bench.build(1, subsets=["A"], options=PLAIN).kept == 1
        first, second = (call["prompt"] for call in bench.asked("write"))
        assert second.startswith(first) and "no JSON object" in second

    def test_braces_and_dollars_reach_the_model_unchanged(self, bench, tmp_path):
        odd = '{"question": 1} {x} $y'
        article = scripted.article(0)
        texts = {name: f"{odd} {{{{ x }}}}\n\n{getattr(article, name)}" for name in ("text", "masked_text")}
        (tmp_path / "mine").mkdir()
        (tmp_path / "mine" / "preamble.j2").write_text(f"Read this. {odd}")
        assert bench.build([article.model_copy(update=texts)], prompts="mine", options=PLAIN).kept == 2
        assert all(
            call["prompt"].startswith(f"Read this. {odd}\n\n{odd} {{{{ x }}}}")
            for call in bench.asked("write", "blind")
        )

    def test_a_thinking_model_is_unconstrained_and_read_by_its_final_line(self, bench, script):
        def think(model, request, sample):
            assert not (request.schema or request.choices) and request.max_tokens > 4000
            return f'<think>No. {{"label": "unclear"}}</think>\n{scripted.reply_to(request.prompt)}'

        script(think)
        thinker = {"writer": bench.model("writer", thinks=True)}
        assert bench.build(2, models=thinker, checking={"models": ["writer"]}, options=PLAIN).kept == 4

    @pytest.mark.parametrize(
        ("subset", "spoil", "reason"),
        [
            (
                "A",
                lambda item: item["correct"][1].update(evidence=["words that the article never held"]),
                "no_evidence",
            ),
            ("A", lambda item: item["correct"][1].update(text="bogus wording of 73%"), "not_stated"),
            ("A", lambda item: item["distractors"][0].update(item["correct"][0]), "duplicate"),
            ("A", lambda item: item["distractors"][0].update(text="None of the above"), "malformed"),
            ("A", lambda item: item["distractors"][0].update(kind="sneaky"), "not_of_its_kind"),
            ("B", lambda item: item["correct"][1].update(text=item["correct"][1]["evidence"][0]), "restates_the_text"),
            ("B", lambda item: item["correct"][1]["evidence"].pop(), "one_piece_of_evidence"),
            ("C", lambda item: item["correct"][1].update(source="nothing of the kind was said"), "not_from_discussion"),
            ("C", lambda item: item["correct"][1].update(evidence=[item["correct"][1]["source"]]), "no_evidence"),
        ],
    )
    def test_code_refuses_an_option_and_keeps_the_reason(self, bench, script, subset, spoil, reason):
        def spoiled(model, request, sample):
            if kind_of(request.prompt).startswith("write"):
                spoil(item := json.loads(scripted.reply_to(request.prompt)))
                return json.dumps(item)
            return None

        script(spoiled)
        funnel = bench.build(1, subsets=[subset], options=PLAIN | {"spare_correct": 1, "spare_distractors": 1})
        assert (funnel.kept, funnel.subsets[subset].options_refused) == (1, {reason: 1})
        assert reason in [drop["reason"] for drop in bench.lines("dropped.jsonl")]


def test_of_two_near_duplicate_questions_the_lower_id_wins(bench):
    twins = [scripted.article(0).model_copy(update={"id": name}) for name in ("b", "a")]
    funnel = bench.build(twins, subsets=["C"], options=PLAIN)
    assert [item.id for item in bench.items] == ["a#C1"] and funnel.subsets["C"].dropped == {"near_duplicate": 1}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("answers.j2", "x", "no prompt has this name"),
        ("answer.j2", "ok\n{% if %}", "line 2"),
        ("check_blind.j2", "{{ question + 1 }}", "check_blind.j2 cannot be rendered"),
        ("answer.j2", "{{ qestion }}", "`qestion` is not one of its variables"),
    ],
)
def test_a_faulty_prompt_is_named(bench, tmp_path, name, text, message):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / name).write_text(text)
    with pytest.raises(UserError, match=message):
        bench.build(1, prompts="mine")
