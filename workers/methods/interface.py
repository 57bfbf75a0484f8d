"""What every method takes and gives.

A method has two halves. `measure` is the only one that calls the model, and boils its scores down
to an `Aggregate`. `estimate` is pure numerics on that aggregate.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from schemas.explanations import MapKind
from schemas.plans import Plan

Pixels = NDArray[np.float32]
"""Images in 0..1, channels first, before the model's own normalisation."""

Floats = NDArray[np.float64]

State = dict[str, NDArray[Any]]
"""How far a measurement has come. Save it between batches, and pass it in again to resume."""

FLAT_NOTE = (
    "The map is flat: the model's score did not respond to any perturbation. "
    "If that is because its probability rounds to 0 or 1, have it return logits."
)


@dataclass(frozen=True)
class Canvas:
    """The model's input, as far as a method must know it."""

    channels: int
    height: int
    width: int
    eight_bit: bool = False
    rounded: bool = False
    """The scores have too few decimals for a small change to show."""
    top_only: bool = False
    """A class has a score only while it is among the top few."""


class Objective(Protocol):
    """f, the one number for each image that is being explained."""

    @property
    def batch_size(self) -> int: ...

    @property
    def original(self) -> float:
        """f(x₀), which cost one call."""

    def stream(self, batches: Iterable[Callable[[], Pixels]]) -> Iterator[Floats]:
        """f for each batch, in order. A batch is composed only just before it is scored."""


@dataclass(frozen=True)
class Aggregate:
    statistic: Floats
    """(1/n) Σ y·z: channels × rows × columns."""
    count: int
    """n, the draws behind each channel."""
    residual_variance: Floats
    """For each channel, the variance of the part of y that acts as noise in the statistic."""
    r_squared: float | None


@dataclass(frozen=True)
class Saliency:
    map: Floats
    """Height × width; larger is more important."""
    kind: MapKind
    signed: Floats
    """Height × width: evidence for (+) and against (−) the target."""
    arrays: dict[str, Floats]
    penalty: float | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Method:
    complete: Callable[[Plan, Canvas], Plan]
    """Fill in the defaults, or refuse a plan that cannot work."""
    calls: Callable[[Plan, Canvas], int]
    """The model calls that a complete plan makes, the original image's included."""
    measure: Callable[[Objective, Pixels, Plan, Canvas, State], Aggregate]
    estimate: Callable[[Aggregate, Pixels, Plan, Canvas], Saliency]
