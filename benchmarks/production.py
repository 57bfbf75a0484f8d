"""The service under load and faults. Run `python -m benchmarks.production` on an idle machine."""

import argparse
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from tempfile import TemporaryDirectory
from threading import Event

import numpy as np
import psutil
from fastapi import FastAPI

from benchmarks import filters
from benchmarks.speed import PHOTO, timed
from saliq_schemas.limits import MAX_IMAGE_BODY_BYTES
from saliq_service import http_server
from tests.support import faults, toys
from tests.support.cluster import Cluster
from tests.support.processes import free_port, running, until

MOBILENET = "mobilenet-v3-small"


def kills(cluster):
    seconds, killed = timed(faults.run, cluster, jobs=500, seconds_between_kills=2.5)
    print(f"500 jobs had their fault-free maps after {seconds:.0f} s and the kills {dict(killed)}")


def two_workers(cluster):
    api = cluster.up()

    def runs():
        api.explain(MOBILENET, PHOTO)
        return [
            timed(api.explain, MOBILENET, PHOTO, budget=6000, method=m) for m in ("leg-tv", "rise")
        ]

    alone = runs()
    cluster.start("worker-1")
    until(lambda: cluster.workers() == 2)
    for (one, first), (two, second) in zip(alone, runs(), strict=True):
        assert np.array_equal(api.array(first), api.array(second))
        name = first["request"]["method"]
        print(f"{name}: one worker {one:.2f} s, two {two:.2f} s; ratio {one / two:.2f}")


def empty_server(port):
    app = FastAPI()

    @app.get("/")
    async def nothing() -> dict[str, str]:
        return {}

    http_server.run(app, http_server.listen("127.0.0.1", port), Event())


def request_rate(url, key):
    """By Debian's `wrk`, which takes little of the machine for itself."""
    command = ["wrk", "-t1", "-c16", "-d2s", "-H", f"Authorization: Bearer {key}", url]
    report = subprocess.check_output(command, text=True)
    assert "Non-2xx" not in report
    return float(re.search(r"Requests/sec: +(\S+)", report)[1])


def polling(cluster):
    api, port = cluster.up(SALIQ_RATE_LIMIT=1e6, SALIQ_REQUIRE_KEYS=True), free_port()
    api.headers["Authorization"] = (
        f"Bearer {(key := cluster.store.keys.add('poller', admin=False))}"
    )
    urls = (
        api.base_url.join(api.explain(MOBILENET, PHOTO, budget=100)["links"]["self"]),
        f"http://127.0.0.1:{port}/",
    )
    code = f"from benchmarks.production import empty_server; empty_server({port})"
    with running(sys.executable, "-c", code, stderr=subprocess.DEVNULL) as server:
        until(lambda: psutil.Process(server.pid).net_connections())
        rates = [[request_rate(str(url), key) for url in urls] for _ in range(3)]
    ours, empty = np.median(rates, axis=0)
    print(f"polling {ours:.0f}/s, an empty route {empty:.0f}; ratio {ours / empty:.2f}")


def stored(cluster):
    """The copies are written straight to Redis, each with an empty folder in the blob store."""
    api = cluster.up()
    model, store = api.model(), cluster.store
    done = api.explain(model)
    entry, count, times = store.explanations.find(done["id"]), 1, []
    cluster.kill("worker-0")
    image = toys.photo()
    actions = {
        "submit": lambda: api.submit(model, image),
        "poll": lambda: api.get(done["links"]["self"]),
        "list": lambda: api.get("/v1/explanations"),
    }
    for total in (1000, 100_000):
        copies = list(filters.copies(entry, total - count))
        filters.write(store, copies)
        store.redis.zadd(store.explanations.ended.key, {copy.id: 0 for copy in copies})
        for copy in copies:
            (cluster.folder / "blobs" / "explanations" / copy.id).mkdir()
        filters.migrate(store)
        count = total
        times.append({n: median(timed(act)[0] for _ in range(300)) for n, act in actions.items()})
    for name in actions:
        few, many = (1000 * each[name] for each in times)
        print(
            f"{name}: {few:.2f} ms with 1,000, {many:.2f} ms with 100,000; ratio {many / few:.2f}"
        )
    print(f"Redis holds {store.redis.info('memory')['used_memory'] / count:.0f} bytes for each")


def endurance(cluster):
    api = cluster.up()
    model, kinds = api.model(toys.conv_onnx()), faults.KINDS[:7]
    processes = psutil.Process(cluster.parts["worker-0"].pid), cluster.runner()

    def job(number):
        api.explain(model, **kinds[number % len(kinds)], seed=number)

    def after(jobs):
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(job, range(jobs)))
        return sum(process.memory_info().rss for process in processes) / 2**20

    sizes, before = [after(200)], cluster.store.redis.info("stats")["total_commands_processed"]
    seconds, later = timed(lambda: [after(250) for _ in range(4)])
    commands = cluster.store.redis.info("stats")["total_commands_processed"] - before
    print("a worker's MiB after 200 jobs, then every 250:", *(f"{n:.1f}" for n in sizes + later))
    print(
        f"{1000 / seconds:.0f} small jobs a second, with {commands / 1000:.0f} Redis commands each"
    )


def refusals(cluster):
    api = cluster.up(workers=0)
    cluster.cap_api_memory()
    for name, image in (("pixels", toys.bomb()), ("bytes", bytes(MAX_IMAGE_BODY_BYTES + 1))):
        seconds, reply = timed(api.submit, MOBILENET, image)
        print(f"too many {name}: {reply.status_code} after {seconds:.3f} s")


PARTS = {part.__name__: part for part in (two_workers, polling, stored, endurance, refusals, kills)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    for part in parser.parse_args().only:
        with TemporaryDirectory() as folder, Cluster(folder) as fresh:
            PARTS[part](fresh)
