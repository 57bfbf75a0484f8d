"""The ratios that saliq holds itself to, each from alternating runs."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from scipy.special import softmax

from benchmarks.speed import inputs, timed
from benchmarks.speed.floor import Bare
from benchmarks.speed.interfaces import opened
from saliq import imaging
from saliq.methods.leg.total_variation import solve_path
from saliq.methods.table import METHODS
from saliq.models.builtin.weights import built_in_onnx
from saliq.perturbations.covariance import Covariance
from tests.support import toys
from tests.support.dense_program import DenseProgram
from tests.support.processes import SALIQ

PAPER = {"basis": "pixel", "design": "iid", "score": "probability", "sigma": 0.02}
PAPER |= {"grid": [28, 28], "penalty": 0.1}


@contextmanager
def served(given):
    with TemporaryDirectory() as folder, opened("http", given, Path(folder)) as way:
        way.explain(budget=300)
        yield way


def beside_the_floor(way, bare, repeats, **fields):
    """Seconds and the floor's, for each run."""
    runs = (timed(way.explain, seed=seed, **fields) for seed in range(repeats))
    return np.array([(seconds, bare.seconds(calls), calls) for seconds, calls in runs]).T


def methods():
    resnet = inputs.Input(
        built_in_onnx("resnet-18"), (3, 224, 224), methods=["leg-tv"], fields={"budget": 500}
    )
    for name, given in {"MobileNetV3-small": inputs.mobilenet(), "ResNet-18": resnet}.items():
        bare = Bare.best(given.onnx, given.shape)
        with served(given) as way:
            for method in given.methods:
                ours, floor, calls = beside_the_floor(
                    way, bare, 5 if given is resnet else 15, method=method, **given.fields
                )
                shares = floor / ours
                print(
                    f"{name}, {method}: {median(calls / ours):.0f} images/s, bare "
                    f"{median(calls / floor):.0f}; ratio {median(shares):.3f} "
                    f"(quartiles {np.quantile(shares, [0.25, 0.75]).round(2)})",
                    flush=True,
                )


def literal_paper(predict, image, draws=2000):
    """One image a call, a dense Σ, and the dense program. Returns the seconds of each half."""

    def statistic():
        d = np.diff(np.eye(28), axis=0)
        d = np.vstack([np.kron(d, np.eye(28)), np.kron(np.eye(28), d)])
        root = np.linalg.cholesky(PAPER["sigma"] ** 2 * (d.T @ d + 1 / image.size))
        rng, b, original = np.random.default_rng(0), 0, softmax(predict(image[None, None])[0])
        for _ in range(draws):
            z = (root @ rng.standard_normal(image.size)).reshape(image.shape)
            y = softmax(predict((image + z)[None, None])[0]) - original
            b += y[original.argmax()] * z / draws
        return b

    sampling, b = timed(statistic)
    solving, _ = timed(lambda: DenseProgram(b / np.abs(b).max(), 1, PAPER["penalty"]).solve())
    return sampling, solving


def small():
    given = inputs.digits()
    bare, predict = Bare.best(given.onnx, given.shape), toys.predictor(given.onnx)
    image = np.asarray(imaging.decode(given.image).convert("L")) / 255
    with served(given) as way:
        literal = np.median([literal_paper(predict, image) for _ in range(3)], axis=0)
        print(
            f"28 × 28, the paper done literally: {literal[0]:.2f} s + {literal[1]:.2f} s for the LP"
        )
        recipes = {name: {"method": name} for name in METHODS}
        for name, fields in (
            recipes | {"the paper's recipe": {"budget": 2001, "options": PAPER}}
        ).items():
            ours, floor, _ = np.median(beside_the_floor(way, bare, 21, **fields), axis=1)
            print(
                f"28 × 28, {name}: {1000 * ours:.0f} ms, floor {1000 * floor:.0f}, allowed "
                f"{2000 * floor + 50:.0f}; {literal.sum() / ours:.1f} times faster than the literal"
            )


def linear_program():
    """On the statistics of a real run. The dense form's set-up is not counted, and ours is."""
    with served(inputs.mobilenet()) as way:
        way.explain(method="leg", options={"basis": "pixel", "grid": [28, 28]})
        statistic = way.api.array(way.last, "arrays")["statistic"]
    sparse, dense = 0, 0
    for b in statistic / np.abs(statistic).max():
        for k in (0.1, 0.3):
            program, leg = DenseProgram(b, 1, k), Covariance.laplacian(b.shape, 1).solve(b)
            (slow, optimum), (fast, (g,)) = timed(program.solve), timed(solve_path, leg, [k])
            assert np.isclose(program.objective(g), optimum, rtol=1e-4)
            sparse, dense = sparse + fast / 6, dense + slow / 6
    print(f"28 × 28 LP: {sparse:.4f} s, dense {dense:.3f} s; ratio {dense / sparse:.1f}")


def budgets():
    with served(inputs.digits()) as way:
        for method in METHODS:
            cells = []
            for budget in (10_000, 100_000):
                way.peak_mib()
                seconds, calls = timed(way.explain, method=method, budget=budget)
                cells.append(f"{1e6 * seconds / calls:.1f} µs a call and {way.peak_mib():.0f} MiB")
            print(f"{method}: {cells[0]} at a budget of 10,000; {cells[1]} at 100,000")


def ceiling():
    """With a free model. At 56 × 56 pixels, what is left is what a GPU would leave to the host."""
    for side in (224, 56):
        with served(inputs.free(side)) as way:
            rates = {}
            for method in METHODS:
                seconds, calls = timed(way.explain, method=method, budget=10_000)
                rates[method] = round(calls / seconds)
            print(f"a free model of {side} × {side}, images/s: {rates}")


def start_up():
    bare = [sys.executable, "-c", "import typer\ndef main(name: str): ...\ntyper.run(main)"]
    runs = [
        [timed(subprocess.check_output, [*command, "--help"])[0] for command in ([SALIQ], bare)]
        for _ in range(11)
    ]
    ours, theirs = np.median(runs, axis=0)
    print(f"--help: {ours:.3f} s, a bare typer program {theirs:.3f} s; ratio {ours / theirs:.2f}")
