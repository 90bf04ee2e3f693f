"""The loss and the loop in this process, with no Ray: on the CPU, and on a GPU where there is one."""

import importlib.util
import re
import shutil

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from epiqal.engines.adapters import _is_another_model
from epiqal.engines.base import Request, generate
from epiqal.engines.kv_cache import can_share
from epiqal.engines.loading import load, pin
from epiqal.engines.spec import ModelSpec
from epiqal.errors import UserError
from epiqal.evaluator import evaluator_prompts, judge
from epiqal.settings import Training
from epiqal.training.encoding import Example, LessonEncoder
from epiqal.waves import Runner
from tests import tiny
from tests.servers import free_port
from train.loop import Surroundings, fit
from train.loss import summed_loss
from train.recipe import BEST, HISTORY, History, Recipe

pytestmark = pytest.mark.model
DEVICE = torch.device("cuda", 0) if torch.cuda.is_available() else torch.device("cpu")


def spec_of(base, **changes):
    settings = {"engine": "transformers", "dtype": "float32", "gpus": int(DEVICE.type == "cuda")} | changes
    return ModelSpec(model=str(base), **settings)


@pytest.mark.parametrize(("kind", "changes"), [("llama", {}), ("mistral", {"sliding_window": 4})])
def test_the_loss_of_a_shared_sequence_is_that_of_its_replies_read_apart(tmp_path, kind, changes):
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny.make_model(tmp_path, kind, **changes)).to(DEVICE)
    assert can_share(model) == (kind == "llama")
    prompts = [[5, 6, 7, 8, 9, 10, 11, 12], [5, 6, 7, 8, 9, 20], [5, 6, 7, 8, 9, 30, 31]]
    replies = [[40, 2], [41, 42, 43, 2], [40, 2]]
    expected = 0
    for prompt, reply in zip(prompts, replies, strict=True):
        tokens, labels = (torch.tensor([start + reply], device=DEVICE) for start in (prompt, [-100] * len(prompt)))
        expected += model(input_ids=tokens, labels=labels).loss.item() * len(reply)
    widths = []
    model.lm_head.register_forward_hook(lambda module, given, logits: widths.append(logits.shape[1]))
    example = Example.of(prompts, [[{token: 1.0} for token in reply] for reply in replies])
    assert summed_loss(model, example, DEVICE, can_share=can_share(model)).item() == pytest.approx(expected, rel=1e-4)
    assert example.tokens.count(5) == 1 and widths[0] <= 8


@pytest.fixture(scope="module")
def process_group():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"RANK": 0, "LOCAL_RANK": 0, "WORLD_SIZE": 1, "MASTER_PORT": free_port()}.items():
            patch.setenv(name, str(value))
        patch.setenv("MASTER_ADDR", "127.0.0.1")
        torch.distributed.init_process_group("nccl" if DEVICE.type == "cuda" else "gloo")
        yield
        torch.distributed.destroy_process_group()


def run(base, folder, *, resume_from=None, validate_on=lambda row: row, **changes):
    """Gives the checkpoints, in order."""
    settings = Training(**{"epochs": 4, "batch_size": 4, "learning_rate": 0.01} | changes)
    encoder = LessonEncoder(spec_of(base), tiny.info(base), seed=0)
    examples = [encoder.encode(tiny.lesson(tiny.item(article)), 1)[0] for article in range(16)]
    validation = [encoder.encode(tiny.lesson(validate_on(tiny.item(article))), 1)[0] for article in range(16, 20)]
    kept = []
    around = Surroundings(
        device=DEVICE,
        training=lambda: [examples[start : start + 4] for start in range(0, 16, 4)] * settings.epochs,
        validation=lambda: [validation],
        resume_from=resume_from,
        keep=lambda checkpoint, at: kept.append(shutil.copytree(checkpoint, folder / str(at.step))),
        watch=lambda progress: None,
    )
    fit(Recipe(spec_of(base), settings, seed=0, examples=16), around)
    return kept


def judgement(base, adapter, row, **changes):
    (adapter / "epiqal.json").write_text(tiny.info(base).model_dump_json())
    model = pin("tuned", spec_of(base, adapter=str(adapter), **changes))
    (judged,) = Runner(model, None).run([("", judge(model, row["document"], row["question"], row["options"]))])
    return judged


@pytest.mark.parametrize(
    ("strategy", "precision"),
    [
        ("ddp", "float32"),
        ("ddp", "bfloat16"),
        *(pytest.param(zero, "bfloat16", marks=pytest.mark.slow) for zero in ("zero2", "zero3")),
    ],
)
def test_it_learns_and_a_resumed_run_ends_where_an_unbroken_one_does(
    process_group, tiny_base, tmp_path, strategy, precision
):
    if strategy != "ddp" and not importlib.util.find_spec("deepspeed"):
        pytest.skip("needs the deepspeed extra")
    unbroken = run(tiny_base, tmp_path / "unbroken", strategy=strategy, precision=precision)
    resumed = run(tiny_base, tmp_path / "resumed", resume_from=unbroken[0], strategy=strategy, precision=precision)
    assert [each.name for each in resumed] == ["8", "12", "16"]
    ends = [load_file(side[-1] / BEST / "adapter_model.safetensors") for side in (unbroken, resumed)]
    torch.testing.assert_close(*ends)
    transformers.integrations.deepspeed.unset_hf_deepspeed_config()
    for row in map(tiny.item, range(30, 34)):
        assert judgement(tiny_base, resumed[-1] / BEST, row, dtype=precision).answer == row["answer"]


