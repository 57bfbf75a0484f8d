"""Measuring through an endpoint that lists classes by label, and perhaps only the top few."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from saliq.arrays import Floats, Pixels
from saliq.measurement.batcher import Batcher
from saliq.measurement.journal import Journal
from saliq.measurement.leads import as_trial
from saliq.measurement.measure import Measurement, Monitor, measure
from saliq.measurement.objective import Previewer
from saliq.models.remote.boxes import LeadBox, ListingBox
from saliq.models.remote.caller import Caller
from saliq.planning import calls
from saliq.targets.classes import ClassTarget
from saliq_schemas.classes import class_index, matching_labels
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import Prediction
from saliq_schemas.models import FullSpec
from saliq_schemas.plans import Plan

MOST_UNLISTED = 0.1
"""In this share of the calls at most, the target's score may be only a bound."""


def bind_top_k(
    caller: Caller, spec: FullSpec, image: Pixels, plan: Plan, journal: Journal
) -> ClassTarget:
    """Score the original image, unless the journal has it, and bind the plan's target to that.

    Unless the spec has labels, the classes are those that the endpoint lists for this image. The
    target's own spec has them as its labels, and classes of one name count as one.
    """
    known = list(dict.fromkeys(spec.labels or []))
    if "listed" not in journal:
        (listing,) = caller.rows(caller.space.place(image[None]))
        journal["original"] = ListingBox(caller, spec, known or list(listing)).read([listing])[0]
        journal["listed"] = np.array(list(listing))
    listed: list[str] = journal["listed"].tolist()
    if spec.labels is None:
        _require_labels(plan, listed)
    labels = known or listed
    bound = spec.model_copy(update={"labels": labels, "classes": len(labels)})
    return ClassTarget.bind(journal["original"], _by_label(plan, spec.labels), bound)


def measure_top_k(
    caller: Caller,
    spec: FullSpec,
    image: Pixels,
    plan: Plan,
    journal: Journal,
    monitor: Monitor,
    previewer: Previewer | None = None,
    *,
    compare_to: Pixels | None = None,
) -> Measurement:
    """Run a complete plan, and stop it if the target is too often missing from the list."""
    target = bind_top_k(caller, spec, image, plan, journal)
    labels, listed = target.spec.labels or [], journal["listed"].tolist()
    box = ListingBox(caller, spec, labels)
    box.bounded = journal.get("bounded", box.bounded)
    most_calls = calls(plan, spec)

    def require_listed(among_calls: int) -> None:
        for index in target.classes:
            if box.bounded[index] > MOST_UNLISTED * among_calls:
                raise SaliqError(
                    Cause.MODEL_FAILED,
                    f"{labels[index]!r} left the endpoint's top {len(listed)} in over "
                    f"{MOST_UNLISTED:.0%} of the calls, so its score is unknown there. Have the "
                    "endpoint list more classes, or alter the image less, with options such as "
                    '{"depths": {"blur": 0.9}, "sigma": 0.1} or {"basis": "pixel"}.',
                )

    def watch(progress: float) -> None:
        journal["bounded"] = box.bounded
        require_listed(most_calls)
        monitor(progress)

    def honest(prediction: Prediction) -> Prediction:
        """Leave out an index or a probability that the endpoint itself did not give."""
        indices = [n for n, label in enumerate(spec.labels or []) if label == prediction.label]
        exact = prediction.label in listed or spec.classes == 2
        return Prediction(
            index=indices[0] if len(indices) == 1 else None,
            label=prediction.label,
            probability=prediction.probability if exact else None,
        )

    labelled = _by_label(plan, spec.labels)
    measured = measure(box, target.spec, image, labelled, journal, watch, previewer)
    require_listed(measured.calls())  # A method may have stopped early.
    return replace(
        measured,
        target=honest(measured.target),
        contrast=honest(measured.contrast) if measured.contrast else None,
        top=[honest(each) for each in measured.top or [] if each.label in listed],
        notes=measured.notes + top_only_notes(spec),
    )


def listed_leads(
    caller: Caller, spec: FullSpec, images: Pixels, of: Prediction, waiting: Callable[[], object]
) -> Floats:
    """Return how far the class is ahead of the other listed ones in each image."""
    return Batcher(LeadBox(caller, spec, of.label or "")).score(as_trial(images), waiting)


def top_only_notes(spec: FullSpec) -> list[str]:
    if spec.top_k is None:
        return []
    return [
        f"The endpoint lists only its top {spec.top_k}. Where the target was not listed "
        f"({MOST_UNLISTED:.0%} of the calls at most), its highest possible score was used."
    ]


def _by_label(plan: Plan, labels: list[str] | None) -> Plan:
    """Return the plan with labels in place of indices, if merging namesakes changes those."""
    if labels is None or len(set(labels)) == len(labels):
        return plan
    names = {}
    for field, name in (("target", plan.target), ("contrast", plan.contrast)):
        if name is not None:
            names[field] = label = labels[class_index(name, labels, len(labels), field)]
            if labels.count(label) > 1:
                raise SaliqError(
                    Cause.UNKNOWN_CLASS,
                    f"Several classes are called {label!r}, and the endpoint's reply does not tell "
                    "them apart. Leave out spec.labels to explain the highest of them.",
                )
    return plan.model_copy(update=names)


def _require_labels(plan: Plan, listed: list[str]) -> None:
    for name in (plan.target, plan.contrast):
        if name is not None and not (isinstance(name, str) and matching_labels(name, listed)):
            raise SaliqError(
                Cause.UNKNOWN_CLASS,
                f"For this image the endpoint lists {listed[:10]}, and not {name!r}. "
                "Name one of those labels; an index needs spec.labels.",
            )
