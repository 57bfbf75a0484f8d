"""Running the API, alone or as part of `saliq serve`."""

import socket
from threading import Event, Thread

from schemas.settings import Settings
from service import http_server
from service.access.first_key import announce_first_key
from service.app import create_app
from store import Store


def run_api(store: Store, settings: Settings, listener: socket.socket, greeting: str) -> None:
    app = create_app(store, settings, stopping := Event())
    print(greeting, flush=True)
    if settings.require_keys:
        Thread(target=announce_first_key, args=[store.keys], daemon=True).start()
    http_server.run(app, listener, stopping)
