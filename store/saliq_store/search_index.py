"""The index behind the list's filters. It is a Bloom filter for each explanation, stored by column.

Each explanation has a slot, which is a small number. It also has terms, such as its status and the
pieces of its name. Each term is hashed to a few of a fixed set of bitmaps, and the slot's bit is
set in those. To find the explanations that have some terms is then to AND those terms' bitmaps,
which have 12.5 kB each for 100,000 explanations. So a search costs much the same whether its terms
are rare, or common but seldom found together.

Hashes collide, so the result may have a few explanations too many, and the caller checks each one.
The index holds no text of a user's. The hashing is part of the storage format.
"""

import struct
from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from redis import Redis
from redis.client import Pipeline

from saliq_store.positions import Span, index_key
from saliq_store.terms import Terms

BITMAP = "saliq:search:bits:"
SLOTS, POSITIONS = "saliq:search:slots", "saliq:search:positions"
"""These hashes lead from an explanation's position in the list to its slot, and back."""
TIMES = "saliq:search:times"
"""This array has each slot's time as a float64, so that many slots can be put in order at once."""
FREE = "saliq:search:free"
"""These slots' explanations were erased. They are used again, so the bitmaps stay short."""

FACT_BITMAPS, BITS_PER_FACT = 1024, 6
NAME_BITMAPS, BITS_PER_FRAGMENT = 4096, 3
"""Names have bitmaps of their own, so that long ones do not blur the other filters."""
FRAGMENT = 3
"""A name is indexed under each of its runs of up to this many characters."""
ENOUGH_FOR_A_NAME = 18
"""A search for a long name reads this many bitmaps, or one for each fragment if that is more."""
FEW = 128
"""The positions of this many slots are read at once."""

ADD = f"""
if redis.call('HEXISTS', '{SLOTS}', ARGV[1]) == 1 then return end
local slot = redis.call('SPOP', '{FREE}') or redis.call('HLEN', '{SLOTS}')
redis.call('HSET', '{SLOTS}', ARGV[1], slot)
redis.call('HSET', '{POSITIONS}', slot, ARGV[1])
redis.call('SETRANGE', '{TIMES}', 8 * slot, ARGV[2])
for n in string.gmatch(ARGV[3], '%d+') do redis.call('SETBIT', '{BITMAP}' .. n, slot, 1) end"""
CLEAR = f"""
local slot = redis.call('HGET', '{SLOTS}', ARGV[1])
if not slot then return end
for n in string.gmatch(ARGV[2], '%d+') do
    local bitmap = '{BITMAP}' .. n
    redis.call('SETBIT', bitmap, slot, 0)
    if redis.call('BITPOS', bitmap, 1) < 0 then redis.call('DEL', bitmap) end
end"""
CHANGE = f"""{CLEAR}
for n in string.gmatch(ARGV[3], '%d+') do redis.call('SETBIT', '{BITMAP}' .. n, slot, 1) end"""
REMOVE = f"""{CLEAR}
redis.call('HDEL', '{SLOTS}', ARGV[1])
redis.call('HDEL', '{POSITIONS}', slot)
redis.call('SADD', '{FREE}', slot)
if redis.call('EXISTS', '{SLOTS}') == 0 then redis.call('DEL', '{FREE}', '{TIMES}') end"""


