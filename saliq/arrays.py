"""Names for the two kinds of array that every part of the library handles."""

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.float32]
"""These are images in 0..1, channels first, before the model's own normalisation."""

Floats = NDArray[np.float64]
