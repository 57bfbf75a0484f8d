"""The findings in plain words."""

from saliq.audits.shortcuts.cues import FEWEST_IMAGES
from saliq.audits.shortcuts.judging import Verdict
from saliq.audits.shortcuts.suspects import Suspect
from saliq.rendering import places, titles
from saliq_schemas.shortcuts import Experiment

VERBS: dict[Verdict, str] = {
    "confirmed": "depends on",
    "cleared": "was not found to depend on",
    "undecided": "may depend on",
}
GATE = "a gate does not answer for edited images"
NO_CALLS = "the model calls for the search had run out"
NO_IMAGES = "the model no longer gives the answers that the audit recorded"
TOO_FEW_IMAGES = (
    f"No search for shortcuts was made, because no class was predicted for {FEWEST_IMAGES} images."
)
MOSTLY_LEFT_OUT = "Most of the images are in classes that were too small to search for shortcuts."
THROUGH_A_GATE = f"saliq looked for cues, but could not test any, because {GATE}."


def not_a_classifier(task: str) -> str:
    return f"No search for shortcuts was made, because the model is for {task}, not classification."


def small_classes(images: int) -> str:
    return (
        f"Classes that were predicted for fewer than {FEWEST_IMAGES} images were not searched for "
        f"shortcuts. That leaves out {images} of the images."
    )


def left_open(cues: int) -> str:
    return (
        f"{cues} of the cues that were found could be neither confirmed nor cleared. "
        "More images or a larger budget would allow more tests."
    )


def place(suspect: Suspect) -> str:
    if suspect.is_border:
        return "along the edges"
    if not suspect.is_fixed:
        return "in changing places"
    return places.ninth(*suspect.usual_corners.mean(axis=0))


def not_tested(suspect: Suspect, reason: str) -> str:
    return (
        f"{_class(suspect)} may depend on {_cue(suspect)}: it is in {len(suspect.shown)} images, "
        f"and holds {suspect.evidence:.0%} of their evidence. It was not tested, because {reason}."
    )


def centred_object(suspect: Suspect) -> str:
    return (
        f"{len(suspect.shown)} images of {_class(suspect)} show the same thing in the middle. "
        "saliq takes it for the object itself, which is no shortcut."
    )


def tested(
    suspect: Suspect, verdict: Verdict, removal: Experiment | None, paste: Experiment | None
) -> str:
    if not (removal or paste):
        return not_tested(suspect, NO_IMAGES)
    name = _class(suspect)
    parts = [f"it is in {len(suspect.shown)} images"]
    controls = []
    if removal:
        parts.append(f"removing it changes {removal.cue.share:.0%} of their predictions")
        controls.append(f"changes {removal.control.share:.0%}")
    if paste:
        parts.append(f"adding it turns {paste.cue.share:.0%} of other images into {name}")
        controls.append(f"turns {paste.control.share:.0%}")
    facts = f"{', '.join(parts[:-1])}, and {parts[-1]}"
    control = f"A control patch {' and '.join(controls)}."
    caveat = " Too few images could be tried to tell." if verdict == "undecided" else ""
    return f"{name} {VERBS[verdict]} {_cue(suspect)}: {facts}. {control}{caveat}"


def _class(suspect: Suspect) -> str:
    name = titles.name(suspect.predicted)
    return f"'{name}'" if suspect.predicted.label else name


def _cue(suspect: Suspect) -> str:
    return "this border" if suspect.is_border else f"this patch {place(suspect)}"
