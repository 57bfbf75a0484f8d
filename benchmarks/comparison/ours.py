"""saliq's methods, with their defaults."""

from schemas.plans import Plan
from workers import planning
from workers.journal import Journal
from workers.measure import measure


def explained(box, pixels, **fields):
    plan = planning.complete(Plan(**fields), box.spec)
    aggregate = measure(box, box.spec, pixels, plan, Journal(), lambda _: None).aggregate
    return planning.estimate(aggregate, pixels, plan, box.spec), aggregate


def saliency_map(box, pixels, **fields):
    return explained(box, pixels, **fields)[0].map
