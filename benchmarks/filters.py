"""A filtered list with 1,000 and with 100,000 explanations stored: `python -m benchmarks.filters`.

Two services run side by side, and are asked in turn over HTTP. Each query finds as many rows in one
as in the other, so the ratio shows only what the search costs.
"""

import random
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from statistics import median
from tempfile import TemporaryDirectory
from uuid import uuid4

from benchmarks.speed import timed
from saliq.models.builtin.catalogue import imagenet_labels
from saliq_store.entries import record_key
from saliq_store.positions import index_key, position
from tests.support.cluster import Cluster
from tests.support.processes import until

SIZES = 1000, 100_000
REPEATS = 60
START, YEAR = datetime(2026, 1, 1, tzinfo=UTC), timedelta(days=365)
LABELS = imagenet_labels()
RARE = 5
"""This many explanations, spread over the whole year, have the rare values."""

QUERIES = {
    "no filter": "",
    "a common model": "model=a",
    "a common model, one row": "model=a&limit=1",
    "a rare version": "model=a@2",
    "a common status": "status=succeeded",
    "a rare status": "status=canceled",
    "a common label": "label=goldfish",
    "a rare label": "label=tench",
    "a common value": "metadata.site=north",
    "a unique value": "metadata.order=123",
    "a value that none has": "metadata.order=none",
    "a common part of a name": "name=img_",
    "a rare part of a name": "name=zebra",
    "a whole long name": "name=scans/2026/Zebra crossing, north side 0.jpg",
    "one letter that no name has": "name=q",
    "digits that no name has in that order": "name=987123",
    "a month": "since=2026-02-01&until=2026-03-01",
    "a common model in a month": "model=a&since=2026-02-01&until=2026-03-01&limit=20",
    "a common model before the first": "model=a&until=2025-01-01",
    "common and rare": "status=succeeded&metadata.order=123",
    "four common values": "model=a&status=succeeded&metadata.site=north&name=.jpg",
    "two common values that never meet": "model=b&label=goldfish",
}


def copies(entry, count):
    """Yield copies of a real explanation, with the names and values that QUERIES ask for."""
    draw = random.Random(0)
    for number in range(count):
        rare, model = number % (count // RARE) == 0, "ab"[number % 2]
        label = "goldfish" if model == "a" and draw.random() < 0.3 else draw.choice(LABELS[2:])
        name = draw.choice([f"IMG_{number:05}.JPG", f"{draw.getrandbits(32):08x}-x.png"])
        if rare:
            name, label = f"scans/2026/Zebra crossing, north side {number}.jpg", LABELS[0]
        metadata = {"order": str(number), "site": draw.choice(["north", "south"])}
        request = {"model": model, "name": name, "metadata": metadata}
        result = entry.explanation.result
        target = result.target.model_copy(update={"label": label})
        fields = {
            "id": uuid4().hex,
            "created_at": START + YEAR * number / count,
            "status": "canceled" if rare else "succeeded",
            "model_version": 2 if rare else 1,
            "request": entry.explanation.request.model_copy(update=request),
            "result": result.model_copy(update={"target": target}),
        }
        yield replace(entry, explanation=entry.explanation.model_copy(update=fields))


def write(store, entries):
    """Put records straight into Redis. They are not in the search index until it has migrated."""
    with store.redis.pipeline(transaction=False) as pipe:
        for entry in entries:
            pipe.hset(record_key(entry.id), mapping=entry.fields())
            pipe.zadd(index_key(), {position(entry.explanation): 0})
            if len(pipe) >= 2000:
                pipe.execute()
        pipe.execute()


def migrate(store):
    while store.migration.advance():
        pass
    until(lambda: not store.redis.info("persistence")["aof_rewrite_in_progress"])


def filled(cluster, count):
    api, store = cluster.up(), cluster.store
    done = api.explain(api.model(), budget=100)
    cluster.kill("worker-0")
    entry = store.explanations.find(done["id"])
    store.explanations.erase(entry.id)
    write(store, copies(entry, count))
    before = store.redis.info("memory")["used_memory"]
    seconds = timed(migrate, store)[0]
    each = (store.redis.info("memory")["used_memory"] - before) / count
    print(f"{count:,}: migrated in {seconds:.1f} s; the index takes {each:.0f} bytes for each")
    return api


def compare(apis):
    print(
        "| filter | rows | 1,000 stored, ms | 100,000 stored, ms | ratio |\n|---|---|---|---|---|"
    )
    for name, query in QUERIES.items():
        path = f"/v1/explanations?{query}"
        (rows,) = {len(api.get(path).json()["items"]) for api in apis}
        runs = [[timed(api.get, path)[0] for api in apis] for _ in range(REPEATS)]
        few, many = (1000 * median(times) for times in zip(*runs, strict=True))
        print(f"| {name} | {rows} | {few:.1f} | {many:.1f} | {many / few:.2f} |")


if __name__ == "__main__":
    with ExitStack() as stack:
        folders = [stack.enter_context(TemporaryDirectory()) for _ in SIZES]
        clusters = [stack.enter_context(Cluster(folder)) for folder in folders]
        compare([filled(*each) for each in zip(clusters, SIZES, strict=True)])
