"""How LEG spends a budget: the grid, the frames and the check pairs."""

from dataclasses import dataclass
from math import ceil

from saliq.perturbations import grids
from saliq.perturbations.covariance import Covariance
from saliq.perturbations.grids import Canvas
from saliq.perturbations.references import REFERENCES
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.plans import LegOptions, Plan, Reference

DEFAULT_BUDGET = 3000
MOST_CELLS = {"mask": 484, "pixel": 784}
SIGMA = {"mask": 0.21, "pixel": 0.004}
"""A frame's entries are at most √2, so the mask basis's keeps α + z within 0..1."""
COARSE_SIGMA = 0.02
"""The pixel basis takes this σ where 8-bit inputs or rounded scores would swallow a smaller one."""
DEPTHS: dict[Reference, float] = {"mean": 0.3, "noise": 0.5, "blur": 0.3}
"""These are the mask basis's α for each reference. A small budget takes the first few."""
SHALLOW_DEPTHS: dict[Reference, float] = {"mean": 0.7, "blur": 0.7}
"""These take their place where the target has to stay near the top to have a score at all."""
MOST_CHECKS, FEWEST_CHECKS = 64, 16
"""Each channel of the estimate gets between these numbers of check pairs."""
FEWEST_IID_DRAWS = 32


@dataclass(frozen=True)
class Schedule:
    options: LegOptions
    grid: tuple[int, int]
    sigma: float
    depths: dict[Reference, float]
    probes: int
    draws: int
    """Each probe gets this many mirrored pairs in whole frames, or single independent draws."""
    checks: int
    """Each probe gets this many fresh pairs, which measure the fit's error."""
    moved: bool
    """The probes surround other images than x₀, so independent draws also score those."""

    @property
    def cells(self) -> int:
        return self.grid[0] * self.grid[1]

    @property
    def mask(self) -> bool:
        return self.options.basis == "mask"

    @property
    def mirrored(self) -> bool:
        return self.options.design == "orthogonal"

    @property
    def covariance(self) -> Covariance:
        if self.mask:
            return Covariance.white(self.grid, self.sigma)
        return Covariance.laplacian(self.grid, self.sigma)

    @property
    def calls(self) -> int:
        if self.mirrored:
            return 1 + 2 * self.probes * (self.draws + self.checks)
        centre_calls = 1 if self.moved else 0
        return 1 + self.probes * (self.draws + centre_calls)


def complete(plan: Plan, canvas: Canvas) -> Plan:
    """Return the plan with its budget, grid, σ and depths filled in."""
    options, budget = plan.options_as(LegOptions), plan.budget or DEFAULT_BUDGET
    grids.require_fit(options.grid, canvas)
    if options.depths and options.basis == "pixel":
        raise SaliqError(Cause.INVALID_REQUEST, "options.depths: only the mask basis has depths.")
    if options.grid and not plan.budget and options.basis == "pixel":
        # One frame with all its checks, and the original image at the start and at the end.
        budget = 2 + 2 * canvas.channels * (options.grid[0] * options.grid[1] + MOST_CHECKS)
    chosen = schedule(plan.model_copy(update={"budget": budget}), canvas)
    depths = chosen.depths or None
    options = options.model_copy(
        update={"grid": chosen.grid, "sigma": chosen.sigma, "depths": depths}
    )
    return plan.model_copy(update={"budget": budget, "options": options})


def calls(plan: Plan, canvas: Canvas) -> int:
    return schedule(plan, canvas).calls


def schedule(plan: Plan, canvas: Canvas) -> Schedule:
    """Choose the finest grid that the budget covers, then the most depths, then the most frames."""
    options, budget = plan.options_as(LegOptions), plan.budget or DEFAULT_BUDGET
    mask = options.basis == "mask"
    moved = mask or canvas.eight_bit
    coarse = canvas.eight_bit or canvas.rounded
    sigma = options.sigma or (COARSE_SIGMA if coarse and not mask else SIGMA[options.basis])
    alphas = options.depths or (SHALLOW_DEPTHS if canvas.top_only else DEPTHS)
    depths = [(name, alphas[name]) for name in REFERENCES if mask and name in alphas]
    choices = (
        [options.grid] if options.grid else grids.shaped_like(canvas, MOST_CELLS[options.basis])
    )
    probe_counts = range(len(depths), 0, -1) if mask else [canvas.channels]
    centre_calls = 1 if moved else 0
    for grid in choices:
        cells = grid[0] * grid[1]
        for probes in probe_counts:
            share = (budget - 1) // probes
            if options.design == "iid":
                draws, checks = share - centre_calls, 0
                least = max(FEWEST_IID_DRAWS, 0 if options.grid else cells)
                needed = 1 + probes * (least + centre_calls)
            else:
                pooled = probes if mask else 1
                fewest, most = ceil(FEWEST_CHECKS / pooled), ceil(MOST_CHECKS / pooled)
                draws = (share // 2 - fewest) // cells * cells
                checks = min(most, share // 2 - draws)
                needed = 1 + 2 * probes * (cells + fewest)
            if needed <= budget:
                used = dict(depths[:probes])
                return Schedule(options, grid, sigma, used, probes, draws, checks, moved)
    advice = ", or choose a coarser grid" if options.grid else ""
    subject = f"A {grid[0]} × {grid[1]} grid in the {options.basis} basis"
    raise grids.BudgetTooSmall(subject, needed, advice)
