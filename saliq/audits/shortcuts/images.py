"""What the search is told about each image. It is small, because an audit may have thousands."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from saliq.arrays import Floats, Pixels
from saliq.perturbations.ranking import ranks
from saliq_schemas.explanations import MapKind, Prediction, Region

MAP_SIDE = 32
TOP_OF_A_RANKING = 0.1


@dataclass(frozen=True)
class Explained:
    name: str
    predicted: Prediction
    map: NDArray[np.float32]
    """This comes from `small_map`."""
    region: Region
    """The model's view covers this part of the upright image."""
    pixels: Callable[[], Pixels]
    """It loads the model's view of the image."""


def small_map(pictured: Floats, kind: MapKind) -> NDArray[np.float32]:
    """Return each cell's share of the evidence for the class. A flat map has none anywhere."""
    if kind == "rank":
        pictured = (TOP_OF_A_RANKING - ranks(pictured)) * (np.ptp(pictured) > 0)
    evidence = np.maximum(pictured, 0)
    image = Image.fromarray((evidence / (evidence.max() or 1)).astype(np.float32))
    small = np.asarray(image.resize((MAP_SIDE, MAP_SIDE), Image.Resampling.BOX))
    return np.asarray(small / (small.sum() or 1), np.float32)
