"""The commands, through real Ray."""

import json

import pytest

from tests import scripted
from tests.models import CHAT
from tests.scripted import DISCUSSION_MARKER

pytestmark = [pytest.mark.usefixtures("cluster"), pytest.mark.timeout(300)]
ALONE = {"checking": {"models": ["writer"]}}


@pytest.fixture
def build(bench, epiqal):
    def run(articles, *arguments, **changes):
        file = scripted.write_articles(bench.folder / "articles.jsonl", range(articles))
        bench.log.unlink(missing_ok=True)
        outcome = epiqal("build", file, "--config", bench.config_file(**changes), "--out", bench.run, *arguments)
        bench.calls = scripted.read_log(bench.log)
        return outcome

    return run


def stats(folder):
    return json.loads((folder / "stats.json").read_text())


def test_a_users_own_corpus_folder_is_not_taken_for_the_runs(bench, build):
    (bench.run / "corpus").mkdir(parents=True)
    (bench.run / "corpus/mine.txt").write_text("Mine.")
    outcome = build(1)
    assert outcome.code == 2 and "corpus would be overwritten" in outcome.err
    assert (bench.run / "corpus/mine.txt").read_text() == "Mine."


def test_a_pilot_grows_into_a_build_that_equals_one_made_in_a_single_process(bench, build, tmp_path):
    assert build(8, "--limit", 3, articles_per_shard=2).code == 0
    pilot, spent = {item.id for item in bench.items}, stats(bench.run)
    assert spent["models"]["writer"]["loads"] == 1 and sum(spent["items"].values()) == len(pilot)
    assert sum(model["requests"] for model in spent["models"].values()) == len(bench.calls) - 4

    preview = build(8, "--dry-run")
    assert preview.code == 0 and bench.calls == [] and stats(bench.run) == spent
    assert "8 articles" in preview.out and f"{round(len(pilot) * 8 / 3)} kept items" in preview.out

    outcome = build(8, articles_per_shard=3)
    assert len(bench.asked("write")) == 2 * 5 and pilot < {item.id for item in bench.items}
    assert "Funnel" in outcome.out and "turn 1 of 1" in outcome.err and len(stats(bench.run)["earlier"]) == 1
    streamed = [item.model_dump(exclude={"source_format"}) for item in bench.items]
    bench.folder = tmp_path / "again"
    bench.folder.mkdir()
    bench.build(8)
    assert [item.model_dump(exclude={"source_format"}) for item in bench.items] == streamed


def test_models_take_turns_on_one_gpu_and_each_process_ends_before_the_next_loads(bench, build):
    models = {name: bench.model(name, gpus=1, cpus=2) for name in ("writer", "first", "second", "third")}
    outcome = build(2, models=models)
    assert outcome.code == 0 and "turn 4 of 4" in outcome.err
    assert [(call["model"], call["running"]) for call in bench.asked("load")] == [(name, []) for name in models]


def test_a_gpu_that_is_not_there_is_refused_with_the_other_faults(bench, build):
    api = {"model": "m", "engine": "openai", "base_url": "http://127.0.0.1:9", "api_key_env": "NO_SUCH_KEY"}
    outcome = build(1, models={"first": bench.model("first", gpus=2), "second": api})
    assert outcome.code == 2 and bench.calls == [] and not bench.run.exists()
    assert "models.first needs 2 GPUs" in outcome.err and "NO_SUCH_KEY is not set" in outcome.err


@pytest.mark.slow
def test_a_worker_that_keeps_dying_is_reported(bench, build):
    outcome = build(1, models={"writer": bench.model("writer", engine="tests.scripted:DyingEngine")}, **ALONE)
    assert outcome.code == 1 and "died 3 times" in outcome.err and "Traceback" not in outcome.err
    assert outcome.out == ""


def test_nothing_but_prose_exits_1_with_the_reasons(bench, build):
    prosy = bench.model("writer", engine_args={"says": {"write_A": "Hello.", "write_C": "Hello."}})
    outcome = build(2, models={"writer": prosy}, **ALONE)
    assert outcome.code == 1 and "no item was kept (4 unparsed)" in outcome.err


def test_evaluate_scores_each_model_by_its_own_replies(bench, epiqal, tmp_path):
    bench.build(5)
    models = {
        "says-a": bench.model("says-a", engine_args={"says": {"answer": "Answer: A"}}),
        "says-b": bench.model("says-b", engine_args={"says": {"answer": "Answer: B"}}),
    }
    config = bench.config_file(models=models, evaluation={"models": ["first", "says-a"]})
    out = tmp_path / "evaluation"
    assert epiqal("evaluate", bench.run, "--config", config, "--out", out).code == 0
    bench.log.unlink()
    assert epiqal("evaluate", bench.run, "--config", config, "--out", out, "--model", "says-b").code == 0
    calls = scripted.read_log(bench.log)
    assert {call["model"] for call in calls} == {"says-b"}

    scores = json.loads(epiqal("score", bench.run, out / "predictions.jsonl", "--json").out)
    assert scores == json.loads((out / "scores.json").read_text()) and len(scores) == 3 * 2 * 2
    for row in scores:
        items = [item for item in bench.items if item.subset == row["subset"]]
        right = [row["model"] == "first" or item.answer == ["ab".index(row["model"][-1])] for item in items]
        assert (row["n"], row["em"]) == (len(items), sum(right) / len(items))
    for item in bench.items:
        prompts = [call["prompt"] for call in calls if item.question in call.get("prompt", "")]
        assert [DISCUSSION_MARKER in prompt for prompt in prompts] == [item.subset != "C"] * 2


@pytest.mark.model
def test_a_real_model_checks_and_answers_and_an_oversized_article_costs_only_itself(bench, build, epiqal, tmp_path):
    small = {"model": CHAT, "engine": "transformers", "context_tokens": 1500, "reply_tokens": {"chain_of_thought": 100}}
    changes = {
        "models": {"small": small},
        "subsets": ["A"],
        "max_document_tokens": 350,
        "options": {"spare_correct": 0, "spare_distractors": 0, "balance_length": False},
        "checking": {
            "models": ["small", "first", "second"],
            "check": "blind",
            "reject_below": 0.5,
            "accept_above": 0.5,
        },
    }
    assert build(2, **changes).code == 0
    used = stats(bench.run)["models"]["small"]
    assert (used["loads"], used["requests"], used["generated_tokens"]) == (1, 8, 8 * 3)
    assert used["cached_tokens"] > used["prompt_tokens"] / 2

    oversized = bench.items[0].model_copy(update={"id": "long", "article_id": "long", "document": "word " * 2000})
    (tmp_path / "items.jsonl").write_text("".join(item.model_dump_json() + "\n" for item in [*bench.items, oversized]))
    out = tmp_path / "evaluation"
    outcome = epiqal(
        "evaluate", tmp_path / "items.jsonl", "--config", bench.config_file(**changes), "--out", out, "--model", "small"
    )
    assert outcome.code == 0
    assert [(row["n"], row["counts"]["too_long"]) for row in json.loads((out / "scores.json").read_text())] == [
        (2, 1)
    ] * 2
    replies = [row for row in map(json.loads, (out / "predictions.jsonl").open()) if row["id"] != "long"]
    assert all(row["reply"].startswith("Reasoning: " if row["cot"] else "Answer: ") for row in replies)
