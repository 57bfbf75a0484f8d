"""Ending a request that is still open when its API key is revoked or rotated."""

from time import monotonic

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from saliq_schemas.errors import Cause, SaliqError
from saliq_service import problems
from saliq_service.api.access.keyring import Keyring

HELD_SECONDS = 0.25
"""A quicker request, such as a poll, relies on the check that let it in."""


class Admission:
    def __init__(self, keyring: Keyring, sha256: str) -> None:
        self._keyring, self.sha256, self._since = keyring, sha256, monotonic()

    async def lapsed(self) -> bool:
        """Say whether the key has been revoked or rotated since the request came in."""
        held = monotonic() - self._since > HELD_SECONDS
        return held and not await self._keyring.still_works(self.sha256)

    async def serve(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        """Run the app. Once the key no longer works, nothing more goes in or out."""
        start: Message | None = None
        cut_off = False

        async def checked_receive() -> Message:
            message = await receive()
            if start is None and await self.lapsed():
                raise _refusal()
            return message

        async def checked_send(message: Message) -> None:
            nonlocal start, cut_off
            if cut_off:
                return
            cut_off = await self.lapsed()
            if not cut_off:
                start = start or message
                await send(message)
            elif start is None:
                await problems.respond(_refusal())(scope, receive, send)
            elif _is_event_stream(start):  # A download is left unfinished, so that it fails.
                await send({"type": "http.response.body"})

        await app(scope, checked_receive, checked_send)


def _is_event_stream(start: Message) -> bool:
    return Headers(raw=start["headers"]).get("content-type", "").startswith("text/event-stream")


def _refusal() -> SaliqError:
    return SaliqError(Cause.UNAUTHORIZED, "The key was revoked or rotated during this request.")
