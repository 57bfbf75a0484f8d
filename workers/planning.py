"""Checking a plan against a model's spec, which needs no model call."""

from typing import TypeVar, cast

from schemas.classes import class_index
from schemas.errors import Cause, SaliqError
from schemas.models import FullSpec
from schemas.plans import Plan
from workers.methods import METHODS
from workers.methods.interface import Canvas

AnyPlan = TypeVar("AnyPlan", bound=Plan)


def canvas_of(spec: FullSpec) -> Canvas:
    return Canvas(
        spec.channels,
        *spec.size,
        eight_bit=spec.dtype == "uint8",
        rounded=spec.decimals is not None and spec.decimals < 5,
        top_only=spec.top_k is not None,
    )


def named_classes(plan: Plan, spec: FullSpec, top: int | None = None) -> list[int | None]:
    """The indices of the target, which defaults to `top`, and of the contrast."""
    target, contrast = (
        None if name is None else class_index(name, spec.labels, spec.classes or 0)
        for name in (plan.target, plan.contrast)
    )
    target = top if target is None else target
    if contrast is not None and contrast == target:
        raise SaliqError(
            Cause.INVALID_REQUEST,
            "The contrast is the target itself, which by default is the top class. "
            "Name two different classes.",
        )
    return [target, contrast]


def complete(plan: AnyPlan, spec: FullSpec) -> AnyPlan:
    """The plan with its defaults filled in, unless it cannot work on this model."""
    if not spec.keeps_labels:
        named_classes(plan, spec)
    return cast(AnyPlan, METHODS[plan.method].complete(plan, canvas_of(spec)))
