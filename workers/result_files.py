"""The files that an explanation leaves."""

from io import BytesIO

import numpy as np
from PIL import Image
from pydantic_core import to_json

from schemas.explanations import MapKind, Region, ResultFile
from workers import images, pictures
from workers.methods.interface import Saliency


def render(
    saliency: Saliency, image: Image.Image, region: Region, picture_kind: MapKind
) -> dict[ResultFile, bytes]:
    shown = saliency.signed if picture_kind == "signed" else saliency.map
    npy, npz = BytesIO(), BytesIO()
    np.save(npy, saliency.map.astype(np.float32))
    np.savez(npz, allow_pickle=False, signed=saliency.signed.astype(np.float32), **saliency.arrays)
    files: dict[ResultFile, bytes] = {
        "map.npy": npy.getvalue(),
        "arrays.npz": npz.getvalue(),
        "heatmap.png": pictures.heatmap(shown, picture_kind),
        "overlay.png": pictures.overlay(image, region, shown, picture_kind),
    }
    if saliency.perturbed is not None:
        files["perturbed.png"] = images.as_png(saliency.perturbed)
    return files


def map_json(npy: bytes, kind: MapKind) -> bytes:
    """Made on request: it is five times the size of map.npy and says nothing more."""
    saliency = np.load(BytesIO(npy))
    return to_json({"kind": kind, "shape": saliency.shape, "map": saliency.tolist()})
