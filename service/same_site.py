"""Keeps other sites' pages away from a service on loopback, which may call loopback in turn."""

import re

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from schemas.endpoints import is_loopback
from schemas.errors import Cause, SaliqError
from service.problems import respond


class SameSite:
    def __init__(self, app: ASGIApp, *, loopback: bool) -> None:
        self._app, self._loopback = app, loopback

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = scope["type"] == "http" and self._refusal(Headers(scope=scope))
        app = respond(SaliqError(Cause.FORBIDDEN, refusal)) if refusal else self._app
        await app(scope, receive, send)

    def _refusal(self, headers: Headers) -> str | None:
        host = headers.get("host", "localhost")
        if headers.get("origin", f"http://{host}").partition("://")[2] != host:
            return "Requests made by another site's pages are refused."
        # Another site can point its own name at 127.0.0.1, and then is its own origin.
        name = re.sub(r":\d+$", "", host).strip("[]").lower()
        if self._loopback and not is_loopback(name):
            return "This service is on loopback, so the Host header must name loopback."
        return None
