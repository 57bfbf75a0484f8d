"""`saliq serve`: the API, its workers and a Redis-protocol server, in one command."""

import os
import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from time import sleep

from filelock import FileLock, Timeout

from schemas.endpoints import HostRule
from schemas.errors import Cause, SaliqError
from schemas.settings import Settings
from service import http_server
from service.app import create_app
from service.supervisor import Child
from store import Store, embedded
from workers.cores import usable_cores

SAMPLE = Path(__file__).parent / "sample" / "cat.jpg"
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def serve(
    host: str, port: int, data_dir: Path, workers: int, allow_hosts: list[str] | None
) -> None:
    for number in STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As by nohup.
            signal.signal(number, _stop)
    data_dir = data_dir.resolve()
    with ExitStack() as stack:
        stack.enter_context(_exclusive(data_dir))
        listener = stack.enter_context(http_server.listen(host, port))
        redis_url = stack.enter_context(embedded_redis(data_dir / "redis"))
        settings = Settings(redis_url=redis_url, blob_url=(data_dir / "blobs").as_uri())
        store = Store(settings)
        env = os.environ | {
            "SALIQ_REDIS_URL": redis_url,
            "SALIQ_BLOB_URL": str(settings.blob_url),
            "SALIQ_ALLOW_HOSTS": ",".join(HostRule.for_service(host, allow_hosts).allowed) + ",",
            "SALIQ_THREADS": str(settings.threads or max(1, usable_cores() // workers)),
        }
        known = store.queue.workers()  # Those of a killed run linger for a minute.
        command = [sys.executable, "-P", "-m", "service", "worker"]
        children = [stack.enter_context(Child("worker", command, env)) for _ in range(workers)]
        for child in children:
            stack.callback(child.stop)
        app = create_app(store, host, allow_hosts)
        while not store.queue.workers().keys() - known:
            if any(child.deaths for child in children):
                raise SaliqError(Cause.UNAVAILABLE, "A worker could not start; see above.")
            sleep(0.05)
        print(_greeting(http_server.address(listener), data_dir), flush=True)
        http_server.run(app, listener)


def _stop(*_: object) -> None:
    for number in STOP_SIGNALS:  # A second Ctrl-C must not cut the clean-up short.
        signal.signal(number, signal.SIG_IGN)
    raise SystemExit(0)


@contextmanager
def _exclusive(data_dir: Path) -> Iterator[None]:
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        lock = FileLock(data_dir / "lock").acquire(blocking=False)
    except Timeout:
        raise SaliqError(
            Cause.CONFLICT, f"Another saliq is using {data_dir}. Choose another --data-dir."
        ) from None
    with lock:
        yield


@contextmanager
def embedded_redis(folder: Path) -> Iterator[str]:
    """Run the server, and give its URL."""
    # Not in the data folder, nor under TMPDIR: a socket's path may have only about 100 bytes.
    with TemporaryDirectory(prefix="saliq-", dir="/tmp") as private:
        socket = Path(private, "redis.sock")
        with Child("Redis server", embedded.server_command(folder, socket)) as server:
            url = f"unix://{socket}"
            if not embedded.wait_until_up(url, alive=lambda: not server.deaths):
                raise SaliqError(
                    Cause.UNAVAILABLE, f"The Redis server did not start: see {folder}/server.log."
                )
            yield url


def _greeting(url: str, data_dir: Path) -> str:
    image = shlex.quote(f"image=@{SAMPLE}")
    return (
        f"saliq is at {url} (API reference: /docs), with its data in {data_dir}\n\n"
        "Explain a sample photograph:\n\n"
        f"  curl -sS -H 'Prefer: wait=300' -F model=mobilenet-v3-small -F {image} "
        f"{url}/v1/explanations\n\n"
        f"Then open {url}/v1/explanations/ID/overlay.png, with the reply's id. Ctrl-C stops saliq."
    )
