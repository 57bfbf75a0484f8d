"""Real model servers, each installed once into an environment of its own."""

import json
import subprocess
import sys
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2

from tests.support.processes import free_port, running, until

HERE = Path(__file__).parent


def environment(name):
    folder, pins = Path(sys.prefix, "servers", name), HERE / f"{name}.txt"
    stamp = folder / f"installed-{sha256(pins.read_bytes()).hexdigest()}"
    if not stamp.exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        install = [folder / "bin/python", "-m", "pip", "install", "--quiet", "--no-compile"]
        subprocess.run([*install, "--no-deps", "-r", pins], check=True)
        stamp.touch()
    return folder / "bin"


@contextmanager
def model_server(name, onnx):
    """Serve the graph as the model `m` on loopback, and give the server's URL."""
    port = free_port()
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "model.onnx").write_bytes(onnx)
        if name == "kserve":
            command = [
                environment(name) / "python",
                HERE / "kserve_model.py",
                f"--http_port={port}",
            ]
        else:
            settings = {"host": "127.0.0.1", "http_port": port, "grpc_port": free_port()}
            settings |= {"parallel_workers": 0, "metrics_endpoint": None, "debug": False}
            model = {"name": "m", "implementation": "mlserver_model.Model"}
            (folder / "settings.json").write_text(json.dumps(settings))
            (folder / "model-settings.json").write_text(json.dumps(model))
            command = [environment(name) / "mlserver", "start", "."]
        env = {"PYTHONPATH": str(HERE), "ORT_DISABLE_TELEMETRY": "1"}
        with (
            (folder / "log").open("w") as log,
            running(*command, env=env, cwd=folder, stdout=log, stderr=log) as process,
        ):

            def ready():
                assert process.poll() is None, (folder / "log").read_text()
                with suppress(httpx2.TransportError):
                    return httpx2.get(f"http://127.0.0.1:{port}/v2/models/m/ready").is_success

            until(ready, 120)
            yield f"http://127.0.0.1:{port}"
