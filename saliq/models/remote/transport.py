"""Sending requests to someone's production endpoint.

Requests keep to its rate limit, carry a header that marks them as saliq's, and are retried. No
error message shows a credential.
"""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from importlib.metadata import version
from threading import Event, Semaphore
from time import monotonic
from uuid import uuid4

import httpx2

from saliq.interruption import CHECK, CHECK_SECONDS
from saliq.models.remote.connection import Connection
from saliq.models.remote.credentials import Credentials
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
"""One request waits no longer than this, in all, because of `Retry-After`."""
PIECE_BYTES = 2**18
USER_AGENT = f"saliq/{version('saliq')}"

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
        self,
        endpoint: Endpoint,
        spec: ModelSpec,
        rate_limit: RateLimit | None = None,
        *,
        patient: bool = True,
        latest: Callable[[], Endpoint] | None = None,
    ) -> None:
        """Every wait, on any thread, can be interrupted as those of this thread can."""
        self._credentials = Credentials(endpoint, latest)
        self._public_url = endpoint.public_url
        self._timeout = spec.request_timeout
        settings = Settings()
        self._max_wait = settings.max_retry_wait
        self._wake_seconds = settings.wake_seconds if patient else 0
        self._renew_seconds = settings.renew_seconds
        # A gate's 403 is its policy, which no other key changes.
        self._expired = (401,) if spec.protocol == "gate" else (401, 403)
        self._asleep_since: float | None = None
        self._rate_limit = rate_limit or LocalRateLimit(spec.rate)
        self._slots = Semaphore(spec.request_limit)
        self._closed, self._interrupt = Event(), CHECK.get()
        self._idle: list[Connection] = []

    @property
    def endpoint(self) -> Endpoint:
        return self._credentials.endpoint

    @property
    def path(self) -> str:
        return httpx2.URL(self.endpoint.url).path

    def close(self) -> None:
        """Close the connections, and end the requests and retries of other threads."""
        self._closed.set()
        for connection in self._idle.copy():
            connection.close()

    def send(
        self,
        method: str,
        path: str | None = None,
        body: Body = (),
        headers: Mapping[str, str] | None = None,
        attempts: int = ALL_ATTEMPTS,
    ) -> Reply:
        """Return a 2xx reply from the endpoint's URL, or from another path on its host."""
        headers = {**(headers or {}), "content-length": str(sum(map(len, body)))}
        start, failures, excused, deferred = monotonic(), 0, 0, 0.0
        while True:
            endpoint = self.endpoint
            try:
                return self._send_in_turn(method, *_addressed(endpoint, path, headers), body)
            except RequestFailed as failure:
                if not failure.transient:
                    # An endpoint may well keep its metadata from a token that works.
                    expired = failure.status in self._expired and method == "POST"
                    seconds = self._renew_seconds if expired else 0
                    if self._credentials.renewed(endpoint, seconds, self._sleep):
                        continue
                    raise
                if asked := _retry_after(failure.reply):
                    deferred += asked
                    if deferred > RETRY_AFTER_SECONDS:
                        raise
                    self._rate_limit.pause(asked)
                    continue
                failures += 1
                excused += failure.status == 503 and attempts > 1 and self._may_be_waking()
                tired = monotonic() - start - deferred > PATIENCE_SECONDS
                if failures - excused >= (min(attempts, FEW_ATTEMPTS) if tired else attempts):
                    raise
            self._sleep(
                min(self._max_wait, 0.025 * 2 ** min(failures, 20)) * random.uniform(0.75, 1.25)
            )

    def malformed(self, reply: Reply, reason: str) -> SaliqError:
        return SaliqError(
            Cause.ENDPOINT_FAILED,
            f"{self._public_url} answered {reply.status}, but the reply cannot be used: "
            f"{self._credentials.scrub(reason)[:400]}",
        )

    def _may_be_waking(self) -> bool:
        """An endpoint that has scaled to zero answers 503 for minutes."""
        since = self._asleep_since = self._asleep_since or monotonic()
        return monotonic() - since < self._wake_seconds

    def _require_open(self) -> None:
        if self._closed.is_set():
            raise SaliqError(Cause.ENDPOINT_FAILED, "The connection was closed.")

    def _check(self) -> None:
        self._interrupt()
        self._require_open()

    def _sleep(self, seconds: float) -> None:
        end = monotonic() + seconds
        while (left := end - monotonic()) > 0:
            self._closed.wait(min(left, CHECK_SECONDS))
            self._check()

    def _send_in_turn(
        self, method: str, url: httpx2.URL, headers: Mapping[str, str], body: Body
    ) -> Reply:
        ticket, where = uuid4().hex, self._public_url
        with self._slots:
            self._require_open()
            try:
                while wait := self._rate_limit.take(ticket):
                    self._sleep(wait)
                reply = self._exchange(
                    method=method, url=url, content=_pieces(body), headers=headers
                )
            except httpx2.RequestError as error:
                reached = not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
                reason = self._credentials.scrub(f"{type(error).__name__}: {error}")
                raise RequestFailed(
                    f"{where} did not answer ({reason}).", reached=reached
                ) from None
            finally:
                self._rate_limit.give_back(ticket)
        if 200 <= reply.status < 300:
            self._asleep_since = None
            return reply
        said = self._credentials.scrub(reply.content.decode(errors="replace"))
        reason = " ".join(said.split())[:300]
        if 300 <= reply.status < 400:
            reason = "redirects are not followed, so give the final URL."
        raise RequestFailed(f"{where} answered {reply.status}: {reason}", reply)

    def _exchange(self, **request: object) -> Reply:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = Connection(httpx2.Headers({"Accept-Encoding": "identity"}), self._timeout)
        try:
            reply = connection.exchange(self._read, self._check, **request)
        except BaseException:
            connection.close()
            raise
        self._idle.append(connection)
        if self._closed.is_set():
            connection.close()
        return reply

    def _read(self, response: httpx2.Response) -> Reply:
        reply, content = Reply(response.status_code, response.headers, b""), bytearray()
        for part in response.iter_bytes():
            content += part
            if len(content) > MAX_REPLY_BYTES:
                raise self.malformed(reply, f"it is over {MAX_REPLY_BYTES >> 20} MiB.")
        return replace(reply, content=bytes(content))


def _addressed(
    endpoint: Endpoint, path: str | None, own: Mapping[str, str]
) -> tuple[httpx2.URL, httpx2.Headers]:
    """Return a request's URL and all its headers."""
    url, headers = httpx2.URL(endpoint.url), httpx2.Headers(endpoint.headers)
    headers.update({"User-Agent": USER_AGENT, "X-Saliq-Traffic": "explanation", **own})
    return url if path is None else url.copy_with(path=path), headers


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