def test_the_adapter_kept_is_the_best_on_validation_and_not_the_last(process_group, tiny_base, tmp_path):
    kept = run(tiny_base, tmp_path, validate_on=tiny.with_reversed_labels, precision="float32")
    losses = [each.loss for each in History.model_validate_json((kept[-1] / HISTORY).read_text()).validations]
    best = losses.index(min(losses))
    weights = [(each / BEST / "adapter_model.safetensors").read_bytes() for each in kept]
    assert best < len(kept) - 1 and weights[-1] == weights[best]


def test_the_engine_gives_the_log_odds_that_peft_gives(tiny_base, tmp_path):
    import peft

    adapter, row = tiny.make_evaluator(tmp_path, tiny_base), tiny.item(1)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_base)
    model = peft.AutoPeftModelForCausalLM.from_pretrained(adapter).to(DEVICE)
    prompts = evaluator_prompts(tiny.info(tiny_base), row["document"], row["question"], row["options"])
    engine = load(pin("tuned", spec_of(tiny_base, adapter=str(adapter))))
    replies = generate(engine, [Request(prompt, 1, choices=("Yes", "No"), logprobs=True) for prompt in prompts])
    for prompt, reply in zip(prompts, replies, strict=True):
        turn = tokenizer.apply_chat_template([{"role": "user", "content": prompt}], add_generation_prompt=True)
        logprobs = model(input_ids=torch.tensor([turn["input_ids"]], device=DEVICE)).logits[0, -1].log_softmax(-1)
        expected = {word: logprobs[tokenizer.convert_tokens_to_ids(word)].item() for word in ("Yes", "No")}
        assert reply.samples[0].logprobs == pytest.approx(expected, abs=1e-3)
    assert sum(reply.cached_tokens > 50 for reply in replies) == 2


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda weights: {name.replace("layers", "blocks"): each for name, each in weights.items()}, "has no place"),
        (lambda weights: dict(list(weights.items())[2:]), "it lacks"),
        (lambda weights: {name: torch.empty(0) for name in weights}, r"has the shape \(0,\)"),
    ],
    ids=["renamed", "partial", "empty"],
)
def test_an_adapter_that_does_not_fit_is_refused(tiny_base, tmp_path, spoil, message):
    file = tiny.make_evaluator(tmp_path, tiny_base) / "adapter_model.safetensors"
    save_file(spoil({name: each.clone() for name, each in load_file(file).items()}), file)
    with pytest.raises(UserError, match=message):
        load(pin("tuned", spec_of(tiny_base, adapter=str(tmp_path))))


def test_an_adapter_for_a_wider_model_is_refused(tiny_base, tmp_path):
    adapter = tiny.make_evaluator(tmp_path / "adapter", tiny.make_model(tmp_path / "wider", hidden_size=128))
    with pytest.raises(UserError, match="has the shape"):
        load(pin("tuned", spec_of(tiny_base, adapter=str(adapter))))


def test_the_engine_generates_on_this_device_what_plain_generation_does(tiny_base):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_base)
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny_base).to(DEVICE)
    prompts = [f"{tiny.item(1)['document']} {ending}" for ending in ("Why?", "Which of them, and when?")]
    requests = [*(Request(prompt, 12) for prompt in prompts), Request(prompts[0], 20, pattern="Answer: [AB](, C)?\n")]
    *free, constrained = generate(load(pin("base", spec_of(tiny_base))), requests)
    for prompt, reply in zip(prompts, free, strict=True):
        turn = tokenizer.apply_chat_template([{"role": "user", "content": prompt}], add_generation_prompt=True)
        written = model.generate(torch.tensor([turn["input_ids"]], device=DEVICE), max_new_tokens=12, do_sample=False)
        assert reply.samples[0].text == tokenizer.decode(written[0, len(turn["input_ids"]) :], skip_special_tokens=True)
    assert re.fullmatch("Answer: [AB](, C)?\n", constrained.samples[0].text) and constrained.cached_tokens


def test_an_adapter_that_is_replaced_after_it_was_pinned_is_refused(tiny_base, tmp_path):
    model = pin("tuned", spec_of(tiny_base, adapter=str(tiny.make_evaluator(tmp_path, tiny_base))))
    tiny.make_evaluator(tmp_path, tiny_base, calibration={"slope": 2})
    with pytest.raises(UserError, match="has changed since"):
        load(model)


@pytest.mark.parametrize(
    ("model", "another"),
    [("Qwen/Qwen3-8B-AWQ", False), ("mirror/qwen3-8b-FP8-dynamic", False), ("Qwen/Qwen3-8B-Base", True)],
)
def test_a_base_of_the_same_shapes_is_told_by_its_name(model, another):
    assert _is_another_model("Qwen/Qwen3-8B", model) == another
