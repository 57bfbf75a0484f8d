"""saliq's methods, with their defaults."""

from saliq import planning
from saliq.measurement.journal import Journal
from saliq.measurement.measure import measure
from saliq_schemas.plans import Plan


def explained(box, pixels, **fields):
    plan = planning.complete(Plan(**fields), box.spec)
    aggregate = measure(box, box.spec, pixels, plan, Journal(), lambda _: None).aggregate
    return planning.estimate(aggregate, pixels, plan, box.spec), aggregate


def saliency_map(box, pixels, **fields):
    return explained(box, pixels, **fields)[0].map
