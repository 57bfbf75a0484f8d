"""An explanation as it lies in Redis and in the blob store."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

from saliq_schemas.explanations import Explanation
from saliq_store import formats

RECORD_PREFIX = "saliq:explanation:"
ENDPOINT, WEBHOOK = "endpoint", "webhook"
"""Subfolders that hold a URL with its credentials, each for only as long as it is needed."""


def record_key(explanation_id: str) -> str:
    """The record's hash, and the channel on which each change to it is announced."""
    return RECORD_PREFIX + explanation_id


def folder(explanation_id: str, *parts: str) -> str:
    return "/".join(["explanations", explanation_id, *parts])


class Lease(NamedTuple):
    """One worker's right to run an explanation. Once it is over, nothing done under it counts."""

    id: str
    holder: str

    @property
    def name(self) -> str:
        return f"{self.id} {self.holder}"


@dataclass(frozen=True)
class Entry:
    explanation: Explanation
    owner: str = ""
    """A key's name, or empty."""
    revision: str = ""
    """Of the model, unless the request has its own URL."""
    idempotency: str = ""
    """The Redis key that leads a repeated request here."""
    holder: str = ""
    deaths: int = 0
    """Workers lost since its progress was `stuck_at`."""
    stuck_at: float = 0

    @classmethod
    def read(cls, stored: Any) -> "Entry | None":
        """From the hash's fields."""
        if not stored:
            return None
        formats.require_known(int(stored[b"format"]))
        names = b"owner", b"revision", b"idempotency", b"holder"
        owner, revision, idempotency, holder = (stored.get(name, b"").decode() for name in names)
        explanation = Explanation.model_validate_json(stored[b"record"])
        deaths, stuck_at = int(stored.get(b"deaths", 0)), float(stored.get(b"stuck_at", 0))
        return cls(explanation, owner, revision, idempotency, holder, deaths, stuck_at)

    def fields(self) -> dict[Any, Any]:
        others = {each.name: getattr(self, each.name) for each in fields(self)[1:]}
        record = self.explanation.model_dump_json(exclude={"links"})
        return {"format": formats.FORMAT, "record": record, **others}

    @cached_property
    def document(self) -> str:
        """The explanation as the API shows it."""
        return self.explanation.model_dump_json()

    @property
    def id(self) -> str:
        return self.explanation.id

    @property
    def lease(self) -> Lease:
        return Lease(self.id, self.holder)
