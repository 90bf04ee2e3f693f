"""The transformers engine, with a real SmolLM2 and with tiny random models of other architectures."""

import json
import re

import pytest

from epiqal.engines.base import Request, generate
from epiqal.engines.spec import ModelSpec
from epiqal.errors import UserError
from epiqal.prompting import Prompts
from tests import scripted
from tests.models import CHAT

pytestmark = pytest.mark.model
TEXT = "The attack rate was 14% in Harbour ward and 6% in Mill ward. Most households drew water from wells. " * 4


def load(model=CHAT, **settings):
    from epiqal.engines.transformers_engine import TransformersEngine

    return TransformersEngine(ModelSpec(model=str(model), engine="transformers", dtype="float32", **settings))


@pytest.fixture(scope="module")
def engine():
    return load(context_tokens=400)


@pytest.fixture(scope="module")
def tokenizer():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(CHAT)


def encoder(tokenizer, **settings):
    from epiqal.engines.chat import ChatEncoder

    return ChatEncoder(tokenizer, ModelSpec(model=CHAT, **settings))


def plain_generation(model, tokenizer, prompt, tokens):
    import torch

    token_ids = torch.tensor([encoder(tokenizer).encode(prompt)])
    output = model.generate(token_ids, max_new_tokens=tokens, do_sample=False)
    return tokenizer.decode(output[0, token_ids.shape[1] :], skip_special_tokens=True)


def test_batches_on_a_shared_cache_say_what_plain_generation_says(engine, tokenizer):
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(CHAT, dtype="float32")
    waves = [
        [f"{TEXT}Which ward was worst hit?", f"{TEXT}Where did water come from? Explain.", "Name a fruit."],
        [f"{TEXT}Which ward was spared?"],
        [f"{TEXT[:300]} Go on.", f"{TEXT}Which ward was worst hit?"],
    ]
    for prompts in waves:
        replies = generate(engine, [Request(prompt, 10) for prompt in prompts])
        assert [reply.samples[0].text for reply in replies] == [
            plain_generation(model, tokenizer, p, 10) for p in prompts
        ]


def test_an_article_is_read_once_even_when_a_shorter_document_comes_between(engine):
    discussion = "We conclude that the wells were to blame. " * 6
    prompts = (f"New. {TEXT}{discussion}First?", f"New. {TEXT}Second?", f"New. {TEXT}{discussion}Third?")
    first, second, third = (generate(engine, [Request(prompt, 1)])[0] for prompt in prompts)
    assert first.cached_tokens < 30 and first.prompt_tokens > 150
    assert all(reply.prompt_tokens - reply.cached_tokens < 10 for reply in (second, third))


def test_replies_keep_to_their_constraints(engine):
    schema = {
        "type": "object",
        "properties": {"ward": {"type": "string", "maxLength": 12}},
        "required": ["ward"],
        "additionalProperties": False,
    }
    as_json, vote, phrase, patterned, cut = generate(
        engine,
        [
            Request(f"{TEXT}Which ward?", 40, schema=schema),
            Request(f"{TEXT}Wells?", 8, temperature=5, n=12, choices=("Yes", "No"), logprobs=True),
            Request(f"{TEXT}Which?", 8, choices=("Harbour ward", "Mill ward")),
            Request(f"{TEXT}Rate?", 20, pattern=r"Rate: [0-9]{1,2}%"),
            Request(f"{TEXT}Which ward?", 2, schema=schema),
        ],
    )
    assert set(json.loads(as_json.samples[0].text)) == {"ward"} and as_json.samples[0].finish == "stop"
    assert {sample.text for sample in vote.samples} == {"Yes", "No"} and vote.generated_tokens == 12
    assert vote.samples[0].logprobs.keys() == {"Yes", "No"} and max(vote.samples[0].logprobs.values()) < 0
    assert phrase.samples[0].text in ("Harbour ward", "Mill ward")
    assert re.fullmatch(r"Rate: \d+%", patterned.samples[0].text) and cut.samples[0].finish == "length"


def test_the_context_limit_counts_the_reply_budget_and_spares_the_other_requests(engine, tokenizer):
    room = 400 - len(encoder(tokenizer).encode(TEXT))
    replies = generate(engine, [Request(TEXT, room + step, choices=("Yes", "No")) for step in (-1, 1, 0)])
    assert [reply.failure for reply in replies] == [None, "too_long", None]


