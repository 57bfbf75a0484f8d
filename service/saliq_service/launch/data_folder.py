"""The folder in which `saliq serve` keeps everything, and the Redis server that runs on it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout
from platformdirs import user_data_path

from saliq_schemas.errors import Cause, SaliqError
from saliq_service.launch.supervisor import Child
from saliq_store import embedded
from saliq_store.blobs import close_stored
from saliq_store.private import make_private


class DataFolder:
    def __init__(self, path: Path | None) -> None:
        self.path = (path or user_data_path("saliq")).resolve()
        self.blob_url = (self.path / "blobs").as_uri()
        self._address = self.path / "redis.url"

    @contextmanager
    def redis(self) -> Iterator[str]:
        """Take the folder for this process alone, run its server, and give the server's URL.

        The folder may be the user's own, so only saliq's parts of it are closed to other users.
        """
        make_private(self.path)
        for file in (self.path / "lock", self._address):
            file.touch()
            file.chmod(0o600)
        try:
            lock = FileLock(self.path / "lock").acquire(blocking=False)
        except Timeout:
            raise SaliqError(
                Cause.CONFLICT, f"Another saliq is using {self.path}. Choose another --data-dir."
            ) from None
        with lock, embedded_redis(self.path / "redis") as url:
            close_stored(self.path / "blobs")
            self._address.write_text(url, "utf-8")
            yield url

    @contextmanager
    def borrowed_redis(self) -> Iterator[str]:
        """Give the URL of the running service's server, or else run one for the time being."""
        with ExitStack() as stack:
            try:
                url = stack.enter_context(self.redis())
            except SaliqError as error:
                if error.cause != Cause.CONFLICT:
                    raise
                url = self._address.read_text("utf-8")
            yield url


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
