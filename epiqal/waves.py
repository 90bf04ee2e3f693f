"""Run the stages of many articles against one model.

A stage is a generator. It yields a wave of requests, is sent their replies, and in the end returns its records. So it
reads like plain code, knows nothing of engines or caches, and many articles can be in flight at once.
"""

import itertools
import math
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import BaseModel

from epiqal.engines.base import Engine, Reply, Request
from epiqal.engines.loading import Model, load
from epiqal.errors import EpiqalError
from epiqal.reply_cache import ReplyCache
from epiqal.storage import Location

_BYTES_PER_TOKEN = 3.5  # low, for articles full of figures
_TOKENS_BESIDE_AN_ARTICLE = 2000  # the instructions and replies of a wave
Result = TypeVar("Result")
Stage = Generator[list[Request], list[Reply], Result]


def together(stages: Iterable[Stage[Result]]) -> Stage[list[Result]]:
    """Advance several stages in step, so that their requests go out as one wave."""
    sent: dict[int, Any] = {}
    running = dict(enumerate(stages))
    results: dict[int, Result] = {}
    while True:
        waves = {}
        for place, stage in running.items():
            try:
                waves[place] = stage.send(sent.get(place))  # type: ignore[arg-type]  # None starts it
            except StopIteration as stop:
                results[place] = stop.value
        if not waves:
            return [results[place] for place in sorted(results)]
        running = {place: running[place] for place in waves}
        replies = iter((yield [request for wave in waves.values() for request in wave]))
        sent = {place: list(itertools.islice(replies, len(wave))) for place, wave in waves.items()}


class Usage(BaseModel):
    loads: int = 0
    requests: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    generated_tokens: int = 0
    seconds: float = 0
    load_seconds: float = 0  # part of `seconds`
    failed: int = 0
    too_long: int = 0
    truncated: int = 0
    refused: list[str] = []

    def __add__(self, other: "Usage") -> "Usage":
        sums = {name: value + getattr(other, name) for name, value in self}
        return Usage(**sums | {"refused": sorted(set(sums["refused"]))})

    def count(self, reply: Reply) -> None:
        self.requests += 1
        self.prompt_tokens += reply.prompt_tokens
        self.cached_tokens += reply.cached_tokens
        self.generated_tokens += reply.generated_tokens
        self.failed += reply.failure == "failed"
        self.too_long += reply.failure == "too_long"
        self.truncated += any(sample.finish == "length" for sample in reply.samples)
        self.refused += reply.refused


@dataclass
class _Flight:
    """An article that is being worked on."""

    place: int
    stage: Stage[Any]
    cache: ReplyCache
    wave: list[Request] = field(default_factory=list)
    replies: dict[str, Reply] = field(default_factory=dict)
    unsent: list[Request] = field(default_factory=list)
    unsaved: list[tuple[Request, Reply]] = field(default_factory=list)
    awaited: int = 0
    prefilled: bool = False
    tokens: float = 0  # of KV cache, at a guess


