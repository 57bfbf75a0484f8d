"""Regression: the number explained is one output's value, in its own unit."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from saliq.arrays import Floats
from saliq.models.interface import Outputs, Reader
from saliq.models.outputs import as_rows
from saliq.models.probing import only_output, refuse, row_outputs, task_spec
from saliq.models.returned import the_output
from saliq.perturbations.spaces import Array
from saliq.targets.interface import Ask, Question, Task, named, named_index
from saliq.targets.quantities import BLANKS, Quantity, blank_outputs
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import Prediction
from saliq_schemas.models import FullSpec, InputSpec
from saliq_schemas.plans import Plan
from saliq_schemas.tasks import Answer


def complete(spec: InputSpec, outputs: Outputs) -> FullSpec:
    if spec.output not in (None, "values") or spec.decoder:
        raise refuse("A regression returns plain values. Leave out spec.output and spec.decoder.")
    name = only_output(outputs, row_outputs(outputs), "a row of values for each image", ["logits"])
    rows = as_rows(outputs[name])
    return task_spec(spec, rows, name, output="values", classes=rows.shape[1])


def chosen_index(plan: Plan, spec: FullSpec) -> int:
    """Return the output to explain. Each has its own unit, so of several none is the default."""
    index = named_index(plan, spec)
    if index is None and spec.classes != 1:
        raise SaliqError(
            Cause.INVALID_REQUEST,
            f"target: the model returns {spec.classes} values. Name the one to explain, by its "
            "index or its label.",
        )
    return index or 0


def _value(spec: FullSpec, index: int, outputs: Outputs, xp: Any) -> Array:
    rows = as_rows(the_output(outputs, spec))
    if rows.shape[1] != spec.classes:
        raise SaliqError(Cause.MODEL_FAILED, "The number of values changes with the image.")
    return rows[:, index : index + 1]


@dataclass
class ValueTarget(Quantity):
    spec: FullSpec
    index: int
    original: Floats
    blanks: Floats

    @property
    def wanted(self) -> Reader:
        return partial(_value, self.spec, self.index)

    def anchors(self) -> Floats:
        return np.append(self.original, self.blanks)

    def prediction(self) -> Prediction:
        return named(self.index, self.spec)

    def answer(self) -> Answer:
        return Answer(task="regression", value=self.original[0])


def bind(ask: Ask, question: Question) -> ValueTarget:
    spec, image = question.spec, question.image
    index = chosen_index(question.plan, spec)
    read = partial(_value, spec, index)
    return ValueTarget(spec, index, ask("original", image, read), blank_outputs(ask, image, read))


TASK = Task(bind, frozenset({"target"}), chosen_index, complete, lambda _: len(BLANKS))
