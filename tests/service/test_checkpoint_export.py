"""A service exports a checkpoint of transformers or timm when it is registered."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import psutil
import pytest

import saliq as library
from tests.service.test_records import fetch, verify
from tests.support import toys
from tests.support.checkpoints import LABELS, PHOTO, save_timm, save_transformers
from tests.support.hub import COMMIT, hub
from tests.support.processes import assert_problem, gate, saliq, serving

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not find_spec("torch"), reason="needs torch")]

IMAGE = toys.encode(PHOTO)


@pytest.fixture(scope="module")
def vit(tmp_path_factory):
    return save_transformers(tmp_path_factory.mktemp("vit"))


@pytest.fixture(scope="module")
def service(vit, tmp_path_factory):
    with hub(vit) as url, serving(tmp_path_factory.mktemp("data"), env={"HF_ENDPOINT": url}) as api:
        yield api


def assert_the_librarys_map(api, done, folder):
    expected = library.explain(IMAGE, folder, target="lamp", budget=300).map
    np.testing.assert_allclose(api.array(done), expected, atol=2e-3 * np.abs(expected).max())


def test_a_repository_is_exported_once_and_then_needs_no_torch(service, vit, tmp_path):
    reply = service.post("/v1/models", json={"id": "vit", "hub": "team/toy"})
    assert reply.status_code == 201, reply.text
    model = reply.json()
    assert (model["hub"], model["spec"]["labels"]) == (f"team/toy@{COMMIT}", LABELS)
    assert model["spec"]["fixed_batch"] is None
    done = service.explain("vit", IMAGE, target="lamp", budget=300, sanity_check=True)
    assert_the_librarys_map(service, done, vit)
    assert "differs by 0;" in verify(*fetch(service, done, tmp_path, "?model=true"), "--replay")
    for process in psutil.Process(service.process.pid).children(recursive=True):
        assert "libtorch" not in Path(f"/proc/{process.pid}/maps").read_text()


def test_a_folder_is_uploaded_and_exported(service, tmp_path):
    added = saliq("models", "add", "timm", save_timm(tmp_path), "--server", service.url)
    assert added.returncode == 0, added.stderr
    done = service.explain("timm", IMAGE, target="lamp", budget=300)
    assert_the_librarys_map(service, done, tmp_path)


def test_a_refusal_in_the_export_reaches_the_user(service):
    reply = service.post(
        "/v1/models", json={"id": "m", "hub": "team/toy", "spec": {"size": [9, 9]}}
    )
    assert_problem(reply, 422, "invalid-model", "fails on a test image")


def test_the_export_counts_against_the_workers_memory(vit, tmp_path):
    with (
        hub(vit) as url,
        serving(tmp_path, env={"HF_ENDPOINT": url, "SALIQ_MEMORY_MB": "400"}) as api,
    ):
        reply = api.post("/v1/models", json={"id": "vit", "hub": "team/toy"})
        assert "SALIQ_MEMORY_MB" in reply.json()["detail"]
        assert api.explain(api.model(), budget=300)["status"] == "succeeded"


def test_a_gate_takes_a_checkpoint(service, vit, tmp_path):
    with gate(tmp_path, "--model", vit) as client:
        done = service.explain(service.remote(client.url, **client.spec), IMAGE, budget=300)
    assert done["result"]["target"]["label"] == library.explain(IMAGE, vit).target.label
