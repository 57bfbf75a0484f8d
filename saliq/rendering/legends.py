"""What a picture's colours mean, in numbers and in words."""

import numpy as np

from saliq.arrays import Floats
from saliq.rendering import colours, titles
from saliq.rendering.pictures import CAPTIONS
from saliq_schemas.explanations import MapKind, Result
from saliq_schemas.gate import WITHOUT_SCALE
from saliq_schemas.plans import Plan, SegmentOptions
from saliq_schemas.views import Legend


def legend(saliency: Floats, kind: MapKind, plan: Plan, result: Result) -> Legend:
    """Return the legend of the map's pictures, which `colours.scale_of` scales."""
    scale = colours.scale_of(saliency, kind)
    low, high = colours.RANKS_SHOWN if kind == "rank" else (-scale * (kind == "signed"), scale)
    numbered = WITHOUT_SCALE not in result.notes
    remarks = [description(kind, result)]
    if not scale:
        ticks = ["", "flat", ""]
        remarks.append("The map is flat, so nothing is painted.")
    elif kind == "rank":
        ticks = [f"top {100 * share:.2g}%" for share in (low, np.sqrt(low * high), high)]
    else:
        ticks = _ticks(saliency, kind, scale, numbered, result)
        if (largest := float(np.abs(saliency).max())) > scale:
            remarks.append(f"The peak is {_number(largest / scale)} times the scale's end.")
        if plateau := colours.plateau_of(saliency, scale):
            end = f" up to {_number(plateau)}" if numbered else ""
            remarks.append(f"The map is nearly flat, so its common level{end} is not painted.")
    if _is_cropped(result):
        remarks.append("The model did not see the greyed margin.")
    if result.box:
        remarks.append(_what_is_marked(result))
    return Legend(
        kind=kind,
        caption=" ".join(remarks),
        colours=[f"#{bytes(colour).hex()}" for colour in colours.ramp(kind, 65)],
        low=low,
        high=high,
        ticks=ticks,
        unit=_unit(kind, plan, result, numbered),
    )


def description(kind: MapKind, result: Result) -> str:
    """Say in one sentence what kind of picture it is."""
    if result.task == "classification":
        return CAPTIONS[kind]
    number = titles.EXPLAINED[result.task]
    return {
        "signed": f"Red raises the {number}, and blue lowers it.",
        "magnitude": f"The brighter a place is, the more the {number} depends on it.",
    }.get(kind, CAPTIONS[kind])


def _what_is_marked(result: Result) -> str:
    if result.task == "segmentation":
        return "The green outline is the region that was explained."
    if titles.is_missed(result):
        chosen = "The green box is where no such object was detected."
    else:
        chosen = "The green box is the detection that was explained."
    others = any(each.box != result.box for each in result.detections or [])
    return f"{chosen} Faint boxes are other detections." if others else chosen


def _is_cropped(result: Result) -> bool:
    seen = round(result.region.width), round(result.region.height)
    return result.image_size not in (None, seen)


def _ticks(
    saliency: Floats, kind: MapKind, scale: float, numbered: bool, result: Result
) -> list[str]:
    down, up = ("against", "for") if result.task == "classification" else ("lowers", "raises")
    if not numbered:
        return [down, "0", up] if kind == "signed" else ["0", "", "large"]
    at_most = "≤ " if saliency.min() < -scale else ""
    at_least = "≥ " if saliency.max() > scale else ""
    end = _number(scale)
    if kind == "signed":
        return [f"{at_most}−{end} ({down})", "0", f"{at_least}+{end} ({up})"]
    return ["0", _number(scale / 2), f"{at_least}{end}"]


def _unit(kind: MapKind, plan: Plan, result: Result, numbered: bool) -> str:
    if kind == "rank":
        return "Place in the ranking of pixels (order only, no unit)"
    if kind == "mask":
        return "Strength of the mask (1 is full strength)"
    if not numbered:
        return "Relative effect (no unit: the model's gate withholds the scale)"
    score = titles.EXPLAINED[result.task] if plan.options.score == "value" else plan.options.score
    if plan.contrast is not None:
        score = f"{score} (the first class's minus the second's)"
    if kind == "magnitude":
        return f"Size of the change in {score} for a cell, per unit of pixel value"
    part = "segment" if isinstance(plan.options, SegmentOptions) else "cell"
    return f"Change in {score} for a {part}"


def _number(value: float) -> str:
    """Return two significant digits, as in 120 and not 1.2e+02."""
    rounded = float(f"{value:.2g}")
    return f"{rounded:g}"
