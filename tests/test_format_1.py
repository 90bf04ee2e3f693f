"""What the first release stored. Every later one has to open it whole."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

import epiqal as api
from epiqal.adapter_info import read_info
from epiqal.engines.loading import Model, pin
from epiqal.engines.spec import ModelSpec
from epiqal.evaluator import evaluator_prompts
from epiqal.reply_cache import ReplyCache
from epiqal.review.queue import ReviewQueue
from epiqal.roles import stored_config
from epiqal.storage import Location
from epiqal.training.lessons import read_lessons

STORED = Path(__file__).parent / "fixtures/format-1"


@pytest.fixture
def run(tmp_path):
    return Location.of(shutil.copytree(STORED / "run", tmp_path / "run"))


def test_a_run_folder_opens_with_its_items_votes_decisions_and_replies(run, epiqal):
    (item,) = api.load_benchmark(run.path)
    assert (item.id, item.answer, item.reviewed.count(True)) == ("study-0001#C1", [0], 1)
    assert item.fingerprint in (run / "benchmark.jsonl").read().decode()
    assert ReviewQueue(run).state("someone").remaining == 1
    labels = [label for lesson in read_lessons("evaluator", run, Counter()) for label in lesson.labels]
    assert len(labels) == 8 and [label.target for label in labels if label.person] == [1]
    writer = pin("writer", stored_config(run).models["writer"])
    assert sum(map(len, ReplyCache(run / "replies", writer, item.article_id)._entries.values())) == 5
    assert epiqal("report", run).code == 0 and item.question in (run / "report.html").read().decode()


def test_an_adapter_keeps_its_prompt_and_its_calibration():
    info = read_info(Location.of(STORED / "adapter"))
    assert Model("judge", ModelSpec(model=info.base_model), "", info).is_evaluator
    assert info.calibration.probability(2) == pytest.approx(0.953032, abs=1e-6)
    assert evaluator_prompts(info, "Text.", "Why?", ["So."]) == [
        "Here is the text of a research article.\n\nText.\n\n---\n\nQuestion: Why?\n\n"
        "Going by the article, is the answer below correct? Reply Yes or No.\n\nProposed answer: So."
    ]


@pytest.mark.model
def test_an_adapters_config_opens_in_peft():
    import peft

    config = peft.LoraConfig.from_pretrained(STORED / "adapter")
    assert (config.r, config.lora_alpha, len(config.target_modules)) == (16, 32, 7)


def raise_version(file):
    file.write(re.sub(r'(format_version"?: ?)1', r"\g<1>2", file.read().decode(), count=1))


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("run.json", "audit"),
        ("benchmark.jsonl", "audit"),
        *((name, "report") for name in ("run.json", "config.yaml", "funnel.json", "stats.json", "provenance.json")),
        ("report-files/.epiqal-export.json", "report"),
    ],
)
def test_a_file_of_a_newer_format_is_refused_by_name(run, epiqal, name, command):
    assert epiqal("report", run).code == 0
    raise_version(run / name)
    outcome = epiqal(command, run)
    assert outcome.code == 2 and name in outcome.err and "format 2 is newer" in " ".join(outcome.err.split())
