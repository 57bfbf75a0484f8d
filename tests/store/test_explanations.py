import pytest

from schemas.errors import Cause, SaliqError
from schemas.explanations import Explanation, ExplanationRequest


@pytest.fixture
def submit(store):
    def submit():
        explanation = Explanation(request=ExplanationRequest(model="m"))
        store.explanations.submit(explanation, b"image", "revision")
        return explanation

    return submit


def test_the_server_keeps_every_write_and_opens_no_port(store):
    config = store.redis.config_get("*")
    wanted = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
    assert {name: config[name] for name in wanted} == wanted
    assert config["port"] == "0"


def test_a_job_is_json_and_has_no_time_limit(store, submit):
    explanation = submit()
    (job,) = store.queue.rq.jobs
    assert job.data.startswith(b'["workers.jobs.run_explanation"')
    assert (job.args[0], job.timeout) == (explanation.id, -1)


def test_an_ended_explanation_never_changes(store, submit):
    explanations, key = store.explanations, submit().id
    explanations.advance(key, 0.5, b"state")
    canceled = explanations.cancel(key)
    assert explanations.start(key) is None
    assert explanations.advance(key, 0.9, b"state") is None
    assert explanations.hand_back(key, "revision") is None
    assert explanations.fail(key, SaliqError(Cause.MODEL_FAILED, "late")) is None
    assert explanations.get(key) == canceled
    assert (explanations.checkpoint(key), len(store.queue.rq)) == (None, 1)


def test_results_that_arrive_after_an_erasure_are_not_kept(store, submit, tmp_path):
    explanation = submit()
    store.explanations.erase(explanation)
    assert store.explanations.succeed(explanation.id, None, {"map.npy": b"late"}) is None
    assert not [path for path in (tmp_path / "blobs").rglob("*") if path.is_file()]
    assert not store.redis.keys("saliq:*")


def test_pages_are_stable_while_entries_come_and_go(store, submit):
    old = [submit() for _ in range(5)]
    first, position = store.explanations.page(2, None)
    submit()
    store.explanations.erase(first[-1])
    rest, end = store.explanations.page(3, position)
    assert (first + rest, end) == (old[::-1], None)
