"""Which of a model's weights the sanity check shuffles, and how many at each stage."""

from collections.abc import Sequence

import numpy as np


def is_layer(shape: Sequence[int]) -> bool:
    """Return whether a tensor of this shape holds a layer's weights.

    Biases and normalisations have one long axis. So has a head with a single output, but it has
    a second axis of length 1.
    """
    long_axes = sum(length > 1 for length in shape)
    return long_axes > 1 or (len(shape) == 2 and max(shape) > 4)


def stage_sizes(layers: int, stages: int) -> list[int]:
    """Return the number of random layers at each stage: first one, and in the end all."""
    if not layers:
        return []
    return sorted({round(count) for count in np.linspace(1, layers, stages)})
