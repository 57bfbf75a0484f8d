"""What the owner lets a caller ask for."""

from dataclasses import dataclass

from schemas.errors import Cause, SaliqError
from schemas.models import FullSpec
from schemas.plans import LegOptions, Plan
from workers import planning


@dataclass(frozen=True)
class Policy:
    min_budget: int
    max_budget: int
    min_cells: int
    min_sigma: float
    max_sigma: float
    release_prediction: bool
    release_evaluation: bool
    methods: list[str]
    """Empty for all of them."""

    def check(self, plan: Plan, spec: FullSpec) -> None:
        """Judge a complete plan by the calls that it really makes."""
        calls = planning.calls(plan, spec)
        own = planning.calls(planning.method_share(plan), spec)
        if plan.evaluate and not self.release_evaluation:
            raise SaliqError(
                Cause.INVALID_REQUEST, "evaluate: this gate's owner does not allow it."
            )
        if self.methods and plan.method not in self.methods:
            raise SaliqError(
                Cause.INVALID_REQUEST, f"This gate takes only {', '.join(self.methods)}."
            )
        if own < self.min_budget or calls > self.max_budget:
            raise SaliqError(
                Cause.BUDGET_TOO_SMALL if own < self.min_budget else Cause.INVALID_REQUEST,
                f"This gate takes plans of {self.min_budget} to {self.max_budget} model calls, "
                f"and this one makes {own if own < self.min_budget else calls}. Change the budget.",
            )
        if plan.options.cells < self.min_cells:
            raise SaliqError(
                Cause.INVALID_REQUEST, f"This gate needs a grid of {self.min_cells} cells or more."
            )
        sigma = plan.options.sigma if isinstance(plan.options, LegOptions) else None
        if sigma and not self.min_sigma <= sigma <= self.max_sigma:
            raise SaliqError(
                Cause.INVALID_REQUEST,
                f"This gate takes a sigma from {self.min_sigma} to {self.max_sigma}.",
            )
