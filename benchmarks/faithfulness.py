"""Key size and agreement between seeds: `python -m benchmarks.faithfulness --images FOLDER`."""

import argparse
from io import BytesIO
from pathlib import Path

import numpy as np
from rich.progress import track
from scipy.ndimage import gaussian_filter
from scipy.special import expit

from schemas.models import ModelSpec
from schemas.plans import Plan
from service.local import open_model
from workers import images, planning, sources
from workers.blackbox.preprocessing import PRESETS
from workers.explain import explain
from workers.methods.references import REFERENCES

PAPER = {"basis": "pixel", "design": "iid", "score": "probability", "sigma": 0.02, "penalty": 0.1}
RECIPES = {
    "the paper's recipe": Plan(budget=6001, options=PAPER | {"grid": (28, 28)}),
    "default": Plan(),
    "pixel basis": Plan(budget=6000, options={"basis": "pixel"}),
    "key-mask": Plan(method="key-mask"),
    "key-mask, small": Plan(method="key-mask", budget=500),
}
MASKINGS = REFERENCES | {
    "black": np.zeros_like,
    "white": np.ones_like,
    # Other noise than the field that the mask basis has seen.
    "noise": lambda image: np.random.default_rng(1).random(image.shape, np.float32),
}
SHARES = np.concatenate([np.geomspace(0.002, 0.1, 16), np.linspace(0.1, 1, 24)[1:]])


def key_size(box, pixels, top, rank):
    """The least share of top pixels whose masking changes the top class: five maskings' mean."""

    def smallest(reference):
        for share in SHARES:
            if box(np.where(rank < share, reference, pixels)[None]).argmax() != top:
                return share
        return 1.0

    return np.mean([smallest(make(pixels)) for make in MASKINGS.values()])


def area(box, top, rank, first, rest):
    """The top class's mean probability while `first` replaces `rest` from the top pixel down."""
    shares = np.linspace(0, 1, 33)
    scores = [box(np.where(rank < share, first, rest)[None])[0, top] for share in shares]
    return np.trapezoid(expit(scores), shares)


def judge(box, file, saliency):
    """Key size, deletion and insertion."""
    pixels, _ = images.fit(images.decode(file), box.spec)
    top = box(pixels[None].copy()).argmax()
    rank = np.argsort(np.argsort(-saliency, axis=None, kind="stable")) / saliency.size
    rank = rank.reshape(saliency.shape)
    grey = np.float32(PRESETS["imagenet"][0])[:, None, None]
    blurred = gaussian_filter(pixels, (0, 5, 5))
    return (
        key_size(box, pixels, top, rank),
        area(box, top, rank, grey, pixels),
        area(box, top, rank, pixels, blurred),
    )


def saliency_map(box, file, plan, seed):
    plan = planning.complete(plan.model_copy(update={"seed": seed}), box.spec)
    result, files = explain(file, sources.direct(box, box.spec), plan, {}, lambda _: None)
    return np.load(BytesIO(files["map.npy"])), result.model_calls


def with_error(values):
    return f"{np.mean(values):.3f} ± {np.std(values, ddof=1) / np.sqrt(len(values)):.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=Path, required=True, help="Files named CLASS_name.jpg.")
    parser.add_argument("--half", choices=["tuning", "held-out"], default="held-out")
    parser.add_argument("--model", default="mobilenet-v3-small")
    parser.add_argument("--only", nargs="+", choices=RECIPES, default=RECIPES)
    arguments = parser.parse_args()
    files = [
        path.read_bytes()
        for path in sorted(arguments.images.glob("*.jpg"))
        if (int(path.name[:3]) % 20 == 5) == (arguments.half == "tuning")
    ]
    box, baseline = open_model(arguments.model, ModelSpec()), None
    print("| recipe | calls | key size | deletion | insertion | two seeds | key size / first row |")
    for name in arguments.only:
        figures, agreement = [], []
        for index, file in enumerate(track(files, name, transient=True)):
            first, calls = saliency_map(box, file, RECIPES[name], seed=0)
            figures.append(judge(box, file, first))
            if name != "the paper's recipe" or index % 5 == 0:  # That one is slow.
                second, _ = saliency_map(box, file, RECIPES[name], seed=1)
                agreement.append(np.corrcoef(first.ravel(), second.ravel())[0, 1])
        keys, deletion, insertion = np.transpose(figures)
        baseline = keys if baseline is None else baseline
        ratio = keys.mean() / baseline.mean()
        shares = ratio + (keys - ratio * baseline) / baseline.mean()  # The delta method.
        cells = map(with_error, (keys, deletion, insertion, agreement, shares))
        print("|", " | ".join([name, str(calls), *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
