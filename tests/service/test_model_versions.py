"""An id has numbered versions, and each explanation says which one ran."""

from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from io import BytesIO
from uuid import uuid4
from zipfile import ZipFile

import pytest

import saliq
from saliq.models.builtin.catalogue import built_in_models
from saliq.records import signing
from saliq_schemas.records import BUNDLED_MODEL
from tests.support import threads, toys
from tests.support.cluster import Cluster
from tests.support.processes import assert_problem, until

FIRST, SECOND = (toys.linear_onnx(sign * toys.planted_weights()) for sign in (1, -1))


def put(api, id, onnx, **fields):
    fields = {"spec": '{"preprocess": "unit"}'} | fields
    return api.put(f"/v1/models/{id}", data=fields, files={"file": onnx})


def what_ran(api, explanation):
    """Return the version that the reply and the record name, and the graph that the map shows."""
    signed = signing.read(api.get(explanation["links"]["record"]).content).predicate["model"]
    assert explanation["model_version"] == signed["version"]
    assert explanation["model"] == f"{signed['id']}@{signed['version']}"
    graph = FIRST if api.array(explanation)[toys.PLANTED].mean() > 0 else SECOND
    assert signed["sha256"] == sha256(graph).hexdigest()
    return signed["version"], graph


def run(api, model):
    return what_ran(api, api.explain(model, target=1, budget=200))


def test_a_bare_id_is_the_newest_and_no_number_is_used_twice(api):
    id = api.model(FIRST)
    reply = put(api, id, SECOND)
    assert (reply.status_code, reply.headers["location"]) == (201, f"/v1/models/{id}@2")
    assert api.get(reply.headers["location"]).json() == api.get(f"/v1/models/{id}").json()
    assert [run(api, name) for name in (id, f"{id}@1")] == [(2, SECOND), (1, FIRST)]
    (old,) = api.get(f"/v1/explanations?model={id}@1").json()["items"]
    bundle = ZipFile(BytesIO(api.get(old["links"]["bundle"], params={"model": True}).content))
    assert bundle.read(BUNDLED_MODEL) == FIRST
    assert api.delete(f"/v1/models/{id}@2").status_code == 204
    assert run(api, id) == (1, FIRST)
    assert_problem(api.submit(f"{id}@2"), 422, "unknown-model", "are 1.")
    assert put(api, id, SECOND).json()["version"] == 3
    folders = [api.get(f"/v1/models/{id}@{n}").json()["revision"] for n in (1, 3)]
    assert api.delete(f"/v1/models/{id}").status_code == 204
    assert not any((api.data_dir / "blobs" / "models" / each).exists() for each in folders)
    assert_problem(api.get(f"/v1/models/{id}@1"), 404, "not-found")
    assert run(api, api.model(FIRST, id=id)) == (4, FIRST)
    listed = api.get(f"/v1/explanations?model={id}").json()["items"]
    assert [each["model_version"] for each in listed] == [4, 1, 1, 2]


def test_a_refused_version_changes_nothing(api):
    id = api.model(FIRST)
    assert_problem(put(api, id, b"junk"), 422, "invalid-model")
    assert_problem(put(api, id, SECOND, spec="{}"), 422, "invalid-model", "preprocess")
    assert_problem(api.put(f"/v1/models/{id}", json={"id": "other"}), 422, "invalid-request", "id")
    assert_problem(put(api, f"{id}@2", SECOND), 422, "invalid-request", "id")
    assert_problem(put(api, "resnet-18", SECOND), 409, "conflict", "built in")
    assert [each["version"] for each in api.get(f"/v1/models/{id}/versions").json()["items"]] == [1]
    found = [api.get(f"/v1/models/resnet-18@{n}").status_code for n in (0, 1, 2, "x")]
    assert found == [404, 200, 404, 404]


def test_queued_work_and_an_audit_keep_their_version(tmp_path):
    with Cluster(tmp_path) as cluster:
        api = cluster.up_with_api_here(SALIQ_AT_ONCE=1)
        id = api.model(FIRST)
        assert api.get(f"/v1/models/{id}").json().items() >= {"name": id, "ready": True}.items()
        blocker = api.under_way(id)
        queued = api.submit(id, target=1, budget=200, priority="batch").json()
        audit = api.post("/v1/audits", json={"model": id, "target": 1, "budget": 200}).json()
        assert put(api, id, SECOND).status_code == 201
        assert api.poll(queued)["status"] == "queued"
        path = f"/v1/audits/{audit['id']}/images"
        audited = api.post(path, data={"name": "a"}, files={"image": toys.photo()}).json()
        api.post(blocker["links"]["cancel"])
        for each in queued, audited:
            assert what_ran(api, api.poll(each, wait=60)) == (1, FIRST)
        assert not cluster.store.installation.unowned()
        cluster.parts["worker-0"].terminate()
        until(lambda: not api.get(f"/v1/models/{id}").json()["ready"])


def test_versions_that_arrive_at_once_each_get_a_number(store):
    def add(revision):
        model = built_in_models()["resnet-18"].model_copy(update={"id": "m", "revision": revision})
        return store.models.add(model, new_version=True).version

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(add, "abcdef")) == [1, 2, 3, 4, 5, 6]
    add("a")  # As when only the reply to the first try was lost.
    assert [each.version for each in store.models.versions("m")] == [6, 5, 4, 3, 2, 1]


def test_the_client_and_the_command_manage_versions(api, tmp_path):
    def models(*arguments):
        return threads.saliq("models", *arguments, "--server", api.url)

    id, path = uuid4().hex, tmp_path / "m.onnx"
    path.write_bytes(FIRST)
    with saliq.Client(api.url) as client:
        assert client.models.add_version(id, path, preprocess="unit").version == 1
        assert "add a new version" in models("add", id, path, "--preprocess", "unit").stderr
        assert models("add", id, path, "--preprocess", "unit", "--new-version").returncode == 0
        assert f"{id}\tupload\t2\n" in models("list").stdout
        assert models("versions", id).stdout.split()[::4] == [f"{id}@2", f"{id}@1"]
        assert client.explain(toys.photo(), f"{id}@1", budget=100).model_version == 1
        assert models("delete", f"{id}@1").returncode == 0
        assert [each.version for each in client.models.versions(id)] == [2]
        with pytest.raises(saliq.NotFound):
            client.models.get(f"{id}@1")
