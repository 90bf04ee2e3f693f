"""Turn away a request with no token or too large a body, before any of it is parsed."""

import hashlib
import hmac

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from serve.schemas import MAX_BODY_BYTES

_TOO_LARGE = JSONResponse({"detail": f"the body is over the limit of {MAX_BODY_BYTES:,} bytes"}, 413)
_NO_TOKEN = JSONResponse({"detail": "this needs the server's bearer token"}, 401, {"WWW-Authenticate": "Bearer"})


class Guard:
    """Every route that does work is a POST. Health checks and the docs stay open."""

    def __init__(self, app: ASGIApp, token_hash: bytes | None) -> None:
        self._app = app
        self._token_hash = token_hash

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "POST":
            return await self._app(scope, receive, send)
        if not self._has_token(Headers(scope=scope)):
            return await _NO_TOKEN(scope, receive, send)
        # Counted as it comes, since a chunked body declares no length.
        body, more = bytearray(), True
        while more:
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            body += message.get("body", b"")
            more = message.get("more_body", False)
            if len(body) > MAX_BODY_BYTES:
                return await _TOO_LARGE(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)

    def _has_token(self, headers: Headers) -> bool:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        given = hashlib.sha256(token.strip().encode()).digest()
        return self._token_hash is None or (scheme.lower() == "bearer" and hmac.compare_digest(given, self._token_hash))
