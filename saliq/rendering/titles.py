"""How a result and its verdict are named."""

from saliq_schemas.explanations import Prediction, Result
from saliq_schemas.models import FullSpec
from saliq_schemas.tasks import QUANTITIES, Area, Detection

NOT_RATED = "Not rated. An earlier saliq made this map: explain the image again for a verdict."
EXPLAINED = QUANTITIES | {"detection": "score × overlap", "segmentation": "mean score"}
"""A task's map explains this number."""
LONGEST_IN_A_SENTENCE = 80


def title(result: Result) -> str:
    """Name the target and any contrast, each with its number unless a gate withholds it."""
    against = (
        f", against {name(result.contrast)}{chance(result.contrast)}" if result.contrast else ""
    )
    top = other_top_class(result)
    instead = f" (the model's top class is {name(top)}{chance(top)})" if top else ""
    return subject(result) + number(result) + against + instead


def other_top_class(result: Result) -> Prediction | None:
    """Return the class that the model put first, if that is known and is not the target."""
    top = result.top[0] if result.top else None
    return top if top and not same_class(top, result.target) else None


def decides_each_class(spec: FullSpec) -> bool:
    """Say whether a classifier answers yes or no for each class, and does not pick one."""
    return spec.classes == 1 or spec.output.startswith("multilabel")


def same_class(first: Prediction, second: Prediction) -> bool:
    """Some endpoints know their classes by label only."""
    return first.label == second.label if first.index is None else first.index == second.index


def subject(result: Result) -> str:
    """Name what was explained."""
    target = result.target
    if result.task == "embedding":
        return "embedding"
    if result.task == "regression":
        return target.label or f"output {target.index}"
    return name(target)


def number(result: Result) -> str:
    """Return the words that follow the subject, such as ": value 41.3"."""
    if is_missed(result):
        return ": not detected"
    if result.number is None:
        return chance(result.target)
    digits = 6 if result.task == "regression" else 3
    return f": {QUANTITIES[result.task]} {result.number:.{digits}g}"


def is_explained(detection: Detection, result: Result) -> bool:
    chosen = result.box, result.target.index, result.target.label
    return (detection.box, detection.index, detection.label) == chosen


def is_missed(result: Result) -> bool:
    """Say whether the question was why a detector found no such object in a box."""
    found = result.detections
    return found is not None and not any(is_explained(each, result) for each in found)


def verdict(result: Result) -> str:
    trust = result.trust
    return f"{trust.verdict.capitalize()}. {trust.reason}" if trust and trust.verdict else NOT_RATED


def name(prediction: Prediction | Detection | Area) -> str:
    return prediction.label or f"class {prediction.index}"


def distinct_name(prediction: Prediction, spec: FullSpec) -> str:
    """Add the index if another class has the same label, as ImageNet's two cranes do."""
    shared = (spec.labels or []).count(prediction.label or "") > 1
    return name(prediction) + (f" (class {prediction.index})" if shared else "")


def quoted(prediction: Prediction | Detection | Area) -> str:
    return f"“{shortened(name(prediction))}”"


def shortened(label: str) -> str:
    too_long = len(label) > LONGEST_IN_A_SENTENCE
    return f"{label[: LONGEST_IN_A_SENTENCE - 1]}…" if too_long else label


def percent(share: float) -> str:
    """Return a probability that rounding has made neither impossible nor certain."""
    if share < 0.001:
        return "under 0.1%"
    return "over 99.9%" if share > 0.999 else f"{share:.1%}"


def chance(prediction: Prediction) -> str:
    return "" if prediction.probability is None else f": probability {prediction.probability:.3g}"
