"""Running the API, alone or as part of `saliq serve`."""

import socket
from threading import Event, Thread

from saliq_schemas.settings import Settings
from saliq_service import http_server
from saliq_service.api.access.first_key import announce_first_key
from saliq_service.api.app import create_app
from saliq_store import Store


def run_api(store: Store, settings: Settings, listener: socket.socket, greeting: str) -> None:
    app = create_app(store, settings, stopping := Event())
    print(greeting, flush=True)
    if settings.require_keys:
        Thread(target=announce_first_key, args=[store.keys], daemon=True).start()
    http_server.run(app, listener, stopping)
