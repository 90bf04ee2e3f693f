"""Run the stages of many articles against one model.

A stage is a generator. It yields a wave of requests, is sent their replies, and in the end returns its records. So it
reads like plain code, knows nothing of engines or caches, and many articles can be in flight at once.
"""

import itertools
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import BaseModel

from epiqal.engines.base import Engine, Reply, Request
from epiqal.engines.loading import Model, load
from epiqal.errors import EpiqalError
from epiqal.reply_cache import ReplyCache, request_key
from epiqal.storage import Location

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
        try:
            while len(results) < len(stages):
                in_flight = len(stages) - len(results) - len(waiting)
                if waiting and in_flight < self.model.spec.article_window:
                    place, (article_id, stage) = waiting.pop()
                    self._advance(_Flight(place, stage, ReplyCache(self._replies, self.model, article_id)), results)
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

    def _advance(self, flight: _Flight, results: dict[int, Any], *, started: bool = False) -> None:
        """Step the stage until it ends or needs the model."""
        while not flight.unsent:
            replies = [flight.replies[request_key(request)] for request in flight.wave]
            try:
                flight.wave = flight.stage.send(replies) if started else next(flight.stage)
            except StopIteration as stop:
                results[flight.place] = stop.value
                return
            started = True
            flight.replies = {}
            for key, request in {request_key(request): request for request in flight.wave}.items():
                if (reply := flight.cache.get(request)) is None:
                    flight.unsent.append(request)
                else:
                    flight.replies[key] = reply
        self._send(flight)

    def _send(self, flight: _Flight) -> None:
        """An article's longest request goes alone at first, so that the rest find its prefix already computed.

        The transformers engine reads a batch's prompts in turn, and needs no such help.
        """
        engine = self.engine()
        flight.unsent.sort(key=lambda request: -len(request.prompt))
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
            flight.replies[request_key(request)] = reply
            flight.unsaved.append((request, reply))
            flight.awaited -= 1
            flight.prefilled |= reply.failure != "too_long"
            if not flight.awaited:
                ready.append(flight)
        self._report(usage)
        for flight in ready:
            if flight.unsent:
                self._send(flight)
            else:
                self._save(flight)
                self._advance(flight, results, started=True)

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
