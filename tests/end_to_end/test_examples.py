"""The manual's curl, Python and JavaScript, run as they stand but for the ports."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from saliq_service.launch.all_in_one import SAMPLE
from saliq_store.embedded import conda_program
from tests.support import toys
from tests.support.endpoints import endpoint
from tests.support.hub import LABELS, save_model
from tests.support.processes import ROOT

BLOCKS = [
    pytest.param(language, code, id=f"{page.stem}-{language}")
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    for language, code in re.findall(r"```(sh|python|js)\n(.*?)```", page.read_text(), re.DOTALL)
    if language != "sh" or "curl " in code
]
STRICT = 'set -e; curl() { command curl --fail-with-body "$@"; }\n'


@pytest.mark.parametrize(("language", "code"), BLOCKS)
def test_an_example_runs(api, planted, tmp_path, language, code):
    (tmp_path / "service").symlink_to(ROOT / "service")
    shutil.copy(SAMPLE, tmp_path / "photo.jpg")
    (tmp_path / "mine.onnx").write_bytes(toys.linear_onnx())
    (tmp_path / "labels.txt").write_text("\n".join(LABELS))
    save_model(tmp_path / "export")
    env = os.environ | {"SALIQ": api.url, "ID": api.explain(planted)["id"]}
    program = {
        "sh": lambda: ["sh", "-c"],
        "python": lambda: [sys.executable, "-c"],
        "js": lambda: [
            shutil.which("node") or conda_program("nodejs", "node"),
            "--input-type=module",
            "-e",
        ],
    }[language]()
    if language == "sh":
        code = STRICT + re.sub(r"(?m)^saliq .*", "", code)
    with endpoint(three_classes) as served:
        code = code.replace("http://127.0.0.1:8000", api.url).replace(
            "http://127.0.0.1:8080", served.url
        )
        run = subprocess.run(
            [*program, code], cwd=tmp_path, env=env, capture_output=True, text=True
        )
        for job in re.findall(r'"self":"(/v1/explanations/\w+)"', run.stdout):
            assert api.get(job, headers={"Prefer": "wait=200"}).json()["status"] == "succeeded"
    assert run.returncode == 0, run.stdout[:2000] + run.stderr
    if "overlay.png" in code:
        assert Image.open(tmp_path / "overlay.png").size == Image.open(SAMPLE).size
    for model in re.findall(r'"id":"(\w+)","source"', run.stdout):
        api.delete(f"/v1/models/{model}")


def three_classes(images):
    if images.shape[1] != 3:
        raise ValueError("channels first")
    light = np.exp(images[:, :, ::8, ::8].mean(axis=(2, 3)))
    return light / light.sum(axis=1, keepdims=True)
