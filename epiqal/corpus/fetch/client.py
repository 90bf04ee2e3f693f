"""An HTTP client that keeps to a service's pace, and waits when it is told to."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import version

import httpx

from epiqal.corpus.limits import MAX_FILE_BYTES
from epiqal.errors import EpiqalError
from epiqal.retrying import retry_after

_ATTEMPTS = 4
_FIRST_BACKOFF_SECONDS = 2.0
_LONGEST_WAIT_SECONDS = 900.0
# 202 is how some front ends say "slow down".
_WORTH_RETRYING = frozenset({202, 408, 425, 429, 500, 502, 503, 504})

Parameters = Mapping[str, str | int]


class ServiceError(EpiqalError):
    """The service failed, which says nothing about the article."""


class ServiceClosedError(ServiceError):
    """The service asks to be left alone, so no other article is tried either."""


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    content: bytes


@dataclass
class Clock:
    now: Callable[[], float] = time.time
    sleep: Callable[[float], None] = time.sleep


@dataclass
class Pace:
    """The least time between two requests of one kind, retries included."""

    seconds: float
    last: float = float("-inf")


class PoliteClient:
    """One request at a time."""

    def __init__(self, contact: str | None, clock: Clock) -> None:
        agent = f"epiqal/{version('epiqal')}" + (f" ({contact})" if contact else "")
        self._http = httpx.Client(headers={b"User-Agent": agent.encode()}, timeout=60, follow_redirects=True)
        self.clock = clock

    def close(self) -> None:
        self._http.close()

    def get(self, url: str, parameters: Parameters, pace: Pace) -> Reply:
        """A reply whose status is final, good or bad."""
        wait = 0.0
        for attempt in range(_ATTEMPTS):
            self.clock.sleep(max(wait, min(pace.seconds, pace.last + pace.seconds - self.clock.now())))
            wait, is_throttled = _FIRST_BACKOFF_SECONDS * 2**attempt, False
            try:
                with self._http.stream("GET", url, params=parameters or None) as response:
                    if response.status_code not in _WORTH_RETRYING:
                        return Reply(response.status_code, _body(response))
                    fault, asked = f"HTTP {response.status_code}", retry_after(response)
                    is_throttled = response.status_code in (202, 429) or asked is not None
                    wait = asked or wait
            except httpx.RequestError as error:
                fault = str(error) or type(error).__name__
            finally:
                pace.last = self.clock.now()
            if wait > _LONGEST_WAIT_SECONDS:
                raise ServiceClosedError(f"{fault}, and it asks for a wait of {wait / 60:.0f} minutes")
        raise (ServiceClosedError if is_throttled else ServiceError)(f"{fault}, after {_ATTEMPTS} tries")


def _body(response: httpx.Response) -> bytes:
    content = bytearray()
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > MAX_FILE_BYTES:
            raise ServiceError("its reply is larger than any article")
    return bytes(content)
