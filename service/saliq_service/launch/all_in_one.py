"""`saliq serve`: the API, its workers and a Redis server, in one command."""

import os
import shlex
import signal
import sys
from contextlib import ExitStack
from pathlib import Path
from time import sleep

from saliq import machine
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.settings import Settings
from saliq_service import http_server
from saliq_service.api.app import for_address
from saliq_service.launch.api import run_api
from saliq_service.launch.checks import require_sound
from saliq_service.launch.data_folder import DataFolder
from saliq_service.launch.supervisor import Child
from saliq_store import Store
from saliq_workers import logs

SAMPLE = Path(__file__).parents[1] / "sample" / "cat.jpg"
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def serve(
    settings: Settings, host: str, port: int, folder: DataFolder, workers: int | None
) -> None:
    logs.configure(settings := for_address(settings, host))
    for number in STOP_SIGNALS:
        under_nohup = number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN
        if not under_nohup:
            signal.signal(number, _stop)
    with ExitStack() as stack:
        listener = stack.enter_context(http_server.listen(host, port))
        settings.redis_url, settings.blob_url = stack.enter_context(folder.redis()), folder.blob_url
        require_sound(store := Store(settings))
        shared = os.environ | {
            "SALIQ_REDIS_URL": settings.redis_url,
            "SALIQ_BLOB_URL": folder.blob_url,
            "SALIQ_ALLOW_HOSTS": ",".join(settings.allow_hosts or []) + ",",
        }
        for name in store.queue.states():  # Those of a killed run.
            store.queue.forget(name)
        command = [sys.executable, "-P", "-m", "saliq_service", "worker"]
        children = [
            stack.enter_context(Child("worker", command, shared | own))
            for own in shares(settings, workers, machine.gpus())
        ]
        for child in children:
            stack.callback(child.stop)
        while not store.queue.workers():
            if any(child.deaths for child in children):
                raise SaliqError(Cause.UNAVAILABLE, "A worker could not start; see above.")
            sleep(0.05)
        greeting = _greeting(http_server.address(listener), folder.path, settings.require_keys)
        run_api(store, settings, listener, greeting)


def shares(settings: Settings, workers: int | None, gpus: list[str]) -> list[dict[str, str]]:
    """Return the environment that gives each worker its part of the machine. None shares a GPU."""
    gpus = [] if settings.device == "cpu" else gpus
    workers = workers or max(1, len(gpus))
    equal = {
        "SALIQ_THREADS": str(settings.threads or max(1, machine.usable_cores() // workers)),
        "SALIQ_MEMORY_MB": str(settings.memory_mb or machine.memory_for_workers() // workers),
    }
    if not gpus:
        return [equal] * workers
    visible = [gpus[number] if number < len(gpus) else "" for number in range(workers)]
    return [equal | {"CUDA_VISIBLE_DEVICES": gpu} for gpu in visible]


def _stop(*_: object) -> None:
    for number in STOP_SIGNALS:  # A second Ctrl-C must not cut the clean-up short.
        signal.signal(number, signal.SIG_IGN)
    raise SystemExit(0)


def _greeting(url: str, data_dir: Path, keyed: bool) -> str:
    key = "-H 'Authorization: Bearer KEY' " if keyed else ""
    image = shlex.quote(f"image=@{SAMPLE}")
    return (
        f"saliq is at {url} (API reference: /docs), with its data in {data_dir}\n\n"
        "Open that address for the dashboard, or explain a sample photograph from here:\n\n"
        f"  curl -sS {key}-H 'Prefer: wait=300' -F model=mobilenet-v3-small -F {image} "
        f"{url}/v1/explanations\n\n"
        f"Then open {url}/v1/explanations/ID/overlay.png, with the reply's id. Ctrl-C stops saliq."
    )
