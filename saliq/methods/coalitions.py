"""What LIME and Kernel SHAP share: switch segments on and off, and fit a line to the scores."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from saliq.arrays import Floats, Pixels
from saliq.methods.interface import Aggregate, Objective, Saliency, noise_notes
from saliq.perturbations import grids
from saliq.perturbations.bases import Probe
from saliq.perturbations.grids import Canvas
from saliq.perturbations.references import reference_for
from saliq.perturbations.segments import segment
from saliq_schemas.plans import Plan, SegmentOptions

CHUNK = 64
CALLS_A_SEGMENT = 5
"""The default grid is at most this fine for its budget."""


@dataclass(frozen=True)
class Moments:
    """Weighted sums over the coalitions, of which a least-squares fit needs no more."""

    gram: Floats
    """It is Σ w·vvᵀ for v = (z, 1, y), where y = f − f(x₀)."""
    count: int


def complete(plan: Plan, canvas: Canvas) -> Plan:
    cells = min(144, (plan.budget or grids.DEFAULT_BUDGET) // CALLS_A_SEGMENT)
    plan = grids.complete(plan, canvas, cells=max(16, cells), most=1024)
    grids.require_budget(plan, max(32, 2 * plan.options.cells + 8))
    return plan


def probe_for(image: Pixels, plan: Plan) -> Probe:
    """Return the probe whose z is coalitions × segments, in which 1 keeps a segment."""
    options = plan.options_as(SegmentOptions)
    labels = segment(image, options.shape, bend=options.superpixels)
    reference = reference_for(options.reference, image, options.cells)
    placed = cache(lambda xp: xp.asarray(labels))
    return Probe.toward(reference, image, enlarge=lambda z, _, xp: xp.take(z, placed(xp), axis=1))


def moments(
    f: Objective, probe: Probe, chunks: Iterable[Floats], weigh: Callable[[Floats], Floats]
) -> Moments:
    gram, count = np.array(0.0), 0
    for trial, scores in f.stream(map(probe.trial, chunks)):
        v = np.column_stack([trial.z, np.ones(trial.calls), scores.f - f.original.f])
        gram, count = gram + (v.T * weigh(trial.z)) @ v, count + trial.calls
    return Moments(gram, count)


def aggregate(
    plan: Plan, sums: Moments, values: Floats, intercept: float, gain: float
) -> Aggregate:
    """Sum up a fit. `gain` is a value's mean variance for a unit of residual variance."""
    fit = np.concatenate([values, [intercept, -1]])
    residual = max(0, fit @ sums.gram @ fit) / max(1, sums.count - len(values) - 1)
    statistic = values.reshape(1, *plan.options.shape)
    return Aggregate(statistic, sums.count, np.array([residual * gain * sums.count]))


def estimate(aggregate: Aggregate, image: Pixels, plan: Plan, canvas: Canvas) -> Saliency:
    options = plan.options_as(SegmentOptions)
    labels = segment(image, options.shape, bend=options.superpixels)
    saliency = aggregate.statistic.ravel()[labels]
    arrays: dict[str, NDArray[Any]] = {
        "statistic": aggregate.statistic,
        "segments": labels.astype(np.int16),
    }
    return Saliency(saliency, "signed", saliency, arrays, notes=noise_notes(aggregate))
