"""HTTP calls to a service: the key, the retries, and its problems as exceptions."""

import math
import os
import random
import re
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from time import monotonic, sleep, time
from typing import Any, Protocol, TypeVar
from urllib.parse import quote

import httpx2
from pydantic import BaseModel, ValidationError

from saliq_schemas.endpoints import Endpoint
from saliq_schemas.errors import TYPE_PREFIX, Cause, Problem, SaliqError

Reply = TypeVar("Reply", bound=BaseModel)

RETRY_SECONDS = 60
FIRST_REPLY_SECONDS = 5
"""An address that has never answered is tried no longer than this, since it may be wrong."""
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 5
CONNECT_SECONDS, REPLY_SECONDS = 5, 60
SLOW_REPLY_SECONDS = 3600
"""Registering a model, or summing up a large audit, may take this long."""
PROXY_CAUSES = {
    401: Cause.UNAUTHORIZED,
    403: Cause.FORBIDDEN,
    413: Cause.TOO_LARGE,
    429: Cause.TOO_MANY_REQUESTS,
}
"""A proxy's refusal has only its status."""


class HasId(Protocol):
    @property
    def id(self) -> str: ...


def path_of(collection: str, id: str | HasId) -> str:
    """Return the path of one explanation, model or audit. No id can lead to another path."""
    text = id if isinstance(id, str) else id.id
    if "/" in text or not text.strip("."):
        raise SaliqError(Cause.NOT_FOUND, f"None of the service's {collection} has such an id.")
    return f"/v1/{collection}/{quote(text, safe='')}"


@dataclass
class _Failure:
    """One attempt's failure."""

    error: SaliqError
    passing: bool
    """The same request may work later."""
    undone: bool
    """The service has certainly not carried out the request."""
    retry_after: float = 0


class Connection:
    def __init__(self, url: str, key: str | None, retry_seconds: float = RETRY_SECONDS) -> None:
        key = (os.environ.get("SALIQ_API_KEY", "") if key is None else key).strip()
        if not re.fullmatch(r"[!-~]*", key):
            raise SaliqError(Cause.INVALID_REQUEST, "The API key has characters that no key has.")
        self._endpoint = Endpoint.of(url, {"key": key}, "The service's address")
        self._key, self._retry_seconds = key, retry_seconds
        self.address = self._endpoint.public_url
        self._connected = self._answered = False
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._http = httpx2.Client(base_url=url, headers=headers)

    def close(self) -> None:
        self._http.close()

    def another(self) -> "Connection":
        """Return a new connection to the same service. This one may be closed."""
        return Connection(self._endpoint.url, self._key, self._retry_seconds)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds no credentials. Where it is loaded, SALIQ_API_KEY gives the key."""
        return Connection, (self.address, None, self._retry_seconds)

    def read(self, schema: type[Reply], method: str, path: str, **arguments: Any) -> Reply:
        return self.parse(schema, self.call(method, path, **arguments))

    def parse(self, schema: type[Reply], content: bytes) -> Reply:
        """Parse a reply, less any fields that a newer release adds."""
        try:
            return schema.model_validate_json(content, extra="ignore")
        except ValidationError:
            raise self._not_saliq("something that this client cannot read") from None

    def call(
        self,
        method: str,
        path: str,
        *,
        repeatable: bool = False,
        reply_seconds: float = REPLY_SECONDS,
        deadline: float = math.inf,
        **arguments: Any,
    ) -> bytes:
        """Return the reply's body, and try again for a while after a failure that may pass.

        A request that may have been carried out is sent again only if it is a GET, or `repeatable`.
        No retry begins after the `deadline`, which is on the monotonic clock.
        """
        if self._http.is_closed:
            raise SaliqError(Cause.INVALID_REQUEST, "The client has been closed.")
        timeout = httpx2.Timeout(reply_seconds, connect=min(CONNECT_SECONDS, reply_seconds))
        first_failure, backoff = math.inf, FIRST_PAUSE
        while True:
            outcome = self._attempt(method, path, timeout=timeout, **arguments)
            if isinstance(outcome, bytes):
                return outcome
            if not outcome.passing:
                raise outcome.error
            if not (outcome.undone or repeatable or method == "GET"):
                doubt = "The request was not sent again, since it may have been carried out."
                raise SaliqError(outcome.error.cause, f"{outcome.error} {doubt}")
            first_failure = min(first_failure, monotonic())
            pause = max(outcome.retry_after, backoff * random.SystemRandom().uniform(0.5, 1))
            if monotonic() + pause > min(deadline, first_failure + self._patience()):
                raise outcome.error
            sleep(pause)
            backoff = min(2 * backoff, LONGEST_PAUSE)

    def _patience(self) -> float:
        if self._answered:
            return self._retry_seconds
        return min(self._retry_seconds, FIRST_REPLY_SECONDS) if self._connected else 0

    def _attempt(self, method: str, path: str, **arguments: Any) -> bytes | _Failure:
        try:
            reply = self._http.request(method, path, **arguments)
        except httpx2.RequestError as error:
            reason = self._endpoint.scrub(str(error)).rstrip(".") or type(error).__name__
            unsent = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            if unsent:
                detail = f"Cannot reach saliq at {self.address}: {reason}. Is it running there?"
            else:
                detail = f"No reply came from saliq at {self.address}: {reason}."
                self._connected = True
            return _Failure(SaliqError(Cause.UNAVAILABLE, detail), passing=True, undone=unsent)
        self._answered = True
        if reply.is_success:
            return reply.content
        refusal, status = self._refusal(reply), reply.status_code
        passing = status in (429, 502, 503, 504) and refusal.cause != Cause.QUOTA_SPENT
        return _Failure(refusal, passing, undone=status == 429, retry_after=_retry_after(reply))

    def _refusal(self, reply: httpx2.Response) -> SaliqError:
        status = reply.status_code
        with suppress(ValidationError):
            problem = Problem.model_validate_json(reply.content)
            if problem.type.startswith(TYPE_PREFIX) or status == 400:
                problem.detail = self._endpoint.scrub(problem.detail)
                for part in problem.errors or []:
                    part.detail = self._endpoint.scrub(part.detail)
                if status == 401 and not self._key:
                    problem.detail += " Set SALIQ_API_KEY, or give the client its key."
                return problem.error()
        if status in PROXY_CAUSES or status >= 500:
            cause = PROXY_CAUSES.get(status, Cause.UNAVAILABLE)
            return SaliqError(cause, f"{self.address} answered with the status {status}.")
        return self._not_saliq("a redirect" if 300 <= status < 400 else f"the status {status}")

    def _not_saliq(self, answer: str) -> SaliqError:
        return SaliqError(
            Cause.UNAVAILABLE,
            f"{self.address} answered with {answer}. Is that a saliq service's address, "
            "without /v1 or any other route?",
        )


def _retry_after(reply: httpx2.Response) -> float:
    """Return the seconds that the reply asks for. The header has those, or a date."""
    value = reply.headers.get("Retry-After", "0")
    if value.isdecimal():
        return float(value)
    try:
        return parsedate_to_datetime(value).timestamp() - time()
    except ValueError:
        return 0
