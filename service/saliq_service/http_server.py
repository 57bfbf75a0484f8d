"""Serving an app over HTTP."""

import socket
from threading import Event

import uvicorn
from fastapi import FastAPI

from saliq_schemas.errors import Cause, SaliqError

DRAIN_SECONDS = 8


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise SaliqError(
            Cause.UNAVAILABLE,
            f"Cannot listen on {host}:{port} ({error.strerror}). Change --port or --host.",
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address(listener: socket.socket) -> str:
    """Return a URL at which this machine reaches the listener."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(app: FastAPI, listener: socket.socket, stopping: Event | None = None) -> None:
    """Serve until SIGINT or SIGTERM, then set `stopping` and finish the requests under way."""

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            if stopping:
                stopping.set()
            await super().shutdown(sockets)

    config = uvicorn.Config(
        app, log_config=None, log_level="warning", timeout_graceful_shutdown=DRAIN_SECONDS
    )
    Server(config).run([listener])
