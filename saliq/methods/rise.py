"""RISE (Petsiuk, Das and Saenko, 2018): the score-weighted mean of random masks.

A mask m keeps a pixel at 1. It is random 0s and 1s on the grid, each with probability ½, enlarged
bilinearly and shifted at random. The paper's map is E[f·m] / E[m]. Ours is that less E[f], in the
same order, and centring f takes out most of the sampling noise:

    statistic = (1/n) Σ (f − mean f)·m        map = statistic / E[m]
"""

from collections.abc import Iterator

import numpy as np

from saliq.arrays import Pixels
from saliq.methods.interface import Aggregate, Method, Objective, Saliency, noise_notes
from saliq.perturbations import designs, grids
from saliq.perturbations.bases import Probe
from saliq.perturbations.fields import smooth_fields
from saliq.perturbations.grids import Canvas
from saliq.perturbations.references import reference_for
from saliq.perturbations.trials import Trial
from saliq.perturbations.upsampling import upsample
from saliq_schemas.plans import Plan, ReferenceOptions

FINENESS = 8
CHUNK = 64


def complete(plan: Plan, canvas: Canvas) -> Plan:
    plan = grids.complete(plan, canvas, cells=64, most=1024)
    grids.require_budget(plan, CHUNK)
    return plan


def calls(plan: Plan, canvas: Canvas) -> int:
    return plan.budget or 0


def measure(f: Objective, image: Pixels, plan: Plan, canvas: Canvas) -> Aggregate:
    options, n = plan.options_as(ReferenceOptions), calls(plan, canvas) - 1
    fine = tuple(FINENESS * side for side in options.shape)
    probe = Probe.toward(reference_for(options.reference, image, options.cells), image, 0.5)

    def trials() -> Iterator[Trial]:
        for start in range(0, n, CHUNK):
            rng, count = designs.generator(plan.seed, start), min(CHUNK, n - start)
            field = smooth_fields(rng, fine, options.shape, count, np.float32)
            yield probe.trial(field / 2)  # z = m − ½

    sum_yz, sum_z, sum_zz, ys = np.zeros(fine), np.zeros(fine), 0.0, []
    for trial, scores in f.stream(trials()):
        ys.append(scores.f - f.original.f)
        sum_yz += np.tensordot(ys[-1].astype(np.float32), trial.z, 1)
        sum_z += trial.z.sum(axis=0)
        sum_zz += float(np.vdot(trial.z, trial.z)) / sum_z.size
    y = np.concatenate(ys)
    return Aggregate((sum_yz - y.mean() * sum_z)[None] / n, n, np.array([y.var() * sum_zz / n]))


def estimate(aggregate: Aggregate, image: Pixels, plan: Plan, canvas: Canvas) -> Saliency:
    saliency = upsample(2 * aggregate.statistic[0], (canvas.height, canvas.width), smooth=True)
    arrays = {"statistic": aggregate.statistic}
    return Saliency(saliency, "signed", saliency, arrays, notes=noise_notes(aggregate))


METHOD = Method(complete, calls, measure, estimate, fineness=FINENESS)
