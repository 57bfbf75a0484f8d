"""What the model said, in words. Each task has a function that returns a headline and sentences.

A class that the model did not choose is never presented as its answer, and neither is one of which
a gate does not tell.
"""

from collections.abc import Callable

from saliq.rendering import titles
from saliq.rendering.places import Frame
from saliq.rendering.titles import percent, quoted
from saliq.targets import regions
from saliq_schemas.explanations import Prediction, Result
from saliq_schemas.records import Provenance
from saliq_schemas.tasks import QUANTITIES, TaskName

Said = tuple[str, str]


def what_was_said(facts: Provenance) -> Said:
    return BY_TASK[facts.result.task](facts)


def frame_of(result: Result) -> Frame:
    """A stored result without the image's size is taken to have been cropped evenly."""
    region = result.region
    even = 2 * region.x + region.width, 2 * region.y + region.height
    return Frame(region, result.image_size or even)


def _classification(facts: Provenance) -> Said:
    result = facts.result
    independent = titles.decides_each_class(facts.spec)
    if not result.top:
        headline, said = _without_probabilities(facts, independent)
    elif independent:
        headline, said = _yes_or_no(result.target)
    else:
        headline, said = _one_of_many(result.target, result.top)
    if contrast := result.contrast:
        chance = "" if contrast.probability is None else f" ({percent(contrast.probability)})"
        said += f" The map sets {quoted(result.target)} against {quoted(contrast)}{chance}."
    return headline, said


def _one_of_many(target: Prediction, top: list[Prediction]) -> Said:
    first, others = top[0], top[1:]
    headline = f"The model said {quoted(first)}"
    said = f"It gave {quoted(first)} {_chance(first)}."
    if others and first.probability is not None and others[0].probability == first.probability:
        headline = f"The model could not decide between {quoted(first)} and {quoted(others[0])}"
        said = f"It gave each of them {_chance(first)}."
    elif not titles.same_class(first, target):
        headline += f", not {quoted(target)}"
    elif others and others[0].probability is not None:
        said += f" Next came {quoted(others[0])}, with {percent(others[0].probability)}."
    if not titles.same_class(first, target):
        said += f" The map is about {quoted(target)}, to which it gave {_chance(target)}."
    return headline, said


def _yes_or_no(target: Prediction) -> Said:
    """Such a model decides on each class by itself."""
    said = f"It gave {quoted(target)} {_chance(target)}. Anything over 50% counts as a yes."
    if target.probability is None:
        return f"How the model scores {quoted(target)}", said
    verb = "said" if target.probability > 0.5 else "did not say"
    return f"The model {verb} {quoted(target)}", said


def _without_probabilities(facts: Provenance, independent: bool) -> Said:
    target, withheld = quoted(facts.result.target), "The model's gate withholds its probabilities"
    if facts.plan.target is None and not independent:
        return f"The model said {target}", f"{withheld}, so how sure it was is not known."
    return (
        f"How the model scores {target}",
        f"{withheld}, so this report does not say whether the model chose {target}.",
    )


def _chance(prediction: Prediction) -> str:
    known = prediction.probability
    return (
        "a probability that is not known" if known is None else f"a probability of {percent(known)}"
    )


def _regression(facts: Provenance) -> Said:
    result = facts.result
    subject = f"“{titles.shortened(titles.subject(result))}”"
    if result.value is None:
        return f"What moves the model's value for {subject}", _withheld(result)
    return (
        f"The model put {subject} at {result.value:,.6g}",
        f"Its value for {subject} is {result.value:,.6g}, in the model's own unit.",
    )


def _embedding(facts: Provenance) -> Said:
    result, intro = facts.result, "The model describes an image by a list of numbers."
    if not facts.plan.compare_to:
        return (
            "What the model's description of this image rests on",
            f"{intro} The map shows which parts keep that description similar to what it is now."
            + (f" {_withheld(result)}" if result.similarity is None else ""),
        )
    if result.similarity is None:
        return "What makes the two images alike to the model", f"{intro} {_withheld(result)}"
    return (
        f"The model gave the two images a similarity of {result.similarity:.3g}",
        f"{intro} The similarity to the second image is {result.similarity:.6g}. "
        "It is 1 if the two lists agree, and 0 if they have nothing in common.",
    )


def _detection(facts: Provenance) -> Said:
    result, target = facts.result, quoted(facts.result.target)
    count = len(result.detections or [])
    total = f"In all, it detected {count} {'object' if count == 1 else 'objects'}."
    if titles.is_missed(result):
        said = f"You asked about {target} in the green box, and it detected none there. {total}"
        return f"The model found no {target} in the box", said
    place = f" {frame_of(result).place_of_box(result.box)}" if result.box else ""
    score = _withheld(result)
    if result.score is not None:
        score = f"It gave that a score of {result.score:.3g}, where 1 is the highest."
    return (
        f"The model found {target}{place}",
        f"It detected {target} in the green box. {score} {total}",
    )


def _segmentation(facts: Provenance) -> Said:
    result, plan, target = facts.result, facts.plan, quoted(facts.result.target)
    score = _withheld(result)
    if result.score is not None:
        score = f"Its mean score for {target} there is {result.score:.3g}, where 1 is the highest."
    if regions.MISSED in result.notes:
        return (
            f"The model marked no {target} in the box",
            f"You asked about {target} in the green box, and it marked none there. {score}",
        )
    if result.gate_secret_id and plan.box and plan.target is not None:
        return (
            f"How the model scores {target} in the box",
            f"The model's gate does not tell whether it marked {target} there. {score}",
        )
    where = "the region within the green outline" if result.outline else "a region"
    return f"The model marked a region as {target}", f"It marked {where} as {target}. {score}"


def _withheld(result: Result) -> str:
    return f"The model's gate withholds the {QUANTITIES[result.task]}."


BY_TASK: dict[TaskName, Callable[[Provenance], Said]] = {
    "classification": _classification,
    "regression": _regression,
    "embedding": _embedding,
    "detection": _detection,
    "segmentation": _segmentation,
}
