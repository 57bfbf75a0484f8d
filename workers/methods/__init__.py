"""The saliency methods: arrays in, arrays out."""

from threadpoolctl import threadpool_limits

from schemas.plans import MethodName
from workers.methods import (
    coalitions,
    kernel_shap,
    key_mask,
    leg,
    leg_budget,
    leg_measure,
    leg_tv,
    lime,
    rise,
)
from workers.methods import meaningful_perturbation as masks
from workers.methods.interface import Method

# Each core already has a batch, and BLAS's own threads would spin beside it.
threadpool_limits(1, user_api="blas")

METHODS: dict[MethodName, Method] = {
    "leg": Method(leg.complete, leg_budget.calls, leg_measure.measure, leg.estimate),
    "leg-tv": Method(leg_tv.complete, leg_budget.calls, leg_measure.measure, leg_tv.estimate),
    "key-mask": Method(
        key_mask.complete,
        key_mask.calls,
        key_mask.measure,
        key_mask.estimate,
        adaptive=True,
        values="order",
    ),
    "meaningful-perturbation": Method(
        masks.complete, masks.calls, masks.measure, masks.estimate, adaptive=True, values="mask"
    ),
    "rise": Method(rise.complete, rise.calls, rise.measure, rise.estimate, fineness=rise.FINENESS),
    "lime": Method(coalitions.complete, lime.calls, lime.measure, coalitions.estimate),
    "kernel-shap": Method(
        coalitions.complete,
        kernel_shap.calls,
        kernel_shap.measure,
        coalitions.estimate,
        values="shares",
    ),
}
