"""The layouts in which detectors return their boxes. Each decoder reads one image's reply."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from saliq.arrays import Floats
from saliq.models.detectors.candidates import Candidates
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.tasks import Decoder

Reply = dict[str, NDArray[Any]]
"""These are one image's outputs by name. A model's only output is called `LONE`."""
Labels = list[str] | None

LONE = ""


@dataclass(frozen=True)
class Layout:
    read: Callable[[Reply, Labels], Candidates]
    outputs: tuple[str, ...]
    """It needs the outputs of these names."""
    in_pixels: bool
    """Its boxes are in pixels of the model's input, and not in fractions of its sides."""
    threshold: float
    """By default, the detector's own framework reports the boxes that score more than this."""
    most_overlap: float | None = None
    """That framework drops a box whose IoU with a better one is above this."""
    optional: tuple[str, ...] = ()


def _ultralytics(reply: Reply, labels: Labels) -> Candidates:
    """Each column is an anchor: its box's centre and size, and a score for each class."""
    rows = _table(reply[LONE].T, 4, labels, "(4 + classes) × anchors")
    return Candidates(_corners(rows[:, :4]), rows[:, 4:])


def _yolov5(reply: Reply, labels: Labels) -> Candidates:
    """Each row is an anchor: its box's centre and size, its objectness, and the classes' shares."""
    rows = _table(reply[LONE], 5, labels, "anchors × (5 + classes)")
    return Candidates(_corners(rows[:, :4]), rows[:, 4:5] * rows[:, 5:])


def _end_to_end(reply: Reply, labels: Labels) -> Candidates:
    """Each row is x1, y1, x2, y2, score and class."""
    rows = reply[LONE]
    if rows.shape[1:] != (6,):
        raise _misshapen("boxes × 6")
    return Candidates(rows[:, :4], rows[:, 4], _classes(rows[:, 5], labels))


def _ultralytics_rt_detr(reply: Reply, labels: Labels) -> Candidates:
    """Each row is a centre and a size, and then a score and a class, or in older exports scores."""
    rows = reply[LONE]
    if rows.shape[1:] == (6,) and not (rows[:, 5] % 1).any():
        return Candidates(_corners(rows[:, :4]), rows[:, 4], _classes(rows[:, 5], labels))
    rows = _table(rows, 4, labels, "boxes × 6, or boxes × (4 + classes)")
    return Candidates(_corners(rows[:, :4]), rows[:, 4:])


def _detr(reply: Reply, labels: Labels) -> Candidates:
    """The last logit stands for "no object"."""
    logits = _table(reply["logits"], 1, labels, "queries × (classes + 1)")
    return Candidates(_corners(_boxes(reply["pred_boxes"])), softmax(logits, axis=1)[:, :-1])


def _rt_detr(reply: Reply, labels: Labels) -> Candidates:
    logits = _table(reply["logits"], 0, labels, "queries × classes")
    return Candidates(_corners(_boxes(reply["pred_boxes"])), expit(logits))


def _plain(reply: Reply, labels: Labels) -> Candidates:
    """Each box has a score and a label, or else a row with a score for each class."""
    boxes, scores = _boxes(reply["boxes"]), reply["scores"]
    if (boxes[:, 2:] < boxes[:, :2]).any():
        raise unreadable("A box ends before it begins. Boxes are needed as x1, y1, x2, y2.")
    if not len(boxes):
        return Candidates(boxes, np.empty(0), np.empty(0, np.intp))
    if "labels" in reply:
        return Candidates(boxes, scores.ravel(), _classes(reply["labels"].ravel(), labels))
    if scores.ndim < 2:  # That is one box's row, or else the scores of a model with one class.
        scores = scores.reshape((1, -1) if len(boxes) == 1 else (-1, 1))
    return Candidates(boxes, _table(scores, 0, labels, "boxes × classes"))


def _tensorflow(reply: Reply, labels: Labels) -> Candidates:
    """A box is y1, x1, y2, x2. Rows beyond `num_detections` are filler."""
    real = slice(int(reply["num_detections"].item()) if "num_detections" in reply else None)
    boxes = _boxes(reply["detection_boxes"])[real, [1, 0, 3, 2]]
    classes = _classes(reply["detection_classes"].ravel()[real], labels)
    return Candidates(boxes, reply["detection_scores"].ravel()[real], classes)


DECODERS: dict[Decoder, Layout] = {
    "ultralytics": Layout(_ultralytics, (LONE,), True, 0.25, 0.5),
    "ultralytics-end2end": Layout(_end_to_end, (LONE,), True, 0.25),
    "ultralytics-rtdetr": Layout(_ultralytics_rt_detr, (LONE,), False, 0.25),
    "yolov5": Layout(_yolov5, (LONE,), True, 0.25, 0.45),
    "detr": Layout(_detr, ("logits", "pred_boxes"), False, 0.5),
    "rt-detr": Layout(_rt_detr, ("logits", "pred_boxes"), False, 0.5),
    "boxes": Layout(_plain, ("boxes", "scores"), True, 0.25, 0.7, ("labels",)),
    "tensorflow": Layout(
        _tensorflow,
        ("detection_boxes", "detection_scores", "detection_classes"),
        False,
        0.25,
        optional=("num_detections",),
    ),
}


def _table(rows: Floats, others: int, labels: Labels, layout: str) -> Floats:
    """Return rows that have a column for each class, and this many others."""
    if rows.ndim != 2 or rows.shape[1] <= others:
        raise _misshapen(layout)
    if labels and rows.shape[1] != others + len(labels):
        raise unreadable(
            f"Read as {layout}, it has {rows.shape[1] - others} classes, but there are "
            f"{len(labels)} labels. Check spec.decoder and spec.labels."
        )
    return rows


def _boxes(boxes: Floats) -> Floats:
    if boxes.size and (boxes.shape[-1:] != (4,) or boxes.ndim > 2):
        raise _misshapen("boxes × 4")
    return boxes.reshape(-1, 4)


def _corners(centred: Floats) -> Floats:
    centres, halves = centred[:, :2], centred[:, 2:] / 2
    return np.hstack([centres - halves, centres + halves])


def _classes(classes: NDArray[Any], labels: Labels) -> NDArray[Any]:
    """Return the classes' indices. Names stay as they are if there is no list of labels."""
    if classes.dtype.kind == "U":
        if not labels:
            return classes
        index_of = {label: index for index, label in enumerate(labels)}
        if unknown := set(map(str, classes)) - index_of.keys():
            raise unreadable(f"It has the label {min(unknown)[:100]!r}, which spec.labels lacks.")
        return np.array([index_of[name] for name in classes], np.intp)
    if (classes % 1).any() or (classes < 0).any():
        raise unreadable("Its labels are not whole numbers from 0. Check spec.decoder.")
    if labels and (classes >= len(labels)).any():
        raise unreadable(
            f"It has class {classes.max():.0f}, but spec.labels has only {len(labels)} entries. "
            "If its classes count from 1, put a label for the background first."
        )
    return classes.astype(np.intp)


def unreadable(reason: str) -> SaliqError:
    return SaliqError(Cause.MODEL_FAILED, f"The detector's output cannot be read. {reason}")


def _misshapen(layout: str) -> SaliqError:
    return unreadable(f"It does not have the shape {layout} for an image. Check spec.decoder.")
