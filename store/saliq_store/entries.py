"""An explanation as it lies in Redis and in the blob store."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

from saliq_schemas.explanations import Explanation
from saliq_store import formats

RECORD_PREFIX = "saliq:explanation:"
ENDPOINT, WEBHOOK = "endpoint", "webhook"
"""These subfolders hold a URL with its credentials, each for only as long as it is needed."""


def record_key(explanation_id: str) -> str:
    """Name the record's hash, and the channel on which each change to it is announced."""
    return RECORD_PREFIX + explanation_id


def preview_key(explanation_id: str) -> str:
    """Name the latest preview's hash, and the channel on which each new one is announced."""
    return f"saliq:preview:{explanation_id}"


def folder(explanation_id: str, *parts: str) -> str:
    return "/".join(["explanations", explanation_id, *parts])


class Lease(NamedTuple):
    """One worker's right to run an explanation. Once it is over, nothing done under it counts."""

    id: str
    holder: str
    """This is the id of the RQ job that runs it. Each return to the line makes a new job."""


@dataclass(frozen=True)
class Entry:
    explanation: Explanation
    owner: str = ""
    """This is a key's name, or empty."""
    revision: str = ""
    """This is the model's revision, unless the request has its own URL."""
    idempotency: str = ""
    """This Redis key leads a repeated request here."""
    holder: str = ""
    deaths: float = 0
    """This many workers have been lost since its progress was `stuck_at`.

    The explanations that lose one together each count an equal share of it.
    """
    stuck_at: float = 0
    job: str = ""
    """This is the id of its RQ job, while that waits in line."""
    jobs: int = 0
    """It has been put in line this many times."""

    @classmethod
    def read(cls, stored: Any) -> "Entry | None":
        """Make an entry from a hash's fields, or return None if it has none."""
        if not stored:
            return None
        formats.require_known(int(stored[b"format"]))
        names = b"owner", b"revision", b"idempotency", b"holder", b"job"
        owner, revision, idempotency, holder, job = (stored.get(n, b"").decode() for n in names)
        explanation = Explanation.model_validate_json(stored[b"record"])
        deaths, stuck_at = float(stored.get(b"deaths", 0)), float(stored.get(b"stuck_at", 0))
        jobs = int(stored.get(b"jobs", 0))
        return cls(explanation, owner, revision, idempotency, holder, deaths, stuck_at, job, jobs)

    def fields(self) -> dict[Any, Any]:
        others = {each.name: getattr(self, each.name) for each in fields(self)[1:]}
        record = self.explanation.model_dump_json(exclude=set(Explanation.model_computed_fields))
        return {"format": formats.FORMAT, "record": record, **others}

    @cached_property
    def document(self) -> str:
        """This is the explanation as the API shows it."""
        return self.explanation.model_dump_json()

    @property
    def id(self) -> str:
        return self.explanation.id

    @property
    def lease(self) -> Lease:
        return Lease(self.id, self.holder)
