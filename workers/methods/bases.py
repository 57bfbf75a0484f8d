"""How a grid z becomes an image. In both bases  x = centre + upsampled z · direction.

pixel   centre = x₀, direction = one colour channel; each channel is estimated apart.
mask    centre = ref + α·(x₀ − ref), direction = x₀ − ref; several depths are averaged.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from schemas.plans import Reference
from workers.methods.interface import Floats, Pixels
from workers.methods.references import REFERENCES
from workers.methods.upsampling import upsample

NOISE_PIXELS = 16
"""A cell with fewer pixels would print the noise's own pattern into the map, so it gets grey."""


@dataclass(frozen=True)
class Probe:
    """One family of perturbed images, with a gradient of its own."""

    centre: Pixels
    direction: Pixels
    smooth: bool

    @classmethod
    def toward(cls, reference: Pixels, image: Pixels, alpha: float = 0) -> "Probe":
        """x = ref + (α + z)·(x₀ − ref)."""
        direction = image - reference
        return cls(reference + alpha * direction, direction, smooth=True)

    def compose(self, z: Floats, *, mirrored: bool) -> Pixels:
        """The images for z (n × rows × columns), followed by those for −z if `mirrored`."""
        channels, height, width = self.centre.shape
        n = len(z)
        field = upsample(z.astype(np.float32), (height, width), smooth=self.smooth)
        images = np.empty((2 * n if mirrored else n, channels, height, width), np.float32)
        for i in range(n):  # One image at a time stays in the processor's cache.
            change = np.multiply(field[i], self.direction, out=images[i])
            if mirrored:
                np.subtract(self.centre, change, out=images[n + i])
            change += self.centre
        return images


def pixel_probes(image: Pixels, margin: float) -> list[Probe]:
    """One probe a channel, around the image pulled in from black and white by `margin`."""
    centre = np.clip(image, margin, 1 - margin)
    axes = np.eye(len(image), dtype=np.float32)[:, :, None, None]
    return [Probe(centre, axis, smooth=False) for axis in axes]


def mask_probes(image: Pixels, depths: Mapping[Reference, float], cells: int) -> list[Probe]:
    probes = []
    for name, alpha in depths.items():
        too_fine = name == "noise" and image[0].size < NOISE_PIXELS * cells
        reference = np.full_like(image, 0.5) if too_fine else REFERENCES[name](image)
        probes.append(Probe.toward(reference, image, alpha))
    return probes
