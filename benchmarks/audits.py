"""Audits and the sanity check: `python -m benchmarks.audits --images FOLDER`."""

import argparse
import json
import os
import re
import resource
import shutil
import subprocess
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, sleep
from uuid import uuid4

import numpy as np
import psutil
from PIL import Image
from playwright.sync_api import sync_playwright

import saliq
from benchmarks.judge import photographs, with_error
from benchmarks.shortcuts.cases import Case
from benchmarks.speed import timed
from saliq.audits.tasks import EXPLAINED
from saliq.records import signing
from saliq_store import entries
from tests.service.audit.twins import CORNER
from tests.support import toys
from tests.support.cluster import Cluster
from tests.support.processes import SALIQ, running, until

MOBILENET = "mobilenet-v3-small"


def audit(*arguments, beside=()):
    """Return the seconds, the CPU seconds and each process's peak MiB, the command's first."""

    def cpu_seconds():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return children.ru_utime + children.ru_stime + sum(sum(e.cpu_times()[:2]) for e in beside)

    start, cpu, peaks = perf_counter(), cpu_seconds(), np.zeros(1 + len(beside))
    with psutil.Popen([SALIQ, "audit", *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peaks = np.maximum(peaks, [each.memory_info().rss for each in (process, *beside)])
            sleep(0.1)
    assert process.returncode == 0
    return perf_counter() - start, cpu_seconds() - cpu, peaks / 2**20


def resumed(cluster, arguments):
    images, budget = arguments.images, arguments.budget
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


def watermarked(folder, count):
    """Write noise of 24 × 24 pixels. The images of class 1 have a white corner."""
    for n, levels in enumerate(np.random.default_rng(0).integers(0, 90, (count, 24, 24, 3), "B")):
        if n % 2:
            levels[CORNER] = 255
        (folder / str(n % 2)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(levels).save(folder / str(n % 2) / f"{n}.png")
    return folder


def corner_model():
    weights = np.zeros((2, 3, 24, 24), np.float32)
    weights[0], weights[1][:, *CORNER] = 25 / weights[0].size, 10 / 48
    return toys.linear_onnx(weights)


def at_each_count(cluster, counts, flags, beside=()):
    """The method is the cheapest one, so that the audit's own work shows."""
    for count in counts:
        images, out = (
            watermarked(cluster.folder / str(count), count),
            cluster.folder / f"{count}-out",
        )
        quick = "--method", "lime", "--budget", 50, "--truth", "folders"
        seconds, cpu, peaks = audit(images, *flags, *quick, "--out", out, beside=beside)
        found = len(json.loads((out / "findings.json").read_bytes())["shortcuts"])
        print(
            f"{count} images: {seconds:.1f} s, {cpu:.1f} s of CPU ({1000 * cpu / count:.1f} ms "
            f"each), peak MiB {peaks.astype(int).tolist()}, {found} shortcuts",
            flush=True,
        )
        yield out


def many_here(cluster, arguments):
    (model := cluster.folder / "toy.onnx").write_bytes(corner_model())
    for out in at_each_count(cluster, arguments.counts, ("--model", model, "--preprocess", "unit")):
        seconds, _ = timed(saliq.verify, out, out / "signing-key.pem")
        print(f"  verified in {seconds:.1f} s; {report_in_chromium(out / 'report.html')}")


def many_served(cluster, arguments):
    api = cluster.up()
    parts = [psutil.Process(cluster.parts[name].pid) for name in ("api", "worker-0", "redis")]
    flags = "--model", api.model(corner_model()), "--server", api.base_url
    print("The processes are the command, the API, the worker, Redis and the runner.")
    for out in at_each_count(cluster, arguments.counts, flags, [*parts, cluster.runner()]):
        path = f"/v1/audits/{json.loads((out / 'audit.json').read_bytes())['audit']['id']}"
        for name in ("findings.json", "manifest"):
            print(f"  {name} again: {timed(api.get, f'{path}/{name}')[0]:.2f} s")


def copies_served(cluster, arguments):
    """A quicker look at a service: 100 images are explained, and the rest are their copies."""
    api, store = cluster.up(), cluster.store
    api.timeout = 3600
    parts = [psutil.Process(cluster.parts["api"].pid), cluster.runner()]
    asked = {"model": api.model(corner_model()), "method": "lime", "budget": 50}
    files = sorted(watermarked(cluster.folder / "images", 100).glob("*/*.png"))

    def cpu_seconds():
        return sum(sum(each.cpu_times()[:2]) for each in parts)

    def explain_all(path, prefix):
        def add(file):
            fields = {"name": f"{prefix}/{file.name}", "truth": file.parent.name}
            return api.post(f"{path}/images", data=fields, files={"image": file.read_bytes()})

        return [api.poll(reply.json(), wait=600) for reply in [add(file) for file in files]]

    for count in arguments.counts:
        begun = api.post("/v1/audits", json=asked).json()
        path = f"/v1/audits/{begun['id']}"
        explain_all(path, "first")
        items = cycle(store.audits.items(begun["id"]).values())
        for number in range(count - 200):
            store.audits.put(begun["id"], f"copy/{number}", copy_of(next(items), cluster, store))
        start = cpu_seconds()
        explain_all(path, "last")
        print(
            f"{count} images: the last 100 took {10 * (cpu_seconds() - start):.0f} ms of CPU each"
        )
        for name in ("findings.json", "findings.json", "summary.zip"):
            start, (seconds, reply) = cpu_seconds(), timed(api.get, f"{path}/{name}")
            reply.raise_for_status()
            print(f"  {name}: {seconds:.1f} s, {cpu_seconds() - start:.1f} s of CPU")
        print(
            f"  peak MiB of the API and the runner: {[peak_mib(each) for each in parts]}",
            flush=True,
        )


def copy_of(item, cluster, store):
    entry, id = store.explanations.find(item.explanation), uuid4().hex
    blobs = cluster.folder / "blobs"
    shutil.copytree(
        blobs / entries.folder(entry.id), blobs / entries.folder(id), copy_function=os.link
    )
    copy = replace(entry, explanation=entry.explanation.model_copy(update={"id": id}))
    store.redis.hset(entries.record_key(id), mapping=copy.fields())
    return item.model_copy(update={"explanation": id})


def peak_mib(process):
    return (
        int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) >> 10
    )


def report_in_chromium(report):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        steps = {
            "opens": lambda: page.goto(report.as_uri()),
            "sorts": lambda: page.select_option("#order", "name"),
            "searches": lambda: page.fill("#search", "99"),
            "shows a map": lambda: page.click("#list a"),
        }
        times = ", ".join(f"{step} in {timed(do)[0]:.2f} s" for step, do in steps.items())
    return f"the report of {report.stat().st_size / 1e6:.0f} MB {times}"


def overhead(cluster, arguments):
    """The summary's share of an audit, for a model with a shortcut and for its honest twin."""
    case = Case(arguments.images, "watermark", 0.5)
    case.write_images(images := cluster.folder / "images")
    for name, model in ("planted", case.planted), ("twin", case.twin):
        clock = {}

        def progress(share, clock=clock):
            if share >= EXPLAINED:
                clock.setdefault("explained", perf_counter())

        start, out = perf_counter(), cluster.folder / name
        done = saliq.audit(
            images, model, **case.spec, budget=arguments.budget, out=out, progress=progress
        )
        maps, rest = clock["explained"] - start, perf_counter() - clock["explained"]
        records = (signing.read(each.read_bytes()) for each in out.glob("images/**/record"))
        calls = sum(each.predicate["result"]["model_calls"] for each in records)
        print(
            f"{name}: the maps took {maps:.1f} s and {calls} calls. The findings and the report "
            f"added {rest / maps:.1%} and {done.findings.search.model_calls / calls:.1%}."
        )


def sanity(cluster, arguments):
    images, budget = arguments.images, arguments.budget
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


PARTS = {
    part.__name__: part
    for part in (resumed, many_here, many_served, copies_served, overhead, sanity)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=Path, required=True, help="Files named CLASS_name.jpg.")
    parser.add_argument("--budget", type=int, default=500)
    parser.add_argument("--counts", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    for part in arguments.only:
        with TemporaryDirectory() as scratch, Cluster(scratch) as fresh:
            PARTS[part](fresh, arguments)
