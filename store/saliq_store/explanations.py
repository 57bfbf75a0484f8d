"""Submitting, finding and erasing explanations. Each has a folder of files that is its alone."""

import logging
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from typing import Any, NamedTuple, cast

from redis import Redis
from redis.client import Pipeline

from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import Explanation, Status
from saliq_schemas.limits import IDEMPOTENCY_SECONDS
from saliq_store import summaries
from saliq_store.backlog import Backlog, unfinished_key
from saliq_store.blobs import Blobs
from saliq_store.deadlines import Deadlines
from saliq_store.entries import Entry, folder, preview_key, record_key
from saliq_store.erasures import note_erasure
from saliq_store.journals import Journals
from saliq_store.orphans import Orphans
from saliq_store.outbox import Outbox
from saliq_store.positions import index_key, position
from saliq_store.search_index import SearchIndex
from saliq_store.terms import Terms

log = logging.getLogger(__name__)


class Idempotency(NamedTuple):
    owner: str
    key: str
    fingerprint: str

    @property
    def redis_key(self) -> str:
        return f"saliq:idempotency:{self.owner}:{sha256(self.key.encode()).hexdigest()}"


class Explanations:
    def __init__(
        self, redis: Redis, blobs: Blobs, orphans: Orphans, backlog: Backlog, journals: Journals
    ) -> None:
        self._redis, self._blobs, self._orphans = redis, blobs, orphans
        self._backlog, self._journals = backlog, journals
        self.ended = Deadlines(redis, "saliq:ended")
        self.outbox = Outbox(redis)
        self.search_index = SearchIndex(redis)

    def submit(
        self, entry: Entry, files: dict[str, bytes], once: Idempotency | None = None
    ) -> Explanation:
        """Store the files, then the record and its place in line in one transaction.

        Of several submissions with one idempotency key, all return the one that won.
        """
        entry = replace(entry, idempotency=once.redis_key if once else "")

        def attempt(pipe: Pipeline) -> Any:
            if once and (earlier := self.repeated(once)):
                return earlier
            if not pipe.exists(record_key(entry.id)):  # Or only the reply to a first try was lost.
                pipe.multi()
                pipe.hset(record_key(entry.id), mapping=entry.fields())
                for index in {index_key(), index_key(entry.owner)}:
                    pipe.zadd(index, {position(entry.explanation): 0})
                self.search_index.add(pipe, position(entry.explanation), Terms.of(entry))
                if once:
                    pipe.set(once.redis_key, f"{entry.id} {once.fingerprint}", IDEMPOTENCY_SECONDS)
                self._backlog.add(pipe, entry)
                self._orphans.keep(pipe, folder(entry.id))
            return entry.explanation

        with self._orphans.draft(folder(entry.id)):
            self._blobs.put(folder(entry.id), files)
            watched = filter(None, [record_key(entry.id), entry.idempotency])
            accepted: Any = self._redis.transaction(attempt, *watched, value_from_callable=True)
        if accepted.id != entry.id:
            self._orphans.clear(folder(entry.id))
        return cast(Explanation, accepted)

    def repeated(self, once: Idempotency) -> Explanation | None:
        """Return the explanation that this very request has already made, if there is one."""
        if not (known := cast(bytes | None, self._redis.get(once.redis_key))):
            return None
        explanation_id, fingerprint = known.decode().split()
        if fingerprint != once.fingerprint:
            raise SaliqError(
                Cause.IDEMPOTENCY_KEY_REUSED,
                "This Idempotency-Key came with another request or image before. Use a new key.",
            )
        entry = self.find(explanation_id)
        return entry.explanation if entry else None

    def find(self, explanation_id: str) -> Entry | None:
        return Entry.read(self._redis.hgetall(record_key(explanation_id)))

    def unfinished(self, owner: str, status: Status | None = None) -> set[str]:
        """Return the ids of a key's unfinished explanations: all, or the queued or the running."""
        stored = cast(set[bytes], self._redis.smembers(unfinished_key(owner)))
        ids = {each.decode() for each in stored}
        if status is None:
            return ids
        running = {holding.lease.id for holding in self._backlog.holdings()}
        return ids & running if status == "running" else ids - running

    def file(self, explanation_id: str, *parts: str) -> bytes:
        return self._blobs.get(folder(explanation_id, *parts))

    def erase(self, explanation_id: str) -> None:
        key = record_key(explanation_id)

        def attempt(pipe: Pipeline) -> None:
            stored: Any = pipe.hgetall(key)
            if entry := Entry.read(stored):
                repeat = cast(bytes, entry.idempotency and self._redis.get(entry.idempotency))
                pipe.multi()
                self.outbox.remove(entry.id, pipe)
                pipe.delete(key)
                note_erasure(pipe)
                if repeat and repeat.startswith(entry.id.encode()):
                    pipe.delete(entry.idempotency)
                for index in {index_key(), index_key(entry.owner)}:
                    pipe.zrem(index, position(entry.explanation))
                self.search_index.remove(pipe, position(entry.explanation), Terms.of(entry))
                self.ended.remove(entry.id, pipe)
                self._backlog.remove(pipe, entry)
                self._journals.delete(pipe, entry.id)
                pipe.delete(preview_key(entry.id))
                self._orphans.discard(pipe, folder(entry.id))
                if audit_id := stored.get(summaries.SHOWN_IN):
                    summaries.discard(pipe, audit_id.decode())
                pipe.publish(key, "")

        if self._redis.transaction(attempt, key):
            log.info("Erased.", extra={"explanation": explanation_id})
        self._orphans.clear(folder(explanation_id))
        self._orphans.sweep()

    def expire(self, seconds: float) -> int:
        """Erase some of those that ended over `seconds` ago, and say how many."""
        erased = 0
        for explanation_id in self.ended.due(overdue=seconds):
            with suppress(SaliqError):  # A newer saliq's record is left to that saliq.
                self.erase(explanation_id)
                erased += 1
        return erased
