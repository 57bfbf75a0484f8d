"""`saliq.Client.audits`"""

from collections.abc import Iterator

from pydantic import RootModel

from saliq.client.connection import SLOW_REPLY_SECONDS, Connection, HasId, path_of
from saliq_schemas.audits import Audit

Page = RootModel[list[Audit]]


class Audits:
    """The audits that a service keeps. `saliq.Client.audit` runs one."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def list(self) -> Iterator[Audit]:
        """Yield your audits, the newest first."""
        skip, seen = 0, set()
        while page := self._connection.read(Page, "GET", "/v1/audits", params={"skip": skip}).root:
            yield from (audit for audit in page if audit.id not in seen)
            seen |= {audit.id for audit in page}  # A new audit pushes others onto the next page.
            skip += len(page)

    def get(self, id: str | HasId) -> Audit:
        """Return the audit with this id, with its ``request`` and its number of ``images``."""
        return self._connection.read(Audit, "GET", path_of("audits", id))

    def erase(self, id: str | HasId) -> None:
        """Erase the audit and all its explanations from the service. Your folder stays."""
        self._connection.call("DELETE", path_of("audits", id), reply_seconds=SLOW_REPLY_SECONDS)
