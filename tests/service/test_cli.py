import json
import os
import re
import termios

import numpy as np
import pytest

from tests.support import processes, toys
from tests.support.processes import SALIQ, free_port, running
from tests.support.threads import saliq


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "photo.png").write_bytes(toys.photo())
    (tmp_path / "toy.onnx").write_bytes(toys.linear_onnx())
    monkeypatch.chdir(tmp_path)


def test_a_terminal_shows_the_progress_of_long_work():
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    flags = "--model", "toy.onnx", "--preprocess", "unit", "--budget", 1_000_000
    with (
        running(SALIQ, "explain", "photo.png", *flags, stderr=theirs),
        os.fdopen(ours, "rb", 0) as screen,
    ):
        os.close(theirs)
        shown = b""
        while not re.search(rb"Explaining +[1-9]\d*%", shown):
            shown += screen.read(1000)  # It raises once the command has ended.


def test_explain_gives_one_map_with_and_without_a_service(api, tmp_path):
    server = "--server", api.url
    assert (
        saliq("models", "add", "toy", "toy.onnx", "--preprocess", "unit", *server).returncode == 0
    )
    assert "toy\tupload" in saliq("models", "list", *server).stdout
    local = processes.saliq("explain", "photo.png", "--model", "toy.onnx", "--preprocess", "unit")
    remote = saliq("explain", "photo.png", "--model", "toy", "--out", "remote", *server)
    assert (local.returncode, remote.returncode) == (0, 0), local.stderr + remote.stderr
    assert local.stderr == ""
    assert local.stdout.endswith("photo-saliq/overlay.png\n")
    for name in ("map.npy", "heatmap.png", "overlay.png"):
        assert len({(tmp_path / out / name).read_bytes() for out in ("photo-saliq", "remote")}) == 1
    for out in ("photo-saliq", "remote"):
        files = f"{out}/record", "photo.png", f"{out}/map.npy", f"{out}/arrays.npz"
        flags = "--key", f"{out}/signing-key.pem", "--replay", "--model", "toy.onnx"
        assert "differs by 0;" in saliq("verify", *files, *flags).stdout
        assert "Provenance" in (tmp_path / out / "report.html").read_text("utf-8")
    assert "leg_tv" in np.load("photo-saliq/arrays.npz")
    assert json.loads((tmp_path / "remote/explanation.json").read_text())["status"] == "succeeded"
    assert saliq("models", "delete", "toy", *server).returncode == 0
    assert "no model 'toy'" in saliq("models", "delete", "toy", *server).stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["explain", "photo.png", "--model", "nope"], "neither a file nor"),
        (["explain", "photo.png", "--model", "toy.onnx"], "spec.preprocess"),
        (["explain", "photo.png", "--method", "magic"], "'leg-tv'"),
        (["models", "list", "--server", f"http://127.0.0.1:{free_port()}"], "Cannot reach"),
        (["api"], "SALIQ_BLOB_URL"),
    ],
)
def test_a_mistake_gets_one_plain_line(arguments, words):
    done = processes.saliq(*arguments)
    assert done.returncode == 1
    assert words in done.stderr
    assert len(done.stderr.strip().splitlines()) == 1
