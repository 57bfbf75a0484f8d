"""The saliency methods: arrays in, arrays out."""

from schemas.plans import MethodName
from workers.methods import key_mask, leg, leg_budget, leg_measure, leg_tv
from workers.methods.interface import Method

METHODS: dict[MethodName, Method] = {
    "leg": Method(leg.complete, leg_budget.calls, leg_measure.measure, leg.estimate),
    "leg-tv": Method(leg_tv.complete, leg_budget.calls, leg_measure.measure, leg_tv.estimate),
    "key-mask": Method(key_mask.complete, key_mask.calls, key_mask.measure, key_mask.estimate),
}
