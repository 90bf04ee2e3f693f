"""Replies on disk: a folder per model and article, and a file per finished wave of requests."""

from pydantic import BaseModel, ValidationError

from epiqal.engines.base import Reply, Request
from epiqal.engines.loading import Model
from epiqal.hashing import digest
from epiqal.storage import Location


class _Entry(BaseModel):
    key: str
    max_tokens: int
    context_tokens: int | None
    reply: Reply


class _Wave(BaseModel):
    format_version: int = 1
    entries: list[_Entry]


class ReplyCache:
    """One model's replies about one article."""

    def __init__(self, replies: Location | None, model: Model, article_id: str) -> None:
        self._folder = replies / model.identity / digest(article_id) if replies else None
        self._spec = model.spec
        self._entries: dict[str, list[_Entry]] = {}
        for file in self._folder.children() if self._folder else ():
            try:
                self._remember(_Wave.model_validate_json(file.read()).entries)
            except ValidationError:
                continue  # cut short

    def _remember(self, entries: list[_Entry]) -> None:
        for entry in entries:
            self._entries.setdefault(entry.key, []).append(entry)

    def get(self, request: Request) -> Reply | None:
        return next((e.reply for e in self._entries.get(request.key, []) if self._stands(e, request)), None)

    def _stands(self, entry: _Entry, request: Request) -> bool:
        """Whether the model would give this reply under today's budget too."""
        reply = entry.reply
        if reply.failure:
            return entry.max_tokens <= request.max_tokens and entry.context_tokens == self._spec.context_tokens
        if any(sample.finish == "length" for sample in reply.samples):
            return entry.max_tokens == request.max_tokens
        return entry.max_tokens <= request.max_tokens or 0 < reply.generated_tokens <= request.max_tokens

    def put(self, wave: list[tuple[Request, Reply]]) -> None:
        """Failed calls are not stored. Nor is a server's `too_long`, since its context can change unseen."""
        entries = [
            _Entry(
                key=request.key,
                max_tokens=request.max_tokens,
                context_tokens=self._spec.context_tokens,
                reply=reply,
            )
            for request, reply in wave
            if reply.failure is None or (reply.failure == "too_long" and not self._spec.is_endpoint)
        ]
        if entries and self._folder:
            name = digest(sorted((entry.key, entry.max_tokens, entry.context_tokens or 0) for entry in entries))
            (self._folder / f"{name}.json").write(_Wave(entries=entries).model_dump_json())
            self._remember(entries)
