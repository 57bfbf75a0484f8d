"""Kernel SHAP (Lundberg and Lee, 2017): the segments' Shapley values, by weighted least squares.

With M segments, coalitions of size k together weigh 1 / (k·(M − k)), and the values must add up to
f(x₀) − f(reference). If the budget covers all 2^M coalitions, the values are exact. Otherwise sizes
are drawn by that weight, each coalition with its complement (Covert and Lee, 2021).
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import comb

from saliq.arrays import Floats, Pixels
from saliq.methods import coalitions
from saliq.methods.coalitions import CHUNK
from saliq.methods.interface import Aggregate, Method, Objective
from saliq.perturbations import designs
from saliq.perturbations.grids import Canvas
from saliq_schemas.plans import Plan


def calls(plan: Plan, canvas: Canvas) -> int:
    return int(min(2**plan.options.cells, (plan.budget or 0) // 2 * 2))


def measure(f: Objective, image: Pixels, plan: Plan, canvas: Canvas) -> Aggregate:
    players, count = plan.options.cells, calls(plan, canvas) - 2
    probe = coalitions.probe_for(image, plan)
    ((_, empty),) = f.stream([probe.trial(np.zeros((1, players)))])
    total = float(f.original.f[0] - empty.f[0])
    if players == 1:
        return Aggregate(np.full((1, 1, 1), total), 1, np.zeros(1))
    exact = count == 2**players - 2
    if exact:
        sums = coalitions.moments(f, probe, _all(players), _shapley_kernel)
    else:
        chunks = _sampled(plan.seed, players, count)
        sums = coalitions.moments(f, probe, chunks, lambda z: np.ones(len(z)))
    # Start from equal shares, and fit what is left among the values that add up to zero.
    zz = sums.gram[:players, :players]
    z, zy = sums.gram[:players, players:].T
    even, centring = np.full(players, total / players), np.eye(players) - 1 / players
    inverse = np.linalg.pinv(centring @ zz @ centring, rtol=1e-10, hermitian=True)
    values = even + inverse @ (zy + total * z - zz @ even)
    fitted = coalitions.aggregate(plan, sums, values, -total, inverse.diagonal().mean())
    return replace(fitted, residual_variance=np.zeros(1)) if exact else fitted


def _all(players: int) -> Iterator[Floats]:
    """Yield every coalition but the empty and the full one, as the bits of its number."""
    for start in range(1, 2**players - 1, CHUNK):
        numbers = np.arange(start, min(start + CHUNK, 2**players - 1))
        yield (numbers[:, None] >> np.arange(players) & 1).astype(float)


def _shapley_kernel(z: Floats) -> Floats:
    players, size = z.shape[1], z.sum(axis=1)
    return np.asarray(1 / (comb(players, size) * size * (players - size)))


def _sampled(seed: int, players: int, count: int) -> Iterator[Floats]:
    """Yield coalitions of sizes drawn by the Shapley kernel, each with its complement."""
    sizes = np.arange(1, players)
    weights = 1 / (sizes * (players - sizes))
    for start in range(0, count, CHUNK):
        rng, pairs = designs.generator(seed, start), min(CHUNK, count - start) // 2
        places = rng.random((pairs, players)).argsort(axis=1)
        z = places < rng.choice(sizes, (pairs, 1), p=weights / weights.sum())
        yield np.concatenate([z, ~z]).astype(float)


METHOD = Method(coalitions.complete, calls, measure, coalitions.estimate, values="shares")
