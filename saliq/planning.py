"""Filling in a request's defaults and dividing its budget, without calling the model.

The result is a *plan*: the method, its options, the target, the budget and the seed. A *canvas* is
what a method needs to know about the model's input, such as its size.
"""

from typing import TypeVar, cast

from saliq.arrays import Pixels
from saliq.checks import faithfulness
from saliq.methods.interface import Aggregate, Saliency
from saliq.methods.table import METHODS
from saliq.models.resolution import reading_of
from saliq.perturbations.grids import BudgetTooSmall, Canvas
from saliq.targets.table import task_of
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.models import FullSpec
from saliq_schemas.plans import Plan

AnyPlan = TypeVar("AnyPlan", bound=Plan)

REPEAT = 1
"""The last model call scores the original image again, to check that the model is steady."""


def canvas_of(spec: FullSpec, image: Pixels | None = None) -> Canvas:
    """`image` is the model's view. Without it, the canvas has the size that the spec states."""
    reading = reading_of(spec)
    height, width = spec.size if image is None else image.shape[1:]
    return Canvas(
        spec.channels,
        height,
        width,
        eight_bit=spec.eight_bit,
        rounded=reading.step > 5e-5 or reading.bits < 24,
        top_only=spec.top_k is not None,
    )


def budgeted(
    request: AnyPlan, spec: FullSpec, probe_calls: int = 0, image: Pixels | None = None
) -> tuple[AnyPlan, Plan]:
    """Return the request with its defaults, and the plan for what is left of its budget.

    The repeat of the original comes out of that budget, and so do any test images and the further
    calls that bind a target. If the view follows each image's shape, so do the defaults, and the
    request is only checked until its `image` is given.
    """
    budget = request.budget or complete(request, spec, image).budget or 0
    further = task_of(spec).further_calls(request)
    left = request.model_copy(update={"budget": max(1, budget - probe_calls - further - REPEAT)})
    try:
        plan = complete(left, spec, image)
    except BudgetTooSmall as small:
        raise _too_small(small, budget, request.evaluate, probe_calls, further) from None
    if spec.follows_image and image is None:
        return request.model_copy(), plan
    return plan.model_copy(update={"budget": budget}), plan


def _too_small(
    small: BudgetTooSmall, budget: int, evaluate: bool, probe_calls: int, further: int
) -> SaliqError:
    others = {"the evaluation": faithfulness.CALLS if evaluate else 0, "test images": probe_calls}
    others["images to compare with"] = further
    parts = " and ".join(f"{count} for {use}" for use, count in others.items() if count)
    included = f" (including {parts})" if parts else ""
    needed = small.needed + REPEAT + sum(others.values())
    return SaliqError(
        Cause.BUDGET_TOO_SMALL,
        f"{small.subject} needs {needed} model calls{included}, but the budget is {budget}. "
        f"Raise the budget{small.advice}.",
    )


def complete(plan: AnyPlan, spec: FullSpec, image: Pixels | None = None) -> AnyPlan:
    """Return the plan with its defaults filled in, or refuse it if it cannot work on this model."""
    plan = _for_the_task(plan, spec)
    if plan.evaluate and spec.top_k is not None and spec.classes != 2:
        raise SaliqError(
            Cause.INVALID_REQUEST,
            f"evaluate: the endpoint lists only its top {spec.top_k}, and an evaluation needs the "
            "target's score after it has left them.",
        )
    done = METHODS[plan.method].complete(method_share(plan), canvas_of(spec, image))
    budget = (done.budget or 0) + _evaluation_calls(plan)
    filled = {"budget": budget, "evaluate": plan.evaluate, "range": plan.range or spec.range}
    return cast(AnyPlan, done.model_copy(update=filled))


def _for_the_task(plan: AnyPlan, spec: FullSpec) -> AnyPlan:
    """Refuse what the model's task has no use for, and name the score that it has."""
    task = task_of(spec)
    for name in ("target", "contrast", "box", "compare_to"):
        if getattr(plan, name) is not None and name not in task.takes:
            raise SaliqError(
                Cause.INVALID_REQUEST, f"{name}: a model for {spec.task} does not take this."
            )
    if plan.options.score == ("value" if spec.classifies else "probability"):
        raise SaliqError(
            Cause.INVALID_REQUEST,
            f"options.score: a model for {spec.task} has no {plan.options.score}. Leave it out.",
        )
    if not spec.keeps_labels:
        task.check(plan, spec)
    if spec.classifies:
        return plan
    return plan.model_copy(update={"options": plan.options.model_copy(update={"score": "value"})})


def method_share(plan: Plan) -> Plan:
    """Return the plan as its method sees it, without the evaluation and the calls for that."""
    budget = max(1, plan.budget - _evaluation_calls(plan)) if plan.budget else None
    return plan.model_copy(update={"budget": budget, "evaluate": False})


def calls(plan: Plan, spec: FullSpec) -> int:
    """Count the most model calls that a complete plan can make, with the repeat."""
    own = METHODS[plan.method].calls(method_share(plan), canvas_of(spec))
    return own + _evaluation_calls(plan) + task_of(spec).further_calls(plan) + REPEAT


def _evaluation_calls(plan: Plan) -> int:
    return faithfulness.CALLS if plan.evaluate else 0


def estimate(aggregate: Aggregate, image: Pixels, plan: Plan, spec: FullSpec) -> Saliency:
    canvas = canvas_of(spec, image)
    return METHODS[plan.method].estimate(aggregate, image, method_share(plan), canvas)
