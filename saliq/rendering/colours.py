"""Which colour a value gets. Every picture and every legend takes its colours from here."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from saliq.arrays import Floats
from saliq_schemas.explanations import MapKind

RANKS_SHOWN = 0.25, 0.0025
"""A ranking's colours begin and end at these shares of the top pixels."""
FAINTEST = 0.12
"""The ramps below are transparent up to this share of the scale."""

# A ramp gives red, green, blue and opacity at a few shares of the scale. Each turns lighter at
# its end, so that a peak stands out, also for a reader to whom deep red looks black.
FOR = {
    0.0: (255, 255, 255, 0),
    0.12: (255, 200, 205, 0),
    0.28: (255, 70, 100, 100),
    0.55: (250, 10, 45, 155),
    0.8: (255, 45, 15, 180),
    1.0: (255, 110, 0, 190),
}
AGAINST = {
    0.0: (255, 255, 255, 0),
    0.12: (195, 215, 255, 0),
    0.28: (70, 125, 255, 100),
    0.55: (10, 75, 255, 155),
    0.8: (0, 115, 255, 180),
    1.0: (0, 180, 255, 190),
}
UNSIGNED = {
    0.0: (0, 0, 0, 0),
    0.12: (70, 10, 140, 0),
    0.28: (150, 30, 220, 95),
    0.55: (245, 60, 140, 145),
    0.8: (255, 160, 30, 160),
    1.0: (255, 240, 40, 165),
}


def scale_of(saliency: Floats, kind: MapKind) -> float:
    """Return the absolute value that gets the strongest colour, or 0 if the map is flat.

    That is the largest one, unless it would make the rest of the map invisible. Then the scale
    ends at twice the 98th percentile, but never so low that noise lights up.
    """
    sizes = np.abs(saliency)
    largest = float(sizes.max())
    if np.ptp(saliency) <= 1e-6 * largest:
        return 0
    if kind in ("rank", "mask"):  # Their values are bounded.
        return largest
    percentile_96, percentile_98 = np.quantile(sizes, [0.96, 0.98])
    if percentile_96 <= percentile_98 / 4:  # The map is a small spot, and has no rest to show.
        return largest
    noise = np.median(np.abs(saliency - np.median(saliency)))
    robust = float(max(2 * percentile_98, 24 * noise))
    return robust if largest > 1.25 * robust else largest


def plateau_of(saliency: Floats, scale: float) -> float:
    """Return where the plateau of a nearly flat map ends, or 0 if the map has none.

    A large penalty leaves one level everywhere, with perhaps a few peaks. That level says nothing
    about where the model looked, and would cover the whole photograph in one colour.
    """
    side = np.sign(saliency.mean())
    if not scale or np.mean(side * saliency > FAINTEST * scale) < 0.95:
        return 0
    lower, upper = np.quantile(side * saliency, [0.25, 0.75])
    return float(side * (upper + 0.05 * scale)) if upper - lower <= 0.1 * scale else 0


def without_plateau(saliency: Floats, scale: float) -> Floats:
    """Return the map with zeros for the values between 0 and the end of its plateau."""
    end = plateau_of(saliency, scale)
    if not end:
        return saliency
    return np.where((saliency >= min(0, end)) & (saliency <= max(0, end)), 0, saliency)


def shares(saliency: Floats, kind: MapKind, scale: float | None = None) -> Floats:
    """Return each value as a share of the scale, in −1..1. A ranking's come from its order."""
    if kind == "rank":
        _, level, counts = np.unique(-saliency, return_inverse=True, return_counts=True)
        at_least_as_high = counts.cumsum()[level].reshape(saliency.shape) / saliency.size
        first, last = RANKS_SHOWN
        brightness = np.log(at_least_as_high / first) / np.log(last / first)
        return np.asarray(brightness.clip(0, 1))
    scale = scale_of(saliency, kind) if scale is None else scale
    return (without_plateau(saliency, scale) / (scale or np.inf)).clip(-1, 1)


@cache
def ramp(kind: MapKind, count: int) -> NDArray[np.uint8]:
    """Return RGBA colours at even steps from one end of the scale to the other."""
    signed = {-share: colour for share, colour in AGAINST.items()} | FOR
    places, stops = zip(*sorted((signed if kind == "signed" else UNSIGNED).items()), strict=True)
    steps = np.linspace(places[0], places[-1], count)
    channels = [np.interp(steps, places, channel) for channel in np.transpose(stops)]
    return np.rint(np.transpose(channels)).astype(np.uint8)
