"""The job life cycle as a state machine, against a plain model of it."""

from dataclasses import dataclass
from itertools import count

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import Explanation, ExplanationRequest, Result
from saliq_schemas.filters import Filters
from saliq_schemas.previews import PreviewGrid
from saliq_store.entries import Entry, Lease, preview_key
from tests.support.leases import claim

RESULT = Result(
    **dict.fromkeys(["contrast", "top", "r_squared", "penalty", "device"]),
    **dict.fromkeys(["map_kind", "picture_kind"], "signed"),
    target={"index": 0, "label": None, "probability": 1},
    region={"x": 0, "y": 0, "width": 1, "height": 1},
    flat=False,
    notes=[],
    model_calls=1,
    timings={},
)
GRID = PreviewGrid(model_calls=1, kind="signed", region=RESULT.region, image_size=(1, 1), map=[[1]])
ACTS = ["start", "save", "preview", "hand back", "die", "succeed", "fail"]
DEATHS = 2
PICK = st.integers(0, 99)


@dataclass
class Expected:
    id: str
    priority: str
    number: int
    status: str = "queued"
    lease: Lease | None = None
    deaths: int = 0


class Lifecycle(RuleBasedStateMachine):
    def __init__(self, store):
        super().__init__()
        store.redis.flushall()
        self.store, self.jobs, self.leases, self.calls = store, {}, [], count(1)

    def waiting(self):
        free = [job for job in self.jobs.values() if job.status == "queued" and not job.lease]
        return sorted(free, key=lambda job: job.priority == "batch")

    @rule(priority=st.sampled_from(["interactive", "batch"]))
    def submit(self, priority):
        request = ExplanationRequest(model="m", priority=priority, webhook="http://hooks.invalid/")
        entry = Entry(Explanation(request=request), owner="key")
        self.store.explanations.submit(entry, {"image": b"image"})
        self.jobs[entry.id] = Expected(entry.id, priority, next(self.calls))

    @rule()
    def claim(self):
        lease, waiting = claim(self.store, str(next(self.calls))), self.waiting()
        assert (lease and lease.id) == (waiting[0].id if waiting else None)
        if lease:
            waiting[0].lease = lease
            self.leases.append(lease)

    @precondition(lambda self: self.leases)
    @rule(pick=PICK, act=st.sampled_from(ACTS))
    def act_under_a_lease_that_may_be_over(self, pick, act):
        store, lease = self.store, self.leases[-1 - pick % len(self.leases)]
        job = self.jobs.get(lease.id)
        held = job is not None and job.lease == lease
        if act == "die":
            for each in store.backlog.holdings():
                if each.lease == lease:
                    store.queue.forget(each.worker)
            store.lifecycle.recover()
        elif act == "preview":
            grid = GRID.model_copy(update={"model_calls": next(self.calls)})
            store.previews.publish(lease, grid)
            stored = store.redis.hget(preview_key(lease.id), "grid")
            assert (stored == grid.model_dump_json().encode()) == held
        else:
            done = {
                "start": lambda: store.lifecycle.start(lease),
                "save": lambda: store.journals.save(lease, {"0": b"scores"}),
                "hand back": lambda: store.lifecycle.hand_back(lease),
                "succeed": lambda: store.lifecycle.succeed(lease, RESULT, {"map.npy": b"map"}),
                "fail": lambda: store.lifecycle.fail(lease, SaliqError(Cause.MODEL_FAILED, "no")),
            }[act]()
            assert bool(done) == held
        if held and act not in ("save", "preview"):
            job.deaths += act == "die"
            ends = {"start": "running", "succeed": "succeeded", "fail": "failed"}
            job.status = ends.get(act, "failed" if job.deaths == DEATHS else "queued")
            job.lease = lease if act == "start" else None
            if job.status == "queued":  # It goes to the front of its line.
                self.jobs = {job.id: job} | self.jobs

    @precondition(lambda self: self.jobs)
    @rule(pick=PICK, erase=st.booleans())
    def stop(self, pick, erase):
        job = list(self.jobs.values())[pick % len(self.jobs)]
        if erase:
            self.store.explanations.erase(self.jobs.pop(job.id).id)
        elif self.store.lifecycle.cancel(job.id):
            assert job.status in ("queued", "running")
            job.status, job.lease = "canceled", None

    @rule()
    def lose_the_queues_jobs(self):
        for line in self.store.backlog.waiting():
            self.store.queue.named(line.name).empty()
        self.store.lifecycle.adopt_strays()
        self.jobs = dict(sorted(self.jobs.items(), key=lambda item: item[1].number))

    @invariant()
    def every_job_is_waiting_or_leased_or_ended_with_its_webhook_due(self):
        store, jobs = self.store, self.jobs.values()
        stored, _ = store.listing.page("key", Filters(), 500)
        assert {e.id: e.status for e in stored} == {job.id: job.status for job in jobs}
        assert store.backlog.depth() == len(self.waiting())
        assert {h.lease for h in store.backlog.holdings()} == {j.lease for j in jobs if j.lease}
        ended = [explanation for explanation in stored if explanation.ended]
        assert store.explanations.outbox.count() == len(ended)
        assert store.backlog.unfinished("key") == len(stored) - len(ended)
        for each in ended:
            assert (bool(each.result), bool(each.error)) == (
                each.status == "succeeded",
                each.status == "failed",
            )
            assert not store.journals.load(each.id)
            assert not store.redis.exists(preview_key(each.id))

    def teardown(self):
        for explanation_id in self.jobs:
            self.store.explanations.erase(explanation_id)
        assert set(self.store.redis.keys("saliq:*")) <= {b"saliq:tallies", b"saliq:erased"}


def test_the_life_cycle(store, tmp_path, monkeypatch):
    monkeypatch.setattr("saliq_store.lifecycle.MOST_DEATHS", DEATHS)
    run_state_machine_as_test(lambda: Lifecycle(store), settings=settings(stateful_step_count=40))
    assert not [path for path in (tmp_path / "blobs").rglob("*") if path.is_file()]
