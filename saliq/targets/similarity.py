"""Embeddings: the number explained is the cosine similarity to a second image, or to the original.

Only the image that is being explained is perturbed. The other vector stays fixed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from saliq.arrays import Floats
from saliq.models.interface import Outputs, Reader
from saliq.models.outputs import as_rows
from saliq.models.probing import only_output, refuse, row_outputs, task_spec
from saliq.models.returned import the_output
from saliq.perturbations.spaces import Array
from saliq.targets.interface import Ask, Question, Task
from saliq.targets.quantities import BLANKS, Quantity, blank_outputs
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import Prediction
from saliq_schemas.models import FullSpec, InputSpec
from saliq_schemas.plans import LegOptions, Plan
from saliq_schemas.tasks import Answer

POOLING: dict[str | None, Callable[[Array], Array]] = {
    None: lambda rows: rows,
    "first-token": lambda tokens: tokens[:, 0],
    "mean-token": lambda tokens: tokens.astype(np.float32, copy=False).mean(axis=1),
}
USUAL_NAMES = "image_embeds", "pooler_output", "last_hidden_state"
"""transformers gives its outputs these names."""
TO_ITSELF = "There was no compare_to, so the similarity is to the image itself."


def complete(spec: InputSpec, outputs: Outputs) -> FullSpec:
    if spec.output not in (None, "values") or spec.decoder not in POOLING:
        raise refuse(
            'An embedding needs no spec.output, and its spec.decoder must be "first-token" or '
            '"mean-token". Correct them, or leave them out.'
        )
    tokens = [name for name, each in outputs.items() if getattr(each, "ndim", 0) == 3]
    fitting = tokens if spec.decoder else row_outputs(outputs)
    if tokens and not fitting:
        raise refuse(
            "The model returns a vector for each token, and the image's embedding is needed. "
            'Give spec.decoder: "first-token" for the class token, or "mean-token".'
        )
    name = only_output(outputs, fitting, "a vector for each image", USUAL_NAMES)
    vectors = as_rows(POOLING[spec.decoder](outputs[name]))
    if vectors.shape[1] == 1:
        raise refuse('The model returns one number for an image. Give spec.task: "regression".')
    assumption = None
    if len(fitting) > 1:
        assumption = (
            f"Of the model's outputs, {name!r} was taken for the embedding. "
            "State spec.output_name to confirm or correct that."
        )
    unlabelled = spec.model_copy(update={"labels": None})
    return task_spec(unlabelled, vectors, name, assumption, output="values", classes=None)


def check(plan: Plan, spec: FullSpec) -> None:
    pixel_basis = isinstance(plan.options, LegOptions) and plan.options.basis == "pixel"
    if pixel_basis and plan.compare_to is None:
        raise SaliqError(
            Cause.INVALID_REQUEST,
            "options.basis: an image's similarity to itself is at its peak, where it has no slope "
            "for the pixel basis to measure. Give compare_to, or use the mask basis.",
        )


def _vectors(spec: FullSpec, outputs: Outputs, xp: Any) -> Array:
    return as_rows(POOLING[spec.decoder](the_output(outputs, spec)))


def cosines(vectors: Array, unit: Array) -> Array:
    """Return each row's cosine with a vector of length 1. A row of zeros has a cosine of 0."""
    if vectors.shape[1] != len(unit):
        raise SaliqError(Cause.MODEL_FAILED, "The embedding's length changes with the image.")
    vectors = vectors.astype(np.float64, copy=False)
    return (vectors * unit).sum(axis=1) / ((vectors * vectors).sum(axis=1) ** 0.5 + 1e-300)


@dataclass
class SimilarityTarget(Quantity):
    spec: FullSpec
    original: Floats
    blanks: Floats
    other: Floats | None
    """This is the embedding of `compare_to`."""

    @cached_property
    def _unit(self) -> Floats:
        vector = self.original if self.other is None else self.other
        return np.asarray(vector / (np.linalg.norm(vector) or 1))

    @cached_property
    def wanted(self) -> Reader:
        placed = cache(lambda xp: xp.asarray(self._unit))
        return lambda outputs, xp: cosines(_vectors(self.spec, outputs, xp), placed(xp))[:, None]

    def anchors(self) -> Floats:
        return np.asarray(cosines(np.vstack([self.original, self.blanks]), self._unit))

    def prediction(self) -> Prediction:
        return Prediction(index=None, label=None, probability=None)

    def answer(self) -> Answer:
        return Answer(task="embedding", similarity=self.anchors()[0].clip(-1, 1))

    def notes(self) -> list[str]:
        return [TO_ITSELF] if self.other is None else []


def bind(ask: Ask, question: Question) -> SimilarityTarget:
    read, second = partial(_vectors, question.spec), question.compare_to
    original = ask("original", question.image, read)
    other = None if second is None else ask("compare_to", second, read)
    return SimilarityTarget(
        question.spec, original, blank_outputs(ask, question.image, read), other
    )


def further_calls(plan: Plan) -> int:
    return len(BLANKS) + (plan.compare_to is not None)


TASK = Task(bind, frozenset({"compare_to"}), check, complete, further_calls)