class Runner:
    """One model, loaded at the first request that the cache cannot answer. With no `replies`, nothing is stored."""

    def __init__(
        self, model: Model, replies: Location | None, report: Callable[[Usage], object] = lambda usage: None
    ) -> None:
        self.model = model
        self._replies = replies
        self._report = report
        self._engine: Engine | None = None
        self._tickets = itertools.count()
        self._sent: dict[int, tuple[_Flight, Request]] = {}

    def run(self, stages: Sequence[tuple[str, Stage[Result]]]) -> list[Result]:
        """Run each article's stage to its end. `stages` pairs an article's id with its stage."""
        results: dict[int, Result] = {}
        waiting = list(enumerate(stages))[::-1]
        next_up: _Flight | None = None
        try:
            while len(results) < len(stages):
                if waiting and next_up is None:
                    place, (article_id, stage) = waiting.pop()
                    next_up = _Flight(place, stage, ReplyCache(self._replies, self.model, article_id))
                    next_up = next_up if self._advance(next_up, results) else None
                elif next_up and self._has_room(next_up):
                    self._send(next_up)
                    next_up = None
                else:
                    self._collect(results)
        finally:
            for flight, _ in self._sent.values():
                self._save(flight)
            self._sent.clear()
        return [results[place] for place in range(len(stages))]

    def close(self) -> None:
        engine, self._engine = self._engine, None
        if engine is not None:
            engine.close()

    def _has_room(self, flight: _Flight) -> bool:
        """As many articles as the KV cache holds. With one more, each would push out another's prefix."""
        flying = {other.place: other.tokens for other, _ in self._sent.values()}
        room = getattr(self.engine(), "cache_tokens", math.inf) - sum(flying.values())
        return not flying or (len(flying) < self.model.spec.article_window and flight.tokens <= room)

    def _advance(self, flight: _Flight, results: dict[int, Any], *, started: bool = False) -> bool:
        """Step the stage until it ends, or needs the model: then the answer is true."""
        while not flight.unsent:
            replies = [flight.replies[request.key] for request in flight.wave]
            try:
                flight.wave = flight.stage.send(replies) if started else next(flight.stage)
            except StopIteration as stop:
                results[flight.place] = stop.value
                return False
            started = True
            flight.replies = {}
            for key, request in {request.key: request for request in flight.wave}.items():
                if (reply := flight.cache.get(request)) is None:
                    flight.unsent.append(request)
                else:
                    flight.replies[key] = reply
        flight.unsent.sort(key=lambda request: -len(request.prompt))
        size = len(flight.unsent[0].prompt.encode(errors="replace")) / _BYTES_PER_TOKEN + _TOKENS_BESIDE_AN_ARTICLE
        flight.tokens = max(flight.tokens, size)
        return True

    def _send(self, flight: _Flight) -> None:
        """An article's longest request goes alone at first, so that the rest find its prefix already computed.

        The transformers engine reads a batch's prompts in turn, and needs no such help.
        """
        engine = self.engine()
        count = len(flight.unsent) if flight.prefilled or self.model.spec.engine == "transformers" else 1
        going, flight.unsent = flight.unsent[:count], flight.unsent[count:]
        for request in going:
            ticket = next(self._tickets)
            self._sent[ticket] = (flight, request)
            flight.awaited += 1
            with self._naming_the_model():
                engine.submit(ticket, request)

    def _collect(self, results: dict[int, Any]) -> None:
        started = time.monotonic()
        with self._naming_the_model():
            finished = self.engine().collect()
        usage = Usage(seconds=time.monotonic() - started)
        ready = []
        for ticket, reply in finished:
            flight, request = self._sent.pop(ticket)
            usage.count(reply)
            flight.replies[request.key] = reply
            flight.unsaved.append((request, reply))
            flight.awaited -= 1
            flight.prefilled |= reply.failure != "too_long"
            if not flight.awaited:
                ready.append(flight)
        self._report(usage)
        for flight in ready:
            if not flight.unsent:
                self._save(flight)
            if flight.unsent or self._advance(flight, results, started=True):
                self._send(flight)

    @contextmanager
    def _naming_the_model(self) -> Iterator[None]:
        """An engine's own errors, such as running out of GPU memory, as one message."""
        try:
            yield
        except EpiqalError:
            raise
        except Exception as error:
            raise EpiqalError(f"{self.model.name} failed: {type(error).__name__}: {error}") from error

    def _save(self, flight: _Flight) -> None:
        unsaved, flight.unsaved = flight.unsaved, []
        flight.cache.put(unsaved)

    def engine(self) -> Engine:
        if self._engine is None:
            started = time.monotonic()
            self._engine = load(self.model)
            seconds = time.monotonic() - started
            self._report(Usage(loads=1, seconds=seconds, load_seconds=seconds))
        return self._engine
