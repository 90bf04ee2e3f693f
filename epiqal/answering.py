"""Put an item to a model. Evaluation and the difficulty pool ask in the same words."""

from collections.abc import Sequence
from dataclasses import dataclass

from epiqal.asking import Asker, Failure
from epiqal.evaluator import Judgement, judge
from epiqal.examples import Example
from epiqal.parsing import LETTERS, BadReply, parse_answer
from epiqal.prompting import Prompts
from epiqal.records import Status
from epiqal.waves import Stage


@dataclass(frozen=True)
class Answer:
    status: Status
    chosen: list[int] | None = None
    reply: str = ""  # or why there is none
    marks: tuple[str, ...] = ()  # how the run departed from the protocol


def answer_pattern(option_count: int, *, chain_of_thought: bool) -> str:
    """None, or letters in order. With chain of thought, some reasoning has to come first."""
    letters = LETTERS[:option_count]
    lists = [first + "".join(f"(, {later})?" for later in letters[place + 1 :]) for place, first in enumerate(letters)]
    # A full stop or a line end may close the list. Denied those, a model that means to stop takes the comma.
    final = rf"Answer: (None|{'|'.join(lists)})[.\n]?"
    return rf"Reasoning: [^\n]{{40}}[^\n]*\n([^\n]*\n)*{final}" if chain_of_thought else final


def answer_prompt(
    prompts: Prompts,
    document: str,
    question: str,
    options: list[str],
    *,
    chain_of_thought: bool = False,
    examples: Sequence[Example] = (),
) -> str:
    return prompts.render(
        "answer", document, question=question, options=options, chain_of_thought=chain_of_thought, examples=examples
    )


def answer(
    asker: Asker,
    item_id: str,
    document: str,
    question: str,
    options: list[str],
    *,
    chain_of_thought: bool = False,
    examples: Sequence[Example] = (),
) -> Stage[Answer]:
    """A tested model gets one try: a second would hide how often it fails to answer."""
    if asker.model.is_evaluator:
        return _from_judgement((yield from judge(asker.model, document, question, options)))
    spec = asker.model.spec
    prompt = answer_prompt(
        asker.prompts, document, question, options, chain_of_thought=chain_of_thought, examples=examples
    )
    request = asker.request(
        prompt,
        spec.reply_tokens.chain_of_thought if chain_of_thought else spec.reply_tokens.answer,
        asker.config.evaluation.temperature,
        (item_id, "answer"),
        pattern=answer_pattern(len(options), chain_of_thought=chain_of_thought),
    )
    (reply,) = yield [request]
    if reply.failure:
        return Answer(reply.failure, reply=reply.detail)
    marks = (*(["thinks"] if spec.thinks else []), *(f"refused {setting}" for setting in reply.refused))
    (sample,) = reply.samples
    try:
        chosen = parse_answer(sample, len(options))
    except BadReply as error:
        return Answer(error.status, reply=sample.text, marks=marks)
    return Answer("answered" if chosen else "abstained", chosen, sample.text, marks)


def _from_judgement(judged: Judgement | Failure) -> Answer:
    if isinstance(judged, Failure):
        return Answer("too_long" if judged.reason == "too_long" else "failed", reply=judged.detail)
    said = ", ".join(f"{letter} {chance:.3f}" for letter, chance in zip(LETTERS, judged.probabilities, strict=False))
    marks = ("evaluator", *(["read passages"] if judged.reduced else []))
    return Answer("answered" if judged.answer else "abstained", judged.answer, said, marks)
