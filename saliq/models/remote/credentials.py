"""An endpoint's credentials, which their owner may replace while it is being called."""

from collections.abc import Callable
from threading import Lock
from time import monotonic

from saliq_schemas.endpoints import Endpoint

LOOK_SECONDS = 0.5


class Credentials:
    def __init__(self, endpoint: Endpoint, latest: Callable[[], Endpoint] | None) -> None:
        """`latest` reads the endpoint as it is stored now, if it is stored."""
        self._used, self._latest, self._lock = [endpoint], latest, Lock()

    @property
    def endpoint(self) -> Endpoint:
        return self._used[-1]

    def renewed(self, refused: Endpoint, seconds: float, sleep: Callable[[float], None]) -> bool:
        """Wait a while for credentials other than the refused ones, and say whether they came."""
        if self._latest is None:
            return False
        deadline = monotonic() + seconds
        while True:
            with self._lock:
                if self.endpoint is refused and (latest := self._latest()) != refused:
                    self._used.append(latest)
            if self.endpoint is not refused:
                return True
            if monotonic() >= deadline:
                return False
            sleep(LOOK_SECONDS)

    def scrub(self, text: str) -> str:
        """Return text from the endpoint, less any credential that it has been sent."""
        for endpoint in reversed(self._used):
            text = endpoint.scrub(text)
        return text
