"""Tasks for lm-eval and Inspect. Each gets our prompt and our scorer: their stock ones misread a set of answers."""

import json
from collections.abc import Sequence

import yaml
from rapidfuzz.distance import Prefix

from epiqal.answering import answer_prompt
from epiqal.engines.spec import ReplyTokens
from epiqal.export.folder import ExportFolder, export_folder, subset_names, template
from epiqal.export.scorer_source import scorer_source
from epiqal.items import Item
from epiqal.parsing import LETTERS
from epiqal.prompting import Prompts
from epiqal.settings import Evaluation
from epiqal.storage import Location
from epiqal.stored import FORMAT_VERSION

_TEMPERATURE, _BUDGETS = Evaluation().temperature, ReplyTokens()
_FUNCTIONS = "custom_dataset: !function epiqal_task.load\nprocess_results: !function epiqal_task.process_results\n"


def export_lm_eval(items: Sequence[Item], out: Location) -> None:
    with export_folder(out, "lm-eval") as folder:
        names = _write_data(items, folder)
        folder.file("epiqal_task.py").write(f"{scorer_source()}\n\n{template('lm_eval.py.txt')}")
        for name in names:
            for cot in (False, True):
                task = {
                    "task": _task_name(name, cot),
                    "tag": "epiqal_cot" if cot else "epiqal",
                    "dataset_kwargs": {"subset": name, "cot": cot},
                    "test_split": "test",
                    "output_type": "generate_until",
                    "doc_to_text": "prompt",
                    "doc_to_target": "target",
                    "generation_kwargs": {
                        "until": [],  # the default stops at the first blank line
                        "do_sample": True,
                        "temperature": _TEMPERATURE,
                        "max_gen_toks": _BUDGETS.chain_of_thought if cot else _BUDGETS.answer,
                    },
                    "metric_list": [
                        {"metric": metric, "aggregation": "mean", "higher_is_better": metric != "unread"}
                        for metric in ("f1", "em", "unread")
                    ],
                    "metadata": {"version": FORMAT_VERSION},
                }
                folder.file(f"{_task_name(name, cot)}.yaml").write(yaml.safe_dump(task, sort_keys=False) + _FUNCTIONS)


def export_inspect(items: Sequence[Item], out: Location) -> None:
    with export_folder(out, "inspect") as folder:
        tasks = [
            f'@task\ndef {_task_name(name, cot)}():\n    return _task("{name}", cot={cot})\n'
            for name in _write_data(items, folder)
            for cot in (False, True)
        ]
        settings = (
            f"FORMAT_VERSION, TEMPERATURE = {FORMAT_VERSION}, {_TEMPERATURE}\n"
            f"ANSWER_TOKENS, COT_TOKENS = {_BUDGETS.answer}, {_BUDGETS.chain_of_thought}\n"
        )
        parts = [scorer_source(), settings, template("inspect.py.txt"), *tasks]
        folder.file("epiqal_task.py").write("\n\n".join(parts))


def _task_name(subset: str, cot: bool) -> str:

    return f"epiqal_{subset}" + ("_cot" if cot else "")


def _write_data(items: Sequence[Item], folder: ExportFolder) -> list[str]:
    """The two modes' prompts share their start, so each document is stored once."""
    prompts, names = Prompts.load(), subset_names(item.subset for item in items)
    for subset, name in names.items():
        with folder.file(f"data/{name}.jsonl").writing() as stream:
            for item in (item for item in items if item.subset == subset):
                direct, reasoned = (
                    answer_prompt(prompts, item.document, item.question, item.options, chain_of_thought=cot)
                    for cot in (False, True)
                )
                start = direct[: Prefix.similarity(direct, reasoned)]
                row = item.model_dump(include={"format_version", "id", "fingerprint", "article_id", "answer"}) | {
                    "option_count": len(item.options),
                    "target": "Answer: " + (", ".join(LETTERS[place] for place in sorted(set(item.answer))) or "None"),
                    "prompt_start": start,
                    "prompt_end": direct[len(start) :],
                    "prompt_end_cot": reasoned[len(start) :],
                }
                stream.write(json.dumps(row).encode() + b"\n")
    return list(names.values())
