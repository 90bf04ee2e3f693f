import json

import pytest

from epiqal import EpiqalError, UserError, score
from epiqal.answering import answer_prompt
from epiqal.evaluation import changed_items, read_protocols
from epiqal.items import StemVersion
from epiqal.prompting import Prompts
from epiqal.run_folder import RunFolder
from epiqal.storage import Location
from tests import scripted
from tests.evaluating import evaluate


def test_the_zero_shot_prompt_is_fixed():
    assert answer_prompt(Prompts.load(), "Text.", "Why?", ["One", "Two"]) == (
        "Here is the text of a research article.\n\nText.\n\n---\n\nQuestion: Why?\n\nA. One\nB. Two\n\n"
        "Using the article, choose every correct option. There may be one, several or none.\n"
        'Reply with one line and no explanation: "Answer:" and the letters, separated by commas, or "Answer: None".'
    )


def test_examples_follow_the_article_and_never_come_from_it(bench, tmp_path):
    bench.build(10)
    scores = evaluate(bench, tmp_path / "out", evaluation={"shots": 2, "chain_of_thought": "without"})
    assert {tuple(each.marks) for each in scores} == {("2-shot",)}
    assert sum(each.n for each in scores) == len(bench.items) == len(bench.asked("answer"))
    for call in bench.asked("answer"):
        examples, _, last = call["prompt"].rpartition("Question: ")
        (item,) = [item for item in bench.items if last.startswith(item.question)]
        shown = [other for other in bench.items if other.question in examples]
        assert examples.index(item.document) < examples.index("Example 1") and len(shown) == 2
        for other in shown:
            assert other.subset == item.subset and other.article_id != item.article_id
            letters = ", ".join("ABCD"[place] for place in other.answer) or "None"
            assert f"{other.options[-1]}\n\nAnswer: {letters}\n" in examples and other.document not in examples


def test_shots_that_cannot_be_given_are_refused(bench, tmp_path):
    bench.build(2)
    with pytest.raises(UserError, match=r"2 needs 3 articles, and subset [AC] has [12]"):
        evaluate(bench, tmp_path / "out", evaluation={"shots": 2})
    (tmp_path / "prompts").mkdir()
    (tmp_path / "prompts/answer.j2").write_text("{{ question }}")
    with pytest.raises(UserError, match="does not use `examples`"):
        evaluate(bench, tmp_path / "out", evaluation={"shots": 1}, prompts=str(tmp_path / "prompts"))


def test_adding_a_model_to_the_config_runs_only_it_and_builders_are_marked(bench, cluster, epiqal, tmp_path):
    bench.build(2)
    out = tmp_path / "out"
    # A role goes with the model that was loaded, not with what a config calls it.
    models = {"alias": bench.model("writer"), "first": bench.model("stranger")}
    evaluate(bench, out, models=models, evaluation={"models": ["first"]})
    bench.log.unlink()
    config = bench.config_file(models=models, evaluation={"models": ["first", "alias"]})
    outcome = epiqal("evaluate", bench.run, "--config", config, "--out", out)
    assert {call["model"] for call in scripted.read_log(bench.log)} == {"writer"}
    roles = {row["model"]: row["roles"] for row in json.loads((out / "scores.json").read_text())}
    assert roles == {"alias": ["checker", "generator"], "first": []} and "alias (checker, generator)" in outcome.out
    assert [protocol.spec.model for protocol in read_protocols(Location.of(out))] == ["writer", "stranger"]


def test_an_evaluation_that_fails_leaves_the_earlier_results_readable(bench, script, tmp_path):
    bench.build(3)
    out = tmp_path / "out"
    earlier = evaluate(bench, out)
    bench.build(3, seed=1)
    assert changed_items(RunFolder(Location.of(out), "evaluation"), Location.of(bench.run)) > 0
    script(lambda *_: 1 / 0)
    with pytest.raises(EpiqalError, match="ZeroDivisionError"):
        evaluate(bench, out)
    assert score(out, out) == earlier


def test_another_benchmark_cannot_take_an_evaluations_folder(bench, cluster, epiqal, tmp_path):
    bench.build(6, subsets=["A"])
    evaluate(bench, tmp_path / "out")
    bench.build(6, subsets=["C"])
    outcome = epiqal("evaluate", bench.run, "--config", bench.config_file(), "--out", tmp_path / "out")
    assert outcome.code == 2 and "the results of another benchmark" in outcome.err


def test_a_stem_version_is_scored_under_its_own_round_and_wording(bench, tmp_path):
    def rounds(model, refined):
        stems = [StemVersion(round=0, question=item.question), StemVersion(round=2, question=refined)]
        (bench.run / "benchmark.jsonl").write_text(item.model_copy(update={"stems": stems}).model_dump_json())
        settings = {"models": [model], "stem_versions": True, "chain_of_thought": "without"}
        return {(each.model, each.round) for each in evaluate(bench, tmp_path / "out", evaluation=settings)}

    bench.build(2)
    item = bench.items[0]
    assert rounds("first", f"{item.question} Why?") == {("first", None), ("first", 0), ("first", 2)}
    assert {model for model, number in rounds("second", f"{item.question} How?") if number == 2} == {"second"}
