"""Using a GPU's faster, coarser arithmetic where that leaves the map as it is."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from saliq.arrays import Pixels
from saliq.measurement.journal import Journal
from saliq.measurement.measure import Measurement, Monitor
from saliq.measurement.objective import Previewer
from saliq.measurement.sources import Source, direct
from saliq.methods.table import METHODS
from saliq.models.interface import BlackBox
from saliq.models.probing import probe_images
from saliq.models.repeats import alike
from saliq_schemas.errors import SaliqError
from saliq_schemas.explanations import Precision
from saliq_schemas.plans import Plan


def sped_up(exact: Source, box: BlackBox, faster: Iterable[tuple[Precision, BlackBox]]) -> Source:
    """Return a source that uses faster arithmetic for the plans that can bear its rounding.

    Those are the plans that switch parts of the image fully on and off. They get the first of
    `faster` that scores the test images as `box` does. Other plans measure small differences, and
    stay with `exact`, which is the source for `box`. So does every task but classification, because
    their outputs have no common scale on which to compare the two.
    """
    if not exact.spec.classifies:
        return exact
    probes = probe_images(exact.spec)
    for precision, candidate in faster:
        with suppress(SaliqError):  # Some models overflow in float16.
            expected, found = (each(each.space.place(probes)) for each in (box, candidate))
            if alike(expected, found, exact.spec):
                return _by_plan(exact, direct(candidate, exact.spec, precision))
    return exact


def _by_plan(exact: Source, fast: Source) -> Source:
    def measure(
        image: Pixels,
        plan: Plan,
        journal: Journal,
        monitor: Monitor,
        previewer: Previewer | None = None,
        *,
        compare_to: Pixels | None = None,
    ) -> Measurement:
        source = fast if METHODS[plan.method].full_contrast(plan) else exact
        return source.measure(image, plan, journal, monitor, previewer, compare_to=compare_to)

    return replace(exact, measure=measure, precision=fast.precision, exact=exact)
