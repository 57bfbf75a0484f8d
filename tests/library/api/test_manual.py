"""Every Python example in the library's manual runs as it is written."""

import re
import shutil

import pytest

from saliq_service.launch.all_in_one import SAMPLE
from tests.support import toys
from tests.support.processes import ROOT


def example(number, code):
    needs_torch = "timm" in code or "hf://" in code
    return pytest.param(code, id=str(number), marks=[pytest.mark.slow] if needs_torch else [])


PAGE = (ROOT / "docs/python.md").read_text("utf-8")
EXAMPLES = [
    example(*each) for each in enumerate(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL))
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_runs(code, request, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    (tmp_path / "photos").mkdir()
    for folder in (tmp_path, tmp_path / "photos"):
        shutil.copy(SAMPLE, folder / "photo.jpg")
    (tmp_path / "mine.onnx").write_bytes(toys.conv_onnx())
    if "Client" in code:
        code = code.replace("http://127.0.0.1:8000", request.getfixturevalue("api").url)
    exec(code, names := {})
    assert capsys.readouterr().out or names.get("maps") or names["explanation"].map.any()
