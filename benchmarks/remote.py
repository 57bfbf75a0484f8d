"""Prediction URLs and the gate, against an upload. Run `python -m benchmarks.remote` when idle."""

import argparse
import json
from contextlib import contextmanager
from multiprocessing import get_context
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageOps
from scipy.special import softmax

from benchmarks.speed import PHOTO, timed
from saliq.models.builtin.catalogue import built_in_models
from saliq.models.builtin.weights import built_in_onnx
from saliq.models.preprocessing import space_of
from saliq_service.launch.all_in_one import SAMPLE
from tests.support import toys
from tests.support.endpoints import IMAGE, V1, V2, Handler, endpoint, hugging_face, wiretap
from tests.support.processes import gate, serving
from tests.support.servers import model_server

MOBILENET = "mobilenet-v3-small"
LATENCY = 0.05


class Unread(Handler):
    """Only counts a request's images: parsing them would add to the latency that is being set."""

    def decode(self, body):
        if self.path == V2:
            header = body[: int(self.headers["inference-header-content-length"])]
            return range(json.loads(header)["inputs"][0]["shape"][0])
        return range(body.count(b"]]]") if self.path == V1 else 1)


def _serve_with_latency(pipe):
    answer = np.random.default_rng(0).dirichlet(np.ones(10))
    with endpoint(lambda batch: np.tile(answer, (len(batch), 1)), latency=LATENCY) as server:
        server.RequestHandlerClass = Unread
        pipe.send(server.url)
        pipe.recv()


@contextmanager
def slow_endpoint():
    """A model that costs nothing and answers 50 ms after a request starts, in its own process."""
    context = get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve_with_latency, args=[theirs])
    process.start()
    try:
        yield ours.recv()
    finally:
        ours.send("stop")
        process.join()


def latency(api):
    tensors = {"preprocess": "imagenet", "layout": "nchw"}
    cases = [
        ("binary, 224 × 224", V2, 3000, 4, 8, tensors | {"size": [224, 224]}),
        ("binary, 224 × 224", V2, 3000, 16, 2, tensors | {"size": [224, 224]}),
        ("JSON, 32 × 32", V1, 9000, 4, 16, tensors | {"size": [32, 32]}),
        ("JSON, 224 × 224", V1, 1000, 4, 1, tensors | {"size": [224, 224]}),
        ("PNG, 224 × 224", IMAGE, 1000, 4, 1, {}),
    ]
    with slow_endpoint() as url:
        for name, path, budget, limit, batch, spec in cases:
            model = api.remote(url + path, concurrency=limit, max_batch=batch, **spec)
            seconds, done = timed(api.explain, model, PHOTO, budget=budget)
            rate, allowed = done["result"]["model_calls"] / seconds, limit * batch / LATENCY
            print(
                f"{name}, {limit} at once, batches of {batch}: "
                f"{rate:.0f} images/s of {allowed:.0f}; ratio {rate / allowed:.2f}"
            )


def through_a_gate(api):
    """The error bars can be compared only with their scale. A repeated seed would cost no time."""
    flags = "--model", MOBILENET, "--release-scale"
    with TemporaryDirectory() as state, gate(state, *flags) as client:
        with wiretap(client.base_url.port) as (url, connections):
            model = api.remote(url, **client.spec)
            connections.clear()
            gated = api.explain(model, PHOTO)
            sent = sum(len(side) for pair in connections for side in pair)
        local, model = api.explain(MOBILENET, PHOTO), api.remote(client.url, **client.spec)
        ratios = [
            timed(api.explain, model, PHOTO, seed=seed)[0]
            / timed(api.explain, MOBILENET, PHOTO, seed=seed)[0]
            for seed in range(1, 8)
        ]
    tensors = gated["result"]["model_calls"] * (3 * 224 * 224 + 1000) * 4
    ours, theirs = api.array(gated, "arrays"), api.array(local, "arrays")
    error = np.hypot(ours["standard_error"], theirs["standard_error"])
    inside = np.mean(np.abs(ours["leg"] - theirs["leg"]) < 1.96 * error)
    print(f"gate: {median(ratios):.3f} of the local time ({min(ratios):.3f} to {max(ratios):.3f})")
    print(f"gate: {sent} bytes on the wire, {tensors / sent:.0f} times fewer than binary tensors")
    print(f"gate: {inside:.1%} of the cells within the 95% interval of the upload's")


def real_servers(api):
    expected = api.array(api.explain(MOBILENET, PHOTO, budget=300))
    spec = {"preprocess": "imagenet", "size": [224, 224]}
    servers = {"kserve": [(V1, None), (V2, False), (V2, True)], "mlserver": [(V2, None)]}
    for name, ways in servers.items():
        with model_server(name, built_in_onnx(MOBILENET)) as url:
            for path, binary in ways:
                done = api.explain(api.remote(url + path, binary=binary, **spec), PHOTO, budget=300)
                agreement = toys.correlation(api.array(done), expected)
                print(f"{name} {path}, binary={binary}: correlation {agreement:.6f}")


def png_classifier():
    logits = toys.predictor(built_in_onnx(MOBILENET))
    space = space_of(built_in_models()[MOBILENET].spec)
    return lambda images: softmax(logits(space.place(images)), axis=1)


def eight_bit(api):
    on_white = toys.encode(ImageOps.expand(Image.open(SAMPLE), 120, "white"))
    pixel = {"options": {"basis": "pixel", "sigma": 0.02}}
    with endpoint(png_classifier()) as server:
        model = api.remote(server.url + IMAGE)
        for name, photo in {"the sample": PHOTO, "the sample on white": on_white}.items():
            for basis, fields in {"mask": {}, "pixel": pixel}.items():
                maps = [api.array(api.explain(m, photo, **fields)) for m in (model, MOBILENET)]
                print(f"PNG endpoint, {name}, {basis} basis: {toys.correlation(*maps):.4f}")


def coarse_scores(api):
    listings = {
        "4 decimals": lambda scores: hugging_face()(scores.round(4)),
        "2 decimals": lambda scores: hugging_face()(scores.round(2)),
        "the top 5": hugging_face(top=5),
    }
    for name, listing in listings.items():
        with endpoint(png_classifier(), listing=listing) as server:
            done = api.explain(api.remote(server.url + IMAGE), PHOTO)
        exact = api.explain(MOBILENET, PHOTO, options=done["request"]["options"])
        print(f"PNG endpoint, {name}: {toys.correlation(api.array(done), api.array(exact)):.4f}")


PARTS = {
    "latency": latency,
    "gate": through_a_gate,
    "servers": real_servers,
    "8-bit": eight_bit,
    "coarse": coarse_scores,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parts = parser.parse_args().only
    with TemporaryDirectory() as folder, serving(folder) as service:
        for part in parts:
            PARTS[part](service)
