"""HTTP to someone's production endpoint: limited, marked, patient, and silent about credentials."""

import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from importlib.metadata import version
from ssl import SSLContext
from threading import Event, Semaphore
from time import monotonic
from uuid import uuid4

import httpx2

from saliq.models.remote.rate_limit import LocalRateLimit, RateLimit
from saliq_schemas.endpoints import Endpoint
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.limits import MAX_REPLY_BYTES
from saliq_schemas.models import ModelSpec
from saliq_schemas.settings import Settings

FEW_ATTEMPTS, ALL_ATTEMPTS = 4, 11
"""With the default waits between them, they span about 0.4 s and 20 s."""
PATIENCE_SECONDS = 120
"""After this long, a request that has had its few attempts gets no more."""
RETRY_AFTER_SECONDS = 600
"""The longest that one request waits, in all, at the endpoint's asking."""
PIECE_BYTES = 2**18

Body = Sequence[bytes | memoryview]
"""A request's body, in parts: joining a batch into one would copy it with the GIL held."""


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    content: bytes


class RequestFailed(SaliqError):
    def __init__(self, detail: str, reply: Reply | None = None, *, reached: bool = True) -> None:
        super().__init__(Cause.ENDPOINT_FAILED, detail)
        self.reply, self.reached = reply, reached
        self.status = reply.status if reply else None

    @property
    def transient(self) -> bool:
        if self.status is None or self.status == 408 or self.status >= 500:
            return True
        # A gate's spent quota does not come back by waiting.
        return self.status == 429 and not (self.reply and b":quota-spent" in self.reply.content)


class Transport:
    def __init__(
        self, endpoint: Endpoint, spec: ModelSpec, rate_limit: RateLimit | None = None
    ) -> None:
        self.endpoint = endpoint
        self._url = httpx2.URL(endpoint.url)
        self._public_url = endpoint.public_url
        self._timeout = spec.request_timeout
        self._max_wait = Settings().max_retry_wait
        self._rate_limit = rate_limit or LocalRateLimit(spec.rate)
        self._slots = Semaphore(spec.request_limit)
        self._closed = Event()
        headers = httpx2.Headers({"Accept-Encoding": "identity"})
        headers.update(endpoint.headers)
        headers.update(
            {"User-Agent": f"saliq/{version('saliq')}", "X-Saliq-Traffic": "explanation"}
        )
        self._http = httpx2.Client(
            headers=headers,
            timeout=self._timeout,
            limits=httpx2.Limits(max_keepalive_connections=spec.request_limit),
            follow_redirects=False,
            trust_env=False,
            verify=_tls(),
        )

    @property
    def path(self) -> str:
        return self._url.path

    def close(self) -> None:
        """Close the connections, and end the retries that other threads are waiting for."""
        self._closed.set()
        self._http.close()

    def send(
        self,
        method: str,
        path: str | None = None,
        body: Body = (),
        headers: Mapping[str, str] | None = None,
        attempts: int = ALL_ATTEMPTS,
    ) -> Reply:
        """Return a 2xx reply from the endpoint's URL, or from another path on its host."""
        url = self._url if path is None else self._url.copy_with(path=path)
        headers = {**(headers or {}), "content-length": str(sum(map(len, body)))}
        start, failures, deferred = monotonic(), 0, 0.0
        while True:
            try:
                return self._send_in_turn(method, url, body, headers)
            except RequestFailed as failure:
                if not failure.transient:
                    raise
                if asked := _retry_after(failure.reply):
                    deferred += asked
                    if deferred > RETRY_AFTER_SECONDS:
                        raise
                    self._rate_limit.pause(asked)
                    continue
                failures += 1
                tired = monotonic() - start - deferred > PATIENCE_SECONDS
                if failures >= (min(attempts, FEW_ATTEMPTS) if tired else attempts):
                    raise
            self._sleep(min(self._max_wait, 0.025 * 2**failures) * random.uniform(0.75, 1.25))

    def malformed(self, reply: Reply, reason: str) -> SaliqError:
        return SaliqError(
            Cause.ENDPOINT_FAILED,
            f"{self._public_url} answered {reply.status}, but the reply cannot be used: "
            f"{self.endpoint.scrub(reason)[:400]}",
        )

    def _sleep(self, seconds: float) -> None:
        if self._closed.wait(seconds):
            raise SaliqError(Cause.ENDPOINT_FAILED, "The connection was closed.")

    def _send_in_turn(
        self, method: str, url: httpx2.URL, body: Body, headers: Mapping[str, str]
    ) -> Reply:
        ticket, where = uuid4().hex, self._public_url
        with self._slots:
            self._sleep(0)
            while wait := self._rate_limit.take(ticket):
                self._sleep(wait)
            try:
                reply = self._exchange(
                    self._http.build_request(method, url, content=_pieces(body), headers=headers)
                )
            except httpx2.RequestError as error:
                reached = not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
                reason = self.endpoint.scrub(f"{type(error).__name__}: {error}")
                raise RequestFailed(
                    f"{where} did not answer ({reason}).", reached=reached
                ) from None
            finally:
                self._rate_limit.give_back(ticket)
        if 200 <= reply.status < 300:
            return reply
        reason = " ".join(self.endpoint.scrub(reply.content.decode(errors="replace")).split())[:300]
        if 300 <= reply.status < 400:
            reason = "redirects are not followed, so give the final URL."
        raise RequestFailed(f"{where} answered {reply.status}: {reason}", reply)

    def _exchange(self, request: httpx2.Request) -> Reply:
        deadline, content = monotonic() + self._timeout, bytearray()
        with closing(self._http.send(request, stream=True)) as response:
            reply = Reply(response.status_code, response.headers, b"")
            for part in response.iter_bytes():
                content += part
                if len(content) > MAX_REPLY_BYTES:
                    raise self.malformed(reply, f"it is over {MAX_REPLY_BYTES >> 20} MiB.")
                if monotonic() > deadline:
                    raise httpx2.ReadTimeout("the reply is too slow")
        return replace(reply, content=bytes(content))


@cache
def _tls() -> SSLContext:
    """Read the certificate authorities once, since that takes longer than a small explanation."""
    return httpx2.create_ssl_context(trust_env=False)


def _pieces(body: Body) -> Iterator[bytes]:
    for part in body:
        for start in range(0, len(part), PIECE_BYTES):
            yield bytes(part[start : start + PIECE_BYTES])


def _retry_after(reply: Reply | None) -> float:
    """Return the wait that the endpoint asks for, in seconds or as a date, or 0."""
    value = reply.headers.get("retry-after", "") if reply else ""
    with suppress(ValueError):
        return max(0, float(value))
    with suppress(ValueError, TypeError):
        return max(0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
    return 0
