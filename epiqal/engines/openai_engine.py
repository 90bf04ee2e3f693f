"""Any server that speaks OpenAI's chat completions."""

import math
import os
import re
import threading
import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

import httpx

from epiqal.engines.base import TOP_LOGPROBS, Reply, Request, Sample
from epiqal.engines.spec import ModelSpec
from epiqal.errors import EpiqalError, UserError
from epiqal.retrying import retry_after

FAILURES_IN_A_ROW = 24  # with no success between them, the endpoint is taken to be down
_PATIENCE_SECONDS = 900  # how long one request waits out rate limits
_TOO_LONG = re.compile(r"context[ _](length|size|window)|maximum (model )?length|too (many tokens|long)", re.I)
# Settings that a request can do without, when a server names one as its reason to refuse.
_OPTIONAL = (
    "chat_template_kwargs",
    "structured_outputs",
    "response_format",
    "top_logprobs",
    "logprobs",
    "temperature",
    "top_p",
    "seed",
    "max_tokens",
    "n",
)
_REPORTED = {"temperature", "top_p", "n", "logprobs", "response_format"}


class OpenAIEngine:
    _ROUTE = "chat/completions"
    _EXPECTED = "a chat completion"
    _TRIFLE = Request("Say OK.", 16)

    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec
        self._key = os.environ.get(spec.api_key_env, "").strip() if spec.api_key_env else ""
        if spec.api_key_env and not re.fullmatch(r"[!-~]+", self._key):
            raise UserError(f"the environment variable {spec.api_key_env} does not hold an API key")
        self._client = httpx.Client(
            base_url=spec.base_url or "",
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=httpx.Timeout(spec.timeout_seconds, connect=10),
            limits=httpx.Limits(max_connections=spec.concurrency),
        )
        self._threads = ThreadPoolExecutor(spec.concurrency)
        self._queued: dict[Future[Reply | None], int] = {}
        self._refused: frozenset[str] = frozenset()
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._fatal: EpiqalError | None = None
        self._failures_in_a_row = 0
        self._paused_until = 0.0

    def submit(self, ticket: int, request: Request) -> None:
        self._queued[self._threads.submit(self._answer, request)] = ticket

    def collect(self) -> list[tuple[int, Reply]]:
        while self._queued:
            done, _ = wait(self._queued, return_when=FIRST_COMPLETED)
            finished = [(self._queued.pop(future), future.result()) for future in done]
            if replies := [(ticket, reply) for ticket, reply in finished if reply is not None]:
                return replies
        raise self._fatal or EpiqalError("nothing was submitted")

    def close(self) -> None:
        self._stopped.set()
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._client.close()

    def _answer(self, request: Request) -> Reply | None:
        """None once the engine has stopped. Some servers give one sample however many are asked for."""
        total = Reply()
        while len(total.samples) < request.n:
            part = self._call(request, len(total.samples))
            if part is None or part.failure:
                return part
            total.samples += part.samples[: request.n - len(total.samples)]
            total.prompt_tokens += part.prompt_tokens
            total.cached_tokens += part.cached_tokens
            total.generated_tokens += part.generated_tokens
        total.refused = sorted(self._refused & _REPORTED)
        return total

    def _call(self, request: Request, first_sample: int) -> Reply | None:
        errors = 0
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not self._stopped.wait(max(self._paused_until - time.monotonic(), 0)):
            body = self._body(request, first_sample)
            try:
                response = self._client.post(self._ROUTE, json=body)
                response.raise_for_status()
                reply = self._read(response.json())
            except httpx.HTTPStatusError:
                status, cause = response.status_code, f"HTTP {response.status_code}: {self._message(response)}"
                pause = retry_after(response)
                if status in (401, 402, 403, 404) or response.is_redirect or "insufficient_quota" in cause:
                    self._stop(UserError(f"{self._spec.base_url} refused {self._spec.model}: {cause}"))
                    break
                if status == 429 or pause is not None:
                    resume = time.monotonic() + (2 if pause is None else pause)
                    if resume > deadline:
                        return self._failed(cause)
                    self._paused_until = max(self._paused_until, resume)
                    continue
                if status == 413 or (status in (400, 422) and _TOO_LONG.search(cause)):
                    return Reply(failure="too_long", detail=cause)
                if status in (400, 422) and self._drop_setting(body, cause):
                    continue
                if status < 500 and status not in (408, 409):
                    return self._failed(cause)
            except httpx.HTTPError as error:
                cause = f"{type(error).__name__}: {error}"
            except (ValueError, LookupError, TypeError, AttributeError):
                cause = f"not {self._EXPECTED}: {self._message(response)}"
            else:
                self._failures_in_a_row = 0
                return reply
            errors += 1
            if errors > self._spec.retries:
                return self._failed(cause)
            self._stopped.wait(min(0.25 * 2**errors, 30))
        return None

    def _body(self, request: Request, first_sample: int) -> dict[str, Any]:
        body: dict[str, Any] = {
            "model": self._spec.model,
            "messages": [{"role": "user", "content": request.prompt}],
            "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens": request.max_tokens,
            "temperature": request.temperature,
            "top_p": request.top_p,
            "seed": request.seed + first_sample,
            "chat_template_kwargs": self._spec.template_args,
        }
        # vLLM refuses several greedy samples in one call.
        if request.n - first_sample > 1 and request.temperature > 0:
            body["n"] = request.n - first_sample
        if request.logprobs:
            body["logprobs"] = True
            if "logprobs" not in self._refused:
                body["top_logprobs"] = TOP_LOGPROBS
        if request.schema:
            body["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "reply", "schema": request.schema},
            }
        elif request.choices:
            body["structured_outputs"] = {"choice": request.choices}
        elif request.pattern:
            body["structured_outputs"] = {"regex": request.pattern}
        return {key: value for key, value in body.items() if key not in self._refused} | self._spec.engine_args

    def _read(self, answer: dict[str, Any]) -> Reply:
        return _read_reply(answer)

    def _drop_setting(self, body: dict[str, Any], cause: str) -> bool:
        for setting in _OPTIONAL:
            named = re.search(rf"(?<![\w\\]){setting}(?!\w)", cause)
            if named and setting in body and setting not in self._spec.engine_args:
                with self._lock:
                    self._refused |= {setting}
                return True
        return False

    def _message(self, response: httpx.Response) -> str:
        """Servers echo a wrong key, and messages are stored."""
        text = response.text.replace(self._key, "[key]") if self._key else response.text
        return " ".join(text.split())[:400]

    def _failed(self, cause: str) -> Reply:
        with self._lock:
            self._failures_in_a_row += 1
            if self._failures_in_a_row == FAILURES_IN_A_ROW and self._answers_a_trifle():
                self._failures_in_a_row = 0
            if self._failures_in_a_row >= FAILURES_IN_A_ROW:
                failures = f"{FAILURES_IN_A_ROW} requests in a row to {self._spec.base_url} failed"
                self._stop(EpiqalError(f"{failures}, the last with {cause}"))
        return Reply(failure="failed", detail=cause)

    def _answers_a_trifle(self) -> bool:
        """A resumed run sends only what failed before, and a filter that refuses those prompts is no outage."""
        try:
            response = self._client.post(self._ROUTE, json=self._body(self._TRIFLE, 0), timeout=60)
            return bool(self._read(response.raise_for_status().json()).samples)
        except (httpx.HTTPError, ValueError, LookupError, TypeError, AttributeError):
            return False

    def _stop(self, error: EpiqalError) -> None:
        self._fatal = self._fatal or error
        self._stopped.set()


def _read_reply(completion: dict[str, Any]) -> Reply:
    samples = [
        Sample(
            text=choice["message"].get("content") or "",
            finish="length" if choice.get("finish_reason") == "length" else "stop",
            logprobs=_first_token_logprobs(choice),
        )
        for choice in completion["choices"]
    ]
    if not samples:
        raise ValueError("no choices")
    for choice in completion["choices"]:
        if choice.get("finish_reason") in ("content_filter", "error", "abort"):
            return Reply(failure="failed", detail=f"the server ended the reply: {choice['finish_reason']}")
    usage = completion.get("usage") or {}
    return Reply(
        samples=samples,
        prompt_tokens=usage.get("prompt_tokens") or 0,
        cached_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0,
        generated_tokens=usage.get("completion_tokens") or 0,
    )


def _first_token_logprobs(choice: dict[str, Any]) -> dict[str, float] | None:
    tokens = (choice.get("logprobs") or {}).get("content")
    if not tokens:
        return None
    entries = reversed(tokens[0].get("top_logprobs") or tokens[:1])
    return {entry["token"]: entry["logprob"] for entry in entries if math.isfinite(entry["logprob"])}
