"""Bringing the explanations that were stored in format 1 into format 2 and the search index.

Each step is one transaction, which also saves how far the work has got. So any number of processes
may take steps at once, and any of them may be killed. The work is done when the search index has as
many explanations as the list has, so it begins again if an older saliq stores some more.
"""

import logging
from dataclasses import replace
from time import monotonic
from typing import Any

from pydantic import ValidationError
from redis import Redis
from redis.client import Pipeline

from saliq_schemas.errors import Cause, SaliqError
from saliq_store.entries import Entry, record_key
from saliq_store.models import Models
from saliq_store.positions import Span, id_at, index_key
from saliq_store.search_index import SLOTS, SearchIndex
from saliq_store.terms import NO_TERMS, Terms

log = logging.getLogger(__name__)

REACHED = "saliq:migration"
"""The work goes from the newest explanation to the oldest, and has reached this position."""
STEP = 100
PATIENCE_SECONDS = 3


class Migration:
    def __init__(self, redis: Redis, index: SearchIndex, models: Models) -> None:
        self._redis, self._index, self._models = redis, index, models

    def advance(self) -> int:
        """Take steps for a few seconds at most, and return how many explanations are left."""
        deadline = monotonic() + PATIENCE_SECONDS
        while (left := self.left()) and monotonic() < deadline:
            self.step()
        return left

    def require_done(self) -> None:
        """Help with the work. If some is still left then, a filter would miss explanations."""
        if left := self.advance():
            raise SaliqError(
                Cause.UNAVAILABLE,
                f"saliq is indexing what an earlier release stored, and has {left:,} explanations "
                "to go. Filters work once it is done. The list without filters works now.",
            )

    def left(self) -> int:
        with self._redis.pipeline() as pipe:
            pipe.zcard(index_key())
            pipe.hlen(SLOTS)
            listed, indexed = pipe.execute()
        return max(0, int(listed - indexed))

    def step(self) -> None:
        self._redis.transaction(self._attempt, REACHED)

    def _attempt(self, pipe: Pipeline) -> None:
        reached: Any = pipe.get(REACHED)
        rest = Span(high=reached.decode()) if reached else Span()
        listed = rest.newest(self._redis, index_key(), STEP)
        positions = self._index.lacking(listed)
        records = self._watched_records(pipe, positions)
        pipe.multi()
        versions: dict[str, int | None] = {}
        for position, stored in zip(positions, records, strict=True):
            if stored:
                self._index.add(pipe, position, self._rewrite(pipe, position, stored, versions))
            else:  # It has just been erased, or its record was lost.
                pipe.zrem(index_key(), position)
        if len(listed) == STEP:
            pipe.set(REACHED, listed[-1])
        else:
            pipe.delete(REACHED)

    def _watched_records(self, pipe: Pipeline, positions: list[str]) -> list[Any]:
        """Read the records. If one changes before the step is written, the step begins again."""
        keys = [record_key(id_at(position)) for position in positions]
        if keys:
            pipe.watch(*keys)
        with self._redis.pipeline(transaction=False) as reading:
            for key in keys:
                reading.hgetall(key)
            return reading.execute()

    def _rewrite(
        self, pipe: Pipeline, position: str, stored: Any, versions: dict[str, int | None]
    ) -> Terms:
        """Store the record with its key's name and its model's version, and return its terms."""
        try:
            entry = Entry.read(stored)
        except (SaliqError, ValidationError):
            entry = None
        if entry is None:  # One such record must not keep the filters from working for good.
            log.warning("Cannot read its record.", extra={"explanation": id_at(position)})
            return NO_TERMS
        if entry.revision not in versions:
            versions[entry.revision] = self._version_of(entry)
        version = entry.explanation.model_version or versions[entry.revision]
        added = {"key": entry.owner or None, "model_version": version}
        entry = replace(entry, explanation=entry.explanation.model_copy(update=added))
        pipe.hset(record_key(entry.id), mapping=entry.fields())
        return Terms.of(entry)

    def _version_of(self, entry: Entry) -> int | None:
        """A model that had been deleted had no version, even if its id was used again."""
        model_id = entry.explanation.request.model
        if model_id == entry.revision:  # That is so for a built-in model.
            return 1
        known = self._models.versions(model_id) if model_id else []
        return next((each.version for each in known if each.revision == entry.revision), None)
