"""How a grid z becomes an image. In both bases  x = centre + upsampled z · direction.

pixel   centre = x₀, direction = one colour channel; each channel is estimated apart.
mask    centre = ref + α·(x₀ − ref), direction = x₀ − ref; several depths are averaged.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from schemas.plans import Reference
from workers.methods.interface import Floats, Pixels, Trial
from workers.methods.references import reference_for
from workers.methods.upsampling import enlarge_each, upsample

Enlarge = Callable[[Pixels, tuple[int, int]], Iterable[Pixels]]
"""From n × rows × columns to n × height × width."""

BLOCKS: Enlarge = partial(upsample, smooth=False)


@dataclass(frozen=True)
class Probe:
    """One family of perturbed images, with a gradient of its own."""

    centre: Pixels
    direction: Pixels
    enlarge: Enlarge

    @classmethod
    def toward(
        cls, reference: Pixels, image: Pixels, alpha: float = 0, enlarge: Enlarge = enlarge_each
    ) -> "Probe":
        """x = ref + (α + z)·(x₀ − ref)."""
        direction = image - reference
        return cls(reference + alpha * direction, direction, enlarge)

    def trial(self, z: Floats, *, mirrored: bool = False) -> Trial:
        return Trial(z, partial(self.compose, mirrored=mirrored), 1 + mirrored)

    def compose(self, z: Floats, *, mirrored: bool = False) -> Pixels:
        """The images for z (n × rows × columns), each followed by that for −z if `mirrored`."""
        channels, height, width = self.centre.shape
        fields = self.enlarge(z.astype(np.float32), (height, width))
        images = np.empty((len(z), 1 + mirrored, channels, height, width), np.float32)
        for field, pair in zip(fields, images, strict=True):  # One at a time stays in the cache.
            change = np.multiply(field, self.direction, out=pair[0])
            if mirrored:
                np.subtract(self.centre, change, out=pair[1])
            change += self.centre
        return images.reshape(-1, channels, height, width)


def pixel_probes(image: Pixels, margin: float) -> list[Probe]:
    """One probe a channel, around the image pulled in from black and white by `margin`."""
    centre = np.clip(image, margin, 1 - margin)
    axes = np.eye(len(image), dtype=np.float32)[:, :, None, None]
    return [Probe(centre, axis, BLOCKS) for axis in axes]


def mask_probes(image: Pixels, depths: Mapping[Reference, float], cells: int) -> list[Probe]:
    return [
        Probe.toward(reference_for(name, image, cells), image, alpha)
        for name, alpha in depths.items()
    ]
