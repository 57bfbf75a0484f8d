"""The summaries of audits. A worker builds one when it is asked for, and any change discards it.

Each attempt at a summary is a build, with a folder of its own. Only the build that the summary's
state names can publish, so one whose audit has changed meanwhile leaves nothing behind.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, cast
from uuid import uuid4

from redis import Redis
from redis.client import Pipeline

from saliq_schemas.audits import Overview
from saliq_schemas.base import Schema
from saliq_schemas.errors import Cause, Problem, SaliqError
from saliq_store import formats
from saliq_store.blobs import Blobs
from saliq_store.deadlines import Deadlines
from saliq_store.entries import record_key
from saliq_store.orphans import ORPHANS, Orphans
from saliq_store.queue import NEWS

STATE_PREFIX = "saliq:audit-summary:"
WANTED = "saliq:summaries-wanted"
"""These audits need a build. One that is being built comes due again if its worker dies."""
MOST_ATTEMPTS = 5
SHOWN_IN = b"shown_in"
"""This field of an explanation's hash names the audit whose summary has a picture of it."""

DISCARD = """
local state = redis.call('GET', KEYS[1])
local folder = state and cjson.decode(state).folder
if type(folder) == 'string' then redis.call('ZADD', KEYS[2], 0, folder) end
redis.call('DEL', KEYS[1])
redis.call('ZREM', KEYS[3], ARGV[1])"""
MARK = "if redis.call('EXISTS', KEYS[1]) == 1 then redis.call('HSET', KEYS[1], unpack(ARGV)) end"


class SummaryState(Schema):
    folder: str | None = None
    """The latest build writes its files there."""
    attempts: int = 0
    progress: float = 0
    overview: Overview | None = None
    """These are the main figures. They are there once the summary is ready."""
    whole: bool = True
    """If not, the model failed or could not be reached, and another build may find more."""
    error: Problem | None = None

    @property
    def ended(self) -> bool:
        return bool(self.overview or self.error)


class Build(NamedTuple):
    audit_id: str
    folder: str


def discard(pipe: Pipeline, audit_id: str) -> None:
    """Discard the summary, in the transaction that outdates it. `Orphans.sweep` is to follow."""
    pipe.eval(DISCARD, 3, STATE_PREFIX + audit_id, ORPHANS, WANTED, audit_id)


class Summaries:
    def __init__(self, redis: Redis, blobs: Blobs, orphans: Orphans) -> None:
        self._redis, self._blobs, self._orphans = redis, blobs, orphans
        self._wanted = Deadlines(redis, WANTED)

    def state(self, audit_id: str) -> SummaryState | None:
        """The result is None if nobody has asked for the summary since the audit last changed."""
        stored = cast(bytes | None, self._redis.get(STATE_PREFIX + audit_id))
        return formats.load(SummaryState, stored) if stored else None

    def ask(self, audit_id: str) -> None:
        """Have a worker build the summary, unless that has been asked for already."""

        def step(pipe: Pipeline, state: SummaryState | None) -> SummaryState | None:
            if state:
                return None
            self._wanted.set(audit_id, 0, pipe)
            pipe.publish(NEWS, "")
            return SummaryState()

        self._transact(audit_id, step)

    def discard(self, audit_id: str, folder: str | None) -> None:
        """Discard the summary, unless another build has taken the place of this folder's."""

        def step(pipe: Pipeline, state: SummaryState | None) -> None:
            if state and state.folder == folder:
                discard(pipe, audit_id)

        self._transact(audit_id, step)
        self._orphans.sweep()

    def file(self, folder: str, name: str) -> bytes:
        return self._blobs.get(f"{folder}/{name}")

    def folders(self) -> set[str]:
        keys = cast(Iterable[bytes], self._redis.scan_iter(f"{STATE_PREFIX}*", count=1000))
        states = (self.state(key.decode().removeprefix(STATE_PREFIX)) for key in keys)
        return {state.folder for state in states if state and state.folder}

    def begin(self, hold: float) -> Build | None:
        """Begin a build, if one is wanted. Unless it is renewed, it lapses after `hold` seconds."""
        if not (due := self._wanted.due(1, hold=hold)):
            return None
        build = Build(due[0], f"summaries/{uuid4().hex}")

        def step(pipe: Pipeline, state: SummaryState | None) -> SummaryState | None:
            if state is None or state.ended:
                self._wanted.remove(build.audit_id, pipe)
                return None
            if state.folder:
                self._orphans.discard(pipe, state.folder)
            if state.attempts < MOST_ATTEMPTS:
                return SummaryState(folder=build.folder, attempts=state.attempts + 1)
            detail = (
                f"{MOST_ATTEMPTS} workers died building the summary, perhaps for lack of memory."
            )
            self._wanted.remove(build.audit_id, pipe)
            return SummaryState(error=SaliqError(Cause.MODEL_FAILED, detail).problem())

        begun = self._transact(build.audit_id, step)
        return build if begun and not begun.ended else None

    def show(self, audit_id: str, explanation_ids: Iterable[str]) -> None:
        """Mark the explanations before they are read, so that erasing one discards the summary."""
        with self._redis.pipeline(transaction=False) as pipe:
            for explanation_id in explanation_ids:
                pipe.eval(MARK, 1, record_key(explanation_id), SHOWN_IN, audit_id)
            pipe.execute()

    def renew(self, build: Build, hold: float) -> bool:
        """Say whether the build is still wanted. If so, it lasts another `hold` seconds."""
        return self._change(build, due_in=hold)

    def advance(self, build: Build, progress: float) -> None:
        self._change(build, progress=progress)

    def hand_back(self, build: Build) -> None:
        """Leave an unfinished build to another worker. That is not held against it."""
        self._change(build, due_in=0, attempts=0)

    def fail(self, build: Build, error: SaliqError) -> None:
        self._change(build, error=error.problem())

    def publish(
        self, build: Build, files: Mapping[str, bytes], overview: Overview, *, whole: bool
    ) -> None:
        with self._orphans.draft(build.folder):
            self._blobs.put(build.folder, files)
            published = self._change(build, progress=1, overview=overview, whole=whole)
        if not published:
            self._orphans.clear(build.folder)

    def _change(self, build: Build, due_in: float | None = None, **fields: Any) -> bool:
        """Change the state of a build, and say whether that was still under way."""

        def step(pipe: Pipeline, state: SummaryState | None) -> SummaryState | None:
            if state is None or state.ended or state.folder != build.folder:
                return None
            state = state.model_copy(update=fields)
            if state.overview:
                self._orphans.keep(pipe, build.folder)
            if state.ended:
                self._wanted.remove(build.audit_id, pipe)
            elif due_in is not None:
                self._wanted.set(build.audit_id, due_in, pipe)
            return state

        return self._transact(build.audit_id, step) is not None

    def _transact(
        self, audit_id: str, step: Callable[[Pipeline, SummaryState | None], SummaryState | None]
    ) -> SummaryState | None:
        """`step` adds its own writes to the transaction, and returns any new state."""
        key = STATE_PREFIX + audit_id

        def attempt(pipe: Pipeline) -> Any:
            state = self.state(audit_id)
            pipe.multi()
            if changed := step(pipe, state):
                pipe.set(key, formats.dump(changed))
            return changed

        changed: Any = self._redis.transaction(attempt, key, value_from_callable=True)
        return cast(SummaryState | None, changed)
