"""Every Python example in the README and in the library's manual runs as it is written."""

import re
import shutil

import pytest

from saliq_service.launch.all_in_one import SAMPLE
from tests.support import toys
from tests.support.processes import ROOT


def examples():
    for page in ("README.md", "docs/python.md"):
        found = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
        assert found, page
        for number, code in enumerate(found, start=1):
            needs_torch = "timm" in code or "hf://" in code
            marks = [pytest.mark.slow] if needs_torch else []
            yield pytest.param(code, id=f"{page} {number}", marks=marks)


@pytest.mark.parametrize("code", list(examples()))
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
