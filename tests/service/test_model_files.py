"""Models of several files: uploaded, in a folder, and on the hub."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from uuid import uuid4

import numpy as np
import onnx
import pytest

from tests.service.test_records import fetch, verify
from tests.support import toys
from tests.support.hub import COMMIT, LABELS, hub, save_model
from tests.support.processes import assert_problem, saliq
from tests.support.threads import serving

HAS_TORCH = find_spec("torch") is not None


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def clean(api):
    """The same model as one file, with its spec stated."""
    return api.array(api.explain(api.model(preprocess="signed"), target=1))


def upload(api, folder, *names, **fields):
    files = [("file", (name.split("/")[-1], (folder / name).read_bytes())) for name in names]
    return api.post("/v1/models", data={"id": uuid4().hex} | fields, files=files)


def test_an_upload_with_its_weights_and_configs_is_explained_checked_and_replayed(
    api, folder, clean, tmp_path
):
    names = "config.json", "onnx/model.data", "onnx/model.onnx", "preprocessor_config.json"
    model = upload(api, folder, *names).json()
    assert (model["spec"]["labels"], model["data_files"]) == (LABELS, ["model.data"])
    done = api.explain(model["id"], target="LAMP", sanity_check=True)
    np.testing.assert_array_equal(api.array(done), clean)
    assert done["result"]["sanity"]["verdict"] == "passed"
    assert "differs by 0;" in verify(*fetch(api, done, tmp_path, "?model=true"), "--replay")
    arguments = *fetch(api, done, tmp_path), "--model"
    assert "model.onnx." in verify(*arguments, folder)
    (tmp_path / "model/model.data").write_bytes(bytes((folder / names[1]).stat().st_size))
    assert "not the record's model" in verify(*arguments, tmp_path / "model")


def test_missing_and_misnamed_files_are_named(api, folder):
    assert_problem(upload(api, folder, "onnx/model.onnx"), 422, "invalid-model", "['model.data']")
    no_graph = upload(api, folder, "config.json", "onnx/model.data")
    assert_problem(no_graph, 422, "invalid-model", "no .onnx file")
    files = [("file", ("m.onnx", b"x")), ("file", ("../out", b"x"))]
    assert_problem(
        api.post("/v1/models", data={"id": "m"}, files=files), 422, "invalid-model", "plain"
    )


def test_labels_come_as_a_file(api):
    files = {"file": toys.linear_onnx(), "labels": "\r\n".join(LABELS).encode("utf-16")}
    fields = {"id": uuid4().hex, "spec": '{"preprocess": "unit"}'}
    assert api.post("/v1/models", data=fields, files=files).json()["spec"]["labels"] == LABELS


def test_indexed_labels_are_put_in_order_and_unreadable_ones_are_refused(api):
    def add(labels):
        fields = {"id": uuid4().hex, "spec": '{"preprocess": "unit"}'}
        files = {"file": toys.linear_onnx(), "labels": labels}
        return api.post("/v1/models", data=fields, files=files)

    assert add(b"other corner,2\nnothing,0\nlamp,1\n").json()["spec"]["labels"] == LABELS
    assert_problem(add(bytes(range(256))), 422, "invalid-request", "cannot be read as text")


def test_a_lone_ultralytics_file_needs_no_spec(api):
    model = onnx.load_from_string(toys.linear_onnx())
    names, size = str(dict(enumerate(LABELS))), str([toys.SIZE] * 2)
    onnx.helper.set_model_props(model, {"task": "classify", "names": names, "imgsz": size})
    reply = api.upload(model.SerializeToString())
    assert reply.status_code == 201, reply.text
    spec = reply.json()["spec"]
    assert (spec["labels"], spec["preprocess"], spec["resize"]) == (LABELS, "unit", "center-crop")


def test_the_command_line_takes_a_folder_of_links_as_a_hub_cache_has(api, folder, clean, tmp_path):
    linked = tmp_path / "snapshot"
    (linked / "onnx").mkdir(parents=True)
    for number, file in enumerate(folder.rglob("*.*")):
        (blob := tmp_path / f"blob{number}").write_bytes(file.read_bytes())
        (linked / file.relative_to(folder)).symlink_to(blob)
    (tmp_path / "a.png").write_bytes(toys.photo())
    flags = "--model", linked, "--target", "lamp", "--sanity-check"
    assert saliq("explain", "a.png", *flags, cwd=tmp_path).stderr.strip() == ""
    np.testing.assert_array_equal(np.load(tmp_path / "a-saliq/map.npy"), clean)
    assert saliq("models", "add", "linked", linked, "--server", api.url).returncode == 0
    np.testing.assert_array_equal(api.array(api.explain("linked", target="lamp")), clean)


def test_a_hub_repository(clean, tmp_path):
    repository = save_model(tmp_path / "repository")
    with hub(repository) as url, serving(tmp_path / "data", env={"HF_ENDPOINT": url}) as api:

        def add(name, **spec):
            return api.post("/v1/models", json={"id": uuid4().hex, "hub": name, "spec": spec})

        model = add("team/toy").json()
        assert (model["source"], model["hub"]) == ("hub", f"team/toy@{COMMIT}")
        np.testing.assert_array_equal(api.array(api.explain(model["id"], target="lamp")), clean)
        negated = add("team/toy", file="onnx/negated.onnx").json()["id"]
        assert api.array(api.explain(negated, target="lamp"))[toys.PLANTED].mean() < 0
        assert_problem(add("team/none"), 422, "invalid-model", "Check its name")
        assert_problem(add("team/toy", file="x.onnx"), 422, "invalid-model", "onnx/negated.onnx")
        config = json.loads((repository / "config.json").read_text())
        config["problem_type"] = "multi_label_classification"
        (repository / "config.json").write_text(json.dumps(config))
        (tmp_path / "a.png").write_bytes(toys.photo())
        env = {"HF_ENDPOINT": url, "XDG_CACHE_HOME": str(tmp_path / "cache")}
        printed = saliq(
            "explain", "a.png", "--model", "hf://team/toy", env=env, cwd=tmp_path
        ).stdout
        assert printed.startswith("lamp: probability 0.8")
        assert add("team/toy").json()["spec"]["output"] == "multilabel-logits"
        shutil.rmtree(repository / "onnx")
        assert_problem(add("team/toy"), 422, "invalid-model", "no .onnx file")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("Xenova/all-MiniLM-L6-v2", "BertModel"),
        pytest.param(
            "microsoft/resnet-50",
            "no .onnx file",
            marks=pytest.mark.skipif(HAS_TORCH, reason="with torch, this model is exported"),
        ),
    ],
)
def test_the_real_hubs_other_models_are_refused(api, name, words):
    assert_problem(
        api.post("/v1/models", json={"id": "m", "hub": name}), 422, "invalid-model", words
    )


@pytest.mark.parametrize("field", ["labels", "file"])
def test_an_empty_labels_file_in_a_form_is_refused(api, field):
    files = [("file", ("model.onnx", toys.linear_onnx())), (field, ("labels.txt", b""))]
    fields = {"id": f"empty-{field}", "spec": '{"preprocess": "unit"}'}
    reply = api.post("/v1/models", data=fields, files=files)
    assert reply.status_code == 422
    assert "empty" in reply.json()["detail"]


def test_the_command_does_not_tell_the_hub_what_else_is_installed(folder, tmp_path, monkeypatch):
    """The hub's own client adds torch's version to its User-Agent, unless it is told not to."""
    (tmp_path / "torch-9.9.dist-info").mkdir()
    (tmp_path / "torch-9.9.dist-info/METADATA").write_text("Name: torch\nVersion: 9.9\n")
    (tmp_path / "a.png").write_bytes(toys.photo())
    for name in ("HF_HUB_DISABLE_TELEMETRY", "DISABLE_TELEMETRY", "DO_NOT_TRACK"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HF_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with hub(folder, user_agents := []) as url:
        monkeypatch.setenv("HF_ENDPOINT", url)
        plain = "import huggingface_hub; huggingface_hub.model_info('team/toy')"
        subprocess.run([sys.executable, "-c", plain], check=True)
        assert "torch/9.9" in user_agents[-1]
        user_agents.clear()
        done = saliq("explain", "a.png", "--model", "hf://team/toy", "--budget", 300, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert all("hf_hub/" in agent and "torch" not in agent for agent in user_agents)
    assert user_agents
