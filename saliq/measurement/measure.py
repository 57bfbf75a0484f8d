"""The half of an explanation that calls the model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy.special import expit

from saliq import planning
from saliq.checks import faithfulness
from saliq.measurement import saturation
from saliq.measurement.journal import Journal
from saliq.measurement.objective import BoxObjective
from saliq.measurement.repeats import require_repeat
from saliq.methods.interface import Aggregate, Floats, Pixels, Saliency, Scores
from saliq.methods.table import METHODS
from saliq.models.interface import BlackBox
from saliq.models.outputs import chosen
from saliq.perturbations.spaces import Array
from saliq_schemas.evaluations import Evaluation
from saliq_schemas.explanations import Prediction
from saliq_schemas.models import FullSpec
from saliq_schemas.plans import Plan

TOP_CLASSES = 5

Monitor = Callable[[float], None]
"""Told the share of the calls made, between batches. It stops the work by raising."""


@dataclass(frozen=True)
class Measurement:
    aggregate: Aggregate
    target: Prediction
    contrast: Prediction | None
    top: list[Prediction] | None
    device: str | None
    evaluate: Callable[[Saliency], Evaluation | None]
    """Judges the map that was estimated from the aggregate, if the plan asks for that."""
    gate_secret_id: str | None = None
    notes: list[str] = field(default_factory=list)
    """Sentences for the result, on how the scores were obtained."""


def measure(
    box: BlackBox, spec: FullSpec, image: Pixels, plan: Plan, journal: Journal, monitor: Monitor
) -> Measurement:
    """Run a complete plan. `journal` starts empty, or as it stood during an earlier `monitor`."""
    if "original" not in journal:
        journal["original"] = box(box.space.place(image[None]))[0]
    scores = journal["original"]
    ranking = np.argsort(-scores, kind="stable")
    classes = [c for c in planning.named_classes(plan, spec, int(ranking[0])) if c is not None]
    total = planning.calls(plan, spec)

    def read(odds: Floats) -> Floats:
        own, rival = odds[:, 0], odds[:, -1]
        f = expit(odds[:, :-1]) if plan.options.score == "probability" else odds[:, :-1]
        lead = own if spec.output.startswith("multilabel") or len(scores) == 1 else own - rival
        return np.array([f[:, 0] - f[:, 1] if classes[1:] else f[:, 0], own, lead])

    def score(images: Array) -> Floats:
        return read(box(images, classes))

    def predict(index: int) -> Prediction:
        label = spec.labels[index] if spec.labels else None
        return Prediction(index=index, label=label, probability=expit(scores[index]))

    original, replay = Scores(*read(chosen(scores[None], classes))), True
    while replay:  # Twice if other workers helped.
        f = BoxObjective(box, score, original, journal, lambda calls: monitor(calls / total))
        share, canvas = planning.method_share(plan), planning.canvas_of(spec)
        aggregate = METHODS[plan.method].measure(f, image, share, canvas)
        replay = journal.gather(partial(monitor, f.calls / total))
    seen = np.concatenate(f.log_odds)
    notes = saturation.check(seen, aggregate, plan, spec)

    def finish() -> None:
        watched = [*ranking[:TOP_CLASSES], *classes]

        def score_again() -> Floats:
            return np.asarray(box(box.space.place(image[None]))[0, watched])

        require_repeat(scores[watched], score_again, spec, float(seen.std()))
        monitor(1)

    def evaluate(made: Saliency) -> Evaluation | None:
        if not plan.evaluate:
            return None
        judged = faithfulness.evaluate(f, image, made)
        finish()
        return judged

    if not plan.evaluate:
        finish()
    assumption = spec.reading and spec.reading.assumption
    return Measurement(
        aggregate=aggregate,
        target=predict(classes[0]),
        contrast=predict(classes[1]) if classes[1:] else None,
        top=[predict(int(index)) for index in ranking[:TOP_CLASSES]],
        device=box.device,
        evaluate=evaluate,
        notes=[*notes, assumption] if assumption else notes,
    )
