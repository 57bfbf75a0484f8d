"""An explanation's position in the list is text that sorts by time: its time, and then its id."""

from datetime import datetime
from typing import Any, NamedTuple

from redis import Redis

from saliq_schemas.explanations import Explanation

EARLIEST, LATEST = "0", "9" * 20


def index_key(owner: str | None = None) -> str:
    """Name the sorted set with the positions of one key's explanations, or of all."""
    return f"saliq:explanations:{owner}" if owner else "saliq:explanations"


def position(explanation: Explanation) -> str:
    return f"{time_position(explanation.created_at)}-{explanation.id}"


def time_position(moment: datetime) -> str:
    """Return the text that sorts just below the positions of this time, which is in UTC."""
    return f"{moment:%Y%m%d%H%M%S%f}"


def id_at(position: str) -> str:
    return position.partition("-")[2]


class Span(NamedTuple):
    """The positions from `low` on that are below `high`."""

    low: str = EARLIEST
    high: str = LATEST

    def newest(self, redis: Redis, index: str, count: int) -> list[str]:
        """Return the first few that this sorted set has, the newest first."""
        stored: Any = redis.zrevrangebylex(index, f"({self.high}", f"[{self.low}", 0, count)
        return [each.decode() for each in stored]