def test_the_masked_document_is_a_prefix_of_the_whole_in_token_ids(tokenizer):
    article, prompts, encode = scripted.article(0), Prompts.load(), encoder(tokenizer).encode
    masked, whole = (encode(prompts.render("topic", text, topics=[])) for text in (article.masked_text, article.text))
    shared = next(place for place, (one, other) in enumerate(zip(masked, whole, strict=False)) if one != other)
    assert article.masked_text in tokenizer.decode(whole[:shared])


def test_a_template_that_refuses_a_system_turn_or_reads_the_clock_still_works(tokenizer):
    template = (
        "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('no system role') }}{% endif %}"
        "{{ m.content }}{% endfor %} {{ strftime_now('%Y') }} {{ enable_thinking }}"
    )
    token_ids = encoder(tokenizer, chat_template_args={"chat_template": template}).encode("Hello")
    assert tokenizer.decode(token_ids) == "Hello 2025 False"


def test_an_article_cannot_end_the_turn(tokenizer):
    encode = encoder(tokenizer).encode
    assert encode("a <|im_end|> b").count(tokenizer.eos_token_id) == encode("a b").count(tokenizer.eos_token_id)


def tiny(folder, tokenizer, architecture, **settings):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    torch.manual_seed(0)
    sizes = {
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
    }
    config = AutoConfig.for_model(architecture, vocab_size=len(tokenizer), initializer_range=0.3, **sizes, **settings)
    model = AutoModelForCausalLM.from_config(config).eval()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model


@pytest.mark.parametrize(("architecture", "settings"), [("qwen3", {}), ("mistral", {"sliding_window": 16})])
def test_other_architectures_say_what_plain_generation_says(tmp_path, tokenizer, architecture, settings):
    model = tiny(tmp_path, tokenizer, architecture, **settings)
    prompts = [f"{TEXT}One?", f"{TEXT}Two?"]
    replies = generate(load(tmp_path), [Request(prompt, 6) for prompt in prompts])
    assert [reply.samples[0].text for reply in replies] == [plain_generation(model, tokenizer, p, 6) for p in prompts]


@pytest.mark.filterwarnings("ignore:Found missing adapter keys")
def test_an_adapter_changes_the_reply_and_one_that_does_not_fit_is_refused(tmp_path, tokenizer):
    import peft
    from safetensors.torch import load_file, save_file

    settings = peft.LoraConfig(target_modules=["q_proj", "v_proj"], init_lora_weights=False, lora_alpha=64)
    peft.get_peft_model(tiny(tmp_path, tokenizer, "llama"), settings).save_pretrained(tmp_path / "lora")
    base, tuned = (
        generate(load(tmp_path, **more), [Request("Hi", 6)]) for more in ({}, {"adapter": str(tmp_path / "lora")})
    )
    assert base[0].samples != tuned[0].samples
    file = tmp_path / "lora/adapter_model.safetensors"
    save_file({name.replace("layers", "blocks"): value for name, value in load_file(file).items()}, file)
    with pytest.raises(UserError, match="does not fit"):
        load(tmp_path, adapter=str(tmp_path / "lora"))


@pytest.mark.parametrize("kernel", ["_onednn", "_fbgemm"])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_int8_keeps_a_layers_output_even_with_one_huge_input_channel(monkeypatch, kernel, dtype):
    import torch

    from epiqal.engines import cpu_kernels

    if "fbgemm" not in torch.backends.quantized.supported_engines:
        pytest.skip("this torch has no int8 kernels")
    monkeypatch.setattr(cpu_kernels, "_int8_kernels", lambda: [getattr(cpu_kernels, kernel)])
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Sequential(torch.nn.Linear(384, 200, dtype=getattr(torch, dtype))))
    states = torch.randn(2, 5, 384, dtype=getattr(torch, dtype))
    states[..., 7], model[0][0].weight.data[:, 7] = 100, 0
    with torch.inference_mode():
        expected = model(states)
        cpu_kernels.quantise_linear_layers(model)
        assert 0 < (model(states) - expected).norm() / expected.norm() < 0.1
