"""A 202 is kept, whatever happens afterwards."""

import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx import TensorProto, helper

from saliq_store.lifecycle import MOST_DEATHS
from tests.support import faults, toys
from tests.support.processes import LONG, assert_problem, until


@pytest.mark.slow
def test_every_job_ends_with_its_fault_free_map_under_random_kills(cluster):
    killed = faults.run(cluster, jobs=36, seconds_between_kills=1.5)
    assert set(killed) == {"worker", "runner", "api", "redis"}


def test_while_redis_is_away_the_api_answers_503_and_then_all_goes_on(cluster):
    api = cluster.up_with_api_here()
    model = api.model()
    running = api.under_way(model)
    cluster.kill("redis")
    for reply in (api.submit(model), api.get(running["links"]["self"]), api.get("/readyz")):
        assert_problem(reply, 503, "unavailable", "Redis")
        assert reply.headers["Retry-After"]
    assert api.get("/healthz").status_code == 200
    cluster.start("redis")
    until(cluster.workers)
    reached = api.poll(running)["progress"]
    until(lambda: api.poll(running)["progress"] > reached)
    api.post(running["links"]["cancel"])
    api.explain(model)
    assert "saliq_worker_deaths_total 0.0" in api.get("/metrics").text
    cluster.kill("worker-0")
    assert until(lambda: cluster.workers() == 0, seconds=10)


def test_sigterm_hands_the_work_back_and_answers_those_who_wait(cluster):
    api = cluster.up()
    with ThreadPoolExecutor(1) as client:
        held = client.submit(api.submit, api.model(), wait=200, **LONG)
        until(lambda: any(e["progress"] for e in api.get("/v1/explanations").json()["items"]))
        cluster.parts["worker-0"].send_signal(signal.SIGTERM)
        assert (cluster.parts["worker-0"].wait(20), cluster.workers()) == (0, 0)
        cluster.parts["api"].send_signal(signal.SIGTERM)
        reply = held.result(20)
    assert (reply.status_code, reply.json()["status"]) == (202, "queued")
    assert cluster.store.journals.load(reply.json()["id"])
    assert cluster.store.explanations.find(reply.json()["id"]).deaths == 0


def test_an_explanation_that_kills_every_worker_fails_and_the_queue_moves_on(cluster):
    api = cluster.up_with_api_here(SALIQ_LEASE_SECONDS=2)
    model = api.model()
    explanation = api.submit(model, **LONG).json()
    for deaths in range(MOST_DEATHS):
        until(lambda n=deaths: sum(line["message"] == "Started." for line in cluster.log()) > n)
        if deaths % 2:
            cluster.kill("worker-0")
            cluster.start("worker-0")
        else:
            cluster.runner().kill()
    assert "workers died" in api.poll(explanation, wait=60)["error"]["detail"]
    api.explain(model)


def trap(heavy_nodes, **constants):
    """A model that passes its check. On 3 images or more, `heavy_nodes` get a large `n`."""
    nodes = [
        helper.make_node("Shape", ["x"], ["batch"], end=1),
        helper.make_node("Div", ["batch", "limit"], ["large"]),
        helper.make_node("Mul", ["large", "much"], ["n"]),
        *heavy_nodes,
        helper.make_node("Flatten", ["x"], ["flat"]),
        helper.make_node("MatMul", ["flat", "w"], ["logits"]),
        helper.make_node("Add", ["logits", "extra"], ["y"]),
    ]
    w = toys.planted_weights().reshape(3, -1).T
    ends = {"x": ("f", ["b", 3, 24, 24])}, {"y": ("f", ["b", 3])}
    return toys.graph(nodes, *ends, w=w, limit=[16], **constants)


def test_a_model_that_hangs_or_exhausts_memory_costs_only_its_own_job(cluster):
    def value(name, kind):
        return helper.make_tensor_value_info(name, kind, [])

    carried = [value("go", TensorProto.BOOL), value("v", TensorProto.FLOAT)]
    outputs = [value("on", TensorProto.BOOL), value("next", TensorProto.FLOAT)]
    steps = [helper.make_node("Identity", ["go"], ["on"]), helper.make_node("Sin", ["v"], ["next"])]
    body = helper.make_graph(steps, "body", [value("i", TensorProto.INT64), *carried], outputs)
    loop = [helper.make_node("Loop", ["n", "", "one"], ["extra"], body=body)]
    fill = [
        helper.make_node("Expand", ["one", "n"], ["huge"]),
        helper.make_node("ReduceSum", ["huge"], ["extra"]),
    ]
    api = cluster.up_with_api_here(SALIQ_MODEL_TIMEOUT=3, SALIQ_MEMORY_MB=600)
    hanging = api.model(trap(loop, much=[2**50], one=np.float32(1)), output="logits")
    hungry = api.model(trap(fill, much=[2**26], one=np.float32(1)), output="logits")
    worker, innocent = cluster.parts["worker-0"], api.model()
    queued = [api.submit(m, priority="batch").json() for m in (hanging, innocent, hungry, innocent)]
    ended = [api.poll(explanation, wait=60) for explanation in queued]
    assert [each["status"] for each in ended] == ["failed", "succeeded"] * 2
    assert "SALIQ_MODEL_TIMEOUT" in ended[0]["error"]["detail"]
    assert "SALIQ_MEMORY_MB" in ended[2]["error"]["detail"]
    assert worker.poll() is None
