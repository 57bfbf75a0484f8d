"""Detection: the number explained is one detection's score times its overlap with where it was.

For a perturbed image it is the largest such product over all of the detector's candidates, before
any threshold or suppression (as in D-RISE: Petsiuk et al., CVPR 2021):

    f = max over candidates of  score for the class × IoU(candidate's box, target box)

So it falls if the object fades, moves, changes its class or is mistaken for another of its class.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logit

from saliq.arrays import Floats
from saliq.models.detectors.candidates import Candidates, Class, overlaps
from saliq.models.detectors.decoders import DECODERS, unreadable
from saliq.models.detectors.reading import candidates_in, decoder_for, off_the_bars
from saliq.models.interface import Outputs, Reader
from saliq.models.probing import probe_size, refuse
from saliq.perturbations.spaces import Array
from saliq.targets.interface import Ask, Question, Target, Task
from saliq_schemas.classes import class_index
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import Prediction
from saliq_schemas.models import FullSpec, InputSpec, Reading
from saliq_schemas.plans import Plan
from saliq_schemas.tasks import Answer, Detection, Rectangle

SAME_OBJECT = 0.5
"""Two boxes show the same object if their IoU is at least this."""
MARGIN = 0.25
"""The focus reaches this share of the box's width and height beyond it."""
FAINTEST = 1e-3
"""Strength stops falling at this f. Otherwise a box that vanishes would have −∞."""
MISSED = (
    "The detector found no such object in this box. The map shows what raises and what lowers "
    "its nearest candidates' score × overlap."
)


def complete(spec: InputSpec, outputs: Outputs) -> FullSpec:
    if spec.output not in (None, "values") or spec.decoder not in (None, *DECODERS):
        raise refuse(
            f"A detector takes no spec.output. Its spec.decoder is one of {', '.join(DECODERS)}."
        )
    decoder = spec.decoder or decoder_for(outputs)
    spec = spec.model_copy(update={"decoder": decoder})
    tables = [e.scores for e in candidates_in(outputs, probe_size(spec), spec) if e.labels is None]
    found = {
        "output": "values",
        "classes": tables[0].shape[1] if tables else len(spec.labels or []) or None,
        "threshold": DECODERS[decoder].threshold if spec.threshold is None else spec.threshold,
        "reading": Reading(),
    }
    return FullSpec(**dict(spec) | found)


def named_class(plan: Plan, spec: FullSpec) -> Class | None:
    """Return the plan's class. Only a detector's replies show which it has, if no list does."""
    if plan.target is None or not spec.classes:
        return plan.target
    return class_index(plan.target, spec.labels, spec.classes)


def _agreement(found: Candidates, name: Class, box: Floats) -> tuple[float, float]:
    """Return f, and the highest score of a candidate that shows the same object."""
    scores, shared = found.of_class(name), overlaps(found.boxes, box)
    return (scores * shared).max(initial=0), scores[shared >= SAME_OBJECT].max(initial=0)


@dataclass(frozen=True)
class Sighting:
    """What the detector made of the original image. The journal keeps it as one array."""

    boxes: Floats
    """The target's box comes first, and the detections' follow. `scores` and `classes` match."""
    scores: Floats
    classes: list[Class]
    agreement: Floats
    missed: bool

    def as_array(self) -> Floats:
        """Pack all of it into numbers. A class with no index is −1, then its name's code points."""
        names = np.array([each if isinstance(each, str) else "" for each in self.classes])
        indices = [-1 if isinstance(each, str) else each for each in self.classes]
        facts = np.tile([*self.agreement, self.missed], (len(names), 1))
        codes = names.view(np.uint32).reshape(len(names), -1)
        return np.column_stack([self.boxes, self.scores, indices, facts, codes])

    @classmethod
    def of(cls, rows: Floats) -> "Sighting":
        classes: list[Class] = [
            int(row[5]) if row[5] >= 0 else "".join(chr(int(code)) for code in row[9:] if code)
            for row in rows
        ]
        return cls(rows[:, :4], rows[:, 4], classes, rows[0, 6:8], bool(rows[0, 8]))


