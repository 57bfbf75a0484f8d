"""Whether two models gave one image the same answer.

Each task's function returns how far the answers are apart, from 0 (they agree) to 1.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from saliq.comparisons.results import NotComparable
from saliq.rendering import titles
from saliq.rendering.titles import percent, quoted
from saliq_schemas.classes import matching_labels
from saliq_schemas.explanations import Prediction
from saliq_schemas.records import Provenance
from saliq_schemas.tasks import Area, Detection, Rectangle, TaskName

Class = Prediction | Detection | Area

SAME_VALUE = 0.05
"""Two values agree if they differ by at most this share of the larger one."""
SAME_AREAS = 0.05
"""Two segmentations agree if their classes' areas differ by at most this share of the image."""
SAME_PLACE = 0.5
"""Two boxes show the same object if their intersection over union is at least this."""
LEAST_CHANGE = 1e-6
"""Another class is another answer, even if it wins by a tie."""
WITHHELD = "A gate withholds a model's answer."


@dataclass(frozen=True)
class Pair:
    """The records of models A and B for one image."""

    a: Provenance
    b: Provenance

    def same_class(self, of_a: Class, of_b: Class) -> bool:
        """Classes are matched by label, so their order may differ between the models."""
        spec_a, spec_b = self.a.spec, self.b.spec
        same_list = (spec_a.labels, spec_a.classes) == (spec_b.labels, spec_b.classes)
        if same_list and of_a.index is not None and of_b.index is not None:
            return of_a.index == of_b.index
        if of_a.label is None or of_b.label is None:
            raise NotComparable("The models' classes cannot be matched. Give both their labels.")
        return _fits(of_a.label, [of_b.label]) or _fits(of_b.label, [of_a.label])

    def same_question(self) -> bool:
        """Say whether both maps explain the same class, output, object or region."""
        a, b = self.a.result, self.b.result
        if a.task == "embedding" or (a.task == "regression" and self._have_one_output()):
            return True
        if a.contrast and b.contrast:
            same_contrast = self.same_class(a.contrast, b.contrast)
        else:
            same_contrast = a.contrast == b.contrast
        same_place = not (a.box and b.box) or _overlap(a.box, b.box) >= SAME_PLACE
        return self.same_class(a.target, b.target) and same_contrast and same_place

    def _have_one_output(self) -> bool:
        return self.a.spec.classes == self.b.spec.classes == 1


def distance(pair: Pair) -> float:
    task, other = pair.a.result.task, pair.b.result.task
    if task != other:
        raise NotComparable(f"The models have different tasks: {task} and {other}.")
    return BY_TASK[task](pair)


def in_words(facts: Provenance) -> str | None:
    """Return a model's answer as a phrase, or None if it is withheld."""
    result = facts.result
    if result.detections is not None:
        return _listed([quoted(each) for each in result.detections])
    if result.areas is not None:
        return _listed([f"{quoted(each)} on {percent(each.share)}" for each in result.areas])
    if result.task != "classification":
        return None if result.number is None else f"{result.number:,.6g}"
    if (chosen := _chosen(facts)) is None:
        return None
    return _listed([_with_chance(each) for each in chosen])


def _classes(pair: Pair) -> float:
    of_a, of_b = _chosen(pair.a), _chosen(pair.b)
    if of_a is None or of_b is None:
        raise NotComparable(WITHHELD)
    lost = [a for a in of_a if not any(pair.same_class(a, b) for b in of_b)]
    gained = [b for b in of_b if not any(pair.same_class(a, b) for a in of_a)]
    cut_a, cut_b = _is_cut_short(pair.a), _is_cut_short(pair.b)
    lost, gained = [] if cut_b else lost, [] if cut_a else gained
    if not lost and not gained:
        if cut_a or cut_b:
            raise NotComparable("A model may choose more classes than the five that are recorded.")
        return 0
    known = [_may_have(pair.b, a) for a in lost] + [_may_have(pair.a, b) for b in gained]
    if lost and gained and not any(known):
        raise NotComparable("Neither model has the other's class among its labels.")
    mirrored = Pair(pair.b, pair.a)
    falls = [_fall(pair, a) for a in lost] + [_fall(mirrored, b) for b in gained]
    return max(LEAST_CHANGE, *falls)


