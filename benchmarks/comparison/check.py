"""Agreement with Xplique, which is too large for the test suite."""

import numpy as np

from benchmarks.comparison import ours, peers
from benchmarks.comparison.models import black_box
from benchmarks.judge import load


def xplique(path):
    box = black_box("mobilenet-v3-small")
    pixels, top = load(box, path)
    quick, own = (
        peers.run("xplique-hsic", box, pixels, top, 250, 0, "log-odds", cells=100, quick=quick)
        for quick in (True, False)
    )
    print(
        f"HSIC's two estimators differ by {np.abs(quick - own).max() / own.max():.1g} of the peak"
    )
    plan = {"method": "rise", "budget": 4000, "options": {"grid": (7, 7), "score": "probability"}}
    maps = [ours.saliency_map(box, pixels, **plan)]
    for seed in (0, 1):  # That many cells at 1,000 calls are 7 × 7 at 4,000.
        maps.append(
            peers.run("xplique-rise", box, pixels, top, 4000, seed, "probability", cells=24.5)
        )
    likeness = np.corrcoef([each.ravel() for each in maps])
    print(f"RISE: ours with Xplique's {likeness[0, 1]:.3f}, its two seeds {likeness[1, 2]:.3f}")
