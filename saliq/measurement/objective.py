"""A black box, as the methods see it: trials in, scores out."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Self

from saliq.arrays import Floats
from saliq.measurement.batcher import REPORT_SECONDS, Batcher, Order
from saliq.measurement.journal import Journal
from saliq.methods.interface import Aggregate, Scores
from saliq.perturbations.trials import Trial
from saliq.targets.interface import Target

MOST_PASSED = 64
"""A worker draws past at most this many of other workers' trials while it waits for one."""
POLL_SECONDS = 0.002
"""A worker with nothing to score asks this often for the scores that another is getting."""

Previewer = Callable[[Callable[[], Aggregate], int], object]
"""It is offered what a method has found so far, with the number of calls behind that."""


@dataclass
class _Drawn:
    name: str
    """This is the trial's number, under which the journal keeps its scores."""
    trial: Trial
    offered: bool = False
    """We have had the chance to claim it."""


class BoxObjective:
    """Trials are numbered as they come. Those in the journal cost no call.

    Several workers may run one method on a shared journal. Each scores the trials that it claims,
    and reads the others' scores from the journal, so the method cannot tell that it has company.

    Use it in a `with` block, which holds its place at the batcher.
    """

    def __init__(
        self,
        batcher: Batcher,
        target: Target,
        journal: Journal,
        monitor: Callable[[int], None],
        previewer: Previewer | None = None,
    ) -> None:
        """`monitor` gets a count of calls."""
        self._batcher, self._box, self._target = batcher, batcher.box, target
        self._journal, self._monitor, self._previewer = journal, monitor, previewer
        self.original = Scores(*target.original_scores())
        self.choices, self.focus = journal.choices, target.focus()
        self.calls = 1
        """This counts the images whose scores have been used, the original among them."""
        self.strengths: list[Floats] = []
        """These are the target's, for each trial that has been yielded."""
        self._waiting: deque[_Drawn] = deque()
        """These trials have been drawn, and not yet yielded."""
        self._scoring: dict[str, Order] = {}
        """These are the waiting trials that the batcher has, oldest first."""
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._member = self._stack.enter_context(self._batcher.joined(self._report))
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def stream(
        self, trials: Iterable[Trial], *, lag: int | None = None
    ) -> Iterator[tuple[Trial, Scores]]:
        if self._waiting:  # The numbers of later trials would depend on how far ahead it had drawn.
            raise RuntimeError("The last stream of trials was not read to its end.")
        trials = iter(trials)
        while True:
            self._claim_ahead(lag)
            if self._may_draw(lag) and (trial := next(trials, None)):
                self._waiting.append(_Drawn(str(len(self.strengths) + len(self._waiting)), trial))
            elif not self._waiting:
                return
            elif self._waiting[0].name in self._journal:
                yield self._hand_over(self._waiting.popleft())
            else:
                self._await_first()

    def graded(self, f: Floats) -> Floats:
        return self._target.graded(f)

    def reported(self, scores: Scores) -> Floats:
        return self._target.reported(scores.f, scores.strength)

    def preview(self, so_far: Callable[[], Aggregate]) -> None:
        if self._previewer:
            self._previewer(so_far, self.calls)

    def _may_draw(self, lag: int | None) -> bool:
        if lag or not self._waiting:
            return len(self._waiting) < (lag or 1)
        passed = len(self._waiting) - len(self._scoring)
        blocked = self._waiting[0].name not in self._journal
        return blocked and passed < MOST_PASSED and self._has_room(lag)

    def _has_room(self, lag: int | None) -> bool:
        """Say whether the batcher should be given another trial."""
        threads, batch = self._box.concurrency, self._box.batch_size
        if self._journal.shared:  # What we do not need yet is left to the other workers.
            return self._unscored() <= (threads + 1) * batch
        behind_first = [order.trial.calls for order in self._scoring.values()][1:]
        return bool(lag) or sum(behind_first) < 2 * threads * batch

    def _unscored(self) -> int:
        return sum(order.trial.calls - order.scored for order in self._scoring.values())

    def _claim_ahead(self, lag: int | None) -> None:
        for drawn in self._waiting:
            if not drawn.offered:
                if self._scoring and not self._has_room(lag):
                    return
                self._claim(drawn)

    def _claim(self, drawn: _Drawn) -> None:
        """Start scoring a trial, unless it has been scored or another worker has it."""
        drawn.offered, name = True, drawn.name
        if name not in self._journal and self._journal.claim(name):
            self._scoring[name] = order = Order(drawn.trial, self._target.wanted)
            self._batcher.submit(self._member, order)
            if order.done:
                self._collect()

    def _await_first(self) -> None:
        """Wait a little for the first trial's scores, and put what is finished in the journal."""
        first = self._waiting[0]
        if first.name not in self._scoring:
            self._claim(first)  # Its worker may have finished it, or been lost.
            if first.name in self._journal:
                return
        orders, shared = list(self._scoring.values()), self._journal.shared
        before = [order.scored for order in orders]

        def worth_a_look() -> bool:
            advanced = [order.scored for order in orders] != before
            return (shared and advanced) or any(order.done for order in orders)

        self._batcher.wait(self._member, worth_a_look, REPORT_SECONDS if orders else POLL_SECONDS)
        self._collect()
        if first.name not in self._journal:
            self._report()

    def _collect(self) -> None:
        for name, order in list(self._scoring.items()):
            if order.done:
                self._journal[name] = self._target.scores(order.result())
                del self._scoring[name]

    def _hand_over(self, drawn: _Drawn) -> tuple[Trial, Scores]:
        scores = Scores(*self._journal[drawn.name])
        self.calls += drawn.trial.calls
        self.strengths.append(scores.strength)
        self._report()
        return drawn.trial, scores

    def _report(self) -> None:
        finished = sum(each.trial.calls for each in self._waiting if each.name in self._journal)
        self._monitor(self.calls + finished + sum(o.scored for o in self._scoring.values()))
