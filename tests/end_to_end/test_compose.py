"""The compose file, without a container engine."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml
from redis import AuthenticationError, Redis

from saliq_store.embedded import server_program
from tests.support import toys
from tests.support.processes import ROOT, Api, assert_problem, free_port, running, until

FILE = ROOT / "docker-compose.yml"
FILLED = re.sub(r"\$\{SALIQ_REDIS_PASSWORD.*?}", "sesame", FILE.read_text())
SERVICES = yaml.safe_load(re.sub(r"\$\{\w+:-}", '""', FILLED))["services"]


def test_it_meets_the_compose_specification():
    check = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.compose-spec"]
    assert subprocess.run([*check, FILE]).returncode == 0


def test_its_build_targets_exist_and_drop_root():
    stages = (ROOT / "Dockerfile").read_text().split("FROM base AS ")[1:]
    unprivileged = {stage.split()[0] for stage in stages if "\nUSER saliq" in stage}
    assert {s["build"]["target"] for s in SERVICES.values() if "build" in s} == unprivileged


def test_its_commands_and_health_checks_work_as_plain_processes(tmp_path):
    """Only what a container's network and volumes would supply is replaced."""
    redis_port = free_port()
    for tool in ("server", "cli"):
        (tmp_path / f"valkey-{tool}").symlink_to(server_program().removesuffix("server") + tool)
    here = {
        "SALIQ_REDIS_URL": SERVICES["api"]["environment"]["SALIQ_REDIS_URL"].replace(
            "@redis:6379", f"@127.0.0.1:{redis_port}"
        ),
        "SALIQ_BLOB_URL": (tmp_path / "blobs").as_uri(),
        "SALIQ_HOST": "127.0.0.1",
        "SALIQ_PORT": str(free_port()),
    }

    def options(name):
        env = {k: here.get(k, v) for k, v in SERVICES[name].get("environment", {}).items()}
        path = os.pathsep.join(
            [str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]]
        )
        return {"env": os.environ | env | {"PATH": path}, "cwd": tmp_path}

    def healthy(name, *flags):
        _, program, *arguments = SERVICES[name]["healthcheck"]["test"]
        check = subprocess.run([program, *flags, *arguments], capture_output=True, **options(name))
        return check.returncode == 0

    with ExitStack() as stack:

        def start(name, *flags):
            return stack.enter_context(running(*SERVICES[name]["command"], *flags, **options(name)))

        assert not healthy("api")
        api = stack.enter_context(Api.of(start("api")))
        assert healthy("api")
        assert_problem(api.get("/readyz"), 503, "unavailable", "Redis")
        assert not healthy("redis", "-p", str(redis_port))
        start("redis", "--port", redis_port, "--bind", "127.0.0.1")
        until(lambda: healthy("redis", "-p", str(redis_port)))
        with pytest.raises(AuthenticationError):
            Redis(port=redis_port, retry=None).ping()
        assert "ports" not in SERVICES["redis"]
        assert_problem(api.get("/v1/explanations"), 401, "unauthorized")
        api.take_first_key()
        assert not healthy("worker")
        assert_problem(api.get("/readyz"), 503, "unavailable", "No worker")
        start("worker")
        start("worker")
        until(lambda: api.get("/readyz").json() == {"workers": 2})
        assert healthy("worker")
        assert toys.inside(toys.peak(api.array(api.explain(api.model()))))
