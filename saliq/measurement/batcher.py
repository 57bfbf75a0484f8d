"""One model's queue of images to score, which all of its explanations share.

Owners take turns at the front of a batch. Where a short batch costs as much as a full one, as on a
GPU, the rest of it is filled from other trials and other explanations. Elsewhere a batch is a part
of one trial.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Condition, Event, Thread
from time import monotonic
from typing import cast

import numpy as np

from saliq.arrays import Floats
from saliq.measurement.sharing import OWNER
from saliq.models.interface import BlackBox, Part, SharedBox, Wanted
from saliq.perturbations.spaces import Array
from saliq.perturbations.trials import Trial

REPORT_SECONDS = 0.25
"""An explanation that waits for scores reports this often, which is also its chance to stop."""
LINGER_SECONDS = 0.1
"""A short batch waits this long at most for explanations that are still drawing their trials."""
CACHED_VALUES = 2**18
"""A CPU composes about this many values at a time, so that they stay in its cache."""


@dataclass(eq=False)
class Order:
    """A trial that has been handed to the batcher. Its result has a row for each image."""

    trial: Trial
    wanted: Wanted
    taken: int = 0
    """This many rows of z have been put into batches."""
    scored: int = 0
    """This many images have their scores."""
    error: BaseException | None = None
    _rows: dict[int, Floats] = field(default_factory=dict)

    @property
    def done(self) -> bool:
        return self.error is not None or self.scored == self.trial.calls

    def result(self) -> Floats:
        if self.error:
            raise self.error
        return np.concatenate([self._rows[start] for start in sorted(self._rows)])

    def take(self, room: int) -> "_Piece":
        """Take the next rows, as many as make up `room` images, but at least one."""
        start = self.taken
        self.taken = min(len(self.trial.z), start + max(1, room // self.trial.images_each))
        return _Piece(self, start, self.trial.z[start : self.taken])

    def fill(self, start: int, rows: Floats) -> None:
        self._rows[start] = rows
        self.scored += len(rows)


@dataclass(frozen=True)
class _Piece:
    """These rows of an order's z go into one batch."""

    order: Order
    start: int
    z: Floats

    @property
    def images(self) -> int:
        return len(self.z) * self.order.trial.images_each


@dataclass(eq=False)
class Member:
    """One explanation, for as long as it uses a batcher."""

    owner: str
    on_batch: Callable[[], object]
    """If the model runs in the explanation's own thread, this is called after each batch."""
    awaited: Callable[[], bool] | None = None
    woken: Event = field(default_factory=Event)


