"""The saliency methods: arrays in, arrays out."""

from threadpoolctl import threadpool_limits

from saliq.methods import kernel_shap, key_mask, leg_tv, lime, rise
from saliq.methods.interface import Method
from saliq.methods.leg import budget, gradient, measure
from saliq.methods.meaningful_perturbation import search as masks
from saliq.perturbations import coalitions
from saliq_schemas.plans import MethodName

# Each core already has a batch, and BLAS's own threads would spin beside it.
threadpool_limits(1, user_api="blas")

METHODS: dict[MethodName, Method] = {
    "leg": Method(gradient.complete, budget.calls, measure.measure, gradient.estimate),
    "leg-tv": Method(leg_tv.complete, budget.calls, measure.measure, leg_tv.estimate),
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
