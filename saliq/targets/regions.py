"""Segmentation: the number explained is a class's mean probability over a region.

The region is where the model predicts that class in the original image, or the part of that within
a box. It stays fixed while the image is perturbed. It is a set of cells of the output's own grid,
which may be coarser than the input.
"""

from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from scipy.special import logit

from saliq.arrays import Floats
from saliq.models.interface import Outputs, Reader
from saliq.perturbations.spaces import Array
from saliq.targets.interface import Ask, Question, Target, Task, named, named_index
from saliq.targets.outlines import Cells, outline
from saliq.targets.segmenters import background, complete, grid_of, probabilities
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import Prediction
from saliq_schemas.models import FullSpec
from saliq_schemas.tasks import Answer, Area, Rectangle

NOTHING = -1
"""This stands for no class, which a multi-label model may predict for a cell."""
MOST_AREAS = 20
ROUNDED = 1e-6
"""A mean probability counts as no closer than this to 0 or 1."""
MISSED = "The model predicts this class nowhere in the box, so the region is the whole box."


def _predicted(shares: Array, spec: FullSpec, index: int | None, xp: Any) -> Array:
    """Return each cell's class. Of independent labels, the one at `index` goes first."""
    top = xp.argmax(shares, axis=1)
    if not spec.output.startswith("multilabel"):
        return top
    top = xp.where(xp.amax(shares, axis=1) > 0.5, top, NOTHING)
    return top if index is None else xp.where(shares[:, index] > 0.5, index, top)


def _largest_label(shares: Array, spec: FullSpec, box: Rectangle | None, xp: Any) -> int:
    """Independent labels may overlap, so each counts all of its cells in this one image."""
    within = xp.asarray(_cells_in(box, shares.shape[1:], spec))
    sizes, skipped = ((shares > 0.5) & within).sum(axis=(1, 2)).tolist(), background(spec)
    return max(range(len(sizes)), key=lambda index: -1 if index in skipped else sizes[index])


def _overview(
    spec: FullSpec, index: int | None, box: Rectangle | None, outputs: Outputs, xp: Any
) -> Array:
    """Return two grids: each cell's class, and the probability of `index` or else of that class."""
    shares = probabilities(grid_of(outputs, spec), spec, xp)
    if index is None and spec.output.startswith("multilabel"):
        index = _largest_label(shares[0], spec, box, xp)
    own = xp.amax(shares, axis=1) if index is None else shares[:, index]
    classes = _predicted(shares, spec, index, xp).astype(np.float32)
    return xp.hstack([classes[:, None], own[:, None]])


@dataclass
class RegionTarget(Target):
    spec: FullSpec
    index: int
    original: Floats
    """These are the two grids of `_overview`."""
    region: Cells

    @cached_property
    def _bounds(self) -> tuple[slice, slice]:
        rows, columns = (np.flatnonzero(self.region.any(axis=axis)).tolist() for axis in (1, 0))
        return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)

    @cached_property
    def wanted(self) -> Reader:
        """Each image gives the mean probability, and the share of the region that has the class."""
        weights = self.region[self._bounds] / self.region.sum()
        placed, spec, index = cache(lambda xp: xp.asarray(weights)), self.spec, self.index

        def read(outputs: Outputs, xp: Any) -> Array:
            grid = grid_of(outputs, spec)
            if tuple(grid.shape[2:]) != self.region.shape:
                raise SaliqError(Cause.MODEL_FAILED, "The output's size changes with the image.")
            shares = probabilities(grid[:, :, *self._bounds], spec, xp)
            both = shares[:, index], _predicted(shares, spec, index, xp) == index
            return xp.column_stack([(each * placed(xp)).sum(axis=(1, 2)) for each in both])

        return read

    def scores(self, rows: Floats) -> Floats:
        """The class leads while it is predicted in over half of the region."""
        return np.array([rows[:, 0], self.graded(rows[:, 0]), rows[:, 1] - 0.5])

    def original_scores(self) -> Floats:
        classes, own = self.original[:, self.region]
        return self.scores(np.array([[own.mean(), np.mean(classes == self.index)]]))

    def graded(self, f: Floats) -> Floats:
        return np.asarray(logit(f.clip(ROUNDED, 1 - ROUNDED)))

    def prediction(self) -> Prediction:
        return named(self.index, self.spec)

    def answer(self) -> Answer:
        down, across = np.divide(self.spec.size, self.region.shape).tolist()
        rows, columns = self._bounds
        height, width = rows.stop - rows.start, columns.stop - columns.start
        return Answer(
            task="segmentation",
            score=self.original_scores()[0, 0],
            areas=_areas(self.original[0], self.spec)[:MOST_AREAS],
            box=(columns.start * across, rows.start * down, width * across, height * down),
            outline=[[(x * across, y * down) for x, y in path] for path in outline(self.region)],
        )

    def focus(self) -> Floats:
        sides = zip(self.region.shape, self.spec.size, strict=True)
        nearest = ((2 * np.arange(pixels) + 1) * cells // (2 * pixels) for cells, pixels in sides)
        return self.region[np.ix_(*nearest)].astype(float)

    def notes(self) -> list[str]:
        return [] if (self.original[0, self.region] == self.index).any() else [MISSED]


def _areas(classes: Floats, spec: FullSpec) -> list[Area]:
    """Return the classes of these cells, the largest first."""
    found, counts = np.unique(classes[classes != NOTHING].astype(int), return_counts=True)
    return [
        Area(index=found[n], label=named(found[n], spec).label, share=counts[n] / classes.size)
        for n in np.argsort(-counts, kind="stable")
    ]


def _cells_in(box: Rectangle | None, shape: tuple[int, ...], spec: FullSpec) -> Cells:
    """Return the cells whose centres lie in the box, or the nearest to a box that holds none."""
    if box is None:
        return np.ones(shape, bool)

    def along(start: float, length: float, cells: int, pixels: int) -> Cells:
        distance = np.abs((np.arange(cells) + 0.5) * pixels / cells - start - length / 2)
        return np.asarray(distance <= max(length / 2, distance.min()))

    x, y, width, height = box
    down, across = along(y, height, shape[0], spec.size[0]), along(x, width, shape[1], spec.size[1])
    return np.outer(down, across)


def bind(ask: Ask, question: Question) -> RegionTarget:
    spec, box = question.spec, question.plan.box
    index = named_index(question.plan, spec)
    original = ask("original", question.image, partial(_overview, spec, index, box))
    classes, within = original[0], _cells_in(box, original.shape[1:], spec)
    if index is None:
        found = [a.index for a in _areas(classes[within], spec) if a.index not in background(spec)]
        if not found:
            raise _nothing("finds only background here")
        index = found[0]
    region = within & (classes == index)
    if not region.any() and box is None:
        raise _nothing("predicts this class nowhere in the image")
    return RegionTarget(spec, index, original, region if region.any() else within)


def _nothing(finding: str) -> SaliqError:
    return SaliqError(
        Cause.INVALID_REQUEST,
        f"target: the model {finding}. To ask why it missed something, give a target and a box.",
    )


TASK = Task(bind, frozenset({"target", "box"}), named_index, complete)
