"""Classification: the number explained is a class's score, minus that of any contrast class."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from saliq.arrays import Floats
from saliq.models.interface import Wanted
from saliq.models.outputs import chosen
from saliq.targets.interface import Ask, Question, Target, Task, named
from saliq_schemas.classes import class_index
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import Prediction
from saliq_schemas.models import FullSpec
from saliq_schemas.plans import Plan, Score

TOP_CLASSES = 5


def named_classes(plan: Plan, spec: FullSpec, top: int | None = None) -> list[int]:
    """Return the indices of the target, which defaults to `top`, and of any contrast."""

    def index_of(name: int | str, field: str) -> int:
        return class_index(name, spec.labels, spec.classes or 0, field)

    target = top if plan.target is None else index_of(plan.target, "target")
    contrast = None if plan.contrast is None else index_of(plan.contrast, "contrast")
    if contrast is not None and contrast == target:
        raise SaliqError(
            Cause.INVALID_REQUEST,
            "contrast: this is the class that is explained, which by default is the top class. "
            "Name two different classes.",
        )
    return [index for index in (target, contrast) if index is not None]


@dataclass
class ClassTarget(Target):
    """The class that is explained, which by default is the original image's top class."""

    spec: FullSpec
    original: Floats
    """These are the original image's log-odds, one for each class."""
    classes: list[int]
    """The target's index comes first, and the contrast's follows if there is one."""
    score: Score

    @classmethod
    def bind(cls, original: Floats, plan: Plan, spec: FullSpec) -> Self:
        """Find the plan's classes. The target defaults to the original image's top class."""
        classes = named_classes(plan, spec, top=int(original.argmax()))
        return cls(spec, original, classes, plan.options.score)

    @property
    def index(self) -> int:
        return self.classes[0]

    @property
    def wanted(self) -> list[int]:
        return self.classes

    @property
    def has_contrast(self) -> bool:
        return len(self.classes) > 1

    def scores(self, rows: Floats) -> Floats:
        """Each row has the log-odds of `classes`, and last those of the target's top rival."""
        odds, own, rival = rows[:, :-1], rows[:, 0], rows[:, -1]
        if self.score == "probability":
            odds = expit(odds)
        f = odds[:, 0] - odds[:, 1] if self.has_contrast else odds[:, 0]
        independent = self.spec.output.startswith("multilabel") or len(self.original) == 1
        lead = own if independent else own - rival
        return np.array([f, own, lead])

    def original_scores(self) -> Floats:
        return self.scores(chosen(self.original[None], self.classes))

    def graded(self, f: Floats) -> Floats:
        """Only methods that explain the log-odds ask for this."""
        return f

    def reported(self, f: Floats, strength: Floats) -> Floats:
        return np.asarray(expit(strength))

    def watched(self, score: Callable[[Wanted], Floats] | None = None) -> Floats:
        """Return the log-odds of every class that the result reports, since all must repeat."""
        output = score(None) if score else self.original
        return np.asarray(output[[*self._top_classes(), *self.classes]])

    def prediction(self) -> Prediction:
        return self._prediction(self.index)

    def contrast(self) -> Prediction | None:
        return self._prediction(self.classes[1]) if self.has_contrast else None

    def top(self) -> list[Prediction]:
        return [self._prediction(index) for index in self._top_classes()]

    def _top_classes(self) -> list[int]:
        return [int(index) for index in np.argsort(-self.original, kind="stable")[:TOP_CLASSES]]

    def _prediction(self, index: int) -> Prediction:
        return named(index, self.spec, expit(self.original[index]))


def bind(ask: Ask, question: Question) -> ClassTarget:
    return ClassTarget.bind(ask("original", question.image, None), question.plan, question.spec)


TASK = Task(bind, frozenset({"target", "contrast"}), named_classes, complete=None)
