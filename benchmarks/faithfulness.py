"""LEG's recipes against the paper's: `python -m benchmarks.faithfulness --images FOLDER`."""

import argparse
from pathlib import Path

import numpy as np
from rich.progress import track

from benchmarks.comparison.ours import saliency_map
from benchmarks.judge import judge, load, photographs, ratio, with_error
from tests.support.local import built_in

PAPER = {"basis": "pixel", "design": "iid", "score": "probability", "sigma": 0.02, "penalty": 0.1}
RECIPES = {
    "the paper's recipe": {"budget": 6002, "options": PAPER | {"grid": (28, 28)}},
    "default": {},
    "pixel basis": {"budget": 6000, "options": {"basis": "pixel"}},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=Path, required=True, help="Files named CLASS_name.jpg.")
    parser.add_argument("--half", choices=["tuning", "held-out"], default="held-out")
    parser.add_argument("--model", default="mobilenet-v3-small")
    arguments = parser.parse_args()
    paths = photographs(arguments.images, arguments.half)
    box, baseline = built_in(arguments.model), None
    print("| recipe | key size | two seeds | key size / first row |")
    for name, plan in RECIPES.items():
        keys, agreement = [], []
        for index, path in enumerate(track(paths, name, transient=True)):
            pixels, top = load(box, path)
            first = saliency_map(box, pixels, **plan)
            keys.append(judge(box, pixels, top, first)["key size"])
            if name != "the paper's recipe" or index % 5 == 0:  # That one is slow.
                second = saliency_map(box, pixels, **plan, seed=1)
                agreement.append(np.corrcoef(first.ravel(), second.ravel())[0, 1])
        baseline = baseline or keys
        cells = map(with_error, (keys, agreement, ratio(keys, baseline)))
        print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
