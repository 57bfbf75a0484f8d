"""The truth about a case, from the images with and without the cue, and saliq's mark against it."""

import numpy as np

from benchmarks.shortcuts import heads

REALLY_USES = 0.25
"""A model uses the cue if adding or omitting it changes this share of the predictions at stake."""
OVERLAP = 0.3
"""A box places the cue if its intersection over union with the true box is at least this."""


def dependence(case, model):
    """Return the shares of predictions that omitting the cue and adding it change."""
    clean, marked = (
        heads.predictions(model, [getattr(sample, name) for sample in case.samples], case.size)
        == case.marked_class
        for name in ("clean", "marked")
    )
    has_cue = np.array([case.is_marked(sample) for sample in case.samples])
    omitted, added = ~clean[has_cue & marked], marked[~has_cue & ~clean]
    return tuple(float(each.mean()) if len(each) else 0 for each in (omitted, added))


def places_the_cue(case, shortcut):
    """It has to name the class, and to box the cue in most of the images that it lists."""
    boxes = {sample.name: sample.box for sample in case.samples if case.is_marked(sample)}
    hits = [
        seen.name in boxes and _overlap(seen.box, boxes[seen.name]) >= OVERLAP
        for seen in shortcut.images
    ]
    return shortcut.index == case.marked_class and np.mean(hits) > 0.5


def _overlap(one, other):
    corners, sides = np.array([one, other])[:, :2], np.array([one, other])[:, 2:]
    shared = ((corners + sides).min(axis=0) - corners.max(axis=0)).clip(0).prod()
    return shared / (sides.prod(axis=1).sum() - shared)
