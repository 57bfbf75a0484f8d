"""`saliq.Client`, against a real service."""

import json
import os
import pickle
import signal
import subprocess
import sys
import traceback
from email.utils import formatdate
from time import monotonic, time
from uuid import uuid4

import numpy as np
import pytest

import saliq
from tests.library.api.relay import LOSE_REPLY, relay_to
from tests.support import toys
from tests.support.endpoints import V2, endpoint
from tests.support.hub import LABELS, save_model
from tests.support.processes import LONG, free_port

ONNX = toys.conv_onnx()
PREDICT = toys.predictor(ONNX)
LEVELS = toys.photo_levels()
QUICK = {"budget": 200}


@pytest.fixture
def client(api):
    with saliq.Client(api.url) as client:
        yield client


@pytest.fixture
def relay(api):
    with relay_to(api.url) as relay, saliq.Client(relay.url) as relay.client:
        yield relay


@pytest.fixture
def own_model(api):
    """No other test's explanations have this model."""
    return api.model()


@pytest.fixture
def onnx_file(tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(ONNX)
    return path


def made_with(client, model):
    return [each for each in client.list() if each.request.model == model]


def test_a_function_an_onnx_file_and_the_client_give_one_map(client, uploaded, onnx_file):
    function = saliq.Model(lambda images: PREDICT(images.transpose(0, 3, 1, 2)), size=(24, 24))
    fields = {"budget": np.int64(400), "target": 3, "seed": 5, "options": {"grid": (6, 6)}}
    served = client.explain(LEVELS / 255, model=uploaded[0], **fields)
    here = saliq.explain(LEVELS, onnx_file, preprocess="unit", **fields)
    assert type(served) is saliq.Explanation
    assert np.ptp(served.map) > 0
    np.testing.assert_array_equal(served.map, here.map)
    np.testing.assert_array_equal(served.arrays["leg"], here.arrays["leg"])
    np.testing.assert_allclose(served.map, saliq.explain(LEVELS, function, **fields).map, atol=1e-4)


def test_pictures_and_the_services_record_are_fetched_only_to_be_saved(
    api, relay, planted, tmp_path
):
    with relay.client as client:
        done = client.explain(LEVELS, planted, **QUICK)
    assert done.overlay().size == (24, 24)
    assert [each.path.rpartition("/")[2] for each in relay.seen[-2:]] == ["map.npy", "arrays.npz"]
    assert not any(each.path.endswith((".png", "record")) for each in relay.seen)
    checked = saliq.verify(done.save(tmp_path), api.get("/v1/signing-key").content, image=LEVELS)
    assert checked.statement.predicate["id"] == done.id
    assert {"image", "map.npy", "overlay.png"} < set(checked.files)


def test_a_finished_explanation_is_got_again_by_its_id(client, planted, tmp_path):
    queued = client.submit(LEVELS, planted, **QUICK)
    first, again = client.explain(LEVELS, planted, **QUICK), client.wait(queued)
    np.testing.assert_array_equal(again.map, first.map)
    np.testing.assert_array_equal(client.get(queued.id).overlay(), first.overlay())
    saved = [{p.name for p in each.save(tmp_path / each.id).iterdir()} for each in (first, again)]
    assert saved[0] == saved[1]
    client.erase(again)
    for id in (queued.id, "", "..", f"{first.id}/record", f"{first.id}?"):
        with pytest.raises(saliq.NotFound):
            client.get(id)


def test_a_wait_shows_progress_and_ends_in_time(client, planted):
    queued, shares = client.submit(LEVELS, planted, **LONG), []
    start = monotonic()
    with pytest.raises(saliq.TimedOut, match=queued.id):
        client.wait(queued.id, timeout=0.3, progress=shares.append)
    assert 0.3 <= monotonic() - start < 3
    assert 0 < len(shares) < 6
    with pytest.raises(saliq.Conflict, match=r"queued|running"):
        client.get(queued)
    assert client.cancel(queued).status == client.status(queued).status == "canceled"
    with pytest.raises(saliq.Conflict, match="canceled"):
        client.wait(queued)


def test_the_lists_go_through_every_page(client, own_model, monkeypatch, api):
    monkeypatch.setattr("saliq.client.client.PAGE", 2)
    ids = [client.submit(LEVELS, own_model, **QUICK).id for _ in range(5)]
    assert [each.id for each in made_with(client, own_model)] == ids[::-1]
    audits = [api.post("/v1/audits", json={"model": own_model}).json()["id"] for _ in range(101)]
    listed = [each.id for each in client.audits.list() if each.request.model == own_model]
    assert sorted(listed) == sorted(audits)
    for id in audits:
        client.audits.erase(id)


def test_lost_replies_and_refusals_make_one_explanation(relay, own_model):
    relay.faults += [LOSE_REPLY, (503,), LOSE_REPLY, None, LOSE_REPLY]
    done = relay.client.explain(LEVELS, own_model, **QUICK)
    keys = [each.headers["Idempotency-Key"] for each in relay.seen if each.method == "POST"]
    assert (len(keys), len(set(keys))) == (4, 1)
    assert [each.id for each in made_with(relay.client, own_model)] == [done.id]
    assert relay.client.explain(LEVELS, own_model, **QUICK).id != done.id
    assert relay.client.submit(LEVELS, own_model, idempotency_key=keys[0], **QUICK).id == done.id


def test_retry_after_is_honoured_within_a_bounded_time(relay, planted):
    relay.faults.append((429, {"Retry-After": "1"}))
    relay.client.submit(LEVELS, planted, **QUICK)
    assert relay.seen[1].time - relay.seen[0].time >= 1
    relay.faults.append((503, {"Retry-After": formatdate(time() + 600, usegmt=True)}))
    with pytest.raises(saliq.Unavailable, match="503"):
        relay.client.submit(LEVELS, planted, **QUICK)
    assert len(relay.seen) == 3
    relay.faults += [(503,)] * 20
    with saliq.Client(relay.url, retry_seconds=0.5) as hasty, pytest.raises(saliq.Unavailable):
        hasty.models.list()
    assert 2 <= len(relay.seen) - 3 <= 4


@pytest.mark.parametrize("fault", [LOSE_REPLY, (503,)])
def test_what_may_have_been_carried_out_is_not_sent_again(relay, onnx_file, own_model, fault):
    client = relay.client
    for call in (
        lambda: client.models.add(uuid4().hex, onnx_file, preprocess="unit"),
        lambda: client.models.delete(own_model),
    ):
        relay.seen.clear()
        relay.faults.append(fault)
        with pytest.raises(saliq.Unavailable, match="may have been carried out"):
            call()
        assert len(relay.seen) == 1


def test_an_upload_that_was_turned_away_is_sent_again_whole(relay, onnx_file, uploaded):
    relay.faults.append((429,))
    added = relay.client.models.add(uuid4().hex, onnx_file, preprocess="unit")
    assert added.sha256 == relay.client.models.get(uploaded[0]).sha256


def test_a_wrong_address_fails_at_once(api, relay):
    relay.faults += [(200, {}, b"<html>"), (301, {"Location": api.url})]
    for url, words in (
        (f"http://127.0.0.1:{free_port()}", "Cannot reach saliq at"),
        (f"{api.url}/v1", "without /v1"),
        (relay.url, "cannot read"),
        (relay.url, "a redirect"),
    ):
        start = monotonic()
        with saliq.Client(url) as client, pytest.raises(saliq.Unavailable, match=words):
            client.models.list()
        assert monotonic() - start < 3
    with pytest.raises(saliq.InvalidRequest, match="http or https"):
        saliq.Client("127.0.0.1:8000")


@pytest.mark.parametrize("moment", ["before the first reply", "while waiting"])
def test_ctrl_c_cancels_the_explanation(relay, own_model, moment):
    def ctrl_c(*_):
        os.kill(os.getpid(), signal.SIGINT)

    relay.faults += [ctrl_c] if moment == "before the first reply" else [None, ctrl_c]
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            relay.client.explain(LEVELS, own_model, **LONG)
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert [each.status for each in made_with(relay.client, own_model)] == ["canceled"]


def test_credentials_are_sent_but_never_shown(relay, planted, monkeypatch):
    secret = uuid4().hex
    done = relay.client.explain(LEVELS, planted, **QUICK)
    monkeypatch.setenv("SALIQ_API_KEY", f" {secret}\n")
    echo = {"type": "urn:saliq:problem:forbidden", "title": "", "detail": f"Not {secret}."}
    dead = f"http://me:{secret}@127.0.0.1:{free_port()}"
    for url, key, fault, kind in (
        (relay.url, None, None, saliq.Unauthorized),
        (relay.url, None, (403, {}, json.dumps(echo).encode()), saliq.Unauthorized),
        (relay.url, f"{secret}\né", None, saliq.InvalidRequest),
        (dead, None, None, saliq.Unavailable),
    ):
        relay.faults[:] = [fault]
        with pytest.raises(kind) as caught, saliq.Client(url, key) as client:
            client.get(done)
        assert secret not in "".join(traceback.format_exception(caught.value)) + repr(client)
        assert secret.encode() not in pickle.dumps((client, caught.value))
    assert relay.seen[-1].headers["Authorization"] == f"Bearer {secret}"


def test_models_are_added_from_a_folder_and_a_url_and_a_url_is_explained(client, tmp_path):
    save_model(tmp_path / "export")
    added = client.models.add(id := uuid4().hex, tmp_path / "export")
    assert (added.spec.labels, client.models.get(id)) == (list(LABELS), added)
    assert id in {each.id for each in client.models.list()}
    with pytest.raises(saliq.Conflict):
        client.models.add(id, tmp_path / "export")
    client.models.delete(id)
    spec = {"preprocess": "unit", "size": (24, 24), "layout": "nchw"}
    with endpoint(PREDICT) as server, relay_to(server.url) as tap:
        url, headers = tap.url + V2, {"X-Token": "hunter22"}
        assert client.models.add(id, url, spec, headers=headers).source == "url"
        served = client.explain(LEVELS, url, spec, headers=headers, **QUICK)
        assert {each.headers["X-Token"] for each in tap.seen} == {"hunter22"}
        np.testing.assert_array_equal(served.map, saliq.explain(LEVELS, url, spec, **QUICK).map)
    assert b"hunter22" not in pickle.dumps(served)


@pytest.mark.parametrize(
    ("image", "fields", "kind", "cause"),
    [
        (b"junk", {}, saliq.InvalidRequest, "invalid-image"),
        (LEVELS, {"model": "nope"}, saliq.NotFound, "unknown-model"),
        (LEVELS, {"budget": 2}, saliq.InvalidRequest, "budget-too-small"),
        (LEVELS, {"buget": 200}, saliq.InvalidRequest, "invalid-request"),
        (LEVELS, {"target": "unicorn"}, saliq.InvalidRequest, "unknown-class"),
    ],
)
def test_a_mistake_raises_one_type_here_and_through_a_service(
    client, uploaded, onnx_file, image, fields, kind, cause
):
    with pytest.raises(kind) as served:
        client.explain(image, **{"model": uploaded[0]} | fields)
    with pytest.raises(kind) as here:
        saliq.explain(image, **{"model": onnx_file, "preprocess": "unit"} | fields)
    assert served.value.cause == here.value.cause == cause


def test_a_failing_endpoint_raises_one_type_here_and_through_a_service(client):
    spec = {"preprocess": "unit", "size": (24, 24), "layout": "nchw"}
    with endpoint(PREDICT) as server, relay_to(server.url) as refusing:
        refusing.faults += [(401,)] * 100
        for explain in (saliq.explain, client.explain):
            with pytest.raises(saliq.ModelFailed, match="401"):
                explain(LEVELS, refusing.url + V2, spec)


def test_a_service_takes_neither_a_function_nor_a_spec_for_its_model(client, planted):
    with pytest.raises(saliq.InvalidRequest, match=r"use saliq\.explain"):
        client.explain(LEVELS, PREDICT)
    with pytest.raises(saliq.InvalidRequest, match="preprocess: a service's model"):
        client.explain(LEVELS, planted, preprocess="unit")


def test_the_client_loads_nothing_of_the_service(api, onnx_file, tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/a.png").write_bytes(toys.photo())
    program = f"""
import sys, saliq
with saliq.Client({api.url!r}) as client:
    model = client.models.add({uuid4().hex!r}, "model.onnx", preprocess="unit").id
    client.explain("photos/a.png", model, budget=200).save("out")
    client.audit("photos", model, budget=200)
print(sorted({{"fastapi", "redis", "onnxruntime", "httpx2"}} & sys.modules.keys()))"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert done.stdout.strip() == b"['httpx2']", done.stderr
