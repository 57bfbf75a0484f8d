"""What the model has answered so far.

Methods repeat themselves given the same scores, so this is all that a measurement needs to resume.
"""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

SAMPLER = 1
"""Goes up whenever a method would ask for other trials than before."""


class Journal(dict[str, NDArray[Any]]):
    """Each trial's scores under its number. This one is kept by a single measurement, in memory."""

    def claim(self, number: int) -> bool:
        """Whether a trial that is not in here is ours to score, and not another worker's."""
        return True

    def gather(self, monitor: Callable[[], None]) -> bool:
        """Wait for the trials that were left to others. False if there were none."""
        return False


class JournalPart(Journal):
    """A further measurement's journal, kept inside another under a prefix."""

    def __init__(self, whole: Journal, prefix: str) -> None:
        super().__init__(
            {n.removeprefix(prefix): s for n, s in whole.items() if n.startswith(prefix)}
        )
        self._whole, self._prefix = whole, prefix

    def __setitem__(self, name: str, scores: NDArray[Any]) -> None:
        super().__setitem__(name, scores)
        self._whole[self._prefix + name] = scores
