"""What the model has answered so far.

Methods repeat themselves given the same scores, so this is all that a measurement needs to resume.
"""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

SAMPLER = 2
"""This goes up whenever a method would ask for other trials than before."""


class Journal(dict[str, NDArray[Any]]):
    """It holds each trial's scores under the trial's number. This one is kept in memory."""

    shared = False
    """Other workers are running the same measurement, and fill this journal too."""
    choices: Mapping[str, NDArray[Any]] = {}
    """A replay puts the record's arrays here, which hold the choices that its method made."""
    behind_gate = False
    """A gate sets this. Segments then follow neither how sure the model is, nor where it looks."""

    def claim(self, name: str) -> bool:
        """Say whether a trial that is not in here is ours to score.

        If it is another worker's, asking again fetches its scores as soon as there are any.
        """
        return True

    def stop_sharing(self) -> None:
        """Note that the method has all of its scores. What follows is one worker's job."""


class JournalPart(Journal):
    """A further measurement's journal, kept inside another under a prefix."""

    def __init__(self, whole: Journal, prefix: str) -> None:
        ours = [name for name in whole if name.startswith(prefix)]
        super().__init__({name.removeprefix(prefix): whole[name] for name in ours})
        self._whole, self._prefix = whole, prefix

    def __setitem__(self, name: str, scores: NDArray[Any]) -> None:
        super().__setitem__(name, scores)
        self._whole[self._prefix + name] = scores
