"""Run an exported task in the real lm-eval or Inspect, on fixed replies, where epiqal cannot be imported.

Usage: harnesses.py {lm-eval,inspect} FOLDER REPLIES RESULTS. REPLIES maps each prompt to a reply and its stop reason.
"""

import json
import sys
from pathlib import Path


def with_lm_eval(folder, replies):
    import lm_eval
    from lm_eval.api.model import LM
    from lm_eval.tasks import TaskManager

    class Scripted(LM):
        loglikelihood = loglikelihood_rolling = None

        def generate_until(self, requests):
            assert all(request.args[1]["until"] == [] for request in requests)
            return [replies[request.args[0]][0] for request in requests]

    manager = TaskManager(include_path=folder, include_defaults=False)
    found = lm_eval.simple_evaluate(Scripted(), tasks=["epiqal", "epiqal_cot"], task_manager=manager, bootstrap_iters=0)
    return {task: [row["sample_len"], row["f1,none"], row["em,none"]] for task, row in found["results"].items()}


def with_inspect(folder, replies):
    import inspect_ai
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    def reply(messages, *_):
        (message,) = messages
        text, stop_reason = replies[message.text]
        output = ModelOutput.from_content("mockllm", text, stop_reason=stop_reason)
        output.usage = ModelUsage()  # or Inspect downloads a tokenizer to count with
        return output

    model = get_model("mockllm/model", custom_outputs=reply)
    found = {}
    for log in inspect_ai.eval(f"{folder}/epiqal_task.py", model=model, display="none", log_dir="logs"):
        assert log.status == "success", log.error
        scores = {score.name: score for score in log.results.scores}
        found[log.eval.task] = [scores["f1"].scored_samples, *(scores[n].metrics["mean"].value for n in ("f1", "em"))]
    return found


if __name__ == "__main__":
    sys.modules["epiqal"] = None
    harness, folder, replies, results = sys.argv[1:]
    run = {"lm-eval": with_lm_eval, "inspect": with_inspect}[harness]
    Path(results).write_text(json.dumps(run(folder, json.loads(Path(replies).read_text()))))
