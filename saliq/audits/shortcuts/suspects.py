"""A cue with all the images of one class that show it, before the model has been asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from saliq.arrays import Floats, Pixels
from saliq.audits.shortcuts.cues import Cue
from saliq.audits.shortcuts.images import Explained
from saliq.audits.shortcuts.resampling import Mask, Placement, resized
from saliq_schemas.explanations import Prediction
from saliq_schemas.shortcuts import Sighting

STAYS_WITHIN = 0.12
"""A fixed cue's centre stays within this share of the image's side of its usual place."""


@dataclass(frozen=True)
class Shown:
    image: Explained
    placement: Placement


@dataclass(frozen=True)
class Suspect:
    cue: Cue
    shown: Sequence[Shown]
    """The best match comes first."""

    @property
    def predicted(self) -> Prediction:
        return self.shown[0].image.predicted

    def layers(self, shown: Shown, shape: tuple[int, ...]) -> tuple[Mask, Pixels]:
        """Return the cue's mask and its transparency, in an image of this height and width."""
        both = np.array([self.cue.mask, self.cue.mask * (1 - self.cue.transparency)], np.float32)
        mask, opacity = resized(shown.placement.placed(both), shape)
        return mask > 0.3, 1 - opacity

    @cached_property
    def corners(self) -> Floats:
        """This is images × (first, last corner) × (down, across), as shares of the view's sides."""
        covered = np.argwhere(self.cue.edges)
        own = np.array([covered.min(axis=0) - 0.5, covered.max(axis=0) + 0.5])
        placed = [each.placement.scale * own + each.placement.offset for each in self.shown]
        return np.asarray(np.clip((np.array(placed) + 0.5) / len(self.cue.mask), 0, 1))

    @property
    def usual_corners(self) -> Floats:
        return np.asarray(np.median(self.corners, axis=0))

    @property
    def is_fixed(self) -> bool:
        strays = np.abs(self.corners.mean(axis=1) - self.usual_corners.mean(axis=0)).max(axis=1)
        return bool(np.mean(strays < STAYS_WITHIN) >= 0.75)

    @property
    def is_border(self) -> bool:
        """It spans the image, and leaves the middle of it alone."""
        quarter = len(self.cue.mask) // 4
        middle = self.cue.mask[quarter:-quarter, quarter:-quarter]
        return bool(np.ptp(self.usual_corners, axis=0).min() > 0.8 and not middle.any())

    @property
    def is_centred_object(self) -> bool:
        """It hides the middle of most images. A watermark there lets the image show through."""
        first, last = self.corners[:, 0], self.corners[:, 1]
        centred = (np.abs((first + last) / 2 - 0.5) < 0.15) & (first < 0.5) & (last > 0.5)
        return bool(centred.all(axis=1).mean() > 0.6 and self.cue.is_opaque and not self.is_border)

    @cached_property
    def evidence(self) -> float:
        """This is the mean share of the maps that lies on the cue."""
        maps = ((each, each.image.map) for each in self.shown[:100])
        return float(np.mean([map[self.layers(each, map.shape)[0]].sum() for each, map in maps]))

    def sightings(self) -> list[Sighting]:
        found = []
        for shown, ((top, left), (bottom, right)) in zip(self.shown, self.corners, strict=True):
            view = shown.image.region
            x, y = view.x + left * view.width, view.y + top * view.height
            width, height = (right - left) * view.width, (bottom - top) * view.height
            box = round(x, 1), round(y, 1), round(width, 1), round(height, 1)
            found.append(Sighting(name=shown.image.name, box=box))
        return sorted(found, key=lambda sighting: sighting.name)