class SearchIndex:
    """Its changes are added to the transaction that changes the explanation's record."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def add(self, pipe: Pipeline, position: str, terms: Terms) -> None:
        time = struct.pack("<d", _time(position))
        pipe.eval(ADD, 0, position, time, _listed(_bitmaps(terms)))

    def change(self, pipe: Pipeline, position: str, old: Terms, new: Terms) -> None:
        """Only an explanation's facts can change. Its name stays."""
        if old.facts != new.facts:
            before, after = _of_facts(old), _of_facts(new)
            pipe.eval(CHANGE, 0, position, _listed(before - after), _listed(after - before))

    def remove(self, pipe: Pipeline, position: str, terms: Terms) -> None:
        pipe.eval(REMOVE, 0, position, _listed(_bitmaps(terms)))

    def lacking(self, positions: list[str]) -> list[str]:
        """Return those of the positions that have not been added."""
        slots = self._slots(positions)
        return [position for position, slot in zip(positions, slots, strict=True) if slot is None]

    def candidates(self, sought: Terms, span: Span) -> Iterator[str]:
        """Yield the positions of the explanations that may have the terms, the newest first."""
        marked = self._marked(sought)
        if np.count_nonzero(marked) <= FEW:
            yield from self._positions(np.flatnonzero(marked), span)
            return
        # Common terms often fill a page from the newest few, and then no times need be read.
        newest = span.newest(self._redis, index_key(), FEW)
        for position, slot in zip(newest, self._slots(newest), strict=True):
            if slot is not None and slot < len(marked) and marked[slot]:
                yield position
        if len(newest) == FEW:
            yield from self._by_time(np.flatnonzero(marked), Span(span.low, newest[-1]))

    def _marked(self, sought: Terms) -> NDArray[np.bool]:
        """Say for each slot whether all the terms' bitmaps have its bit."""
        numbers = _of_facts(sought) | _of_sought_name(sought.name)
        bitmaps: Any = self._redis.mget([f"{BITMAP}{number}" for number in numbers])
        length = min(len(bitmap or b"") for bitmap in bitmaps)
        common = np.full(length, 0xFF, np.uint8)
        for bitmap in bitmaps:
            common &= np.frombuffer(bitmap or b"", np.uint8, length)
        return np.unpackbits(common).view(np.bool)

    def _by_time(self, slots: NDArray[np.intp], span: Span) -> Iterator[str]:
        """Yield the positions of many slots, and read them only a few at a time."""
        stored: Any = self._redis.get(TIMES)
        times = np.frombuffer(stored or b"", "<f8")
        slots = slots[slots < len(times)]  # All may have been erased meanwhile.
        times = times[slots]
        left = (times >= _time(span.low)) & (times <= _time(span.high))
        while left.any():
            slots, times = slots[left], times[left]
            count = min(FEW, len(times))
            left = times < np.partition(times, -count)[-count]
            for position in self._positions(slots[~left], span):
                span = Span(span.low, position)  # A later slot may have just gone to a new one.
                yield position

    def _positions(self, slots: NDArray[np.intp], span: Span) -> list[str]:
        stored: Any = self._redis.hmget(POSITIONS, slots.tolist()) if len(slots) else []
        found = (each.decode() for each in stored if each)
        return sorted((each for each in found if span.low <= each < span.high), reverse=True)

    def _slots(self, positions: list[str]) -> list[int | None]:
        stored: Any = self._redis.hmget(SLOTS, positions) if positions else []
        return [None if each is None else int(each) for each in stored]


def _time(position: str) -> float:
    """Return a number that rises with the position. Close positions may have the same one."""
    return float(position.partition("-")[0])


def _hashed(term: str, count: int, choices: range) -> list[int]:
    numbers = struct.unpack_from(f"<{count}H", sha256(term.encode()).digest())
    return [choices[number % len(choices)] for number in numbers]


def _of_facts(terms: Terms) -> set[int]:
    return {n for fact in terms.facts for n in _hashed(fact, BITS_PER_FACT, range(FACT_BITMAPS))}


def _of_fragments(name: str, length: int) -> list[list[int]]:
    """Return the bitmaps of each run of that many characters."""
    fragments = {name[start : start + length] for start in range(len(name) - length + 1)}
    choices = range(FACT_BITMAPS, FACT_BITMAPS + NAME_BITMAPS)
    return [_hashed(fragment, BITS_PER_FRAGMENT, choices) for fragment in fragments]


def _bitmaps(terms: Terms) -> set[int]:
    """Return the numbers of the bitmaps that have the bit of an explanation with these terms."""
    fragments = chain(*(_of_fragments(terms.name, n) for n in range(1, FRAGMENT + 1)))
    return _of_facts(terms).union(*fragments)


def _of_sought_name(part: str) -> set[int]:
    """Return each fragment's first bitmap, then each one's second, and so on until enough."""
    fragments = _of_fragments(part, min(len(part), FRAGMENT)) if part else []
    in_turn = chain(*zip(*fragments, strict=True))
    return set(islice(in_turn, max(ENOUGH_FOR_A_NAME, len(fragments))))


def _listed(numbers: Iterable[int]) -> str:
    return " ".join(map(str, numbers))
