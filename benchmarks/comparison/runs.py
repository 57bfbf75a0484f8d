"""One explainer on one photograph. Each result is kept, so a benchmark can stop and go on."""

import json
from dataclasses import asdict, dataclass, field
from functools import partial
from hashlib import sha256
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from rich.progress import track

from benchmarks.comparison import ours, peers, white_box
from benchmarks.comparison.models import Counted, black_box
from benchmarks.judge import judge, load
from saliq.machine import usable_cores
from saliq.methods.meaningful_perturbation.objective import SOFTEN

WHITE_BOXES = "grad-cam", "autograd-mask"


@dataclass(frozen=True)
class Run:
    model: str
    method: str
    budget: int
    photograph: str
    settings: dict = field(default_factory=dict)
    seed: int = 0

    def file(self, folder, suffix):
        name = sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()[:16]
        return Path(folder, self.method, name + suffix)

    def result(self, folder):
        path = self.file(folder, ".json")
        return json.loads(path.read_text()) if path.exists() else None


def carry_out(runs, images, folder):
    missing = [run for run in runs if run.result(folder) is None]
    for model in {run.model for run in missing}:
        black_box(model)  # Fetch it once, before the processes start.
    # PyTorch and TensorFlow cannot share a process.
    for group in ([r for r in missing if (r.method in WHITE_BOXES) == w] for w in (True, False)):
        with get_context("spawn").Pool(usable_cores()) as pool:
            done = pool.imap_unordered(partial(_one, images, folder), group)
            list(track(done, "Explaining", total=len(group), transient=True))


def _one(images, folder, run):
    box = black_box(run.model)
    pixels, top = load(box, images / run.photograph)
    counted, mask = Counted(box), None
    if run.method in peers.PEERS:
        saliency = peers.run(run.method, counted, pixels, top, run.budget, run.seed, **run.settings)
    elif run.method == "grad-cam":
        saliency = white_box.grad_cam(run.model, box, pixels, top)
    elif run.method == "autograd-mask":
        mask = white_box.autograd_mask(run.model, box, pixels, top)
        saliency = SOFTEN(mask[None], pixels.shape[1:], np)[0]
    else:
        plan = {"method": run.method, "budget": run.budget, "seed": run.seed}
        made, aggregate = ours.explained(counted, pixels, **plan, options=run.settings)
        saliency, mask = made.map, None if made.perturbed is None else aggregate.statistic[0]
    figures = {"calls": counted.calls} | judge(box, pixels, top, saliency)
    if mask is not None:
        figures |= white_box.mask_figures(box, pixels, top, mask)
    run.file(folder, "").parent.mkdir(parents=True, exist_ok=True)
    np.save(run.file(folder, ".npy"), saliency.astype(np.float32))
    run.file(folder, ".json").write_text(json.dumps(figures))
