"""Whether the evidence lies elsewhere in one map than in another, by more than their error bars.

Both maps are laid on one grid over the upright image, as shares of their own total weight, so
neither a model's scale nor its input size matters. A part that a model did not see has no share.
For each patch of the grid, d is the difference of the two shares, and e_a and e_b are the sums of
its cells' standard errors. A sum is the right error if the cells err together, and too large
otherwise. Then

    ratio = √( Σ d² / Σ (e_a² + e_b²) )

is the difference in units of the error bars. How far below 1 it lies for two maps of one model
follows from no formula, because cells share their errors in ways that depend on the image.
`benchmarks/comparing.py` measures that, and `Null` holds the outcome.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from saliq.arrays import Floats
from saliq.comparisons.results import NotComparable, Result
from saliq.methods.leg.mask_budget import DEPTHS, schedule
from saliq.records.provenance import is_outdated
from saliq.rendering.answers import frame_of
from saliq_schemas.comparisons import Movement
from saliq_schemas.explanations import Region
from saliq_schemas.plans import LegOptions
from saliq_schemas.records import Provenance

GRID, PATCH, PLACE = 24, 3, 5
"""The grid has this many steps a side. Patches are tested, and a place is what is reported."""
FALSE_ALARMS = 0.05
"""If no map has changed, the chance that any image is said to have moved is at most this."""
LEAST_VARIANCE = 1e-4
"""A noiseless model may have no error at all. It then takes about 0.3% of the weight to count."""


class Null(NamedTuple):
    """The ratio for two maps of one model is log-normal, with this median and this σ of its log."""

    median: float
    spread: float


SAME_SETUP = Null(0.35, 0.3)
OTHER_SETUP = Null(0.6, 0.25)
"""Another budget, crop or input size cuts the image into other segments from the start."""
OWN_OPTIONS = Null(1, 0.3)
"""With a grid, references or a design of the user's own, a patch's cells may err wholly as one."""


@dataclass(frozen=True)
class Evidence:
    """LEG's map before any smoothing, and its standard error, for each pixel of a small image."""

    values: Floats
    errors: Floats
    facts: Provenance

    @classmethod
    def of(cls, result: Result) -> "Evidence":
        facts = result.facts
        if not isinstance(options := facts.plan.options, LegOptions):
            raise NotComparable(f"A map by {facts.plan.method} has no error bars.")
        if options.basis != "mask":
            raise NotComparable("The test is not calibrated for a map in the pixel basis.")
        if is_outdated(facts):
            raise NotComparable("An earlier method made its map. Audit it again in a new folder.")
        if facts.result.flat:
            raise NotComparable("Its map is flat.")
        arrays = result.arrays()
        values, errors = arrays["leg"][0], arrays["standard_error"][0]
        if (cells := arrays.get("cells")) is not None:
            values, errors = values.take(cells), errors.take(cells)
        return cls(values, errors, facts)

    @property
    def region(self) -> Region:
        return self.facts.result.region

    def shares(self, box: Region) -> tuple[Floats, Floats]:
        """Return the values and the errors on the grid over this box, as shares of the weight."""
        own, (rows, columns) = self.region, self.values.shape
        down = _overlaps(box.y, box.height, own.y, own.height, rows)
        across = _overlaps(box.x, box.width, own.x, own.width, columns)
        values, errors = (down @ each @ across.T for each in (self.values, self.errors))
        weight = np.abs(values).sum() or 1
        return values / weight, errors / weight


def ratio_and_p_value(a: Evidence, b: Evidence) -> tuple[float, float]:
    """Return the ratio, and the chance that two maps of one model have one as large."""
    null, box = _null(a.facts, b.facts), _around(a.region, b.region)
    (shares_a, errors_a), (shares_b, errors_b) = a.shares(box), b.shares(box)
    difference = np.sum(_sums(shares_a - shares_b, PATCH) ** 2)
    variance = np.sum(_sums(errors_a, PATCH) ** 2 + _sums(errors_b, PATCH) ** 2)
    ratio = float(np.sqrt(difference / (variance + LEAST_VARIANCE)))
    return ratio, float(ndtr(-np.log(ratio / null.median) / null.spread)) if ratio else 1.0


def beyond_chance(p_value: float, images: int) -> bool:
    """The chance of a false alarm is shared out among all the images (Bonferroni's correction)."""
    return p_value < FALSE_ALARMS / images


def largest_movement(a: Evidence, b: Evidence, *, signed: bool) -> Movement:
    """Maps of different classes have signs that cannot be compared, so only their weight is."""
    box = _around(a.region, b.region)
    shares = (each.shares(box)[0] for each in (a, b))
    in_a, in_b = (_sums(each if signed else np.abs(each), PLACE) for each in shares)
    row, column = np.unravel_index(np.abs(in_a - in_b).argmax(), in_a.shape)
    across, down = box.width / GRID, box.height / GRID
    return Movement(
        box=(box.x + column * across, box.y + row * down, PLACE * across, PLACE * down),
        image_size=frame_of(a.facts.result).image_size,
        share_a=in_a[row, column],
        share_b=in_b[row, column],
    )


def _null(a: Provenance, b: Provenance) -> Null:
    first, second = (each.plan.options_as(LegOptions) for each in (a, b))
    measured = {"score", "depths", "sigma"}
    if first.model_dump(include=measured) != second.model_dump(include=measured):
        raise NotComparable("The maps were made with different options, and measure other things.")
    for options in (first, second):
        if not options.superpixels or options.design != "orthogonal" or options.depths != DEPTHS:
            return OWN_OPTIONS
    setups = [
        (schedule(each.plan).pairs, each.result.frames, each.result.region, each.spec.size)
        for each in (a, b)
    ]
    return SAME_SETUP if setups[0] == setups[1] else OTHER_SETUP


def _around(a: Region, b: Region) -> Region:
    x, y = min(a.x, b.x), min(a.y, b.y)
    right, bottom = max(a.x + a.width, b.x + b.width), max(a.y + a.height, b.y + b.height)
    return Region(x=x, y=y, width=right - x, height=bottom - y)


def _overlaps(start: float, length: float, own_start: float, own_length: float, n: int) -> Floats:
    """Along one side, return how much of each of a map's n pixels lies in each step of the grid."""
    steps = np.linspace(start, start + length, GRID + 1)[:, None]
    edges = np.linspace(own_start, own_start + own_length, n + 1)
    return np.diff(edges.clip(steps[:-1], steps[1:]), axis=1)


def _sums(grid: Floats, side: int) -> Floats:
    """Return the sum in each square of this side."""
    squares = np.lib.stride_tricks.sliding_window_view(grid, (side, side))
    return np.asarray(squares.sum(axis=(2, 3)))