class Batcher:
    def __init__(self, box: BlackBox) -> None:
        self.box = box
        self._changed = Condition()
        self._members: set[Member] = set()
        self._queues: dict[str, deque[tuple[Member, Order]]] = {}
        """Each owner has a queue, and the first one's turn is next."""
        self._threads = self._running = 0
        self._short_since: float | None = None

    @contextmanager
    def joined(self, on_batch: Callable[[], object]) -> Iterator[Member]:
        """Let an explanation use the batcher within the block. Its waiting trials end with it."""
        member = Member(OWNER.get(), on_batch)
        with self._changed:
            self._members.add(member)
        try:
            yield member
        finally:
            with self._changed:
                self._members.remove(member)
                others = [e for e in self._queues.pop(member.owner, ()) if e[0] is not member]
                if others:
                    self._queues[member.owner] = deque(others)
                self._changed.notify_all()

    def submit(self, member: Member, order: Order) -> None:
        if not self.box.concurrency:
            while not order.done:
                piece = order.take(self.box.batch_size)
                order.fill(piece.start, self._alone(piece))
                member.on_batch()
            return
        with self._changed:
            if member.owner not in self._queues:  # A newcomer goes first.
                self._queues = {member.owner: deque()} | self._queues
            self._queues[member.owner].append((member, order))
            batches = -(-self._queued() // self.box.batch_size)
            while self._threads < min(self.box.concurrency, self._running + batches):
                Thread(target=self._serve, name="saliq-batcher").start()
                self._threads += 1
            self._changed.notify_all()

    def wait(self, member: Member, until: Callable[[], bool], seconds: float) -> bool:
        """Wait for a batch after which `until` holds, and say whether one came in time."""
        with self._changed:
            if until():
                return True
            member.awaited = until
            member.woken.clear()
            if self.box.shares_batches:
                self._changed.notify_all()
        in_time = member.woken.wait(seconds)
        member.awaited = None
        return in_time

    def score(self, trial: Trial, waiting: Callable[[], object], wanted: Wanted = None) -> Floats:
        """Score a trial, and return the wanted numbers. `waiting` is called until they come."""
        with self.joined(lambda: None) as member:
            self.submit(member, order := Order(trial, wanted))
            while not self.wait(member, lambda: order.done, REPORT_SECONDS):
                waiting()
        return order.result()

    def _serve(self) -> None:
        """Score batches for as long as there are members. Each thread composes its own."""
        buffer = None
        while pieces := self._next_batch():
            outcomes: list[Floats | BaseException] = []
            if self.box.shares_batches:
                box = cast(SharedBox, self.box)
                try:
                    buffer = box.new_batch() if buffer is None else buffer
                    outcomes += _together(box, pieces, buffer)
                except BaseException:  # Each piece is tried alone, so that only the cause fails.
                    buffer = None
            self._finish(pieces, outcomes or [self._tried_alone(piece) for piece in pieces])

    def _next_batch(self) -> list[_Piece]:
        with self._changed:
            while self._members:
                if self._ready():
                    self._running, self._short_since = self._running + 1, None
                    return self._take()
                self._changed.wait(LINGER_SECONDS if self._queues else None)
            self._threads -= 1
            return []

    def _ready(self) -> bool:
        """Say whether to start a batch now, because it is full or will get no fuller."""
        if not self._queues:
            self._short_since = None
            return False
        if not self.box.shares_batches or self._queued() >= self.box.batch_size:
            return True
        if self._running and len(self._members) > 1:  # Those scores will bring new trials.
            return False
        self._short_since = self._short_since or monotonic()
        all_waiting = all(member.awaited for member in self._members)
        return all_waiting or monotonic() - self._short_since >= LINGER_SECONDS

    def _queued(self) -> int:
        orders = (order for queue in self._queues.values() for _, order in queue)
        return sum(order.trial.calls - order.taken * order.trial.images_each for order in orders)

    def _take(self) -> list[_Piece]:
        pieces, room, first = list[_Piece](), self.box.batch_size, next(iter(self._queues))
        for owner, queue in list(self._queues.items()):
            while queue and (not pieces or room >= queue[0][1].trial.images_each):
                _, order = queue[0]
                pieces.append(order.take(room))
                room = room - pieces[-1].images if self.box.shares_batches else 0
                if order.taken == len(order.trial.z):
                    queue.popleft()
            if not queue:
                del self._queues[owner]
        if first in self._queues:
            self._queues[first] = self._queues.pop(first)
        return pieces

    def _alone(self, piece: _Piece) -> Floats:
        return self.box(piece.order.trial.compose(piece.z, self.box.space), piece.order.wanted)

    def _tried_alone(self, piece: _Piece) -> Floats | BaseException:
        try:
            return self._alone(piece)
        except BaseException as error:  # The explanation's own thread raises it.
            return error

    def _finish(self, pieces: list[_Piece], outcomes: list[Floats | BaseException]) -> None:
        with self._changed:
            self._running -= 1
            for piece, outcome in zip(pieces, outcomes, strict=True):
                if isinstance(outcome, BaseException):
                    piece.order.error = piece.order.error or outcome
                else:
                    piece.order.fill(piece.start, outcome)
            for member in self._members:
                if (until := member.awaited) and until():
                    member.awaited = None
                    member.woken.set()


def _together(box: SharedBox, pieces: list[_Piece], buffer: Array) -> list[Floats]:
    """Compose the pieces side by side. What follows them in the buffer is scored and ignored."""
    parts, start = list[Part](), 0
    for piece in pieces:
        rows, trial = slice(start, start := start + piece.images), piece.order.trial
        step = CACHED_VALUES // buffer[0].size + 1 if box.space.xp is np else len(piece.z)
        for first in range(0, len(piece.z), step):
            out = buffer[rows][first * trial.images_each : (first + step) * trial.images_each]
            trial.compose(piece.z[first : first + step], box.space, out=out)
        parts.append((rows, piece.order.wanted))
    return box.score_parts(buffer, parts)
