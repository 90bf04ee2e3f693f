"""The evaluator: the probability that each option is correct. Training, serving and builds all ask it here."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from epiqal.adapter_info import AdapterInfo
from epiqal.asking import Failure
from epiqal.engines.base import Request
from epiqal.engines.loading import Model
from epiqal.passages import reduce_document
from epiqal.prompting import Prompts
from epiqal.waves import Stage

VERDICTS = ("Yes", "No")
THRESHOLD = 0.5


@dataclass(frozen=True)
class Judgement:
    probabilities: list[float]
    reduced: bool  # whether it read passages in place of the whole document

    @property
    def answer(self) -> list[int]:
        return [place for place, probability in enumerate(self.probabilities) if probability >= THRESHOLD]


def evaluator_prompts(info: AdapterInfo, passages: str, question: str, options: Sequence[str]) -> list[str]:
    """They differ only at their ends, so the document is read once for all of them."""
    prompts = Prompts(info.prompts)
    return [prompts.render("evaluator", passages, question=question, option=option) for option in options]


def log_odds(info: AdapterInfo, passages: str, question: str, options: Sequence[str]) -> Stage[list[float] | Failure]:
    prompts = evaluator_prompts(info, passages, question, options)
    replies = yield [Request(prompt, 1, choices=VERDICTS, logprobs=True) for prompt in prompts]
    found = []
    for reply in replies:
        if reply.failure:
            return Failure(reply.failure, reply.detail)
        logprobs = reply.samples[0].logprobs or {}
        if not logprobs.keys() >= set(VERDICTS):
            return Failure("failed", "the engine gave no log-probabilities of Yes and No")
        found.append(logprobs["Yes"] - logprobs["No"])
    return found


def judge(model: Model, document: str, question: str, options: Sequence[str]) -> Stage[Judgement | Failure]:
    """`model` is an evaluator: an adapter that is loaded here, or an endpoint."""
    if model.spec.engine == "evaluator":
        (reply,) = yield [Request(json.dumps({"document": document, "question": question, "options": options}), 1)]
        return Failure(reply.failure, reply.detail) if reply.failure else Judgement(**json.loads(reply.samples[0].text))
    assert model.info is not None
    passages = reduce_document(document, question, options, model.info.document_tokens)
    odds = yield from log_odds(model.info, passages, question, options)
    if isinstance(odds, Failure):
        return odds
    return Judgement([model.info.calibration.probability(each) for each in odds], reduced=passages != document)
