"""What the command adds to the library's calls."""

import re
from pathlib import Path

import numpy as np
from typer.testing import CliRunner

import saliq
from saliq.methods.table import METHODS
from saliq_service.cli import app
from saliq_service.cli.arguments import METHOD_HELP
from tests.support import toys


def command(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_it_gives_its_version():
    assert command("--version") == f"saliq {saliq.__version__}\n"


def test_its_help_names_every_method():
    assert set(re.findall(r"[a-z-]+", METHOD_HELP)) >= set(METHODS)


def test_explain_and_audit_turn_the_same_flags_into_the_librarys_call(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    Path("photos/a.png").write_bytes(toys.photo())
    Path("net.onnx").write_bytes(toys.conv_onnx())
    fields = {"method": "rise", "target": 2, "contrast": 3, "budget": 200, "seed": 4}
    flags = [f"--{name}={value}" for name, value in fields.items()]
    flags += ["--model=net.onnx", "--preprocess=signed", '--options={"grid": [5, 5]}']
    command("explain", "photos/a.png", *flags)
    command("audit", "photos", *flags)
    fields |= {"preprocess": "signed", "options": {"grid": [5, 5]}}
    expected = saliq.explain("photos/a.png", "net.onnx", **fields).map
    for folder in ("a-saliq", "photos-audit/images/a.png"):
        np.testing.assert_array_equal(np.load(f"{folder}/map.npy"), expected)
    assert "overlay.png" in command("verify", "a-saliq", "--key=a-saliq/signing-key.pem")
