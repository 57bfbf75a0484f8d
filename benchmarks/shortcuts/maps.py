"""The maps of a case's images. They are kept on disk, so that the search can be run again."""

import pickle
from functools import partial
from hashlib import sha256
from time import process_time

import saliq
from benchmarks.shortcuts.cases import CACHE
from saliq import imaging
from saliq.audits.shortcuts import Explained, small_map
from saliq.imaging import framing
from saliq_schemas.explanations import ExplanationRequest


def explained(case, path, budget):
    """Return the model, its explained images, and the calls and CPU seconds that the maps took."""
    model = saliq.Model(path, **case.spec)
    store = CACHE / f"{path.stem}-{model.source.sha256[:8]}-{budget}.maps"
    kept = pickle.loads(store.read_bytes()) if store.exists() else {}
    known, images, calls, seconds = len(kept), [], 0, 0
    for sample in case.samples:
        file = case.file(sample)
        if (key := sha256(file).digest()) not in kept:
            kept[key] = _explain(model, file, budget)
        result, small, spent = kept[key]
        pixels = partial(_view, file, model.spec)
        images.append(Explained(sample.name, result.target, small, result.region, pixels))
        calls, seconds = calls + result.model_calls, seconds + spent
    if len(kept) > known:
        store.write_bytes(pickle.dumps(kept))
    return model, images, calls, seconds


def _explain(model, file, budget):
    start = process_time()
    done = model.run(ExplanationRequest(model=model.name, budget=budget), file, lambda _: None)
    kind = done.result.picture_kind
    return done.result, small_map(done.saliency.pictured(kind), kind), process_time() - start


def _view(file, spec):
    return framing.fit(imaging.decode(file), spec)[0]
