"""Measuring through an endpoint that lists classes by label, and perhaps only the top few."""

from dataclasses import replace

import numpy as np

from schemas.classes import matching_labels
from schemas.errors import Cause, SaliqError
from schemas.explanations import Prediction
from schemas.models import FullSpec
from schemas.plans import Plan
from workers.blackbox.remote.boxes import ListingBox
from workers.blackbox.remote.caller import Caller
from workers.journal import Journal
from workers.measure import Measurement, Monitor, measure
from workers.methods.interface import Pixels
from workers.planning import calls, named_classes

MOST_UNLISTED = 0.1
"""The share of calls in which the target's score may be only a bound."""


def measure_listed(
    caller: Caller, spec: FullSpec, image: Pixels, plan: Plan, journal: Journal, monitor: Monitor
) -> Measurement:
    """Unless the spec has labels, the classes are those listed for the original image."""
    if "listed" not in journal:
        (listing,) = caller.rows(caller.space.place(image[None]))
        labels = spec.labels or list(listing)
        original = ListingBox(caller, spec, labels).read([listing])[0]
        journal["listed"], journal["original"] = np.array(list(listing)), original
    listed: list[str] = journal["listed"].tolist()
    labels = spec.labels or listed
    bound = spec.model_copy(update={"labels": labels, "classes": len(labels)})
    if spec.labels is None:
        _require_labels(plan, listed)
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
        return Prediction(
            index=prediction.index if spec.labels else None,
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


def _require_labels(plan: Plan, listed: list[str]) -> None:
    for name in (plan.target, plan.contrast):
        if name is not None and not (isinstance(name, str) and matching_labels(name, listed)):
            raise SaliqError(
                Cause.UNKNOWN_CLASS,
                f"For this image the endpoint lists {listed[:10]}, and not {name!r}. "
                "Name one of those labels; an index needs spec.labels.",
            )
