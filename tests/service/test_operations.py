"""Metrics, logs, retention, and refusals under a memory cap."""

from contextlib import suppress

from prometheus_client.parser import text_string_to_metric_families

from saliq_schemas.limits import MAX_IMAGE_BODY_BYTES
from tests.support import toys
from tests.support.processes import assert_problem, until


def test_metrics_and_logs_tell_what_happened(cluster):
    api = cluster.up()
    model = api.model()
    done = [api.explain(model, method="rise", budget=budget) for budget in (100, 300)]
    api.failure(model, contrast=1)
    cluster.kill("worker-0")
    api.submit(model, priority="batch")
    samples = {
        (sample.name.removeprefix("saliq_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(api.get("/metrics").text)
        for sample in family.samples
    }
    assert samples["explanations_total", "rise", "succeeded"] == 2
    assert samples["failures_total", "invalid-request"] == 1
    assert samples["model_calls_total", "rise"] == 400
    assert samples["run_seconds_count", "rise"] == samples["wait_seconds_count", "interactive"] == 2
    assert (samples["queue_depth", "batch"], samples["queue_depth", "interactive"]) == (1, 0)
    assert 0 < samples["queue_age_seconds", "batch"] < 60
    story = {line["message"] for line in cluster.log() if line.get("explanation") == done[0]["id"]}
    assert story == {"Accepted.", "Started.", "Succeeded."}


def test_results_stay_until_the_retention_period_runs_out(cluster):
    api = cluster.up_with_api_here()
    done = api.explain(api.model())
    keys = cluster.store.redis.keys(f"saliq:*{done['id']}")
    assert {cluster.store.redis.ttl(key) for key in keys} == {-1}
    audit = api.post("/v1/audits", json={"model": done["request"]["model"]}).headers["location"]
    named = api.post(f"{audit}/images", data={"name": "patient-7"}, files={"image": toys.photo()})
    api.poll(named.json(), wait=60)
    cluster.store.audits.expire(0)
    assert api.get(audit).json()["images"] == 1
    assert cluster.store.explanations.expire(3600) == 0
    cluster.kill("worker-0")
    cluster.env["SALIQ_RETENTION_DAYS"] = str(1 / 86_400)
    cluster.start("worker-0")
    until(lambda: [path.name for path in cluster.files()] == ["model"])
    assert api.get(done["links"]["self"]).status_code == 404
    until(lambda: api.get(audit).status_code == 404)


def test_an_erased_record_leaves_the_redis_log(cluster):
    def in_the_log():
        with suppress(FileNotFoundError):  # The rewrite replaces the files.
            return any(b"kyphosis" in path.read_bytes() for path in cluster.folder.rglob("*.aof*"))
        return True

    api = cluster.up_with_api_here()
    model = api.model(labels=["nothing", "kyphosis", "other"])
    done = api.explain(model, name="kyphosis.png", metadata={"kyphosis": "kyphosis"})
    cluster.kill("worker-0")  # So that one rewrite follows both erasures.
    api.delete(f"/v1/models/{model}")
    api.delete(done["links"]["self"])
    assert in_the_log()
    cluster.start("worker-0")
    until(lambda: not in_the_log())


def test_oversized_input_is_refused_under_a_memory_cap(cluster):
    api = cluster.up(workers=0)
    cluster.cap_api_memory()
    for image, words in ((toys.bomb(), "megapixels"), (bytes(MAX_IMAGE_BODY_BYTES + 1), "64 MiB")):
        assert_problem(api.submit("mobilenet-v3-small", image), 413, "too-large", words)
    assert api.submit("mobilenet-v3-small").status_code == 202
