import json
import signal
import subprocess
from io import BytesIO

import numpy as np
import psutil
import pytest
from PIL import Image

from saliq_schemas.settings import Settings
from saliq_service.launch.all_in_one import shares
from tests.support.processes import saliq, serving, until


def family(api):
    return psutil.Process(api.process.pid).children(recursive=True)


def alive(processes):
    return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


def test_the_printed_curl_line_works_and_ctrl_c_leaves_nothing(tmp_path):
    with serving(tmp_path / "my data", "--workers", "2") as api:
        line = next(line for line in api.process.stdout if "curl" in line)
        done = json.loads(subprocess.check_output(line, shell=True, cwd=tmp_path))
        assert "cat" in done["result"]["target"]["label"]
        assert Image.open(BytesIO(api.get(done["links"]["overlay"]).content)).size == (451, 300)
        assert until(lambda: api.get("/readyz").json() == {"workers": 2})
        children = family(api)
    assert (len(children), api.process.returncode) == (5, 0)  # Redis, workers and runners.
    assert not alive(children)


def test_a_restart_keeps_the_data_and_finishes_what_was_running(tmp_path):
    with serving(tmp_path) as api:
        model = api.model()
        done = api.explain(model, budget=300_000)
        assert "Another saliq" in saliq("serve", "--port", 0, "--data-dir", tmp_path).stderr
        interrupted = api.under_way(model, budget=300_000)
    with serving(tmp_path) as api:
        assert api.poll(done) == done
        assert api.poll(interrupted)["status"] in ("queued", "running")
        assert api.poll(interrupted)["progress"] > 0
        resumed = api.poll(interrupted, wait=120)
        np.testing.assert_array_equal(api.array(resumed), api.array(done))


def test_a_killed_worker_is_replaced_and_its_explanation_goes_on_within_30_seconds(tmp_path):
    """The lease is shortened, and the time that is allowed is shortened by as much."""
    lease = 2
    seconds = 30 - (Settings().lease_seconds - lease)
    with serving(tmp_path, env={"SALIQ_LEASE_SECONDS": str(lease)}) as api:
        explanation = api.under_way(api.model())
        worker = next(child for child in family(api) if "worker" in child.cmdline())
        runner = worker.children()
        worker.kill()
        until(lambda: not alive(runner))
        reached = api.poll(explanation)["progress"]
        assert until(lambda: api.poll(explanation)["progress"] > reached, seconds)


def test_no_two_workers_get_the_same_gpu():
    def seen(workers, gpus, **settings):
        return [s.get("CUDA_VISIBLE_DEVICES") for s in shares(Settings(**settings), workers, gpus)]

    assert seen(None, ["a", "b"]) == ["a", "b"]
    assert seen(3, ["a", "b"]) == ["a", "b", ""]
    assert seen(None, []) == seen(None, ["a", "b"], device="cpu") == [None]


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux tells a child of its parent's death")
def test_a_killed_supervisor_takes_its_children_along(tmp_path):
    with serving(tmp_path) as api:
        children = family(api)
        assert len(alive(children)) == 3  # Redis, the worker and its runner.
        api.process.send_signal(signal.SIGKILL)
        assert until(lambda: not alive(children))


def test_a_port_in_use_is_named(api, tmp_path):
    refused = saliq("serve", "--port", api.base_url.port, "--data-dir", tmp_path)
    assert refused.returncode == 1
    assert f"Cannot listen on 127.0.0.1:{api.base_url.port}" in refused.stderr
    assert "--port" in refused.stderr
