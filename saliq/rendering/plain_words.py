"""What the model said, what drove that, and whether to rely on it, for a reader with no maths.

The words on the map speak of the very areas that its pictures outline.
"""

import numpy as np

from saliq import stored_maps
from saliq.arrays import Floats
from saliq.rendering import answers, colours
from saliq.rendering.painting import OUTLINED
from saliq.rendering.places import MOST, Frame
from saliq.rendering.titles import quoted
from saliq_schemas.checks import TrustVerdict
from saliq_schemas.explanations import MapKind, Result
from saliq_schemas.plain_words import PlainWords
from saliq_schemas.records import Provenance
from saliq_schemas.tasks import QUANTITIES

RELY: dict[TrustVerdict | None, str] = {
    "reliable": "You can rely on this map.",
    "weak": "Treat this map as a hint.",
    "unreliable": "Do not rely on this map.",
    None: "This map has not been rated.",
}
WORTH_A_SENTENCE = 0.15
"""The weaker of the two directions is mentioned if it has this share of the outlined weight."""


def plain_words(facts: Provenance, saliency: Floats) -> PlainWords:
    """`saliency` is the pictured map, or a view of it such as one with another penalty."""
    trust = facts.result.trust
    verdict = trust.verdict if trust else None
    headline, said = answers.what_was_said(facts)
    drove = _what_drove_it(saliency, stored_maps.picture_kind(facts), facts.result, verdict)
    return PlainWords(headline=headline, said=said, drove=drove, rely=RELY[verdict])


def _what_drove_it(
    saliency: Floats, kind: MapKind, result: Result, verdict: TrustVerdict | None
) -> str:
    if not colours.scale_of(saliency, kind):
        return "The map is the same everywhere, so it points at no part of the image."
    if verdict == "unreliable":
        return "This map cannot tell, so do not read meaning into its colours."
    shares, frame = colours.shares(saliency, kind), answers.frame_of(result)
    upward, downward = (np.where(each >= OUTLINED, each, 0) for each in (shares, -shares))
    sides = list(zip((upward, downward), _directions(kind, result), strict=False))
    sides.sort(key=lambda side: -side[0].sum())
    (weight, (effect, colour)), *weaker = sides
    if not weight.any():
        return "No part of the image stands out on the map."
    opening = "The parts" if verdict == "reliable" else "The map suggests that the parts"
    sentences = [f"{opening} that {effect} {_where(weight, frame)}."]
    if kind == "rank":  # A ranking's coloured area is always the same.
        sentences.append(f"They are {colour} on the map.")
    else:
        area = _roughly(frame.area(weight))
        sentences.append(f"They are {colour} on the map, and cover {area} of the image.")
    if result.task == "detection" and result.box:
        sentences.append(_against_the_box(frame.share_in(weight, result.box)))
    for other, (effect, colour) in weaker:
        if other.sum() >= WORTH_A_SENTENCE * (other.sum() + weight.sum()):
            sentences.append(f"Those that {effect}, in {colour}, {_where(other, frame)}.")
    return " ".join(sentences)


def _directions(kind: MapKind, result: Result) -> list[tuple[str, str]]:
    """Return what the positive values did and their colour, and the same for any negative ones."""
    target, contrast = quoted(result.target), result.contrast and quoted(result.contrast)
    if result.task != "classification":
        number = f"the {QUANTITIES[result.task]}"
        if kind != "signed":
            return [(f"mattered most to {number}", "coloured")]
        return [(f"raised {number} most", "red"), (f"lowered {number} most", "blue")]
    if kind != "signed":
        subject = f"choice between {target} and {contrast}" if contrast else f"score for {target}"
        return [(f"mattered most to the {subject}", "coloured")]
    if contrast:
        return [
            (f"most favoured {target} over {contrast}", "red"),
            (f"most favoured {contrast} over {target}", "blue"),
        ]
    return [(f"spoke most for {target}", "red"), (f"spoke most against {target}", "blue")]


def _where(weight: Floats, frame: Frame) -> str:
    place = frame.place_of(weight)
    return f"lie mainly {place}" if place else "are spread over several places"


def _against_the_box(inside: float) -> str:
    if inside >= MOST:
        return "They are mostly inside the green box."
    if inside <= 1 - MOST:
        return "They are mostly outside the green box."
    return "They lie both inside and outside the green box."


def _roughly(share: float) -> str:
    return "less than 1%" if share < 0.01 else f"about {share:.0%}"
