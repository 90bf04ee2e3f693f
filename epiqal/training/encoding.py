"""Turn a lesson into token ids, with the loss on the reply alone."""

from dataclasses import dataclass
from typing import Any, Self

from epiqal.adapter_info import AdapterInfo
from epiqal.answering import answer_prompt
from epiqal.engines.chat import ChatEncoder, common_length
from epiqal.engines.spec import ModelSpec
from epiqal.errors import UserError
from epiqal.evaluator import VERDICTS, evaluator_prompts
from epiqal.hashing import random_of
from epiqal.parsing import LETTERS
from epiqal.passages import reduce_document
from epiqal.prompting import Prompts
from epiqal.training.lessons import Lesson


@dataclass(frozen=True)
class Example:
    """Several prompts and replies in one sequence, which holds what they begin with only once.

    `branches` gives each token's reply number, from 1, or 0 where it is shared. The logits at `places[i]` are to
    give `targets[i]`, with `weights[i]`; the weights at a place add up to 1.
    """

    tokens: list[int]
    branches: list[int]
    places: list[int]
    targets: list[int]
    weights: list[float]

    @classmethod
    def of(cls, prompts: list[list[int]], replies: list[list[dict[int, float]]]) -> Self:
        """Each step of a reply gives weights to tokens. The model goes on from the heaviest."""
        shared = min((common_length(prompts[0][:-1], other[:-1]) for other in prompts[1:]), default=0)
        example = cls(prompts[0][:shared], [0] * shared, [], [], [])
        for branch, (prompt, reply) in enumerate(zip(prompts, replies, strict=True), 1):
            first = len(example.tokens) + len(prompt) - shared - 1
            own = prompt[shared:] + [max(step, key=step.__getitem__) for step in reply[:-1]]
            example.tokens.extend(own)
            example.branches.extend([branch] * len(own))
            for place, step in enumerate(reply, first):
                example.places.extend([place] * len(step))
                example.targets.extend(step)
                example.weights.extend(step.values())
        return example


def passages_of(lesson: Lesson, info: AdapterInfo) -> str:
    return reduce_document(lesson.document, lesson.question, lesson.options, info.document_tokens)


class LessonEncoder:
    def __init__(self, spec: ModelSpec, info: AdapterInfo, seed: int) -> None:
        import transformers

        self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(spec.model, revision=spec.revision)
        self._chat = ChatEncoder(self._tokenizer, spec)
        self._info, self._seed = info, seed
        config = transformers.AutoConfig.from_pretrained(spec.model, revision=spec.revision).get_text_config()
        if getattr(config, "quantization_config", None):
            raise UserError(f"{spec.model} is quantised; train on the checkpoint that it was made from")
        self.context_tokens: int = spec.context_tokens or getattr(config, "max_position_embeddings", 1 << 30)
        self._end = {self._chat.end_of_turn(): 1.0}
        self._verdicts = list(self._chat.single_tokens(VERDICTS) or ())
        if info.task == "evaluator" and not self._verdicts:
            raise UserError(f"{spec.model} cannot be an evaluator: Yes and No are not single tokens for it")

    def encode(self, lesson: Lesson, epochs: int) -> list[Example]:
        """One for each epoch; or none if a reply would not fit the context, since nothing is cut."""
        passages = passages_of(lesson, self._info)
        if self._info.task == "evaluator":
            examples = [self._judging(lesson, passages)] * epochs
        else:
            examples = [self._answering(lesson, passages, epoch) for epoch in range(epochs)]
        fitting = [example for example in examples if example]
        return fitting if len(fitting) == epochs else []

    def _judging(self, lesson: Lesson, passages: str) -> Example | None:
        yes, no = self._verdicts
        replies = [[{yes: label.target, no: 1 - label.target}, self._end] for label in lesson.labels]
        return self._example(evaluator_prompts(self._info, passages, lesson.question, lesson.options), replies)

    def _answering(self, lesson: Lesson, passages: str, epoch: int) -> Example | None:
        order = list(range(len(lesson.options)))
        random_of(self._seed, lesson.id, epoch, "options").shuffle(order)
        options = [lesson.options[place] for place in order]
        letters = [LETTERS[shown] for shown, place in enumerate(order) if place in lesson.answer]
        reply = self._tokenizer.encode(f"Answer: {', '.join(letters) or 'None'}", add_special_tokens=False)
        prompt = answer_prompt(Prompts(self._info.prompts), passages, lesson.question, options)
        return self._example([prompt], [[*({token: 1.0} for token in reply), self._end]])

    def _example(self, texts: list[str], replies: list[list[dict[int, float]]]) -> Example | None:
        prompts = [self._chat.encode(text) for text in texts]
        longest = max(len(prompt) + len(reply) for prompt, reply in zip(prompts, replies, strict=True))
        return Example.of(prompts, replies) if longest <= self.context_tokens else None
