"""`epiqal train` on real Ray Train workers, with a tiny random model."""

import importlib.util
import json
import subprocess
import sys
import threading
import time

import psutil
import pytest
import torch
from safetensors.torch import load_file

from epiqal.engines.loading import Model, pin
from epiqal.engines.spec import ModelSpec
from epiqal.evaluator import judge
from epiqal.waves import Runner
from tests import tiny

pytestmark = pytest.mark.model


def item(*place, correct):
    """The tiny base happens to lean toward "indeed", so here the other options are the ones to learn."""
    return tiny.with_reversed_labels(tiny.item(*place, correct=3 - correct))


ITEMS = [item(article, number, correct=(article + number) % 3) for article in range(20) for number in range(2)]
PLAIN_PEFT = """
import json, sys, peft, torch, transformers
from epiqal.adapter_info import AdapterInfo
from epiqal.evaluator import evaluator_prompts
adapter, row = sys.argv[1], json.loads(sys.argv[2])
info = AdapterInfo.model_validate_json(open(adapter + "/epiqal.json").read())
tokenizer = transformers.AutoTokenizer.from_pretrained(info.base_model)
model = peft.PeftModel.from_pretrained(transformers.AutoModelForCausalLM.from_pretrained(info.base_model), adapter)
for prompt in evaluator_prompts(info, row["document"], row["question"], row["options"]):
    turn = tokenizer.apply_chat_template([{"role": "user", "content": prompt}], add_generation_prompt=True)
    yes, no = model(torch.tensor([turn["input_ids"]])).logits[0, -1, tokenizer.convert_tokens_to_ids(["Yes", "No"])]
    print(info.calibration.probability((yes - no).item()))
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    tiny.write_items(folder / "items.jsonl", ITEMS)
    return folder


@pytest.fixture
def train(cluster, epiqal, tiny_base, folder):
    def run(name, task="evaluator", **settings):
        config = tiny.write_config(folder / "config.yaml", tiny_base, **{"workers": 2} | settings)
        return epiqal("train", task, folder / "items.jsonl", "--config", config, "--out", folder / name)

    return run


@pytest.fixture
def unbroken(train, folder):
    """Trained by the first test that needs it."""
    if not (folder / "unbroken").exists():
        done = train("unbroken")
        assert done.code == 0, done.err
        assert "AUROC" in done.out and "validation loss" in done.err
    return folder / "unbroken"


def stored(adapter):
    return json.loads((adapter / "epiqal.json").read_text())


def weights(adapter):
    return load_file(adapter / "adapter_model.safetensors")


def check_it_learnt(adapter, base):
    """It changes the base's verdicts for the right ones, and a fresh process with plain PEFT agrees with the engine."""
    assert all(tensor.numel() and tensor.abs().sum() > 0 for tensor in weights(adapter).values())
    row = item(77, correct=2)
    spec = ModelSpec(model=str(base), engine="transformers", dtype="float32")
    models = [Model("base", spec, "", tiny.info(base)), pin("tuned", spec.model_copy(update={"adapter": str(adapter)}))]
    (before,), (judged,) = (
        Runner(model, None).run([("", judge(model, row["document"], row["question"], row["options"]))])
        for model in models
    )
    assert before.answer != judged.answer == row["answer"]
    fresh = subprocess.check_output([sys.executable, "-c", PLAIN_PEFT, adapter, json.dumps(row)], text=True)
    assert list(map(float, fresh.split())) == pytest.approx(judged.probabilities, abs=1e-4)


def test_two_workers_train_an_evaluator_under_ddp(unbroken, tiny_base):
    check_it_learnt(unbroken, tiny_base)
    card = (unbroken / "README.md").read_text()
    assert "| AUROC | 18 |" in card and "| agreement with people | 0 | - | - | - |" in card
    assert "| train | 14 | 28 |" in card and str(tiny_base) not in card


@pytest.mark.parametrize("strategy", ["zero3", pytest.param("zero2", marks=pytest.mark.slow)])
def test_deepspeed_takes_the_steps_that_ddp_does(unbroken, train, folder, tiny_base, strategy):
    if not importlib.util.find_spec("deepspeed"):
        pytest.skip("needs the deepspeed extra")
    done = train(strategy, strategy=strategy)
    assert done.code == 0, done.err
    check_it_learnt(folder / strategy, tiny_base)
    ours, theirs = ([each["loss"] for each in stored(side)["validations"]] for side in (folder / strategy, unbroken))
    assert ours == pytest.approx(theirs, rel=0.01)


