"""What the owner lets a caller ask for."""

from dataclasses import dataclass

import numpy as np

from saliq import planning
from saliq.methods.interface import Scores
from saliq.methods.leg import mask_budget
from saliq.methods.table import METHODS
from saliq.targets.classes import ClassTarget
from saliq.targets.interface import Target
from saliq.targets.table import task_of
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.models import FullSpec
from saliq_schemas.plans import LegOptions, Plan


@dataclass(frozen=True)
class Disclosure:
    """What the owner has allowed, with one `--release-` flag each. Each helps to infer p."""

    scale: bool = False
    probability_maps: bool = False
    other_classes: bool = False
    contrasts: bool = False
    prediction: bool = False
    evaluation: bool = False

    def check(self, plan: Plan) -> None:
        if plan.evaluate and not self.evaluation:
            raise _closed("evaluate", "an evaluation", "evaluation")
        if plan.options.score == "probability" and not self.probability_maps:
            raise _closed("options.score", "maps of the probability", "probability-maps")
        if plan.contrast is not None and not self.contrasts:
            raise _closed("contrast", "a contrast", "contrasts")
        if METHODS[plan.method].values == "mask" and not self.scale:
            raise _closed("method", f"{plan.method}, whose mask tells the scores' scale", "scale")

    def check_target(self, plan: Plan, spec: FullSpec, target: Target) -> None:
        """Judge the target by what the model gave for the original image."""
        predicted = leads = Scores(*target.original_scores()).lead[0] > 0
        if isinstance(target, ClassTarget):
            odds, multilabel = target.original, spec.output.startswith("multilabel")
            to_beat = 0 if multilabel else np.delete(odds, target.index).max(initial=-np.inf)
            predicted, leads = target.index == odds.argmax(), odds[target.index] > to_beat
        if not predicted and not self.takes_any_class(spec):
            raise not_predicted()
        # For a class that does not lead, the search looks for where its odds have halved.
        if METHODS[plan.method].values == "order" and not self.scale and not leads:
            raise _closed("target", f"{plan.method} for a class that is not predicted", "scale")

    def takes_any_class(self, spec: FullSpec) -> bool:
        """Of two classes, one's map is the other's with its sign turned, and tells nothing more."""
        return self.other_classes or (spec.classifies and spec.classes == 2)

    def withholds_scale(self, plan: Plan) -> bool:
        values = METHODS[plan.method].values
        return values == "shares" or (values == "slopes" and not self.scale)


@dataclass(frozen=True)
class Policy:
    min_budget: int
    max_budget: int
    min_cells: int
    min_sigma: float
    max_sigma: float
    methods: list[str]
    """An empty list allows all of them."""
    disclosure: Disclosure

    def check(self, plan: Plan, spec: FullSpec) -> None:
        """Judge a complete plan, as far as that needs no model call."""
        if self.methods and plan.method not in self.methods:
            raise SaliqError(
                Cause.INVALID_REQUEST, f"This gate takes only {', '.join(self.methods)}."
            )
        self.disclosure.check(plan)
        self._check_budget(plan, spec)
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

    def _check_budget(self, plan: Plan, spec: FullSpec) -> None:
        """Methods work in whole rounds, so a plan may make fewer calls than its budget."""
        bounds = f"This gate takes budgets of {self.min_budget} to {self.max_budget} model calls"
        share = planning.method_share(plan)
        # The request's budget also held the calls that bind the target, and the original's repeat.
        if (share.budget or 0) + task_of(spec).further_calls(plan) + 1 < self.min_budget:
            besides = ", not counting an evaluation's" if plan.evaluate else ""
            raise SaliqError(Cause.BUDGET_TOO_SMALL, f"{bounds}{besides}. Raise the budget.")
        if (calls := planning.calls(share, spec)) < self.min_budget / 2:
            raise SaliqError(
                Cause.BUDGET_TOO_SMALL,
                f"{bounds}, and this plan would make only {calls}. Choose a finer grid.",
            )
        if isinstance(share.options, LegOptions) and share.options.until_settled:
            fewest = mask_budget.schedule(share).fewest_calls
            if fewest < self.min_budget / 2:
                raise SaliqError(
                    Cause.BUDGET_TOO_SMALL,
                    f"{bounds}, and this plan might stop after {fewest}. Leave out until_settled.",
                )
        if min(plan.budget or 0, planning.calls(plan, spec)) > self.max_budget:
            raise SaliqError(Cause.INVALID_REQUEST, f"{bounds}. Lower the budget.")


class Closed(SaliqError):
    """A request for something that the owner has not opened. Its message may leave the gate."""


def not_predicted() -> Closed:
    return _closed("target", "maps for any class but the predicted one", "other-classes")


def _closed(field: str, what: str, flag: str) -> Closed:
    return Closed(
        Cause.INVALID_REQUEST,
        f"{field}: this gate's owner does not allow {what}. That takes --release-{flag}.",
    )
