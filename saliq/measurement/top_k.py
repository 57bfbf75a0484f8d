"""Measuring through an endpoint that lists classes by label, and perhaps only the top few."""

from dataclasses import replace

import numpy as np

from saliq.measurement.journal import Journal
from saliq.measurement.measure import Measurement, Monitor, measure
from saliq.methods.interface import Pixels
from saliq.models.remote.boxes import ListingBox
from saliq.models.remote.caller import Caller
from saliq.planning import calls, named_classes
from saliq_schemas.classes import class_index, matching_labels
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import Prediction
from saliq_schemas.models import FullSpec
from saliq_schemas.plans import Plan

MOST_UNLISTED = 0.1
"""The share of calls in which the target's score may be only a bound."""


def measure_top_k(
    caller: Caller, spec: FullSpec, image: Pixels, plan: Plan, journal: Journal, monitor: Monitor
) -> Measurement:
    """Unless the spec has labels, the classes are those listed for the original image."""
    known = list(dict.fromkeys(spec.labels or []))  # The endpoint's namesakes are one class.
    if "listed" not in journal:
        (listing,) = caller.rows(caller.space.place(image[None]))
        labels = known or list(listing)
        original = ListingBox(caller, spec, labels).read([listing])[0]
        journal["listed"], journal["original"] = np.array(list(listing)), original
    listed: list[str] = journal["listed"].tolist()
    labels = known or listed
    bound = spec.model_copy(update={"labels": labels, "classes": len(labels)})
    if spec.labels is None:
        _require_labels(plan, listed)
    elif known != spec.labels:
        plan = _by_label(plan, spec.labels)
    classes = named_classes(plan, bound, top=int(journal["original"].argmax()))
    box = ListingBox(caller, spec, labels)
    box.bounded = journal.get("bounded", box.bounded)
    allowed = MOST_UNLISTED * calls(plan, spec)

    def watch(progress: float) -> None:
        journal["bounded"] = box.bounded
        for index in classes:
            if index is not None and box.bounded[index] > allowed:
                raise SaliqError(
                    Cause.MODEL_FAILED,
                    f"{labels[index]!r} left the endpoint's top {len(listed)} in over "
                    f"{MOST_UNLISTED:.0%} of the calls, so its score is unknown there. Have the "
                    "endpoint list more classes, or use LEG with higher depths or the pixel basis.",
                )
        monitor(progress)

    def honest(prediction: Prediction) -> Prediction:
        """Without the index and the probability that are ours and not the endpoint's."""
        indices = [n for n, label in enumerate(spec.labels or []) if label == prediction.label]
        return Prediction(
            index=indices[0] if len(indices) == 1 else None,
            label=prediction.label,
            probability=prediction.probability
            if prediction.label in listed or spec.classes == 2
            else None,
        )

    measured = measure(box, bound, image, plan, journal, watch)
    return replace(
        measured,
        target=honest(measured.target),
        contrast=measured.contrast and honest(measured.contrast),
        top=[honest(each) for each in measured.top or [] if each.label in listed],
        notes=measured.notes + top_only_notes(spec),
    )


def top_only_notes(spec: FullSpec) -> list[str]:
    if spec.top_k is None:
        return []
    return [
        f"The endpoint lists only its top {spec.top_k}. Where the target was not listed "
        f"({MOST_UNLISTED:.0%} of the calls at most), its highest possible score was used."
    ]


def _by_label(plan: Plan, labels: list[str]) -> Plan:
    """The plan with labels in place of indices, which differ once namesakes are merged."""
    names = {}
    for field, name in (("target", plan.target), ("contrast", plan.contrast)):
        if name is not None:
            names[field] = label = labels[class_index(name, labels, len(labels))]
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