def kill_a_worker_after_a_checkpoint(out, killed):
    """A checkpoint counts once Ray Train has listed it, which is some time after it is written."""
    deadline, listing = time.monotonic() + 300, "training/checkpoints/*/checkpoint_manager_snapshot.json"
    while not any("validation_loss" in file.read_text() for file in out.glob(listing)) and time.monotonic() < deadline:
        time.sleep(0.02)
    workers = [each for each in psutil.Process().children(recursive=True) if "RayTrainW" in each.name()]
    workers[-1].kill()
    killed.append(workers[-1])


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["ddp", "zero3"])
def test_a_run_with_a_killed_worker_ends_where_an_unbroken_one_does(unbroken, train, folder, strategy):
    if strategy != "ddp":
        pytest.importorskip("deepspeed")
        assert train(strategy, strategy=strategy).code == 0
    out, killed = folder / f"killed-{strategy}", []
    killer = threading.Thread(target=kill_a_worker_after_a_checkpoint, args=(out, killed), daemon=True)
    killer.start()
    done = train(out.name, strategy=strategy)
    assert killed and done.code == 0 and "resuming after step" in done.err, done.err
    torch.testing.assert_close(weights(out), weights(unbroken if strategy == "ddp" else folder / strategy))


@pytest.mark.slow
def test_one_worker_takes_the_steps_that_two_do(unbroken, train, folder):
    assert train("alone", workers=1).code == 0
    alone, two = ([each["loss"] for each in stored(side)["validations"]] for side in (folder / "alone", unbroken))
    assert alone == pytest.approx(two, rel=0.01)


@pytest.mark.slow
def test_a_public_model_starts_afresh_in_a_used_folder_and_evaluate_knows_its_articles(
    unbroken, train, folder, epiqal, tiny_base
):
    subprocess.run(["cp", "-r", unbroken, folder / "used"], check=True)
    done = train("used", "public-model", workers=1, epochs=1, merge=True)
    assert done.code == 0 and "resuming" not in done.err and "exact match" in done.out, done.err
    assert [each["step"] for each in stored(folder / "used")["validations"]] == [6]
    assert len(list((folder / "used/training/checkpoints").iterdir())) == 1

    model = {"engine": "transformers", "dtype": "float32", "cpus": 1}
    models = {
        "adapter": model | {"model": str(tiny_base), "adapter": str(folder / "used")},
        "merged": model | {"model": str(folder / "used/merged")},
    }
    config = folder / "evaluation.yaml"
    config.write_text(
        json.dumps({"models": models, "evaluation": {"models": [*models], "chain_of_thought": "without"}})
    )
    done = epiqal("evaluate", folder / "items.jsonl", "--config", config, "--out", folder / "evaluation")
    assert all(f"{name} was trained on the articles of 34 of these 40 items" in done.err for name in models)
    predictions = [json.loads(line) for line in (folder / "evaluation/predictions.jsonl").read_text().splitlines()]
    adapter, merged = ([each["reply"] for each in predictions if each["model"] == name] for name in models)
    assert adapter == merged
    held_out = {json.loads(line)["id"] for line in (folder / "used/training/held-out.jsonl").read_text().splitlines()}
    assert {each["id"] for each in predictions if not each["marks"]} == held_out


def test_what_cannot_be_trained_is_refused_before_any_worker_starts(train, folder, epiqal, tiny_base):
    done = train("many", workers=9)
    assert done.code == 2 and "training.workers is 9" in done.err
    (folder / "mine").mkdir()
    (folder / "mine/README.md").write_text("Mine.")
    assert "README.md would be overwritten" in train("mine").err
    config = tiny.write_config(folder / "config.yaml", tiny_base)
    short = ["--set", "models.tiny.context_tokens=40", "--config", config, "--out", folder / "short"]
    done = epiqal("train", "evaluator", folder / "items.jsonl", *short)
    assert done.code == 2 and "together with its answer" in done.err
