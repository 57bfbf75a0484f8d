"""The list of explanations, with its filters, a page at a time."""

from bisect import bisect
from collections.abc import Iterator
from itertools import accumulate, chain, islice

from redis import Redis

from saliq_schemas.explanations import Explanation
from saliq_schemas.filters import Filters
from saliq_store.entries import Entry, record_key
from saliq_store.migration import Migration
from saliq_store.positions import EARLIEST, LATEST, Span, id_at, index_key, position, time_position
from saliq_store.search_index import SearchIndex
from saliq_store.terms import NO_TERMS, Terms

PAGE_BYTES = 4 * 2**20


class Listing:
    def __init__(self, redis: Redis, index: SearchIndex, migration: Migration) -> None:
        self._redis, self._index, self._migration = redis, index, migration

    def page(
        self, owner: str, filters: Filters, limit: int, before: str | None = None
    ) -> tuple[list[Explanation], str | None]:
        """Return the newest explanations before a position, and the position to go on from.

        An empty `owner` means every key. A page of large records is cut short.
        """
        sought = Terms.sought(filters)
        since = time_position(filters.since) if filters.since else EARLIEST
        until = time_position(filters.until) if filters.until else LATEST
        span = Span(since, min(until, before or LATEST))
        if sought == NO_TERMS:
            return self._read(self._all_of(owner, span, limit + 1), sought, limit)
        self._migration.require_done()
        sought = sought.of_key(owner) if owner else sought
        return self._read(self._index.candidates(sought, span), sought, limit)

    def _all_of(self, owner: str, span: Span, at_once: int) -> Iterator[str]:
        while some := span.newest(self._redis, index_key(owner), at_once):
            yield from some
            span = Span(span.low, some[-1])

    def _read(
        self, candidates: Iterator[str], sought: Terms, limit: int
    ) -> tuple[list[Explanation], str | None]:
        """Read candidates until one more than `limit` have the terms, or PAGE_BYTES are read."""
        found: list[Explanation] = []
        room = PAGE_BYTES
        while some := list(islice(candidates, limit + 1 - len(found))):
            sizes = self._sizes(some)
            fitting = max(0 if found else 1, bisect(list(accumulate(sizes)), room))
            for entry in self._entries(some[:fitting]):
                if sought == NO_TERMS or Terms.of(entry).satisfy(sought):
                    found.append(entry.explanation)
            room -= sum(sizes[:fitting])
            if fitting < len(some):
                if found:  # Any other position could be that of another key's explanation.
                    return found, position(found[-1])
                candidates, room = chain(some[fitting:], candidates), PAGE_BYTES
        return found[:limit], position(found[limit - 1]) if len(found) > limit else None

    def _sizes(self, positions: list[str]) -> list[int]:
        with self._redis.pipeline(transaction=False) as pipe:
            for each in positions:
                pipe.hstrlen(record_key(id_at(each)), "record")
            return pipe.execute()

    def _entries(self, positions: list[str]) -> list[Entry]:
        with self._redis.pipeline(transaction=False) as pipe:
            for each in positions:
                pipe.hgetall(record_key(id_at(each)))
            return [entry for entry in map(Entry.read, pipe.execute()) if entry]