def _chosen(facts: Provenance) -> list[Prediction] | None:
    """A model that decides on each class by itself chooses all that are over 50%."""
    result, independent = facts.result, titles.decides_each_class(facts.spec)
    if not result.top:
        return [result.target] if facts.plan.target is None and not independent else None
    if independent:
        return [each for each in result.top if (each.probability or 0) > 0.5]
    return result.top[:1]


def _is_cut_short(facts: Provenance) -> bool:
    """Say whether a model chose all of its top classes, and so may have chosen further ones."""
    top = facts.result.top or []
    return 1 < len(top) < (facts.spec.classes or np.inf) and _chosen(facts) == top


def _fall(pair: Pair, of_a: Prediction) -> float:
    """Return how much less probability B gives a class than A does. Unlisted, it has none."""
    in_b = (b.probability or 0 for b in pair.b.result.top or [] if pair.same_class(of_a, b))
    return (1 if of_a.probability is None else of_a.probability) - next(in_b, 0)


def _may_have(facts: Provenance, other: Prediction) -> bool:
    return not (facts.spec.labels and other.label) or _fits(other.label, facts.spec.labels)


def _values(pair: Pair) -> float:
    a, b = pair.a.result.value, pair.b.result.value
    if a is None or b is None:
        raise NotComparable(WITHHELD)
    if not pair.same_question():
        raise NotComparable("The audits explain different outputs.")
    apart = min(1, abs(a - b) / (max(abs(a), abs(b)) or 1))
    return apart if apart > SAME_VALUE else 0


def _embeddings(pair: Pair) -> float:
    """An audit compares each image with itself, so its answers cannot differ."""
    return 0


def _detections(pair: Pair) -> float:
    of_a, of_b = pair.a.result.detections or [], list(pair.b.result.detections or [])
    count, unmatched = len(of_a) + len(of_b), 0
    for a in of_a:
        alike = [b for b in of_b if pair.same_class(a, b)]
        nearest = max(alike, key=lambda b: _overlap(a.box, b.box), default=None)
        if nearest and _overlap(a.box, nearest.box) >= SAME_PLACE:
            of_b.remove(nearest)
        else:
            unmatched += 1
    return (unmatched + len(of_b)) / count if unmatched or of_b else 0


def _areas(pair: Pair) -> float:
    of_a, of_b = pair.a.result.areas, pair.b.result.areas
    if of_a is None or of_b is None:
        raise NotComparable(WITHHELD)
    common = sum(min(a.share, b.share) for a in of_a for b in of_b if pair.same_class(a, b))
    apart = max(sum(each.share for each in areas) for areas in (of_a, of_b)) - common
    return apart if apart > SAME_AREAS else 0


def _fits(label: str, labels: list[str]) -> bool:
    return bool(matching_labels(label, labels))


def _overlap(first: Rectangle, second: Rectangle) -> float:
    """Return two boxes' intersection over union."""
    starts, sizes = np.split(np.array([first, second]), 2, axis=1)
    shared = ((starts + sizes).min(axis=0) - starts.max(axis=0)).clip(min=0).prod()
    return float(shared / (sizes.prod(axis=1).sum() - shared or 1))


def _with_chance(prediction: Prediction) -> str:
    known = prediction.probability
    return quoted(prediction) + ("" if known is None else f" ({percent(known)})")


def _listed(phrases: Sequence[str], most: int = 4) -> str:
    rest = f" and {len(phrases) - most} more" if len(phrases) > most else ""
    return ", ".join(phrases[:most]) + rest or "nothing"


BY_TASK: dict[TaskName, Callable[[Pair], float]] = {
    "classification": _classes,
    "regression": _values,
    "embedding": _embeddings,
    "detection": _detections,
    "segmentation": _areas,
}
