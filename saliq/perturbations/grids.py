"""Grids of cells over a model's input, and the plans that use them."""

from collections.abc import Iterator
from dataclasses import dataclass

from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.limits import MAX_GRID_SIDE
from saliq_schemas.plans import Plan

DEFAULT_BUDGET = 2000


@dataclass(frozen=True)
class Canvas:
    """The model's input, as far as a method must know it."""

    channels: int
    height: int
    width: int
    eight_bit: bool = False
    rounded: bool = False
    """The scores have too few decimals for a small change to show."""
    top_only: bool = False
    """A class has a score only while it is among the top few."""


class BudgetTooSmall(SaliqError):
    def __init__(self, subject: str, needed: int, advice: str = "") -> None:
        """`needed` is the method's own share. Planning adds the rest, and words the refusal."""
        super().__init__(Cause.BUDGET_TOO_SMALL, f"{subject} needs {needed} model calls.")
        self.subject, self.needed, self.advice = subject, needed, advice


def shaped_like(canvas: Canvas, most: int) -> Iterator[tuple[int, int]]:
    """Yield grids shaped like the input, from one of at most `most` cells down to about 4 × 4."""
    long, short = max(canvas.height, canvas.width), min(canvas.height, canvas.width)
    for n in range(min(long, MAX_GRID_SIDE), 0, -1):
        m = max(1, round(n * short / long))
        if n * m <= most:
            yield (n, m) if canvas.height >= canvas.width else (m, n)
            if n * m <= 16:
                return


def require_fit(grid: tuple[int, int] | None, canvas: Canvas) -> None:
    if grid and (grid[0] > canvas.height or grid[1] > canvas.width):
        raise SaliqError(
            Cause.INVALID_REQUEST,
            f"options.grid: the model's input has only {canvas.height} × {canvas.width} pixels.",
        )


def complete(plan: Plan, canvas: Canvas, cells: int, most: int = MAX_GRID_SIDE**2) -> Plan:
    """Return the plan with a budget and a grid, by default one of about `cells`."""
    require_fit(plan.options.grid, canvas)
    grid = plan.options.grid or next(shaped_like(canvas, cells))
    if grid[0] * grid[1] > most:
        raise SaliqError(
            Cause.INVALID_REQUEST, f"options.grid: {plan.method} takes {most} cells at most."
        )
    options = plan.options.model_copy(update={"grid": grid})
    return plan.model_copy(update={"budget": plan.budget or DEFAULT_BUDGET, "options": options})


def require_budget(plan: Plan, needed: int) -> None:
    if (plan.budget or 0) < needed:
        raise BudgetTooSmall(plan.method, needed)
