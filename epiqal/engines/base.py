"""What every engine takes and gives."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Protocol

from pydantic import BaseModel

from epiqal.hashing import digest


@dataclass(frozen=True)
class Request:
    """One user turn. There is never a system turn, which some chat templates refuse.

    At most one of `schema`, `choices` and `pattern` constrains the reply. A server may ignore it, so the reply is
    still parsed.
    """

    prompt: str
    max_tokens: int
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int = 0
    n: int = 1
    schema: dict[str, Any] | None = None
    choices: tuple[str, ...] | None = None
    pattern: str | None = None
    logprobs: bool = False

    @cached_property
    def key(self) -> str:
        """Covers all but the reply budget, so that raising the budget redoes only the replies that it had cut off."""
        prompt = hashlib.sha256(self.prompt.encode(errors="surrogatepass")).hexdigest()
        # The schema goes in as text: the order of its fields is the order in which the model writes them.
        return digest(vars(self) | {"prompt": prompt, "max_tokens": None, "schema": repr(self.schema)}, length=32)


class Sample(BaseModel):
    text: str
    finish: Literal["stop", "length"] = "stop"
    logprobs: dict[str, float] | None = None  # before any constraint: of one-token choices, else of the likeliest


class Reply(BaseModel):
    """A request's samples, or why there are none."""

    samples: list[Sample] = []
    failure: Literal["too_long", "failed"] | None = None
    detail: str = ""
    prompt_tokens: int = 0
    cached_tokens: int = 0
    generated_tokens: int = 0
    refused: list[str] = []  # settings that the model would not take

    @classmethod
    def too_long(cls, prompt_tokens: int, request: Request, context_tokens: int) -> "Reply":
        detail = f"{prompt_tokens} prompt and {request.max_tokens} reply tokens exceed the context of {context_tokens}"
        return cls(failure="too_long", detail=detail)


TOP_LOGPROBS = 20


class Engine(Protocol):
    """Requests are queued and collected as they finish, so that one slow reply never leaves a GPU idle.

    An engine that works on many articles at once gives the size of its KV cache as `cache_tokens`.
    """

    def submit(self, ticket: int, request: Request) -> None: ...

    def collect(self) -> list[tuple[int, Reply]]:
        """Wait for at least one queued request. Raises `EpiqalError` when no more can be expected to succeed."""

    def close(self) -> None: ...


def generate(engine: Engine, requests: Sequence[Request]) -> list[Reply]:
    """The replies to `requests`, in order."""
    for ticket, request in enumerate(requests):
        engine.submit(ticket, request)
    replies: dict[int, Reply] = {}
    while len(replies) < len(requests):
        replies.update(engine.collect())
    return [replies[ticket] for ticket in range(len(requests))]
