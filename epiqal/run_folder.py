"""A build's or an evaluation's folder: its version, its lease, its pinned models and its costs."""

import os
import socket
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Literal

import psutil
from pydantic import BaseModel

from epiqal.config import config_error, dump_config
from epiqal.engines.loading import Model, pin
from epiqal.errors import UserError
from epiqal.settings import Config
from epiqal.storage import Location
from epiqal.stored import FORMAT_VERSION, read_stored, write_stored
from epiqal.waves import Usage

LEASE_SECONDS = 60
Kind = Literal["build", "evaluation", "audit", "training"]
# What a run replaces or deletes, and so must not find in a folder that is not yet ours.
_OF_ANY_RUN = {"tables", "config.yaml", "stats.json", "lease.json", "benchmark.jsonl", "run.json"}
_OF_AN_EVALUATION = {"items.jsonl", "predictions", "predictions.jsonl", "protocols", "scores.json"}
_OF_ITS_KIND: dict[Kind, set[str]] = {
    "build": {"corpus", "dropped.jsonl", "held.jsonl", "waiting.jsonl", "funnel.json", "audit.json", "provenance.json"},
    "evaluation": _OF_AN_EVALUATION,
    "audit": _OF_AN_EVALUATION,
    "training": {"checkpoints", "held-out.jsonl"},
}
_MARKER_OPENING = b'{\n  "format_version"'


class _Marker(BaseModel):
    format_version: int = FORMAT_VERSION
    kind: str = ""
    revisions: dict[str, str] = {}


class _Lease(BaseModel):
    holder: str
    host: str
    pid: int
    started: float
    heartbeat: float

    def is_live(self) -> bool:
        if self.host == socket.gethostname():
            try:
                process = psutil.Process(self.pid)
                # Process ids are reused, so the start time has to match too.
                if process.status() == psutil.STATUS_ZOMBIE or abs(process.create_time() - self.started) > 2:
                    return False
            except psutil.NoSuchProcess:
                return False
        return time.time() - self.heartbeat < LEASE_SECONDS


class Invocation(BaseModel):
    finished: bool = False
    articles: int = 0
    items: dict[str, int] = {}
    models: dict[str, Usage] = {}


class Stats(Invocation):
    format_version: int = FORMAT_VERSION
    earlier: list[Invocation] = []


@dataclass(frozen=True)
class RunFolder:
    root: Location
    kind: Kind

    @property
    def replies(self) -> Location:
        return self.root / "replies"

    @property
    def tables(self) -> Location:
        return self.root / "tables"

    def shard(self, table: str, number: int) -> Location:
        return self.tables / table / f"{number:05}.parquet"

    def _marker(self) -> _Marker:
        return read_stored(self.root / "run.json", _Marker) or _Marker(kind=self.kind)

    def _is_marked(self) -> bool:
        """A marker that was cut short counts. Another program's log of the same name does not."""
        file = self.root / "run.json"
        if read_stored(file, _Marker):
            return True
        return file.is_file() and _MARKER_OPENING.startswith(file.read()[: len(_MARKER_OPENING)])

    def check(self) -> None:
        """Refuse a folder that is not ours to write in."""
        if self.root.is_file():
            raise UserError(f"{self.root} is a file, where a folder is needed")
        names = {child.name.lower() for child in self.root.children()}  # some file systems ignore case
        if not self._is_marked() and (taken := names & (_OF_ANY_RUN | _OF_ITS_KIND[self.kind])):
            raise UserError(f"{self.root} is not a run folder, and its {min(taken)} would be overwritten")
        if (kind := self._marker().kind) != self.kind:
            raise UserError(
                f"{self.root} holds a run of another kind ({kind or 'not epiqal'}); give the {self.kind} its own folder"
            )

    def pin_models(self, config: Config, names: Iterable[str]) -> tuple[dict[str, Model], list[str]]:
        """The models and the faults. A folder keeps its first revision of each, so a hub update redoes nothing."""
        revisions = self._marker().revisions
        models, faults = {}, []
        for name in dict.fromkeys(names):
            try:
                models[name] = pin(name, config.models[name], revisions.get(_revision_key(config, name)))
            except UserError as error:
                faults.append(str(error))
        return models, faults

    @contextmanager
    def in_use(self, config: Config, models: dict[str, Model]) -> Iterator[Invocation]:
        """Hold the folder, and store the invocation's figures however it ends."""
        self.check()
        if not (self.root / "run.json").is_file():
            write_stored(self.root / "run.json", self._marker())
        with self._lease():
            marker = self._marker()
            pinned = {name: model.spec for name, model in models.items()}
            for name, spec in pinned.items():
                if spec.revision and not spec.adapter:  # an adapter brings its base's revision with it
                    marker.revisions[_revision_key(config, name)] = spec.revision
            write_stored(self.root / "run.json", marker)
            resolved = dump_config(config.model_copy(update={"models": config.models | pinned}))
            earlier = self.invocations()
            # Once there are results, config.yaml stays theirs until new ones replace them.
            if not any(invocation.finished for invocation in earlier):
                (self.root / "config.yaml").write(resolved)
            invocation = Invocation(models={name: Usage() for name in models})
            try:
                yield invocation
                (self.root / "config.yaml").write(resolved)
                invocation.finished = True
            finally:
                write_stored(self.root / "stats.json", Stats(**dict(invocation), earlier=earlier))

    def invocations(self) -> list[Invocation]:
        stats = read_stored(self.root / "stats.json", Stats)
        return [*stats.earlier, Invocation.model_validate(stats.model_dump())] if stats else []

    @contextmanager
    def _lease(self) -> Iterator[None]:
        file = self.root / "lease.json"
        me = psutil.Process()
        mine = _Lease(
            holder=uuid.uuid4().hex, host=socket.gethostname(), pid=os.getpid(), started=me.create_time(), heartbeat=0
        )

        def beat() -> None:
            write_stored(file, mine.model_copy(update={"heartbeat": time.time()}))

        def refuse_if_held() -> None:
            if (other := read_stored(file, _Lease)) and other.holder != mine.holder and other.is_live():
                raise UserError(
                    f"{self.root} is in use by process {other.pid} on {other.host}. "
                    f"If that has died, try again in {LEASE_SECONDS} seconds."
                )

        def keep_beating() -> None:
            while not released.wait(LEASE_SECONDS / 6):
                with suppress(OSError, UserError):  # the next beat may get through
                    beat()

        refuse_if_held()
        beat()
        time.sleep(0.05 if self.root.is_local else 1)  # of two that start together, the later writer wins
        refuse_if_held()
        released = threading.Event()
        heart = threading.Thread(target=keep_beating, daemon=True)
        heart.start()
        try:
            yield
        finally:
            released.set()
            heart.join()
            file.delete()


def _revision_key(config: Config, name: str) -> str:
    spec = config.models[name]
    return f"{spec.model}@{spec.revision or 'main'}"


def refuse(faults: list[str]) -> None:
    if faults:
        raise config_error("the run cannot start", faults)
