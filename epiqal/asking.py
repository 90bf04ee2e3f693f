"""Put a question to one model, within its budgets, and ask again when the reply cannot be used."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from epiqal.engines.base import Request, Sample
from epiqal.engines.loading import Model
from epiqal.hashing import seed_of
from epiqal.parsing import BadReply
from epiqal.prompting import Prompts
from epiqal.settings import Config
from epiqal.waves import Stage

Value = TypeVar("Value")
CHOICE_TOKENS = 8  # a local engine needs one; a server that cannot be constrained may add markup


@dataclass(frozen=True)
class Failure:
    reason: str
    detail: str


@dataclass(frozen=True)
class Asker:
    """What a stage needs to call its model."""

    config: Config
    prompts: Prompts
    model: Model

    def request(self, prompt: str, budget: int, temperature: float, seed: tuple[object, ...], **form: Any) -> Request:
        """A model that thinks is left unconstrained, and is read by its final line."""
        spec = self.model.spec
        if spec.thinks:
            budget += spec.reply_tokens.thinking
            form = {key: value for key, value in form.items() if key not in ("schema", "choices", "pattern")}
        return Request(
            prompt,
            budget,
            temperature=temperature if spec.temperature is None else spec.temperature,
            top_p=spec.top_p or 1.0,
            seed=seed_of(self.config.seed, *seed),
            **form,
        )

    def ask(self, request: Request, parse: Callable[[Sample], Value]) -> Stage[Value | Failure]:
        (outcome,) = yield from self.sample(request, parse)
        return outcome

    def sample(self, request: Request, parse: Callable[[Sample], Value]) -> Stage[list[Value | Failure]]:
        """`request.n` outcomes. Feedback goes after the prompt, so a retry reads nothing twice."""
        values: list[Value | Failure] = []
        attempt = request
        for number in range(1, self.config.generation.attempts + 1):
            (reply,) = yield [attempt]
            if reply.failure:
                failure = Failure(reply.failure, reply.detail)
                break
            for sample in reply.samples:
                try:
                    values.append(parse(sample))
                except BadReply as error:
                    failure = Failure(error.reason, error.detail)
            if len(values) == request.n:
                return values
            feedback = self.prompts.instruction("retry", problem=failure.detail)
            attempt = replace(
                request,
                prompt=f"{request.prompt}\n\n{feedback}",
                n=request.n - len(values),
                seed=seed_of(request.seed, number),
                # At temperature 0 a model tends to repeat its mistake.
                temperature=request.temperature or (0.5 if self.model.spec.temperature is None else 0),
            )
        return values + [failure] * (request.n - len(values))
