"""What saliq adds to bare inference. Run `python -m benchmarks.speed` on an idle machine."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import psutil

from service.all_in_one import SAMPLE
from tests.support.dense_program import DenseProgram
from tests.support.processes import serving
from workers.blackbox.built_in import built_in_onnx
from workers.blackbox.onnx_session import CPU, ort
from workers.machine import usable_cores
from workers.methods import METHODS
from workers.methods.covariance import Covariance
from workers.methods.total_variation import solve_path

PHOTO = SAMPLE.read_bytes()


def timed(work, *arguments, **keywords):
    start = perf_counter()
    value = work(*arguments, **keywords)
    return perf_counter() - start, value


class Bare:
    """ONNX Runtime alone, on one ready batch."""

    def __init__(self, onnx, threads, batch):
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = ort.InferenceSession(onnx, options, [CPU])
        self.feed = {"image": np.random.default_rng(0).standard_normal((batch, 3, 224, 224), "f")}
        self.runners, self.batch = usable_cores() // threads, batch
        self.name = f"{self.runners} × {threads} thread(s), batches of {batch}"
        self.rate(2 * batch)

    def rate(self, images):
        runs = max(1, round(images / self.batch / self.runners))

        def loop(_):
            for _ in range(runs):
                self.session.run(None, self.feed)

        with ThreadPoolExecutor(self.runners) as pool:
            seconds, _ = timed(lambda: list(pool.map(loop, range(self.runners))))
        return runs * self.runners * self.batch / seconds


def throughput(model, repeats, methods=("leg-tv",)):
    onnx = built_in_onnx(model)
    shapes = [(1, 1), (1, 2), (1, 4), (1, 8), (1, 16), (usable_cores(), 8), (usable_cores(), 32)]
    candidates = [Bare(onnx, threads, batch) for threads, batch in shapes]
    trial = int(2 * candidates[0].rate(32))
    bare = max(candidates, key=lambda candidate: candidate.rate(trial))
    with TemporaryDirectory() as folder, serving(folder) as api:
        api.explain(model, PHOTO, budget=100)
        for method in methods:
            rates = []
            for seed in range(repeats):
                seconds, done = timed(api.explain, model, PHOTO, seed=seed, method=method)
                seconds += timed(api.array, done)[0]
                calls = done["result"]["model_calls"]
                rates.append((calls / seconds, bare.rate(calls)))
            ours, floor = np.median(rates, axis=0)
            ratios = sorted(a / b for a, b in rates)
            print(
                f"{model}, {method}: POST to map {ours:.0f} images/s, bare {floor:.0f} "
                f"({bare.name}); ratio {median(ratios):.3f} ({ratios[0]:.3f} to {ratios[-1]:.3f})"
            )


def linear_program():
    """On the statistics of a real run. The dense form's set-up is not counted, and ours is."""
    with TemporaryDirectory() as folder, serving(folder) as api:
        options = {"basis": "pixel", "grid": [28, 28]}
        done = api.explain("mobilenet-v3-small", PHOTO, method="leg", options=options)
        statistic = api.array(done, "arrays")["statistic"]
    sparse, dense = 0, 0
    for b in statistic / np.abs(statistic).max():
        for k in (0.1, 0.3):
            program, leg = DenseProgram(b, 1, k), Covariance.laplacian(b.shape, 1).solve(b)
            (slow, optimum), (fast, (g,)) = timed(program.solve), timed(solve_path, leg, [k])
            assert np.isclose(program.objective(g), optimum, rtol=1e-4)
            sparse, dense = sparse + fast / 6, dense + slow / 6
    print(f"28 × 28 LP: {sparse:.4f} s, dense {dense:.3f} s; ratio {dense / sparse:.1f}")


def memory():
    peaks = []
    for budget in (3000, 30_000):
        with TemporaryDirectory() as folder, serving(folder) as api:
            api.explain("mobilenet-v3-small", PHOTO, budget=budget)
            children = psutil.Process(api.process.pid).children()
            worker = next(child for child in children if "worker" in child.cmdline())
            status = Path(f"/proc/{worker.children()[0].pid}/status").read_text()
            peaks.append(int(status.partition("VmHWM:")[2].split()[0]) / 1024)
    print(
        f"runner's peak memory: {peaks[0]:.0f} MiB at a budget of 3,000, "
        f"{peaks[1]:.0f} MiB at 30,000; ratio {peaks[1] / peaks[0]:.3f}"
    )


PARTS = {
    "mobilenet": lambda: throughput("mobilenet-v3-small", repeats=5, methods=METHODS),
    "resnet": lambda: throughput("resnet-18", repeats=3),
    "lp": linear_program,
    "memory": memory,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    for part in parser.parse_args().only:
        PARTS[part]()
