"""A service's worker builds an audit's summary once, and again after each change."""

import json
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from threading import Event
from zipfile import ZipFile

import pytest

import saliq
from saliq_schemas.audits import Overview
from saliq_service.api import audit_summaries
from saliq_store.summaries import MOST_ATTEMPTS
from tests.service.audit import pets
from tests.support import toys
from tests.support.endpoints import endpoint
from tests.support.processes import LONG, assert_problem, until

OVERVIEW = Overview(doubtful=0, failed=0, shortcuts=0, accuracy=None)


class Audit:
    """It begins with a dog, and a dog that is taken for a cat."""

    def __init__(self, api, model=None):
        self.api, self.model = api, model or api.model(pets.model(cheats=True), labels=pets.LABELS)
        begun = api.post("/v1/audits", json={"model": self.model, "budget": 100})
        self.id, self.path = begun.json()["id"], begun.headers["Location"]
        self.dog = self.add("dog", pets.picture(1))
        self.marked = self.add("marked", pets.picture(1, marked=True))

    def add(self, name, image, truth="dog"):
        fields = {"name": name, "truth": truth}
        reply = self.api.post(f"{self.path}/images", data=fields, files={"image": image})
        return self.api.poll(reply.json(), wait=60) if reply.is_success else reply

    def get(self, file="", **query):
        return self.api.get(f"{self.path}/{file}".rstrip("/"), params=query)

    def status(self):
        return self.get().json()["status"]


def summaries(folder):
    return set(folder.rglob("summaries/*/gallery.html"))


def test_a_summary_is_built_once_for_all_limits_and_again_after_a_change(api):
    audit, others = Audit(api), summaries(api.data_dir)
    assert (audit.status(), audit.marked["name"]) == ("explained", "marked")
    found = audit.get("findings.json").json()
    assert found["truth"]["accuracy"] == audit.get().json()["overview"]["accuracy"] == 0.5
    (built,) = summaries(api.data_dir) - others
    assert audit.get(found["classes"][0]["mean_map"]).content.startswith(b"\x89PNG")
    assert_problem(audit.get("findings/other.png"), 404, "not-found")
    assert_problem(audit.get("contrast.zip", name="dog"), 404, "not-found")
    with ZipFile(BytesIO(audit.get("summary.zip", max_shortcuts=0).content)) as archive:
        assert archive.read("report.html") == audit.get("report.html", max_shortcuts=0).content
    assert api.post(f"{audit.path}/summary").json()["status"] == "ready"
    audit.add("dog", pets.picture(1))
    assert summaries(api.data_dir) - others == {built}

    assert audit.add("marked", pets.picture(1, marked=True), "cat")["id"] == audit.marked["id"]
    assert (audit.status(), built.exists()) == ("explained", False)
    with saliq.Client(api.url) as client:
        assert client.audits.findings(audit.id).truth.accuracy == 1
    assert_problem(audit.add("wolf", pets.picture(1), "wolf"), 422, "unknown-class", "truth")
    assert api.delete(audit.path).status_code == 204
    assert summaries(api.data_dir) == others


def test_unfinished_images_show_in_the_state_and_keep_the_summary_waiting(api, planted):
    path = api.post("/v1/audits", json={"model": planted} | LONG).headers["Location"]
    api.post(f"{path}/images", data={"name": "a"}, files={"image": toys.photo()})
    api.post(f"{path}/images", data={"name": "b"}, files={"image": b"junk"})
    state = api.get(path).json()
    assert (state["status"], state["unfinished"], state["progress"]) == ("explaining", 1, 0.5)
    assert_problem(api.post(f"{path}/summary"), 409, "conflict", "'a' is still")
    api.delete(path)


def test_an_audit_that_0_1_0_began_shows_its_unfinished_images(cluster):
    api = cluster.up_with_api_here(workers=0)
    id = api.post("/v1/audits", json={"model": "mobilenet-v3-small"}).json()["id"]
    path, image = f"/v1/audits/{id}", {"image": toys.photo()}
    api.post(f"{path}/images", data={"name": "earlier"}, files=image)
    assert cluster.store.redis.delete(f"saliq:audit-explanations:{id}")  # 0.1.0 kept no such set.
    api.post(f"{path}/images", data={"name": "later"}, files=image)
    state = api.get(path).json()
    assert (state["status"], state["unfinished"]) == ("explaining", 2)
    api.delete(f"{path}/images", params={"name": "later"})
    assert_problem(api.get(f"{path}/comparison", params={"against": id}), 409, "conflict")
    assert_problem(api.post(f"{path}/summary"), 409, "conflict", "'earlier' is still queued")


