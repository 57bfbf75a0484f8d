"""The draws are pinned: numpy's streams may change, and an old record must still replay."""

import numpy as np
import pytest

from saliq.measurement.journal import SAMPLER
from saliq.methods.table import METHODS
from tests.support.toys import run

IMAGE = (np.arange(3 * 64 * 64).reshape(3, 64, 64) * 7 % 251 / 251).astype(np.float32)
RECIPES = {name: {"method": name} for name in METHODS} | {
    "pixel": {"options": {"basis": "pixel"}},
    "iid": {"options": {"design": "iid"}},
    "noise": {"options": {"depths": {"noise": 0.5}}},
}
GOLDEN = {
    1: {
        "leg": -31.999,
        "leg-tv": -31.999,
        "key-mask": -335.082,
        "meaningful-perturbation": -76.647,
        "rise": -178.814,
        "lime": 139.251,
        "kernel-shap": -171.038,
        "pixel": -66.366,
        "iid": -4.683,
        "noise": -148.93,
    }
}
"""For each sampler. If these change, raise `SAMPLER`: never edit an old line."""


def fingerprint(recipe):
    """A sum over every pixel that the model is shown, in order."""
    seen = []

    def constant(images):
        seen.extend(images.reshape(len(images), -1) @ np.cos(np.arange(IMAGE.size) ** 2))
        return np.zeros(len(images))

    run(constant, IMAGE, budget=401, seed=3, **recipe)
    assert seen.pop() == seen[0]  # The original again, on top of a plan of 400 calls.
    return np.dot(seen, np.cos(np.arange(len(seen)) ** 2))


@pytest.mark.parametrize("name", RECIPES)
def test_a_seed_gives_the_images_that_it_always_gave(name):
    assert fingerprint(RECIPES[name]) == pytest.approx(GOLDEN[SAMPLER][name], abs=0.02)
