"""One HTTP connection, with a limit on a request's whole time, and a way to hang up.

The HTTP client times each read alone, so a server that sends a byte a second could keep it for
ever. So the request runs on another thread, and the one that waits for it shuts the socket.
"""

import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from ssl import SSLContext
from threading import Lock
from time import monotonic
from typing import Any, TypeVar

import httpx2

from saliq.interruption import Check

WATCH_SECONDS = 0.4
"""A request runs this long before it can be interrupted, so that a last cancel is still sent."""

Value = TypeVar("Value")


class Connection:
    """It serves one request at a time, and none after one that did not end by itself."""

    def __init__(self, headers: httpx2.Headers, timeout: float) -> None:
        self._http = httpx2.Client(
            headers=headers, timeout=timeout, follow_redirects=False, trust_env=False, verify=_tls()
        )
        self._timeout, self._thread, self._lock = timeout, ThreadPoolExecutor(1), Lock()
        self._socket: socket.socket | None = None
        self._closed = False

    def exchange(
        self, read: Callable[[httpx2.Response], Value], check: Check, **request: Any
    ) -> Value:
        """Send a request, and return what `read` makes of the response as it streams in."""

        def run() -> Value:
            with self._http.stream(**request, extensions={"trace": self._trace}) as response:
                return read(response)

        reply, deadline = self._thread.submit(run), monotonic() + self._timeout
        while not wait([reply], min(WATCH_SECONDS, deadline - monotonic())).done:
            check()
            if monotonic() >= deadline:
                kind = httpx2.ReadTimeout if self._socket else httpx2.ConnectTimeout
                raise kind(f"it took over {self._timeout:g} s")
        return reply.result()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._hang_up()
        self._http.close()
        self._thread.shutdown(wait=False)

    def _trace(self, event: str, facts: dict[str, Any]) -> None:
        if event == "connection.connect_tcp.complete":
            with self._lock:
                self._hang_up()
                # TLS takes over the original, but a copy still shuts the same connection.
                self._socket = facts["return_value"].get_extra_info("socket").dup()
                if self._closed:
                    self._hang_up()

    def _hang_up(self) -> None:
        if self._socket:
            with self._socket, suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)


@cache
def _tls() -> SSLContext:
    """Read the certificate authorities once, since that takes longer than a small explanation."""
    return httpx2.create_ssl_context(trust_env=False)
