"""An HTTP relay in front of a real service, which fails as a network or a proxy would."""

from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from time import monotonic
from types import SimpleNamespace

import httpx2

LOSE_REPLY = "pass the request on, and close the connection in place of the reply"


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        seen = SimpleNamespace(method=self.command, path=self.path, headers=self.headers)
        seen.time = monotonic()
        self.server.seen.append(seen)
        fault = self.server.faults.pop(0) if self.server.faults else None
        if isinstance(fault, tuple):
            return self.answer(*fault)
        headers = {name: value for name, value in self.headers.items() if name != "Host"}
        reply = self.server.upstream.request(self.command, self.path, content=body, headers=headers)
        if callable(fault):
            return fault()
        if fault != LOSE_REPLY:
            kept = {n: v for n, v in reply.headers.items() if n in ("content-type", "retry-after")}
            self.answer(reply.status_code, kept, reply.content)
        return None

    do_GET = do_POST = do_DELETE = relay

    def answer(self, status, headers=None, body=b""):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def relay_to(url):
    """The relay has a `url`, the requests that it has `seen`, and `faults` for the next ones.

    A fault is LOSE_REPLY, a function to call in place of the reply, or the status, the headers and
    the body of the relay's own answer. None lets a request through.
    """
    with (
        httpx2.Client(base_url=url, timeout=60) as upstream,
        ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server,
    ):
        server.upstream, server.seen, server.faults = upstream, [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
