"""What holds for every request: headers, no cross-site writes, a limit on the body, and no health data in logs."""

import traceback

import anyio
from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from diurna.core.progress import log

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
USUAL_BODY_BYTES = 256_000
SILENCE_S = 60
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

        async def send_with_headers(message: Message) -> None:
            nonlocal has_begun
            if message["type"] == "http.response.start":
                has_begun, sent = True, MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    sent.setdefault(name, value)
                if scope["scheme"] == "https":
                    sent["Strict-Transport-Security"] = "max-age=31536000"
            await send(message)

        app = self.app
        if scope["method"] not in SAFE_METHODS and self._is_cross_site(scope, headers):
            app = JSONResponse({"detail": "Requests from other sites are refused."}, 403)
        try:
            await app(scope, _Body(scope, headers, receive).receive, send_with_headers)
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
            with anyio.fail_after(SILENCE_S):
                message = await self.inner()
        except TimeoutError:
            raise HTTPException(408, "The body stopped coming.", {"Connection": "close"}) from None
        self.has_more = message.get("more_body", False)
        self.seen_bytes += len(message.get("body", b""))
        self._refuse_above(self.seen_bytes)
        return message

    def _refuse_above(self, size_bytes: int) -> None:
        if size_bytes > (most_bytes := self.scope.get("most_body_bytes", USUAL_BODY_BYTES)):
            raise HTTPException(413, f"The body is too large. There is room for {max(most_bytes, 0):,.0f} bytes.")
