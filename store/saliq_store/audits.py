"""Audits. Each has one request, and an *item* under each image's name.

An item leads to the image's explanation, or says why the image was refused.
"""

from collections.abc import Mapping
from time import time
from typing import Any, cast

from pydantic import Field
from redis import Redis
from redis.client import Pipeline

from saliq_schemas.audits import Audit, History
from saliq_schemas.base import Schema, omitted_if_none
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import ResultFile
from saliq_store import formats, summaries
from saliq_store.backlog import unfinished_key
from saliq_store.blobs import Blobs
from saliq_store.entries import folder, record_key
from saliq_store.erasures import note_erasure
from saliq_store.orphans import Orphans

CONTRAST = "contrast"
"""A wrong prediction gets a second map, against the true class. That lies in this subfolder of the
image's explanation, and is erased with it."""
COMPLETE = "complete"
"""The set of an audit's explanations has this member too, once it is known to lack none."""

PUT = """
if redis.call('EXISTS', KEYS[1]) == 0 then return 0 end
redis.call('HSET', KEYS[2], ARGV[1], ARGV[2])
if ARGV[3] ~= '' then redis.call('SADD', KEYS[3], ARGV[3]) end
return 1"""


class AuditEntry(Schema):
    audit: Audit
    owner: str
    revision: str
    """This is the model's revision, since its id may come to mean another model."""
    canceled: bool = False


class Item(Schema):
    fingerprint: str
    explanation: str | None = None
    error: str | None = None
    image_sha256: str | None = None
    history: History = Field(default_factory=History)
    truth: int | None = omitted_if_none(description="The index of the image's true class.")


def _key(audit_id: str) -> str:
    return f"saliq:audit:{audit_id}"


def _items(audit_id: str) -> str:
    return f"saliq:audit-items:{audit_id}"


def _explanations(audit_id: str) -> str:
    """This set has the ids of the audit's explanations, to find the unfinished ones quickly."""
    return f"saliq:audit-explanations:{audit_id}"


def _index(owner: str) -> str:
    return f"saliq:audits:{owner}"


def no_audit(audit_id: str) -> SaliqError:
    return SaliqError(Cause.NOT_FOUND, f"There is no audit {audit_id!r}.")


class Audits:
    def __init__(self, redis: Redis, blobs: Blobs, orphans: Orphans) -> None:
        self._redis, self._blobs, self._orphans = redis, blobs, orphans

    def add(self, entry: AuditEntry) -> None:
        with self._redis.pipeline() as pipe:
            pipe.set(_key(entry.audit.id), formats.dump(entry))
            for index in {_index(""), _index(entry.owner)}:
                pipe.zadd(index, {entry.audit.id: entry.audit.created_at.timestamp()})
            pipe.execute()

    def find(self, audit_id: str) -> AuditEntry | None:
        if not (stored := cast(bytes | None, self._redis.get(_key(audit_id)))):
            return None
        entry = formats.load(AuditEntry, stored)
        entry.audit.images = self._redis.hlen(_items(audit_id))
        return entry

    def newest(self, owner: str, skip: int, count: int) -> list[AuditEntry]:
        ids = cast(list[bytes], self._redis.zrevrange(_index(owner), skip, skip + count - 1))
        return [entry for each in ids if (entry := self.find(each.decode()))]

    def cancel(self, audit_id: str) -> bool:
        """Mark the audit as canceled, and return False if there is none."""
        if entry := self.find(audit_id):
            entry.canceled = True
            return bool(self._redis.set(_key(audit_id), formats.dump(entry), xx=True))
        return False

    def put(self, audit_id: str, name: str, item: Item) -> bool:
        """Store the item and discard the summary. Return False if the audit has been erased."""
        keys = _key(audit_id), _items(audit_id), _explanations(audit_id)
        with self._redis.pipeline() as pipe:
            pipe.eval(PUT, 3, *keys, name, formats.dump(item), item.explanation or "")
            summaries.discard(pipe, audit_id)
            stored, _ = pipe.execute()
        self._orphans.sweep()
        return bool(stored)

    def unfinished(self, entry: AuditEntry) -> set[str]:
        """Return the ids of the audit's explanations that are queued or running."""
        own = _explanations(entry.audit.id)
        if not self._redis.sismember(own, COMPLETE):
            self._complete(entry.audit.id)
        found = cast(set[bytes], self._redis.sinter([own, unfinished_key(entry.owner)]))
        return {each.decode() for each in found}

    def _complete(self, audit_id: str) -> None:
        """Fill the set of the audit's explanations from its items. saliq 0.1.0 kept no such set."""
        ids = [item.explanation for item in self.items(audit_id).values() if item.explanation]

        def attempt(pipe: Pipeline) -> None:
            if pipe.exists(_key(audit_id)):
                pipe.multi()
                pipe.sadd(_explanations(audit_id), COMPLETE, *ids)

        self._redis.transaction(attempt, _key(audit_id))

    def keep_contrast(self, explanation_id: str, files: Mapping[ResultFile, bytes]) -> None:
        try:
            self._blobs.put(folder(explanation_id, CONTRAST), {str(n): f for n, f in files.items()})
        finally:
            if not self._redis.exists(record_key(explanation_id)):  # It was erased meanwhile.
                self._orphans.clear(folder(explanation_id))

    def item(self, audit_id: str, name: str) -> Item | None:
        stored = cast(bytes | None, self._redis.hget(_items(audit_id), name))
        return formats.load(Item, stored) if stored else None

    def names(self, audit_id: str) -> set[str]:
        return {name.decode() for name in cast(list[bytes], self._redis.hkeys(_items(audit_id)))}

    def items(self, audit_id: str) -> dict[str, Item]:
        stored: Any = self._redis.hscan_iter(_items(audit_id), count=500)
        return {name.decode(): formats.load(Item, item) for name, item in stored}

    def expire(self, seconds: float) -> None:
        """Erase the audits older than `seconds` that have no explanation left."""
        old = cast(list[bytes], self._redis.zrangebyscore(_index(""), 0, time() - seconds))
        for audit_id in map(bytes.decode, old):
            stored: Any = self._redis.hscan_iter(_items(audit_id))
            items = (formats.load(Item, item) for _, item in stored)
            kept = any(self._redis.exists(record_key(item.explanation or "")) for item in items)
            if not kept and (entry := self.find(audit_id)):
                self.delete(entry)

    def delete(self, entry: AuditEntry) -> None:
        with self._redis.pipeline() as pipe:
            note_erasure(pipe)
            pipe.delete(_key(entry.audit.id), _items(entry.audit.id), _explanations(entry.audit.id))
            summaries.discard(pipe, entry.audit.id)
            for index in {_index(""), _index(entry.owner)}:
                pipe.zrem(index, entry.audit.id)
            pipe.execute()
        self._orphans.sweep()
