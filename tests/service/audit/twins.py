"""Two models that agree on every picture for different reasons, and such pictures."""

import json

import numpy as np
from PIL import Image

from tests.support import toys

OBJECT, CORNER = np.s_[8:16, 8:16], np.s_[20:, 20:]


def twin(place):
    """Both give every picture class 1: one for its object, and one for the watermark."""
    weights = np.zeros((2, 3, 24, 24), np.float32)
    weights[1][:, *place] = 1
    return toys.linear_onnx(5 * weights / weights.sum())


def picture(seed):
    """Return a PNG of 96 × 96 pixels. The box 28, 28, 40, 40 holds its object."""
    levels = np.random.default_rng(seed).integers(30, 60, (24, 24, 3), np.uint8)
    levels[OBJECT], levels[CORNER] = 200, 255
    return toys.encode(Image.fromarray(levels).resize((96, 96), Image.Resampling.NEAREST))


def rows(out):
    return {
        row["name"]: row
        for row in map(json.loads, (out / "summary.jsonl").read_text("utf-8").splitlines())
    }
