"""A randomly initialised chat model that is made in a second with no download, and items that it can learn.

An option is correct if it ends in "indeed", which is repeated so that a random model notices it within a few steps.
"""

import json

from epiqal.hashing import random_of
from tests.scripted import made_up

# Like Gemma's, it refuses a system turn.
TEMPLATE = (
    "{% for turn in messages %}{% if turn.role == 'system' %}{{ raise_exception('no system role') }}{% endif %}"
    "<|start|>{{ turn.role }}\n{{ turn.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)


def make_model(folder, kind="llama", **changes):
    import tokenizers
    import torch
    import transformers

    from epiqal.prompting import Prompts

    core = tokenizers.Tokenizer(tokenizers.models.BPE())
    core.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=1000,
        special_tokens=["<|eot|>", "<|start|>", "<|end|>"],
        initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    sources = Prompts.load().sources
    texts = [sources["answer.j2"], sources["evaluator.j2"], sources["preamble.j2"], "Yes", "No", "user", "assistant"]
    core.train_from_iterator([*texts, " indeed never"], trainer)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<|eot|>", chat_template=TEMPLATE)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
    sizes |= {"num_key_value_heads": 2, "head_dim": 16, "vocab_size": len(tokenizer), "initializer_range": 0.1}
    ends = {"eos_token_id": [0, 2], "bos_token_id": None, "pad_token_id": None, "max_position_embeddings": 4096}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **sizes | ends | changes)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def item(article, number=0, *, correct=1, sentences=3):
    random = random_of("tiny", article, number)
    text = random_of("tiny", article)
    endings = ["indeed"] * correct + ["never"] * (3 - correct)
    random.shuffle(endings)
    return {
        "id": f"{article}#{number}",
        "subset": "A",
        "article_id": f"study-{article}",
        "document": " ".join(made_up(text, 4).capitalize() + "." for _ in range(sentences)),
        "question": f"What of {made_up(random, 1)}?",
        "options": [made_up(random, random.randint(1, 2)) + f" {ending}" * 8 for ending in endings],
        "answer": [place for place, ending in enumerate(endings) if ending == "indeed"],
    }


def with_reversed_labels(row):
    return row | {"answer": [place for place in range(3) if place not in row["answer"]]}


def write_items(file, items):
    file.write_text("".join(json.dumps(each) + "\n" for each in items))
    return file


def write_config(file, base, **training):
    """JSON, which is YAML too."""
    settings = {"model": "tiny", "precision": "float32", "epochs": 4, "batch_size": 5, "learning_rate": 0.01}
    models = {"tiny": {"model": str(base), "engine": "transformers", "dtype": "float32"}}
    file.write_text(json.dumps({"models": models, "training": settings | training}))
    return file


def info(base, task="evaluator", document_tokens=200):
    from epiqal.adapter_info import AdapterInfo
    from epiqal.prompting import Prompts

    return AdapterInfo(task=task, base_model=str(base), document_tokens=document_tokens, prompts=Prompts.load().sources)


def lesson(row):
    from epiqal.training.lessons import Label, Lesson

    labels = [Label(target=place in row["answer"]) for place in range(len(row["options"]))]
    return Lesson(**row, keys=[row["article_id"]], article=row["article_id"], labels=labels)


def make_evaluator(folder, base, **changes):
    """An adapter of random weights, for tests that need an evaluator but no training."""
    import peft
    import torch
    import transformers

    torch.manual_seed(1)
    lora = peft.LoraConfig(task_type="CAUSAL_LM", r=4, target_modules="all-linear", init_lora_weights=False)
    peft.get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(base), lora).save_pretrained(folder)
    stored = info(base).model_dump(mode="json") | {"calibration": {"slope": 0.7, "intercept": 0.2}} | changes
    (folder / "epiqal.json").write_text(json.dumps(stored))
    return folder
