"""key-mask: an adaptive search for the order in which a model's evidence is best removed.

It keeps a running sum S on a fine grid, and works in rounds of mirrored pairs. A mask m keeps a
pixel at 1 and replaces it with a reference at 0. Each pair picks a cut among the cells that S ranks
highest, settles the very top, and toggles the rest of the cut with a smooth random field: m ± z.
With y the difference of the two scores, scaled to a mean square of 1 in each round,

    S ← S + Σ (y − a·S·z)·z / ‖z‖

where a ≥ 0 is the round's best fit. Taking out what S already predicts keeps strong cells from
leaking into all the others.

Most pairs delete the top and keep all below the cut; the others do the reverse, so the ranking is
good for insertion too. Over the run the cuts narrow and the fields grow finer.
"""

from functools import partial

import numpy as np

from schemas.errors import Cause, SaliqError
from schemas.plans import Plan
from workers.methods import designs, grids
from workers.methods.bases import Probe
from workers.methods.interface import (
    FLAT_NOTE,
    Aggregate,
    Canvas,
    Floats,
    Objective,
    Pixels,
    Saliency,
    State,
)
from workers.methods.references import mean_colour
from workers.methods.upsampling import tents, upsample

DEFAULT_BUDGET = 2000
MOST_CELLS = 56 * 56
FEWEST_ROUNDS = 6
OPENING = 0.15
"""The share of rounds that toggle the whole image, before there is a ranking to trust."""
FIELD_CELLS = (5, 24)
"""A side of the random field, in the first round and the last."""
WIDEST_CUT, NARROWEST_CUT = (0.9, 0.3), 0.06
SETTLED = 0.4
"""The most of a cut that is settled and not toggled."""
KEEPING = 0.3
"""The share of pairs that keep the cut and delete the rest."""
EDGE = 2
"""How much steeper than linear a field passes from −1 to 1."""


def complete(plan: Plan, canvas: Canvas) -> Plan:
    grids.require_fit(plan.options.grid, canvas)
    grid = plan.options.grid or next(grids.shaped_like(canvas, MOST_CELLS))
    options = plan.options.model_copy(update={"grid": grid})
    plan = plan.model_copy(update={"budget": plan.budget or DEFAULT_BUDGET, "options": options})
    rounds, pairs = _rounds(plan)
    if rounds < FEWEST_ROUNDS:
        needed = 1 + 2 * pairs * FEWEST_ROUNDS
        raise SaliqError(Cause.BUDGET_TOO_SMALL, f"key-mask needs a budget of {needed} or more.")
    return plan


def calls(plan: Plan, canvas: Canvas) -> int:
    rounds, pairs = _rounds(plan)
    return 1 + 2 * rounds * pairs


def _rounds(plan: Plan) -> tuple[int, int]:
    """The rounds, and the pairs in each. A small budget needs its chances to adapt."""
    budget = plan.budget or DEFAULT_BUDGET
    pairs = 16 if budget >= 1000 else 8
    return (budget - 1) // (2 * pairs), pairs


def measure(f: Objective, image: Pixels, plan: Plan, canvas: Canvas, state: State) -> Aggregate:
    rounds, pairs = _rounds(plan)
    if "rounds" not in state:
        state.update(
            rounds=np.array(0), sum=np.zeros(plan.options.grid or ()), explained=np.array(0.0)
        )
    # White and blur are left out on purpose: they are the check that no masking has been learnt.
    steady = [Probe.toward(reference, image) for reference in (0 * image, mean_colour(image))]
    for index in range(int(state["rounds"]), rounds):
        rng = designs.generator(plan.seed, index)
        stage = index / (rounds - 1)
        centre, z = _draw(rng, state["sum"], pairs, stage)
        noisy = index % 3 == 2
        probe = Probe.toward(rng.random(image.shape, "f"), image) if noisy else steady[index % 3]
        masks, step = np.concatenate([centre + z, centre - z]), min(f.batch_size, pairs)
        parts = np.split(masks, range(step, len(masks), step))
        scores = np.hstack([*f.stream(partial(probe.compose, m, mirrored=False) for m in parts)])
        y = scores[:pairs] - scores[pairs:]
        y /= np.sqrt(np.mean(y**2)) or 1
        expected = np.einsum("nij,ij->n", z, state["sum"]) * (stage >= OPENING)
        expected *= max(0, expected @ y) / (expected @ expected or 1)
        weights = (y - expected) / np.maximum(np.linalg.norm(z, axis=(1, 2)), 1e-12)
        state["sum"] += np.einsum("n,nij->ij", weights, z)
        state["explained"] += np.mean(expected**2) / rounds
        state["rounds"] += 1
    draws = rounds * pairs
    return Aggregate(state["sum"][None] / draws, draws, 1 - state["explained"][None], None)


def _draw(
    rng: np.random.Generator, total: Floats, pairs: int, stage: float
) -> tuple[Floats, Floats]:
    """Each pair's m and z (pairs × rows × columns), at a stage of the run from 0 to 1."""
    field = _smooth_fields(rng, total.shape, round(_between(FIELD_CELLS, stage)), pairs)
    if stage < OPENING:
        return np.full(field.shape, 0.5), field / 2
    order = np.argsort(-total, axis=None, kind="stable")
    rank = np.argsort(order).reshape(total.shape) / total.size
    width, depth, game = rng.random((3, pairs, 1, 1))
    cut = NARROWEST_CUT * (_between(WIDEST_CUT, stage) / NARROWEST_CUT) ** width
    settled = rank < SETTLED * depth * cut
    toggled = (rank < cut) & ~settled
    chosen = np.where(toggled, 0.5, settled)
    return np.where(game < KEEPING, chosen, 1 - chosen), toggled * field / 2


def _smooth_fields(
    rng: np.random.Generator, grid: tuple[int, ...], side: int, count: int
) -> Floats:
    """Random signs on a coarse lattice, shifted at random and interpolated onto the grid."""
    down, across = (
        tents((np.arange(cells) + 0.5) * side / cells + rng.random((count, 1)), side + 2)
        for cells in grid
    )
    signs = rng.choice([-1.0, 1.0], (count, side + 2, side + 2))
    return np.asarray(np.clip(EDGE * down @ signs @ across.transpose(0, 2, 1), -1, 1))


def _between(ends: tuple[float, float], stage: float) -> float:
    return float(ends[0] * (ends[1] / ends[0]) ** stage)


def estimate(aggregate: Aggregate, image: Pixels, plan: Plan, canvas: Canvas) -> Saliency:
    saliency = upsample(aggregate.statistic[0], (canvas.height, canvas.width), smooth=True)
    rounds, pairs = _rounds(plan)
    # Fitting a to pure noise explains 0.5 / pairs of a round's variance, give or take 1.1 / pairs.
    by_chance = (0.5 + 3 * 1.1 / np.sqrt(rounds)) / pairs
    notes = []
    if not saliency.any():
        notes.append(FLAT_NOTE)
    elif 1 - aggregate.residual_variance[0] < by_chance:
        notes.append("The map predicted fresh scores no better than noise would: raise the budget.")
    return Saliency(saliency, "signed", saliency, {"statistic": aggregate.statistic}, notes=notes)
