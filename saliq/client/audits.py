"""`saliq.Client.audits`"""

from collections.abc import Callable, Iterator
from io import BytesIO
from pathlib import PurePosixPath
from time import sleep
from zipfile import ZipFile

from saliq.client.connection import SLOW_REPLY_SECONDS, Connection, HasId, path_of
from saliq.client.pages import numbered_pages
from saliq_schemas.audits import AuditState, Thresholds
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.findings import Findings

FIRST_PAUSE, LONGEST_PAUSE = 0.02, 0.5


class Audits:
    """The audits that a service keeps. `saliq.Client.audit` runs one."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def list(self) -> Iterator[AuditState]:
        """Yield your audits, the newest first."""
        return numbered_pages(self._connection, AuditState, "/v1/audits", {})

    def get(self, id: str | HasId) -> AuditState:
        """Return the audit with its ``request``, its number of ``images`` and its ``status``."""
        return self._connection.read(AuditState, "GET", path_of("audits", id))

    def findings(self, id: str | HasId) -> Findings:
        """Return what the audit has found. An unfinished one raises `saliq.Conflict`."""
        path = f"{path_of('audits', id)}/findings.json"
        return self._connection.read(Findings, "GET", path, reply_seconds=SLOW_REPLY_SECONDS)

    def erase(self, id: str | HasId) -> None:
        """Erase the audit and all its explanations from the service. Your folder stays."""
        self._connection.call("DELETE", path_of("audits", id), reply_seconds=SLOW_REPLY_SECONDS)


def summary_files(
    connection: Connection, path: str, limits: Thresholds, monitor: Callable[[float], None]
) -> dict[str, bytes]:
    """Have the summary built, and return the manifest with the files that it signs."""
    state = connection.read(AuditState, "POST", f"{path}/summary", repeatable=True)
    pause = FIRST_PAUSE
    while state.status == "summarising":
        monitor(state.progress)
        sleep(pause := min(1.5 * pause, LONGEST_PAUSE))
        state = connection.read(AuditState, "GET", path)
    if state.error:
        raise state.error.error()
    query = limits.model_dump(exclude_none=True)
    archive = connection.call(
        "GET", f"{path}/summary.zip", params=query, reply_seconds=SLOW_REPLY_SECONDS
    )
    monitor(1)
    return unzipped(archive)


def unzipped(archive: bytes) -> dict[str, bytes]:
    """Return an archive's files. None can lead out of the folder that they are written to."""
    with ZipFile(BytesIO(archive)) as opened:
        for name in opened.namelist():
            if name.startswith("/") or ".." in PurePosixPath(name).parts or "\\" in name:
                raise SaliqError(Cause.UNAVAILABLE, f"The service sent a file named {name!r}.")
        return {name: opened.read(name) for name in opened.namelist()}
