"""What the owner lets a caller ask for."""

from dataclasses import dataclass

from schemas.errors import Cause, SaliqError
from schemas.models import FullSpec
from schemas.plans import LegOptions, Plan
from workers.methods import METHODS
from workers.planning import canvas_of


@dataclass(frozen=True)
class Policy:
    min_budget: int
    max_budget: int
    min_cells: int
    min_sigma: float
    max_sigma: float
    release_prediction: bool
    methods: list[str]
    """Empty for all of them."""

    def check(self, plan: Plan, spec: FullSpec) -> None:
        """Judge a complete plan by the calls that it really makes."""
        calls = METHODS[plan.method].calls(plan, canvas_of(spec))
        rows, columns = plan.options.grid or (0, 0)
        if self.methods and plan.method not in self.methods:
            raise SaliqError(
                Cause.INVALID_REQUEST, f"This gate takes only {', '.join(self.methods)}."
            )
        if not self.min_budget <= calls <= self.max_budget:
            raise SaliqError(
                Cause.BUDGET_TOO_SMALL if calls < self.min_budget else Cause.INVALID_REQUEST,
                f"This gate takes plans of {self.min_budget} to {self.max_budget} model calls, "
                f"and this one makes {calls}. Change the budget.",
            )
        if rows * columns < self.min_cells:
            raise SaliqError(
                Cause.INVALID_REQUEST, f"This gate needs a grid of {self.min_cells} cells or more."
            )
        sigma = plan.options.sigma if isinstance(plan.options, LegOptions) else None
        if sigma and not self.min_sigma <= sigma <= self.max_sigma:
            raise SaliqError(
                Cause.INVALID_REQUEST,
                f"This gate takes a sigma from {self.min_sigma} to {self.max_sigma}.",
            )
