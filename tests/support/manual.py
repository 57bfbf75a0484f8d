"""The manual's pages, and a reader who tries their examples."""

import os
import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack, redirect_stdout
from functools import cached_property
from io import StringIO
from itertools import groupby
from unittest.mock import patch

import numpy as np
from PIL import Image

from saliq_service.launch.all_in_one import SAMPLE
from saliq_store.embedded import conda_program
from tests.support.endpoints import endpoint
from tests.support.hub import LABELS
from tests.support.processes import ROOT
from tests.support.threads import listening, saliq

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
SERVICE, ENDPOINT = "http://127.0.0.1:8000", "http://127.0.0.1:8080"
CANNOT_RUN_HERE = "scripts/", "pip install", "docker compose", "redis.internal"
"""These install software, run this very suite, or need other machines."""
STRICT = 'set -e; curl() { command curl --fail-with-body "$@"; }\n'


def blocks(page):
    """Return the language and the code of each example that can run here."""
    pattern = r"(<!-- not run[^\n]*-->\s*)?```(sh|python|js)\n(.*?)```"
    return [
        (language, code)
        for skipped, language, code in re.findall(pattern, page.read_text("utf-8"), re.S)
        if not skipped and not any(words in code for words in CANNOT_RUN_HERE)
    ]


def save_coffee(folder):
    """Save scikit-image's photograph of a cup of coffee (CC0), of 600 × 400 pixels."""
    from skimage.data import coffee

    Image.fromarray(coffee()).save(folder / "coffee.jpg", quality=95)


def three_classes(images):
    if images.shape[1] != 3:
        raise ValueError("channels first")
    light = np.exp(images[:, :, ::8, ::8].mean(axis=(2, 3)))
    return light / light.sum(axis=1, keepdims=True)


class Reader(ExitStack):
    """Someone who tries examples in the current folder. Their servers last until the reader ends.

    `names` has the variables that the Python left, and `printed` all that the examples printed.
    """

    def __init__(self, folder, code, start_service):
        super().__init__()
        self.folder, self.start_service = folder, start_service
        self.names, self.printed = {"__name__": "__main__"}, ""
        self.own, self.replaced = {"OWNER/NAME": "team/toy"}, {}
        self.env = {"SALIQ_DATA_DIR": str(folder / "data"), "MPLBACKEND": "agg"}
        if ENDPOINT in code:
            self.endpoint = self.enter_context(endpoint(three_classes))
            self.own[ENDPOINT] = self.endpoint.url
        if re.search(rf"{SERVICE}|\$SALIQ\b|\$ID\b|saliq verify", code):
            self.own[SERVICE] = self.env["SALIQ"] = self.api.url
            if re.search(r"\bmine\b(?!\.onnx)", code) and not re.search("id=mine|add mine", code):
                self.api.model(id="mine", labels=LABELS)
        if re.search(r"\$ID\b|--key key.pem", code):
            self.fetch_evidence()

    @cached_property
    def api(self):
        """The service, from which the reader's models are deleted in the end."""
        api = self.start_service()

        def models():
            return {model["id"] for model in api.get("/v1/models").json()["items"]}

        before = models()
        self.callback(lambda: [api.delete(f"/v1/models/{id}") for id in models() - before])
        return api

    def fetch_evidence(self):
        model = self.api.model()
        self.command("explain", "photo.jpg", "--model", model, "--server", self.api.url)
        done = self.api.explain(model, SAMPLE.read_bytes())
        self.env["ID"] = done["id"]
        links = done["links"] | {"key": "/v1/signing-key"}
        for name, link in {"record": "record", "map.npy": "map", "key.pem": "key"}.items():
            (self.folder / name).write_bytes(self.api.get(links[link]).content)

    def run(self, language, code):
        if language == "sh":
            self.shell(code)
        elif language == "python":
            with patch.dict(os.environ, self.env), redirect_stdout(StringIO()) as printed:
                exec(self.localised(code), self.names)
            self.printed += printed.getvalue()
        else:
            node = shutil.which("node") or conda_program("nodejs", "node")
            self.program([node, "--input-type=module", "-e"], code)

    def localised(self, code):
        for theirs, ours in (self.own | self.replaced).items():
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
        self.printed += run.stdout
        for job in re.findall(r'"self":"(/v1/explanations/\w+)"', run.stdout):
            assert self.api.get(job, headers={"Prefer": "wait=200"}).json()["status"] == "succeeded"

    def shell(self, code):
        lines = code.replace("\\\n", "").splitlines()
        for ours, group in groupby(lines, lambda line: line.startswith("saliq ")):
            if not ours:
                self.program(["sh", "-c"], STRICT + "\n".join(group))
                continue
            for line in group:
                status = re.search(r"# exits with (\d+)", line)
                words = shlex.split(self.localised(line), comments=True)
                self.command(*words[1:], status=int(status[1]) if status else 0)

    def command(self, name, *arguments, status=0):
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
        assert done.returncode == status, f"{done.args}: {done.stdout}{done.stderr}"
        self.printed += done.stdout
        if name == "explain" and status == 0:
            assert Image.open(done.stdout.splitlines()[-1]).size == photo.size
