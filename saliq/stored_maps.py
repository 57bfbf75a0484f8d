"""The map of a finished explanation, as its stored files have it."""

from collections.abc import Callable
from io import BytesIO

import numpy as np

from saliq.arrays import Floats
from saliq_schemas.explanations import MapKind
from saliq_schemas.records import Provenance

Read = Callable[[str], bytes]
"""It returns the explanation's `record`, its `image` or another of its files, by name."""

UNSIGNED_KINDS: dict[str, MapKind] = {"key-mask": "rank", "meaningful-perturbation": "mask"}
"""These methods' maps are not signed evidence, though some stored records call them `signed`."""


def picture_kind(facts: Provenance) -> MapKind:
    return UNSIGNED_KINDS.get(facts.plan.method, facts.result.picture_kind)


def pictured(read: Read, facts: Provenance) -> Floats:
    """Return the map that the explanation's pictures show."""
    if picture_kind(facts) == "signed":
        return np.asarray(np.load(BytesIO(read("arrays.npz")))["signed"])
    return np.asarray(np.load(BytesIO(read("map.npy"))))
