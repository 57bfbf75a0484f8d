"""Several workers, a backlog, and an object store."""

import time

import numpy as np
import pytest

from tests.support import toys
from tests.support.hub import save_model
from tests.support.processes import LONG, assert_problem, saliq, until
from tests.support.s3 import s3_bucket


def helped(cluster, explanation):
    lines = [line for line in cluster.log() if line.get("explanation") == explanation["id"]]
    return [line["process"] for line in lines if line["message"] == "Helping."]


def worth_sharing(api, model, method):
    """A job of about four seconds, however fast the machine is."""
    budget = 4_000
    while True:
        start = time.monotonic()
        api.explain(model, method=method, budget=budget)
        if (seconds := time.monotonic() - start) > 0.7 and budget > 4_000:
            return {"method": method, "budget": int(budget * 4 / seconds)}
        budget *= 2


def test_a_large_job_is_shared_and_gives_the_same_map_even_if_the_helper_dies(cluster):
    api = cluster.up()
    model = api.model(toys.conv_onnx(96))
    jobs = [worth_sharing(api, model, method) for method in ("leg-tv", "rise")]
    alone = [api.array(api.explain(model, **job)) for job in jobs]
    cluster.start("worker-1")
    until(lambda: cluster.workers() == 2)
    for job, expected in zip(jobs, alone, strict=True):
        shared = api.explain(model, **job)
        assert helped(cluster, shared)
        np.testing.assert_array_equal(api.array(shared), expected)
    explanation = api.submit(model, **jobs[0]).json()
    (helper,) = until(lambda: helped(cluster, explanation))
    cluster.kill(next(w for w in ("worker-0", "worker-1") if cluster.runner(w).pid == helper))
    np.testing.assert_array_equal(api.array(api.poll(explanation, wait=60)), alone[0])
    assert not cluster.store.redis.keys("saliq:[jc]*")


def test_an_interactive_request_passes_the_backlog_and_the_batch_job_that_is_running(cluster):
    api = cluster.up(SALIQ_MAX_QUEUE=8)
    model = api.model()
    running = api.under_way(model, priority="batch")
    backlog = [api.submit(model, budget=100).json() for _ in range(3)]
    assert {api.poll(each, wait=60)["request"]["priority"] for each in backlog} == {"interactive"}
    backlog = [api.submit(model, priority="batch", **LONG).json() for _ in range(3)]
    backlog += [api.submit(model, **LONG).json() for _ in range(3)]
    assert api.explain(api.model())["request"]["priority"] == "interactive"
    assert {(e["status"], e["request"]["priority"]) for e in map(api.poll, backlog)} == {
        ("queued", "batch")
    }
    until(lambda: api.poll(running)["status"] == "running")
    assert api.submit(model, **LONG).status_code == 202
    assert_problem(full := api.submit(model), 429, "queue-full", "8 unfinished")
    assert full.headers["Retry-After"]
    assert 'saliq_queue_depth{priority="batch"} 7.0' in api.get("/metrics").text


@pytest.mark.slow
def test_workers_share_an_s3_store(cluster, tmp_path, uploaded):
    with s3_bucket(tmp_path / "s3") as (env, bucket, server):
        api = cluster.up(workers=2, **env)
        model = api.model(toys.conv_onnx())
        done = [api.poll(each, wait=60) for each in [api.submit(model).json() for _ in range(4)]]
        for explanation in done:
            np.testing.assert_array_equal(api.array(explanation), uploaded[1])
        for explanation in done[1:]:
            api.delete(explanation["links"]["self"])
        folder = save_model(tmp_path / "export")
        assert saliq("models", "add", "apart", folder, "--server", api.base_url).returncode == 0
        for name in (model, "apart"):
            api.delete(f"/v1/models/{name}")
        assert {file["path"].split("/")[2] for file in bucket.list().collect()} == {done[0]["id"]}
        server.kill()
        server.wait()
        assert_problem(api.get(done[0]["links"]["map"]), 503, "storage-failed")
    assert env["AWS_SECRET_ACCESS_KEY"] not in str(cluster.log())
    with pytest.raises(FileNotFoundError):
        next((tmp_path / "blobs").iterdir())
