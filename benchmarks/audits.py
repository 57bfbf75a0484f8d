"""Audits and the sanity check: `python -m benchmarks.audits --images FOLDER`."""

import argparse
import json
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

import numpy as np
import psutil
from PIL import Image

from benchmarks.judge import photographs, with_error
from benchmarks.speed import timed
from tests.support import toys
from tests.support.cluster import Cluster
from tests.support.processes import SALIQ, running, until

MOBILENET = "mobilenet-v3-small"


def audit(*arguments):
    """Seconds, and the command's peak memory in MiB."""
    start, peak = perf_counter(), 0
    with psutil.Popen([SALIQ, "audit", *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            sleep(0.05)
    assert process.returncode == 0
    return perf_counter() - start, peak / 2**20


def resumed(cluster, images, budget):
    api, out = cluster.up(SALIQ_THREADS=""), cluster.folder / "out"
    paths = sorted(images.glob("*.jpg"))
    api.explain(MOBILENET, budget=100)
    single, _ = timed(
        lambda: [
            api.array(api.explain(MOBILENET, p.read_bytes(), budget=budget)) for p in paths[::5]
        ]
    )
    flags = images, "--model", MOBILENET, "--budget", budget, "--server", api.base_url, "--out", out
    start, before = perf_counter(), len(cluster.log())
    with running(SALIQ, "audit", *flags, stderr=subprocess.DEVNULL) as process:
        until(lambda: len(list(out.glob("images/*/record"))) > len(paths) // 3, 3600)
        process.kill()
    audit(*flags)
    each, alone = (perf_counter() - start) / len(paths), single / len(paths[::5])
    started = sum(line["message"] == "Started." for line in cluster.log()[before:])
    print(
        f"{len(paths)} photographs, killed and resumed: {started} explanations; {each:.3f} s each, "
        f"{alone:.3f} s as single jobs; ratio of rates {alone / each:.2f}"
    )


def many(cluster, images, budget):
    api, folder = cluster.up(), cluster.folder
    (folder / "toy.onnx").write_bytes(toys.conv_onnx())
    ways = {
        "here": ("--model", folder / "toy.onnx", "--preprocess", "unit"),
        "served": ("--model", api.model(toys.conv_onnx()), "--server", api.base_url),
    }
    for count in (100, 1000):
        (folder / str(count)).mkdir()
        for n, levels in enumerate(
            np.random.default_rng(0).integers(0, 256, (count, 24, 24, 3), np.uint8)
        ):
            Image.fromarray(levels).save(folder / str(count) / f"{n}.png")
    for way, flags in ways.items():
        (few, small), (lots, large) = (
            audit(folder / n, *flags, "--budget", 200, "--out", folder / way / n)
            for n in ("100", "1000")
        )
        print(
            f"{way}: 100 images {few:.1f} s, {small:.0f} MiB; 1,000 {lots:.1f} s, {large:.0f} MiB"
        )
        shutil.rmtree(folder / way)


def sanity(cluster, images, budget):
    api = cluster.up(SALIQ_THREADS="")
    for method in ("leg", "leg-tv", "key-mask"):
        fields = {"method": method, "budget": budget, "sanity_check": True}
        paths = photographs(images, "held-out")[::10]
        checks = [
            api.explain(MOBILENET, p.read_bytes(), **fields)["result"]["sanity"] for p in paths
        ]
        print(method, json.dumps([check["verdict"] for check in checks]))
        for stages in zip(*(check["stages"] for check in checks), strict=True):
            likeness = (
                with_error([s[n] for s in stages]) for n in ("likeness", "magnitude_likeness")
            )
            print(f"  {stages[0]['layers']} layers:", ", of the magnitudes ".join(likeness))


PARTS = {part.__name__: part for part in (resumed, many, sanity)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=Path, required=True, help="Files named CLASS_name.jpg.")
    parser.add_argument("--budget", type=int, default=500)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    for part in arguments.only:
        with TemporaryDirectory() as scratch, Cluster(scratch) as fresh:
            PARTS[part](fresh, arguments.images, arguments.budget)
