"""The interface to any model: a batch of images goes in, and a few numbers for each come out."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from saliq.arrays import Floats
from saliq.perturbations.spaces import Array, Space

Outputs = Mapping[str, Array]
"""These are a model's raw outputs for some images, by name. A lone one may be called "".

Each is an array whose first axis is the images. It is a list with an array for each image if their
shapes differ, or if the model returns each image's outputs apart. Only arrays of numbers can lie on
a GPU. Where one image's output came without a batch axis, a first axis of 1 is taken for that.
"""

Reader = Callable[[Outputs, Any], Array]
"""A reader reduces a model's raw outputs to a few numbers, on the device where they lie.

It is given the outputs and their array module `xp`. It returns an array of `xp` whose first axis is
the images, which is then fetched as float64.
"""

Wanted = list[int] | Reader | None
"""This says which numbers are wanted from a model for each image.

For a classifier it is a list of classes, or None for all, as `outputs.chosen` takes it. For any
other model it is a `Reader`.
"""

Part = tuple[slice, Wanted]
"""A part is a slice of a shared batch, and which numbers are wanted for those images."""


class DeviceLost(RuntimeError):
    """The GPU has failed in a way that only a new process can mend. The model is not at fault."""


class BlackBox(Protocol):
    @property
    def batch_size(self) -> int:
        """The model runs best on batches of this many images."""

    @property
    def concurrency(self) -> int:
        """It can usefully take this many calls at once, from as many threads.

        With 0, it is called in the thread that asked for the explanation.
        """

    @property
    def shares_batches(self) -> bool:
        """This is true if the model is also a `SharedBox`."""

    @property
    def device(self) -> str | None:
        """This is where the model really runs, if that is known."""

    @property
    def space(self) -> Space:
        """This says where and in which units it wants its images."""

    def __call__(self, images: Array, wanted: Wanted = None) -> Floats:
        """Score the images, and return a row of the wanted numbers for each.

        The model may overwrite `images`.
        """


class SharedBox(BlackBox, Protocol):
    """A model whose batches several explanations may share.

    It always runs a whole batch, and no image in that affects another's scores.
    """

    def new_batch(self) -> Array:
        """Return `batch_size` blank images in the model's space."""

    def score_parts(self, images: Array, parts: list[Part]) -> list[Floats]:
        """Score a whole batch, and return what each part wants, as a call would."""
