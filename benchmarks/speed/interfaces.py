"""The ways to a model. Each feature returns the model calls that it made."""

import json
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from io import BytesIO
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from uuid import uuid4

import psutil
from PIL import Image

import saliq
from saliq.models.probing import PROBES
from saliq.records import signing
from tests.support import toys
from tests.support.endpoints import V2, endpoint
from tests.support.processes import gate, serving

AUDITED = 4
"""Images in an audit."""
OWN_PEAK = """import atexit, re, sys
peak = lambda: re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
atexit.register(lambda: print(peak()))
from saliq_service.cli import main
main()"""
"""`saliq`, and then its peak memory. What the kernel tells a parent includes the parent's own."""


def calls_of(result):
    return result["model_calls"] + (result["sanity"] or {"model_calls": 0})["model_calls"]


def marked(file, number):
    """The image with a few other pixels, so that a gate measures each copy."""
    image = Image.open(BytesIO(file))
    image.paste(60 * number, (0, 0, image.width // 20, image.height // 20))
    return toys.encode(image, image.format)


def calls_in(audit_folder):
    records = Path(audit_folder).glob("*/*/record")
    maps = sum(calls_of(signing.read(r.read_bytes()).predicate["result"]) for r in records)
    findings = json.loads(Path(audit_folder, "findings.json").read_bytes())
    return maps + findings["search"]["model_calls"]


def peak_of(processes):
    """The sum of the processes' peak memory in MiB, since it was last asked."""
    total = 0
    for process in processes:
        own = Path(f"/proc/{process.pid}")
        total += int((own / "status").read_text().partition("VmHWM:")[2].split()[0])
        (own / "clear_refs").write_text("5")
    return total / 1024


class Python:
    """`saliq` itself, with a loaded model, or a `saliq.Client` with a service's model."""

    def __init__(self, given, folder, caller, model):
        self.given, self.folder, self.caller, self.model = given, folder, caller, model

    def explain(self, **fields):
        self.last = self.caller.explain(self.given.image, self.model, progress=False, **fields)
        assert self.last.map.size
        return calls_of(self.last.result.model_dump())

    def save(self):
        self.last.save(self.folder / uuid4().hex)
        return 0

    def audit(self, **fields):
        out = self.folder / uuid4().hex
        self.caller.audit(self.folder / "images", self.model, out=out, progress=False, **fields)
        return calls_in(out)

    def peak_mib(self):
        return peak_of([psutil.Process()])


class Command:
    """`saliq explain` and its kin, with no service. Each run starts Python and loads the model."""

    def __init__(self, given, folder):
        self.given, self.folder, self._peak = given, folder, 0
        self.model = ["--model", "model.onnx", "--spec", json.dumps(given.spec)]

    def explain(self, **fields):
        self.run("explain", "images/0", *self.model, *flags(fields), "--out", "out")
        return calls_of(json.loads((self.folder / "out/explanation.json").read_text())["result"])

    def audit(self, **fields):
        self.run("audit", "images", *self.model, *flags(fields), "--out", out := uuid4().hex)
        return calls_in(self.folder / out)

    def run(self, *arguments):
        command = [sys.executable, "-c", OWN_PEAK, *map(str, arguments)]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, check=True)
        self._peak = max(self._peak, int(done.stdout.split()[-1]))

    def peak_mib(self):
        """Since it was last asked."""
        peak, self._peak = self._peak, 0
        return peak / 1024


class Http:
    """A running service, from the request to the downloaded result."""

    def __init__(self, given, api, register, others=()):
        self.given, self.api, self._register = given, api, register
        self._images = [marked(given.image, number) for number in range(AUDITED)]
        self._seeds = count()  # A gate answers a repeated request without calling the model.
        self.model, roots = register(), [psutil.Process(p.pid) for p in (api.process, *others)]
        self._processes = [p for root in roots for p in (root, *root.children(recursive=True))]

    def register(self):
        self.api.delete(f"/v1/models/{self._register()}")
        return len(PROBES)

    def explain(self, **fields):
        fields.setdefault("seed", next(self._seeds))
        self.last = self.api.explain(self.model, self.given.image, **fields)
        self.api.array(self.last)
        return calls_of(self.last["result"])

    def fetch(self, *links, query=""):
        for link in links:
            self.api.get(self.last["links"][link] + query * (link == "view")).raise_for_status()
        return 0

    def audit(self, **fields):
        request = {"model": self.model, "seed": next(self._seeds)} | fields
        path = self.api.post("/v1/audits", json=request).headers["location"]
        jobs = [
            self.api.post(f"{path}/images", data={"name": n}, files={"image": image})
            for n, image in enumerate(self._images)
        ]
        calls = sum(calls_of(self.api.poll(job.json(), 600)["result"]) for job in jobs)
        for name in ("summary.csv", "report.html", "manifest"):
            self.api.get(f"{path}/{name}").raise_for_status()
        return calls

    def peak_mib(self):
        return peak_of(self._processes)


def flags(fields):
    for name, value in fields.items():
        yield "--" + name.replace("_", "-")
        if value is not True:
            yield json.dumps(value) if isinstance(value, dict) else value


def _predict(pipe, onnx):
    with endpoint(toys.predictor(onnx)) as server:
        pipe.send(server.url)
        pipe.recv()


@contextmanager
def opened(name, given, folder):
    """The endpoint and the gate run on the same cores."""
    (folder / "model.onnx").write_bytes(given.onnx)
    (folder / "images").mkdir()
    for number in range(AUDITED):
        (folder / f"images/{number}").write_bytes(given.image)
    command = Command(given, folder)
    if name == "cli":
        yield command
        return
    if name == "library":
        yield Python(given, folder, saliq, saliq.Model(folder / "model.onnx", **given.spec))
        return
    with ExitStack() as stack:
        api = stack.enter_context(serving(folder / "data", env={"SALIQ_LOG_LEVEL": "WARNING"}))
        if name == "http":
            yield Http(given, api, lambda: api.model(given.onnx, **given.spec))
        elif name == "client":
            client = stack.enter_context(saliq.Client(api.url))
            yield Python(given, folder, client, api.model(given.onnx, **given.spec))
        elif name == "gate":
            client = stack.enter_context(
                gate(
                    folder / "gate",
                    *command.model,
                    "--release-evaluation",
                    "--release-scale",
                    "--max-budget",
                    10**6,
                    cwd=folder,
                )
            )
            yield Http(given, api, lambda: api.remote(client.url, **client.spec), [client.process])
        else:
            ours, theirs = get_context("spawn").Pipe()
            get_context("spawn").Process(target=_predict, args=[theirs, given.onnx]).start()
            url, spec = (
                ours.recv() + V2,
                given.spec | {"channels": given.shape[0], "layout": "nchw"},
            )
            stack.callback(ours.send, "stop")
            yield Http(given, api, lambda: api.remote(url, **spec))