def _sight(found: Candidates, question: Question) -> Sighting:
    """List the detections, and choose the one that the plan means."""
    spec, plan = question.spec, question.plan
    assert spec.decoder
    layout = DECODERS[spec.decoder]
    shown = found.detections(spec.threshold or 0, layout.most_overlap)
    found = off_the_bars(found, question.image.shape[1:], spec)
    boxes, (scores, classes) = found.boxes[shown], (each[shown] for each in found.best())
    if layout.in_pixels and len(shown) and found.boxes.max() < 2 < min(question.image.shape[1:]):
        raise unreadable("Its boxes lie in 0..1. They are needed in pixels of the model's input.")
    name = named_class(plan, spec)
    name = None if name is None else found.class_called(name)
    merit = np.where((classes == name) | (name is None), scores, 0)
    if plan.box:
        x, y, width, height = plan.box
        box = np.array([x, y, x + width, y + height])
        shared = overlaps(boxes, box)
        merit = np.where((merit > 0) & ((shared >= SAME_OBJECT) | (name is None)), shared, 0)
    missed = not merit.any()
    if not missed:
        chosen = merit.argmax()
        box, name = boxes[chosen], classes[chosen].item()
    elif name is None or not plan.box:
        raise _nothing_found(found, name, question)
    agreement = np.array(_agreement(found, name, box))
    own = agreement[0] if missed else scores[chosen]
    everything = np.vstack([box, boxes]), np.append(own, scores), [name, *classes.tolist()]
    return Sighting(*everything, agreement, missed)


def _nothing_found(found: Candidates, name: Class | None, question: Question) -> SaliqError:
    what = "nothing" if name is None else f"no {str(question.plan.target)[:100]!r}"
    scores = found.best()[0] if name is None else found.of_class(name)
    where = f"this image (its highest score is {scores.max(initial=0):.3g})"
    return SaliqError(
        Cause.INVALID_REQUEST,
        f"The detector finds {what} in {'this box' if question.plan.box else where} above "
        f"spec.threshold, which is {question.spec.threshold:g}. To ask why it missed an object, "
        "give both box and target.",
    )


@dataclass
class DetectionTarget(Target):
    spec: FullSpec
    view: tuple[int, ...]
    original: Floats
    seen: Sighting

    @property
    def wanted(self) -> Reader:
        return self._read

    def _read(self, outputs: Outputs, xp: Any) -> Array:
        name, box = self.seen.classes[0], self.seen.boxes[0]
        rows = [
            _agreement(off_the_bars(found, self.view, self.spec), name, box)
            for found in candidates_in(outputs, self.view, self.spec, xp)
        ]
        return xp.asarray(np.array(rows, float))

    def scores(self, rows: Floats) -> Floats:
        """The target leads for as long as the object is still detected."""
        f, same_object = rows.T
        return np.array([f, self.graded(f), same_object - (self.spec.threshold or FAINTEST)])

    def original_scores(self) -> Floats:
        return self.scores(self.seen.agreement[None])

    def graded(self, f: Floats) -> Floats:
        return np.asarray(logit(FAINTEST + (1 - 2 * FAINTEST) * f.clip(0, 1)))

    def prediction(self) -> Prediction:
        return Prediction(**self._named(self.seen.classes[0]), probability=None)

    def answer(self) -> Answer:
        rows = zip(self.seen.classes, self.seen.scores, self.seen.boxes, strict=True)
        chosen, *shown = (
            Detection(**self._named(name), score=score, box=_rectangle(box))
            for name, score, box in rows
        )
        return Answer(task="detection", score=chosen.score, box=chosen.box, detections=shown)

    def focus(self) -> Floats:
        start, end = np.split(self.seen.boxes[0], 2)
        reach = MARGIN * (end - start)
        left, top = np.floor(start - reach).clip(0).astype(int)
        right, bottom = np.ceil(end + reach).clip(0).astype(int)
        near = np.zeros(self.view)
        near[top:bottom, left:right] = 1
        return near

    def notes(self) -> list[str]:
        return [MISSED] if self.seen.missed else []

    def _named(self, name: Class) -> dict[str, Any]:
        if isinstance(name, str):
            return {"index": None, "label": name}
        return {"index": name, "label": self.spec.labels[name] if self.spec.labels else None}


def _rectangle(corners: Floats) -> Rectangle:
    x1, y1, x2, y2 = corners.tolist()
    return x1, y1, x2 - x1, y2 - y1


def _first_look(question: Question, outputs: Outputs, xp: Any) -> Array:
    (found,) = candidates_in(outputs, question.image.shape[1:], question.spec, xp)
    return xp.asarray(_sight(found, question).as_array()[None])


def bind(ask: Ask, question: Question) -> DetectionTarget:
    original = ask("original", question.image, partial(_first_look, question))
    view = question.image.shape[1:]
    return DetectionTarget(question.spec, view, original, Sighting.of(original))


TASK = Task(bind, frozenset({"target", "box"}), named_class, complete)
