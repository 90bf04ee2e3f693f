"""The scripted model behind a server that a test can stall or take away, and that counts what it is asked twice."""

import json
import shutil
import time
from contextlib import contextmanager
from dataclasses import dataclass, field

from tests import scripted
from tests.servers import Server, completion, serving
from tests.workbench import Workbench

LARGEST_WAVE = 16  # requests: eight distractors of each of an article's two items


@dataclass
class Gate:
    bench: Workbench
    server: Server = field(default_factory=Server)
    limit: float = float("inf")
    hangs_up: bool = False
    answered: list = field(default_factory=list)

    def respond(self, call):
        while len(self.server.calls) > self.limit:
            if self.hangs_up:
                return None
            time.sleep(0.02)
        self.answered.append(json.dumps(call.body))
        return completion(*[scripted.reply_to(call.body["messages"][0]["content"])] * call.body.get("n", 1))

    def changes(self, **spec):
        remote = {"model": "m", "engine": "openai", "base_url": self.server.url, "articles_in_flight": 1} | spec
        return {"models": {"writer": remote}, "checking": {"models": ["writer"]}}

    def build(self, articles, **spec):
        self.bench.build(scripted.as_ingested(articles), **self.changes(**spec))
        return (self.bench.run / "benchmark.jsonl").read_bytes()

    def unbroken(self, articles):
        """The benchmark of a build with no fault, of which nothing is then left."""
        built = self.build(articles)
        shutil.rmtree(self.bench.run)
        self.answered.clear()
        return built

    def close_after(self, calls, *, hang_up=False):
        self.limit, self.hangs_up = len(self.server.calls) + calls, hang_up

    def open(self):
        self.limit = float("inf")

    def wait_until_stalled(self, process):
        while len(self.server.calls) <= self.limit:
            assert process.poll() is None
            time.sleep(0.02)

    def repeated(self):
        return len(self.answered) - len(set(self.answered))


@contextmanager
def gated_model(bench):
    gate = Gate(bench)
    with serving(gate.respond) as gate.server:
        try:
            yield gate
        finally:
            gate.open()
