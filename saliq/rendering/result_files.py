"""A map and its arrays as files."""

from io import BytesIO

import numpy as np
from pydantic_core import to_json

from saliq import imaging
from saliq.methods.interface import Saliency
from saliq_schemas.explanations import MapKind, ResultFile


def render(saliency: Saliency) -> dict[ResultFile, bytes]:
    npy, npz = BytesIO(), BytesIO()
    np.save(npy, saliency.map.astype(np.float32))
    np.savez(npz, allow_pickle=False, signed=saliency.signed.astype(np.float32), **saliency.arrays)
    files: dict[ResultFile, bytes] = {
        "map.npy": npy.getvalue(),
        "arrays.npz": npz.getvalue(),
    }
    if saliency.perturbed is not None:
        files["perturbed.png"] = imaging.as_png(saliency.perturbed)
    return files


def map_json(npy: bytes, kind: MapKind) -> bytes:
    """Made on request: it is five times the size of map.npy and says nothing more."""
    saliency = np.load(BytesIO(npy))
    return to_json({"kind": kind, "shape": saliency.shape, "map": saliency.tolist()})
