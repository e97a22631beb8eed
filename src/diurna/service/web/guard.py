"""What holds for every request: headers, no cross-site writes, a limit on the body, and no health data in logs."""

import asyncio
import traceback
from contextlib import suppress

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from diurna.core.progress import log

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
USUAL_BODY_BYTES = 256_000
SILENCE_S, LINGER_S, LINGER_SILENCE_S = 60, 30, 2
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "media-src 'self'; connect-src 'self'; manifest-src 'self'; worker-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Permissions-Policy": "camera=(), microphone=(), geolocation=()",
    "Cache-Control": "no-store",
}
_PLAIN = [(name.lower().encode(), value.encode()) for name, value in HEADERS.items()]
_OVER_TLS = [*_PLAIN, (b"strict-transport-security", b"max-age=31536000")]


def allow_body(request: Request, size_bytes: float) -> None:
    """Set this request's limit, before its body is read."""
    request.scope["most_body_bytes"] = size_bytes


def log_failure(what: str, error: BaseException) -> None:
    """The kind of error and its place in the code. Its message could hold health data."""
    places = "".join(traceback.format_tb(error.__traceback__))
    log.error("%s failed with %s:\n%s", what, type(error).__name__, places)


class Guard:
    def __init__(self, app: ASGIApp, public_url: str | None) -> None:
        self.app, self.public_url = app, public_url

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        headers, has_begun = Headers(scope=scope), False
        body = _Body(scope, headers, receive)

        async def send_with_headers(message: Message) -> None:
            nonlocal has_begun
            if message["type"] == "http.response.start":
                has_begun, own = True, list(message.get("headers", ()))
                usual, names = _OVER_TLS if scope["scheme"] == "https" else _PLAIN, dict(own)
                message["headers"] = own + [header for header in usual if header[0] not in names]
            elif body.has_more and scope["method"] not in SAFE_METHODS and not message.get("more_body"):
                await send({**message, "more_body": True})
                await body.discard_the_rest()
                message = {"type": "http.response.body"}
            await send(message)

        app = self.app
        if scope["method"] not in SAFE_METHODS and self._is_cross_site(scope, headers):
            app = JSONResponse({"detail": "Requests from other sites are refused."}, 403)
        try:
            await app(scope, body.receive, send_with_headers)
        except Exception as error:
            log_failure("A request", error)
            if not has_begun:
                await JSONResponse({"detail": "The service failed."}, 500)(scope, receive, send_with_headers)
        return None

    def _is_cross_site(self, scope: Scope, headers: Headers) -> bool:
        """Browsers send one of these headers with every write. Other programs send neither, and hold no cookies."""
        if site := headers.get("sec-fetch-site"):
            return site not in ("same-origin", "none")
        return headers.get("origin") not in (None, self.public_url, f"{scope['scheme']}://{headers.get('host')}")


class _Body:
    """Refuses a body that is too large, by its stated length if it has one, and one that stops coming."""

    def __init__(self, scope: Scope, headers: Headers, receive: Receive) -> None:
        self.scope, self.inner, self.has_more = scope, receive, True
        self.stated_bytes, self.seen_bytes = int(headers.get("content-length", 0)), 0

    async def receive(self) -> Message:
        if not self.has_more:
            return await self.inner()
        self._refuse_above(self.stated_bytes)
        try:
            message = await self._next(SILENCE_S)
        except TimeoutError:
            raise HTTPException(408, "The body stopped coming.", {"Connection": "close"}) from None
        self.seen_bytes += len(message.get("body", b""))
        self._refuse_above(self.seen_bytes)
        return message

    async def discard_the_rest(self) -> None:
        """Many clients read only once they have sent all. Closing on them would give a broken pipe, and no reason."""
        with suppress(TimeoutError):
            async with asyncio.timeout(LINGER_S):
                while self.has_more:
                    await self._next(LINGER_SILENCE_S)

    async def _next(self, wait_s: float) -> Message:
        async with asyncio.timeout(wait_s):
            message = await self.inner()
        self.has_more = message.get("more_body", False)
        return message

    def _refuse_above(self, size_bytes: int) -> None:
        if size_bytes > (most_bytes := self.scope.get("most_body_bytes", USUAL_BODY_BYTES)):
            raise HTTPException(413, f"The body is too large. There is room for {max(most_bytes, 0):,.0f} bytes.")
