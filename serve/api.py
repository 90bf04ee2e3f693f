"""The HTTP routes. They know nothing of Ray: the evaluator is behind `Backend`."""

import asyncio
from collections.abc import Sequence
from typing import Any, Protocol

from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer

from epiqal.asking import Failure
from epiqal.evaluator import Judgement
from serve.guard import Guard
from serve.schemas import MAX_BODY_BYTES, Batch, BatchScored, Case, Problem, Scored
from serve.settings import ServeSettings

_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": description}
    for status, description in {
        400: "The body cannot be read.",
        401: "The bearer token is missing or wrong.",
        413: f"The body is over {MAX_BODY_BYTES:,} bytes.",
        422: "The request is malformed, or past a limit.",
        503: "The server is overloaded, or the evaluator failed. With Retry-After, trying again may help.",
    }.items()
}


class Backend(Protocol):
    async def judge(self, case: Case) -> Judgement | Failure: ...

    async def is_ready(self) -> bool: ...


def _unavailable(cause: str) -> HTTPException:
    return HTTPException(503, cause, {"Retry-After": "1"})


class _Admission:
    """Refuses at once what would only wait, so that an overload costs no one a timeout."""

    def __init__(self, backend: Backend, settings: ServeSettings) -> None:
        self._backend, self._settings = backend, settings
        self._pending = 0

    async def judge(self, cases: Sequence[Case]) -> list[Judgement | Failure]:
        if self._pending + len(cases) > self._settings.max_pending:
            raise _unavailable(f"overloaded: {self._pending} cases are pending")
        self._pending += len(cases)
        try:
            async with asyncio.timeout(self._settings.timeout_seconds):
                return await asyncio.gather(*map(self._backend.judge, cases))
        except TimeoutError:
            raise _unavailable(f"no evaluator answered in {self._settings.timeout_seconds:g} seconds") from None
        finally:
            self._pending -= len(cases)


def make_api(backend: Backend, settings: ServeSettings, model: str, token_hash: bytes | None) -> FastAPI:
    api = FastAPI(title="epiqal evaluator", version="1", redoc_url=None)
    api.add_middleware(Guard, token_hash=token_hash)
    admission = _Admission(backend, settings)
    scoring: dict[str, Any] = {"responses": _PROBLEMS, "response_model_exclude_none": True}
    if token_hash:
        scoring["dependencies"] = [Depends(HTTPBearer(auto_error=False))]  # for the docs; `Guard` does the checking

    @api.exception_handler(RequestValidationError)
    async def name_the_faults(request: Request, error: RequestValidationError) -> JSONResponse:
        """FastAPI's own reply repeats the input, document and all."""
        faults = [f"{'.'.join(map(str, fault['loc']))[:80]}: {_cause(fault)}" for fault in error.errors()[:5]]
        return JSONResponse({"detail": "; ".join(faults).encode(errors="replace").decode()}, 422)

    @api.post("/v1/score", **scoring)
    async def score(case: Case) -> Scored:
        """The probability that each option is correct."""
        (judged,) = await admission.judge([case])
        if isinstance(judged, Failure):
            raise HTTPException(422 if judged.reason == "too_long" else 503, judged.detail)
        return Scored.of(case, judged, model)

    @api.post("/v1/score/batch", **scoring)
    async def score_batch(batch: Batch) -> BatchScored:
        """The same, for several cases."""
        pairs = zip(batch.cases, await admission.judge(batch.cases), strict=True)
        return BatchScored(
            results=[
                Problem(detail=judged.detail) if isinstance(judged, Failure) else Scored.of(case, judged, model)
                for case, judged in pairs
            ]
        )

    @api.get("/healthz")
    async def health() -> dict[str, str]:
        """The server is up, though it may have no evaluator running."""
        return {"status": "ok"}

    @api.get("/readyz", responses={503: _PROBLEMS[503]})
    async def readiness() -> dict[str, str]:
        """At least one evaluator has its model loaded."""
        if not await backend.is_ready():
            raise _unavailable("no evaluator is running")
        return {"status": "ready"}

    return api


def _cause(fault: dict[str, Any]) -> str:
    return "is blank" if fault["type"] == "string_pattern_mismatch" else str(fault["msg"]).removeprefix("Value error, ")
