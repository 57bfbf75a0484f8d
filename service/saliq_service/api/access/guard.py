"""Finding out who sent each request, and refusing it if need be, before its body is read."""

import asyncio
import re
from dataclasses import dataclass
from time import monotonic

from redis import RedisError
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.keys import Role
from saliq_schemas.limits import KEY_RATE
from saliq_schemas.settings import Settings
from saliq_service import problems
from saliq_service.api.access import links
from saliq_service.api.access.admission import Admission
from saliq_service.api.access.keyring import Keyring
from saliq_service.api.access.sites import require_local
from saliq_store.keys import Keys

OPEN_PATHS = "/", "/healthz", "/readyz", "/openapi.json", "/v1/signing-key"
DOCS = "/docs"
BURST_SECONDS = 2
SIGNS_LINKS = re.compile(r"/v1/explanations/[^/]+/links")
"""This is the one POST that changes nothing."""


@dataclass(frozen=True)
class Caller:
    name: str = ""
    """This is the key's name. Whoever gets in without a key sees every explanation."""
    role: Role = "read-only"
    sha256: str | None = None

    @property
    def admin(self) -> bool:
        return self.role == "admin"

    @property
    def visible_owner(self) -> str:
        """Return the name of the one key whose work it sees, or nothing if it sees everyone's."""
        return "" if self.role == "read-only" else self.name

    def sees(self, owner: str) -> bool:
        return self.visible_owner in ("", owner)


class Guard:
    def __init__(self, app: ASGIApp, keys: Keys, settings: Settings) -> None:
        self._app, self._keys, self._settings = app, keys, settings
        self._keyring = Keyring(keys)
        self._booked: dict[str, float] = {}
        """Each caller has used up the requests that its rate allows until this time."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app, caller = self._app, None
        if scope["type"] == "http":
            try:
                scope["caller"] = caller = await self._caller(scope)
            except (SaliqError, RedisError) as error:
                app = problems.respond(error)
        if caller and caller.sha256:
            scope["admission"] = admission = Admission(self._keyring, caller.sha256)
            await admission.serve(app, scope, receive, send)
        else:
            await app(scope, receive, send)

    async def _caller(self, scope: Scope) -> Caller | None:
        """Return the caller, or None for a path that is open to all."""
        headers, path = Headers(scope=scope), scope["path"]
        token = links.QUERY.search(scope["query_string"].decode("latin-1"))
        if token and scope["method"] == "GET":
            maker = await asyncio.to_thread(links.verify, self._keys, path, token)
            self._count("signed links", KEY_RATE)
            return Caller(sha256=maker)
        if not self._settings.require_keys:
            require_local(headers, self._settings.cors_origins)
        if path in OPEN_PATHS or path.startswith((DOCS, "/dashboard/")):
            return None
        if not self._settings.require_keys and "authorization" not in headers:
            self._count("", None)
            return Caller(role="admin")
        key = await self._keyring.holder(headers.get("authorization", ""))
        self._count(key.name, KEY_RATE)
        if key.read_only and not _only_reads(scope["method"], path):
            raise SaliqError(
                Cause.FORBIDDEN, "This key is read-only, so it cannot change anything."
            )
        return Caller(key.name, key.role, key.sha256)

    def _count(self, name: str, default: float | None) -> None:
        """Count a request against the caller's rate, and refuse one that is beyond it."""
        if rate := self._settings.rate_limit or default:
            now = monotonic()
            booked = max(now, self._booked.get(name, 0))
            if booked - now > BURST_SECONDS:
                raise SaliqError(
                    Cause.TOO_MANY_REQUESTS,
                    f"The limit is {rate:g} requests a second. `Prefer: wait` saves polling.",
                )
            self._booked[name] = booked + 1 / rate


def _only_reads(method: str, path: str) -> bool:
    return method == "GET" or (method == "POST" and SIGNS_LINKS.fullmatch(path) is not None)
