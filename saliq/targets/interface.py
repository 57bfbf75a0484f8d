"""What every task takes and gives.

A task is a kind of model. It binds a request to the original image's output, which gives a target.
The target then turns each perturbed image's output into the number that is explained.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from saliq.arrays import Floats, Pixels
from saliq.models.interface import Outputs, Wanted
from saliq_schemas.classes import class_index
from saliq_schemas.explanations import Prediction
from saliq_schemas.models import FullSpec, InputSpec
from saliq_schemas.plans import Plan
from saliq_schemas.tasks import Answer

Ask = Callable[[str, Pixels, Wanted], Floats]
"""A task calls this with a name, an image and the numbers that it wants for that image.

The answer is kept in the journal under the name, so each name costs one model call. The image that
is being explained is called "original".
"""


@dataclass(frozen=True)
class Question:
    """What a task is asked. Every box here and in an answer is in the pixels of `image`."""

    image: Pixels
    plan: Plan
    spec: FullSpec
    compare_to: Pixels | None = None


class Target(ABC):
    """The part of the model's answer that is explained, once the original image has been scored."""

    original: Floats
    """This is what the journal keeps of the original image's output."""

    @property
    @abstractmethod
    def wanted(self) -> Wanted:
        """This says which few numbers to keep of the model's output for each altered image."""

    @abstractmethod
    def scores(self, rows: Floats) -> Floats:
        """Turn those numbers into three rows: f, strength and lead. Each image has a column."""

    @abstractmethod
    def original_scores(self) -> Floats:
        """Return the same three rows for the original image, without a model call."""

    @abstractmethod
    def graded(self, f: Floats) -> Floats:
        """Convert values of f to strengths."""

    def reported(self, f: Floats, strength: Floats) -> Floats:
        """Return the target's number as a result states it, such as a class's probability."""
        return f

    @abstractmethod
    def prediction(self) -> Prediction:
        """Name the class or the output that is explained."""

    def answer(self) -> Answer:
        return Answer()

    def contrast(self) -> Prediction | None:
        return None

    def top(self) -> list[Prediction] | None:
        return None

    def focus(self) -> Floats | None:
        """Return where the evidence probably lies, as height × width in 0..1, if that is known."""
        return None

    def notes(self) -> list[str]:
        """Return what the result's reader must know of how the target was chosen."""
        return []

    def watched(self, score: Callable[[Wanted], Floats] | None = None) -> Floats:
        """Return the strengths by which to check that the model still answers as it did.

        With `score`, they come from scoring the original image again. Without it, they are the
        first ones.
        """
        rows = self.scores(score(self.wanted)[None]) if score else self.original_scores()
        return np.asarray(rows[1])


@dataclass(frozen=True)
class Task:
    bind: Callable[[Ask, Question], Target]
    takes: frozenset[str]
    """A request may give these of `target`, `contrast`, `box` and `compare_to`."""
    check: Callable[[Plan, FullSpec], object]
    """It refuses a plan that cannot work on this model, without a model call."""
    complete: Callable[[InputSpec, Outputs], FullSpec] | None
    """It completes a spec from the test images' outputs, or refuses the model.

    Classification has none, because each kind of black box finds class scores in its own way.
    """
    further_calls: Callable[[Plan], int] = lambda _: 0
    """`bind` scores this many images besides the original."""


def named_index(plan: Plan, spec: FullSpec) -> int | None:
    """Return the index of the class or the output that the plan names, if it names one."""
    if plan.target is None:
        return None
    return class_index(plan.target, spec.labels, spec.classes or 0)


def named(index: int, spec: FullSpec, probability: float | None = None) -> Prediction:
    label = spec.labels[index] if spec.labels else None
    return Prediction(index=index, label=label, probability=probability)
