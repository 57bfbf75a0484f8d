"""LIME (Ribeiro, Singh and Guestrin, 2016), with the settings of the authors' package.

Each segment is kept with probability ½. The values are a ridge regression of f on z, in which a
coalition at cosine distance d from the whole image weighs exp(−d² / (2·0.25²)).
"""

from collections.abc import Iterator

import numpy as np

from saliq.arrays import Floats, Pixels
from saliq.methods import coalitions
from saliq.methods.coalitions import CHUNK
from saliq.methods.interface import Aggregate, Method, Objective
from saliq.perturbations import designs
from saliq.perturbations.grids import Canvas
from saliq_schemas.plans import Plan

KERNEL_WIDTH = 0.25
RIDGE = 1.0


def calls(plan: Plan, canvas: Canvas) -> int:
    return plan.budget or 0


def draws(plan: Plan, count: int) -> Iterator[Floats]:
    for start in range(0, count, CHUNK):
        shape = min(CHUNK, count - start), plan.options.cells
        yield designs.generator(plan.seed, start).choice([0.0, 1.0], shape)


def measure(f: Objective, image: Pixels, plan: Plan, canvas: Canvas) -> Aggregate:
    chunks = draws(plan, calls(plan, canvas) - 1)
    sums = coalitions.moments(f, coalitions.probe_for(image, plan), chunks, _weights)
    sums.gram[:-1, :-1] += 1  # The original image: all of z, weight 1, and y = 0.
    ridge = np.diag([RIDGE] * plan.options.cells + [0])
    inverse = np.linalg.inv(sums.gram[:-1, :-1] + ridge)
    fit = inverse @ sums.gram[:-1, -1]
    return coalitions.aggregate(plan, sums, fit[:-1], fit[-1], inverse.diagonal()[:-1].mean())


def _weights(z: Floats) -> Floats:
    distance = 1 - np.sqrt(z.mean(axis=1))
    return np.asarray(np.exp(-((distance / KERNEL_WIDTH) ** 2) / 2))


METHOD = Method(coalitions.complete, calls, measure, coalitions.estimate)
