"""LEG, the linearly estimated gradient (Luo, Barut and Jin, 2021).

For z of covariance Σ and y the change in the score, the best linear fit around the image is

    γ = Σ⁻¹ E[y·z],   estimated by   ĝ = Σ⁻¹ b,   b = (1/n) Σ y·z

and a cell of ĝ has variance (residual variance / n) · diag(Σ⁻¹).
"""

import numpy as np

from saliq.arrays import Floats, Pixels
from saliq.methods.interface import FLAT_NOTE, Aggregate, Saliency
from saliq.methods.leg import budget
from saliq.methods.leg.budget import Schedule
from saliq.methods.leg.measure import margin
from saliq.perturbations.grids import Canvas
from saliq.perturbations.references import mean_colour
from saliq.perturbations.upsampling import upsample
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.plans import LegOptions, Plan


def complete(plan: Plan, canvas: Canvas) -> Plan:
    if plan.options_as(LegOptions).penalty is not None:
        raise SaliqError(Cause.INVALID_REQUEST, "options.penalty: only leg-tv takes a penalty.")
    return budget.complete(plan, canvas)


def estimate(aggregate: Aggregate, image: Pixels, plan: Plan, canvas: Canvas) -> Saliency:
    run = budget.schedule(plan, canvas)
    leg = run.covariance.solve(aggregate.statistic)
    noise = aggregate.residual_variance[:, None, None] / aggregate.count
    variance = noise * run.covariance.cell_precision()
    saliency, signed = maps(leg, image, run)
    notes = []
    if not leg.any():
        notes.append(FLAT_NOTE)
    elif np.mean(leg**2) < 2 * variance.mean():
        notes.append("Over half of LEG's variance is sampling noise: raise the budget.")
    if pull := margin(run, canvas):
        notes.append(f"The input is 8-bit, so pixels were held {pull:.2g} from black and white.")
    arrays = {"statistic": aggregate.statistic, "leg": leg, "standard_error": np.sqrt(variance)}
    return Saliency(saliency, "signed" if run.mask else "magnitude", signed, arrays, notes=notes)


def maps(gradient: Floats, image: Pixels, run: Schedule) -> tuple[Floats, Floats]:
    """Return the map and the signed map for a gradient of channels × rows × columns."""
    size = image.shape[1], image.shape[2]
    if run.mask:
        signed = upsample(gradient[0], size, smooth=True)
        return signed, signed
    evidence = upsample(gradient, size, smooth=False) * (image - mean_colour(image))
    return upsample(np.abs(gradient).mean(axis=0), size, smooth=True), evidence.sum(axis=0)
