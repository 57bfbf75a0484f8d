"""How near saliq, shap and lime come to a Python function's own rate, and the time to import saliq.

Run `python -m benchmarks.library [PHOTO ...]` on an idle machine, with the `peers` extra.
"""

import subprocess
import sys
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np
import onnxruntime as ort
from PIL import Image

import saliq
from benchmarks.speed import timed
from saliq.models.builtin.weights import built_in_onnx
from saliq_service.launch.all_in_one import SAMPLE

BUDGET, BATCH, ROUNDS = 2000, 16, 7
MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


class Classifier:
    """A function as a user would write it. It counts its images, and the time spent in it."""

    def __init__(self, model_id):
        options = ort.SessionOptions()
        self._session = ort.InferenceSession(
            built_in_onnx(model_id), options, ["CPUExecutionProvider"]
        )
        self.images = self.seconds = 0

    def __call__(self, images):
        start = perf_counter()
        tensor = ((np.asarray(images, np.float32) - MEAN) / STD).transpose(0, 3, 1, 2)
        (logits,) = self._session.run(None, {"image": tensor})
        self.images += len(images)
        self.seconds += perf_counter() - start
        return logits


def bare(f, image, budget):
    batch = np.repeat(image[None], BATCH, axis=0)
    for _ in range(budget // BATCH):
        f(batch)


def with_saliq(f, image, budget):
    saliq.explain(image, f, budget=budget, progress=False)


def with_shap(f, image, budget):
    import shap

    explainer = shap.Explainer(f, shap.maskers.Image("blur(32,32)", image.shape))
    top = shap.Explanation.argsort.flip[:1]
    explainer(image[None], max_evals=budget, batch_size=BATCH, outputs=top, silent=True)


def with_lime(f, image, budget):
    from lime.lime_image import LimeImageExplainer

    explainer = LimeImageExplainer(random_state=0)
    explainer.explain_instance(image, f, top_labels=1, num_samples=budget, batch_size=BATCH)


def rates(model_id, photos, budget):
    """Each explainer's rate as a share of the bare one just before and after it, in medians."""
    f, shares = Classifier(model_id), {}

    def rate(run, image, budget):
        f.images = 0
        seconds, _ = timed(run, f, image, budget)
        return f.images / seconds

    for turn in range(ROUNDS + 1):  # The first turn warms up each package, and does not count.
        photo = Image.open(photos[turn % len(photos)]).convert("RGB").resize((224, 224))
        image = np.float32(photo) / 255
        before = rate(bare, image, budget // 2)
        for run in (with_saliq, with_shap, with_lime):
            own, after = rate(run, image, budget), rate(bare, image, budget // 2)
            if turn:
                shares.setdefault(run.__name__[5:], []).append(2 * own / (before + after))
            before = after
    found = (f"{name} {median(s):.2f} ({min(s):.2f} to {max(s):.2f})" for name, s in shares.items())
    print(f"{model_id}, {budget} calls, bare {before:.0f} images/s:", ", ".join(found), flush=True)


def start_up():
    for program in ("pass", "import saliq", "from saliq import explain"):
        runs = (
            timed(subprocess.run, [sys.executable, "-c", program], check=True) for _ in range(9)
        )
        print(f"{program}: {median(seconds for seconds, _ in runs):.3f} s", flush=True)


if __name__ == "__main__":
    photographs = [Path(name) for name in sys.argv[1:]] or [SAMPLE]
    start_up()
    rates("mobilenet-v3-small", photographs, BUDGET)
    rates("resnet-18", photographs, BUDGET // 4)
