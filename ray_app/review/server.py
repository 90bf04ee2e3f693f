"""Serve the review page. Handlers are async and never await, so they run one at a time and need no lock."""

import ipaddress
import os
import secrets
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field, StringConstraints

from epiqal.decisions import Verdict
from epiqal.errors import UserError
from epiqal.review.queue import QueueState, ReviewQueue
from epiqal.review.sample import Grades, SampleReview, SampleState
from ray_app.console import progress, results

MAX_BODY_BYTES = 64_000
TOKEN_VARIABLE = "EPIQAL_REVIEW_TOKEN"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


class _Caller(BaseModel):
    reviewer: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]


class _Action(_Caller):
    id: str
    comment: Annotated[str, StringConstraints(strip_whitespace=True)] = ""


class _Deciding(_Action):
    verdict: Verdict
    seen: list[str] = []


class _Answering(_Action):
    answer: list[int] = Field(max_length=26)


class _Grading(_Action):
    grades: Grades


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host or "").is_loopback
    return host == "localhost"


def _refusal(request: Request, token: str | None) -> tuple[int, str] | None:
    # With no token, any other name means that some site has pointed its own at this machine.
    if token is None and not is_loopback(request.url.hostname):
        return 403, "This server answers only to localhost."
    origin = request.headers.get("origin")
    if origin is not None and origin.partition("://")[2] != request.headers.get("host"):
        return 403, "Requests from other sites are refused."
    if request.method in ("GET", "HEAD"):
        return None
    if token and not secrets.compare_digest(
        request.headers.get("authorization", "").encode(), f"Bearer {token}".encode()
    ):
        return 401, "The token is missing or wrong. Open the whole link that the server printed."
    if request.headers.get("content-type", "").partition(";")[0] != "application/json":
        return 415, "Send JSON."
    if int(request.headers.get("content-length", MAX_BODY_BYTES + 1)) > MAX_BODY_BYTES:
        return 413, f"A request may hold {MAX_BODY_BYTES:,} bytes: shorten the comment."
    return None


def make_app(review: ReviewQueue | SampleReview, token: str | None) -> FastAPI:
    """Only the page's own files answer to GET, and they hold no data."""
    app = FastAPI(openapi_url=None)

    @app.middleware("http")
    async def guard(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        refusal = _refusal(request, token)
        response = JSONResponse({"detail": refusal[1]}, refusal[0]) if refusal else await call_next(request)
        response.headers.update(_HEADERS)
        return response

    @app.exception_handler(UserError)
    async def explain(request: Request, error: UserError) -> Response:
        return JSONResponse({"detail": str(error)}, 409)

    if isinstance(review, ReviewQueue):
        _queue_routes(app, review)
    else:
        _sample_routes(app, review)
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    return app


def _queue_routes(app: FastAPI, queue: ReviewQueue) -> None:
    @app.post("/api/state")
    async def state(body: _Caller) -> QueueState:
        return queue.state(body.reviewer)

    @app.post("/api/decide")
    async def decide(body: _Deciding) -> QueueState:
        return queue.decide(body.reviewer, body.id, body.verdict, body.comment, body.seen)

    @app.post("/api/skip")
    async def skip(body: _Action) -> QueueState:
        return queue.skip(body.reviewer, body.id, body.comment)

    @app.post("/api/revisit")
    async def revisit(body: _Caller) -> QueueState:
        return queue.revisit(body.reviewer)

    @app.post("/api/undo")
    async def undo(body: _Caller) -> QueueState:
        return queue.undo(body.reviewer)


def _sample_routes(app: FastAPI, sample: SampleReview) -> None:
    @app.post("/api/state")
    async def state(body: _Caller) -> SampleState:
        return sample.state(body.reviewer)

    @app.post("/api/answer")
    async def answer(body: _Answering) -> SampleState:
        return sample.answer(body.reviewer, body.id, body.answer)

    @app.post("/api/grade")
    async def grade(body: _Grading) -> SampleState:
        return sample.grade(body.reviewer, body.id, body.grades, body.comment)

    @app.post("/api/undo")
    async def undo(body: _Caller) -> SampleState:
        return sample.state(body.reviewer, back=True)


def token_for(host: str) -> str | None:
    return os.environ.get(TOKEN_VARIABLE) or (None if is_loopback(host) else secrets.token_urlsafe(24))


def serve(review: ReviewQueue | SampleReview, host: str, port: int) -> None:
    """Until Ctrl-C."""
    token = token_for(host)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UserError(f"cannot listen on {host}, port {port}: {error.strerror}. Try another --port.") from None
    name = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    # After the #, the token is never sent in a URL or written to a log.
    link = f"http://{name}:{listener.getsockname()[1]}/" + (f"#token={quote(token, safe='')}" if token else "")
    progress.print("Open this in a browser. Every decision is saved as it is made; Ctrl-C stops the server.")
    results.print(link, soft_wrap=True)
    with listener, suppress(KeyboardInterrupt):
        uvicorn.Server(uvicorn.Config(make_app(review, token), log_level="warning")).run([listener])
