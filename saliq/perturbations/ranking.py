"""The order in which a map's cells or pixels are masked."""

import numpy as np

from saliq.arrays import Floats


def ranks(values: Floats) -> Floats:
    """Return, for each entry, the share of entries that come before it, from the largest down."""
    order = np.argsort(-values, axis=None)
    has_ties = not np.diff(values.take(order)).all()
    if has_ties:  # The quick sort's order of ties varies by machine.
        order = np.argsort(-values, axis=None, kind="stable")
    rank = np.empty(values.size)
    rank[order] = np.arange(values.size) / values.size
    return rank.reshape(values.shape)
