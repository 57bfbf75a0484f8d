import pytest

from saliq_schemas.errors import SaliqError
from saliq_schemas.explanations import Explanation, ExplanationRequest
from saliq_store.entries import Entry, folder
from saliq_store.lifecycle import MOST_DEATHS
from saliq_store.orphans import ORPHANS
from tests.support.leases import claim


@pytest.fixture
def submit(store):
    def submit():
        entry = Entry(Explanation(request=ExplanationRequest(model="m")))
        return store.explanations.submit(entry, {"image": b"image"})

    return submit


def files(tmp_path):
    return [path for path in (tmp_path / "blobs").rglob("*") if path.is_file()]


def test_the_server_keeps_every_write_and_opens_no_port(store):
    config = store.redis.config_get("*")
    wanted = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
    assert {name: config[name] for name in wanted} == wanted
    assert config["port"] == "0"


def test_a_job_is_json_names_its_explanation_and_has_no_time_limit(store, submit):
    explanation = submit()
    (job,) = store.queue.named("saliq-batch").jobs
    assert job.data.startswith(b'["saliq_workers.jobs.explain"')
    assert explanation.id in job.id
    assert explanation.id in job.description
    assert job.timeout == -1


def test_explanations_that_lose_workers_together_share_the_blame(store, submit):
    together = [submit() for _ in range(4)]
    for _ in range(MOST_DEATHS):
        assert all(claim(store) for _ in together)
        store.queue.forget("worker")
        store.lifecycle.recover()
    entries = [store.explanations.find(each.id) for each in together]
    assert {(e.explanation.status, e.deaths) for e in entries} == {("queued", MOST_DEATHS / 4)}


def test_results_that_arrive_during_an_erasure_are_not_kept(store, submit, tmp_path):
    explanation = submit()

    class Overtaken(dict):
        def items(self):
            store.explanations.erase(explanation.id)
            return super().items()

    assert store.lifecycle.succeed(claim(store), None, Overtaken(late=b"x")) is None
    assert not files(tmp_path)
    assert store.redis.keys("saliq:*") == [b"saliq:erased"]


def test_files_that_a_killed_process_never_recorded_are_swept_up(
    store, submit, tmp_path, monkeypatch
):
    monkeypatch.setattr("saliq_store.orphans.DRAFT_SECONDS", -1)
    kept = submit()
    with store.orphans.draft(folder("lost")):
        store.blobs.put(folder("lost"), {"image": b"private"})
    store.orphans.sweep()
    assert [path.parent.name for path in files(tmp_path)] == [kept.id]


def test_a_blob_that_would_eat_the_reserve_is_refused(store, submit, tmp_path):
    store.blobs._reserve = 2**62
    with pytest.raises(SaliqError, match="disk is full"):
        submit()
    assert not store.redis.keys("*")


def test_lost_workers_fail_an_explanation_only_while_it_gets_no_further(store, submit):
    submit()
    statuses = []
    for progress in [0.2, 0.2, 0.2, 0.4, 0.4, 0.41, 0.42, 0.43]:
        store.lifecycle.advance(lease := claim(store), progress)
        statuses.append(store.lifecycle.hand_back(lease, blame=1).explanation.status)
    assert statuses == ["queued"] * 7 + ["failed"]


def test_a_sweep_does_not_leave_a_folder_to_another_that_is_still_at_it(store, monkeypatch):
    """An erasure sweeps before it answers, and a worker's own sweep may have begun just before."""
    store.blobs.put("summaries/old", {"gallery.html": b"a picture"})
    store.redis.zadd(ORPHANS, {"summaries/old": 0})
    with monkeypatch.context() as stalled:
        stalled.setattr(store.orphans, "clear", lambda folder: None)
        store.orphans.sweep()
    store.orphans.sweep()
    with pytest.raises(SaliqError):
        store.blobs.get("summaries/old/gallery.html")
