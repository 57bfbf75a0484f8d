"""Jobs under random SIGKILLs: a short run is a test, and a long one a benchmark."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import cycle
from time import sleep

import httpx2
import psutil

from saliq.methods.table import METHODS
from saliq_schemas.filters import Filters
from tests.support import toys
from tests.support.processes import until
from tests.support.receiver import receiver

KINDS = [{"method": method, "budget": 600} for method in METHODS] + [
    {"method": "leg", "budget": 30_000},
    {"method": "key-mask", "budget": 10_000},
]
"""The last two take long enough to be resumed, and one of them to be shared."""


def run(cluster, jobs, seconds_between_kills, seed=0):
    """Asserts that every job ends with its fault-free map. Returns what was killed how often."""
    api, rng, killed = cluster.up(workers=2), random.Random(seed), Counter()
    model = api.model(toys.conv_onnx())
    expected = [api.get(api.explain(model, **kind)["links"]["map"]).content for kind in KINDS]

    def submit(number):
        """As a careful client does: again and again, with one key, until it has an answer."""
        while True:
            with suppress(httpx2.TransportError):
                kind, key = KINDS[number % len(KINDS)], {"Idempotency-Key": str(number)}
                reply = api.submit(model, headers=key, webhook=hooks.url, **kind)
                if reply.status_code != 503:
                    assert reply.status_code in (200, 202), reply.text
                    sleep(0.1)
                    return reply.json()
            sleep(0.1)

    def told():
        return {hook.event["data"]["id"] for hook in hooks.seen.copy()}

    with receiver() as hooks, ThreadPoolExecutor(1) as client:
        accepted = client.map(submit, range(jobs))
        victims = ["worker-0", "worker-1", "runner", "api", "redis"]
        for victim in (v for _ in cycle([0]) for v in rng.sample(victims, len(victims))):
            sleep(rng.uniform(0, 2 * seconds_between_kills))
            if len(told()) >= jobs or killed.total() > 2 * jobs:
                break
            killed[victim.partition("-")[0]] += 1
            if victim == "runner":
                with suppress(psutil.Error, AttributeError):
                    cluster.runner().kill()
            else:
                cluster.kill(victim)
                sleep(rng.uniform(0, 0.5))
                cluster.start(victim)
        accepted = list(accepted)
        until(lambda: len(told()) >= jobs, 300)  # On a busy machine the kills run out first.
        assert told() == {explanation["id"] for explanation in accepted}
    until(cluster.workers)
    for number, explanation in enumerate(accepted):
        ended = api.poll(explanation)
        assert ended["status"] == "succeeded", ended
        assert api.get(ended["links"]["map"]).content == expected[number % len(KINDS)]
    assert len(cluster.store.listing.page("", Filters(), 10 * jobs)[0]) == jobs + len(KINDS)
    return killed
