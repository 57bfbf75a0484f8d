"""A server that takes webhooks."""

import json
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace


@contextmanager
def receiver():
    """`status` is what it answers, and `seen` holds the requests."""
    state = SimpleNamespace(status=204, seen=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body, status = self.rfile.read(int(self.headers["content-length"])), state.status
            with suppress(ValueError, OSError):  # Its sender may be killed at any time.
                fields = {"path": self.path, "headers": dict(self.headers), "status": status}
                state.seen.append(SimpleNamespace(**fields, body=body, event=json.loads(body)))
                self.send_response(status)
                self.send_header("Location", "/elsewhere")
                self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        state.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield state
        finally:
            server.shutdown()
