"""The real programs, run as a user runs them."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from uuid import uuid4

import httpx2
import numpy as np

from tests.support import toys

ROOT = Path(__file__).parents[2]
SALIQ = str(Path(sys.executable).with_name("saliq"))
LONG = {"budget": 1_000_000}
"""An explanation that runs for long enough to be interrupted."""


def until(condition, seconds=60):
    """Return the condition's first true value. It is asked often at first, and then less so."""
    deadline, pause = time.monotonic() + seconds, 0.005
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(pause)
        pause = min(0.05, 1.5 * pause)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def saliq(*arguments, env=None, **options):
    command = [SALIQ, *map(str, arguments)]
    env = os.environ | (env or {})
    return subprocess.run(command, capture_output=True, text=True, timeout=300, env=env, **options)


@contextmanager
def running(*command, env=None, **options):
    process = subprocess.Popen(
        list(map(str, command)),
        env=os.environ | (env or {}),
        text=True,
        start_new_session=True,
        **{"stdout": subprocess.PIPE} | options,
    )
    with process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGINT)
            try:
                process.wait(30)
            finally:
                process.kill()


@contextmanager
def serving(data_dir, *flags, program=SALIQ, **options):
    command = [program, "serve", "--port", "0", "--data-dir", data_dir, *flags]
    with running(*command, **options) as process, Api.of(process) as api:
        yield api


@contextmanager
def gate(state_dir, *flags, port=0, key=None, **options):
    """A running `saliq gate`, as a client that holds its key."""
    command = [SALIQ, "gate", "--port", port, "--state-dir", state_dir, *flags]
    with running(*command, **options) as process, Api.of(process) as client:
        client.hold_gate_key(key or process.stdout.readline().split()[-1])
        yield client


class Api(httpx2.Client):
    @classmethod
    def of(cls, process):
        url = re.search(r"http://\S+", process.stdout.readline())[0]
        api = cls(base_url=url, timeout=300)
        api.process, api.url = process, url
        return api

    def take_first_key(self):
        line = next(line for line in self.process.stdout if "first API key" in line)
        self.headers["Authorization"] = f"Bearer {line.split()[-1]}"

    def hold_gate_key(self, key):
        """Send the key from now on, and keep as `spec` what registers the gate with a service."""
        headers = {"Authorization": f"Bearer {key}"}
        self.headers.update(headers)
        self.key, self.spec = key, {"protocol": "gate", "headers": headers}

    def upload(self, onnx, id=None, **spec):
        fields = {"id": id or uuid4().hex, "spec": json.dumps(spec)}
        return self.post("/v1/models", data=fields, files={"file": onnx})

    def model(self, onnx=None, **spec):
        reply = self.upload(onnx or toys.linear_onnx(), **{"preprocess": "unit"} | spec)
        assert reply.status_code == 201, reply.text
        return reply.json()["id"]

    def register(self, url, id=None, **spec):
        return self.post("/v1/models", json={"id": id or uuid4().hex, "url": url, "spec": spec})

    def remote(self, url, **spec):
        reply = self.register(url, **spec)
        assert reply.status_code == 201, reply.text
        return reply.json()["id"]

    def failure(self, model, image=None, **fields):
        ended = self.submit(model, image, wait=200, **fields).json()
        assert ended["status"] == "failed", ended
        return ended["error"]["detail"]

    def submit(self, model, image=None, wait=None, headers=None, **fields):
        fields = {k: json.dumps(v) if isinstance(v, dict) else v for k, v in fields.items()}
        return self.post(
            "/v1/explanations",
            data=({"model": model} if model else {}) | fields,
            files={"image": image or toys.photo()},
            headers=({"Prefer": f"wait={wait}"} if wait else {}) | (headers or {}),
        )

    def explain(self, model, image=None, **fields):
        reply = self.submit(model, image, wait=200, **fields)
        assert reply.status_code == 200, reply.text
        assert reply.json()["status"] == "succeeded", reply.text
        return reply.json()

    def poll(self, explanation, wait=0):
        return self.get(explanation["links"]["self"], headers={"Prefer": f"wait={wait}"}).json()

    def under_way(self, model, **fields):
        explanation = self.submit(model, **LONG | fields).json()
        until(lambda: self.poll(explanation)["progress"] > 0)
        return explanation

    def array(self, explanation, link="map"):
        return np.load(BytesIO(self.get(explanation["links"][link]).content))


def assert_problem(reply, status, cause, words=""):
    assert reply.status_code == status, reply.text
    assert reply.headers["content-type"] == "application/problem+json"
    problem = reply.json()
    assert (problem["status"], problem["type"].rpartition(":")[2]) == (status, cause), problem
    assert words in problem["detail"]
