"""The unit in which methods ask for model calls."""

from collections.abc import Callable
from dataclasses import dataclass

from saliq.arrays import Floats
from saliq.perturbations.spaces import Array, Space


@dataclass(frozen=True)
class Trial:
    """A run of perturbed images. They are composed a batch at a time, just before being scored."""

    z: Floats
    compose: Callable[[Floats, Space], Array]
    """It returns the images for some rows of z."""
    images_each: int = 1

    @property
    def calls(self) -> int:
        return len(self.z) * self.images_each
