"""The manual's commands, Python and JavaScript, run as they stand but for these changes.

The ports, the hub and the user's folders are the test's own, and `saliq explain` gets a small
budget where it names none.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack, chdir
from itertools import groupby

import numpy as np
import pytest
from PIL import Image

from saliq.models.builtin.weights import built_in_onnx
from saliq_service.launch.all_in_one import SAMPLE
from saliq_store.embedded import conda_program
from tests.support import toys
from tests.support.endpoints import endpoint
from tests.support.hub import LABELS, hub, save_model
from tests.support.processes import ROOT
from tests.support.threads import listening, saliq, serving

CANNOT_RUN_HERE = "scripts/", "pip install", "docker compose", "redis.internal"
"""These install software, run this very suite, or need other machines."""
REAL_HUB = r"hf://(?!OWNER/NAME)"
STRICT = 'set -e; curl() { command curl --fail-with-body "$@"; }\n'


def blocks():
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))):
        if page.name == "python.md":  # Its examples build on each other, and have their own test.
            continue
        for language, code in re.findall(r"```(sh|python|js)\n(.*?)```", page.read_text(), re.S):
            if not any(words in code for words in CANNOT_RUN_HERE):
                marks = [pytest.mark.slow] if re.search(f"{REAL_HUB}|torch", code) else []
                yield pytest.param(language, code, id=f"{page.stem}-{language}", marks=marks)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Run a service whose hub has a toy, and on which the examples' ids for models are free."""
    folder = tmp_path_factory.mktemp("examples")
    built_in_onnx("mobilenet-v3-small")  # From now on its weights are in the hub's cache.
    with (
        hub(save_model(folder / "repository")) as url,
        serving(folder / "data", env={"HF_ENDPOINT": url}) as api,
    ):
        yield api


@pytest.fixture
def files(tmp_path):
    """Make the files that the examples name."""
    (tmp_path / "service").symlink_to(ROOT / "service")
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/a.png").write_bytes(toys.photo())
    (tmp_path / "boxes.csv").write_text("file,x,y,width,height\na.png,12,2,10,10\n")
    shutil.copy(SAMPLE, tmp_path / "photo.jpg")
    Image.fromarray(toys.photo_levels()[..., 0].astype(np.uint16) * 16).save(tmp_path / "scan.png")
    for name in ("mine.onnx", "private.onnx"):
        (tmp_path / name).write_bytes(toys.linear_onnx())
    (tmp_path / "labels.txt").write_text("\n".join(LABELS))
    save_model(tmp_path / "export")
    with chdir(tmp_path):
        yield tmp_path


class Reader(ExitStack):
    """Someone who tries an example. The servers that it starts last until its end."""

    def __init__(self, api, folder, code):
        super().__init__()
        self.api, self.folder = api, folder
        self.own = {
            "http://127.0.0.1:8000": api.url,
            "http://127.0.0.1:8080": self.enter_context(endpoint(three_classes)).url,
            "OWNER/NAME": "team/toy",
        }
        self.env = {"SALIQ": api.url, "SALIQ_DATA_DIR": str(folder / "data")}
        before = self.models()
        self.callback(lambda: [api.delete(f"/v1/models/{id}") for id in self.models() - before])
        if not re.search(r"id=mine|add mine", code):
            api.model(id="mine", labels=LABELS)
        if "$ID" in code or "verify" in code:
            done = api.explain(api.model(), SAMPLE.read_bytes())
            self.env["ID"] = done["id"]
            links = done["links"] | {"key": "/v1/signing-key"}
            for name, link in {"record": "record", "map.npy": "map", "key.pem": "key"}.items():
                (folder / name).write_bytes(api.get(links[link]).content)
            self.command("explain", "photo.jpg", "--model", "mine", "--server", api.url)

    def models(self):
        return {model["id"] for model in self.api.get("/v1/models").json()["items"]}

    def localised(self, code):
        for theirs, ours in self.own.items():
            code = code.replace(theirs, ours)
        assert set(re.findall(r"https?://[\w.:-]+", code)) <= set(self.own.values())
        return code

    def program(self, command, code):
        run = subprocess.run(
            [*command, self.localised(code)],
            env=os.environ | self.env,
            capture_output=True,
            text=True,
        )
        assert run.returncode == 0, run.stdout[:2000] + run.stderr
        for job in re.findall(r'"self":"(/v1/explanations/\w+)"', run.stdout):
            assert self.api.get(job, headers={"Prefer": "wait=200"}).json()["status"] == "succeeded"

    def shell(self, code):
        lines = code.replace("\\\n", "").splitlines()
        for ours, group in groupby(lines, lambda line: line.startswith("saliq ")):
            if ours:
                for line in group:
                    self.command(*shlex.split(self.localised(line), comments=True)[1:])
            else:
                self.program(["sh", "-c"], STRICT + "\n".join(group))

    def command(self, name, *arguments):
        """Run one of saliq's. Of a flag that is given twice, the later one counts."""
        if name == "serve":
            api = self.enter_context(listening(name, *arguments, "--port", 0, env=self.env))
            assert api.get("/readyz").is_success
            return
        if name == "gate" and "--model" in arguments:
            gate = self.enter_context(listening(name, *arguments, "--port", 0))
            key = gate.printed.splitlines()[1].split()[-1]
            self.own |= {"http://127.0.0.1:8100": gate.url, "Bearer KEY": f"Bearer {key}"}
            return
        if name == "models":
            arguments = *arguments, "--server", self.api.url
        if name == "explain":
            photo = Image.open(arguments[0])
            arguments = "--budget", 100, *arguments
        done = saliq(name, *arguments, env=self.env)
        assert done.returncode == 0, f"{done.args}: {done.stdout}{done.stderr}"
        if name == "explain":
            assert Image.open(done.stdout.splitlines()[-1]).size == photo.size


@pytest.mark.parametrize(("language", "code"), list(blocks()))
def test_an_example_runs(request, files, language, code):
    api = request.getfixturevalue("api" if re.search(REAL_HUB, code) else "service")
    with Reader(api, files, code) as reader:
        if language == "sh":
            reader.shell(code)
        elif language == "python":
            reader.program([sys.executable, "-c"], code)
        else:
            node = shutil.which("node") or conda_program("nodejs", "node")
            reader.program([node, "--input-type=module", "-e"], code)
    if "overlay.png" in code:
        assert Image.open(files / "overlay.png").size == Image.open(SAMPLE).size


def three_classes(images):
    if images.shape[1] != 3:
        raise ValueError("channels first")
    light = np.exp(images[:, :, ::8, ::8].mean(axis=(2, 3)))
    return light / light.sum(axis=1, keepdims=True)