def test_a_request_that_waits_for_a_summary_ends_with_its_key(cluster, monkeypatch):
    monkeypatch.setattr(audit_summaries, "WORKER_WAIT_SECONDS", 600)
    api = cluster.up_with_api_here(workers=0, SALIQ_REQUIRE_KEYS="true")
    api.headers["Authorization"] = f"Bearer {cluster.store.keys.add('leaving')}"
    until(lambda: api.get("/v1/me").is_success)
    path = api.post("/v1/audits", json={"model": "mobilenet-v3-small"}).headers["Location"]
    with ThreadPoolExecutor() as pool:
        held = pool.submit(api.get, f"{path}/findings.json", timeout=30)
        until(lambda: api.get(path).json()["status"] == "summarising")
        cluster.store.keys.revoke("leaving")
        assert_problem(held.result(), 401, "unauthorized", "revoked or rotated")


def test_an_audit_without_images_has_its_files_and_does_not_pass(api, planted):
    path = api.post("/v1/audits", json={"model": planted}).headers["Location"]
    assert "The audit does not pass." in api.get(f"{path}/report.html").text


def test_a_summary_whose_files_are_lost_is_built_again(api):
    audit, others = Audit(api), summaries(api.data_dir)
    report = audit.get("report.html").content
    (built,) = summaries(api.data_dir) - others
    built.unlink()
    assert audit.get("report.html").content == report


@pytest.mark.parametrize("route", ["image", "explanation"])
def test_erasing_an_image_erases_what_the_summary_holds_of_it(api, route):
    audit, others = Audit(api), summaries(api.data_dir)
    assert audit.get("report.html").text.count("data:image/webp") == 3
    assert list(api.data_dir.rglob(f"{audit.marked['id']}/contrast/overlay.png"))
    paths = {
        "image": f"{audit.path}/images?name=marked",
        "explanation": audit.marked["links"]["self"],
    }
    assert api.delete(paths[route]).status_code == 204
    assert summaries(api.data_dir) == others
    assert not list(api.data_dir.rglob(audit.marked["id"]))
    assert audit.get("report.html").text.count("data:image/webp") == 1


def test_without_its_model_an_audit_keeps_its_files_and_says_what_is_missing(api):
    audit = Audit(api)
    api.delete(f"/v1/models/{audit.model}")
    found = audit.get("findings.json").json()
    assert "was deleted" in found["search"]["note"]
    assert "was deleted" in found["truth"]["errors"][0]["note"]
    assert audit.get().json()["overview"]["shortcuts"] is None
    assert [json.loads(row)["error"] for row in audit.get("summary.jsonl").iter_lines()] == [
        None
    ] * 2


def test_a_summary_outlives_a_killed_worker_and_a_model_that_was_away(cluster):
    api = cluster.up_with_api_here(SALIQ_MAX_RETRY_WAIT=0.01)
    called, released = Event(), Event()

    def hang(_):
        called.set()
        released.wait(60)

    with endpoint(toys.predictor(pets.model(cheats=True))) as server:
        spec = {"preprocess": "unit", "size": [24, 24], "layout": "nchw", "labels": pets.LABELS}
        audit, sound = Audit(api, api.remote(server.url + "/invocations", **spec)), server.fault
        server.fault = lambda _: (500, {})
        assert audit.get("findings.json").json()["truth"]["errors"][0]["contrast"] is None

        server.fault = hang
        assert api.post(f"{audit.path}/summary").json()["status"] == "summarising"
        assert called.wait(60)
        cluster.kill("worker-0")
        server.fault = sound
        released.set()
        cluster.start("worker-1")
        until(lambda: audit.status() == "ready")
    assert audit.get("findings.json").json()["truth"]["errors"][0]["contrast"] == "contrasts/marked"
    assert len(summaries(cluster.folder)) == 1
    assert cluster.store.installation.unowned() == []


def test_a_build_that_was_overtaken_publishes_nothing(store, tmp_path):
    store.summaries.ask("a")
    lapsed, present = store.summaries.begin(0), store.summaries.begin(60)
    assert (store.summaries.begin(60), store.summaries.renew(lapsed, 60)) == (None, False)
    store.summaries.publish(lapsed, {"gallery.html": b""}, OVERVIEW, whole=True)
    store.summaries.discard(*present)
    store.summaries.publish(present, {"gallery.html": b""}, OVERVIEW, whole=True)
    assert (summaries(tmp_path), store.summaries.state("a")) == (set(), None)


def test_a_summary_that_keeps_killing_workers_fails(store):
    store.summaries.ask("a")
    assert all(store.summaries.begin(0) for _ in range(MOST_ATTEMPTS))
    assert store.summaries.begin(0) is None
    assert "workers died" in store.summaries.state("a").error.detail
