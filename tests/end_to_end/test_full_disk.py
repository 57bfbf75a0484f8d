import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support.processes import SALIQ, Api, assert_problem, running

PRIVATE = ["unshare", "--user", "--map-root-user", "--mount"]


@pytest.mark.parametrize("reserve", [0, 2])
def test_a_full_disk_is_a_clear_error_and_corrupts_nothing(tmp_path, reserve):
    """With a reserve Redis shares the small disk. Without one, the writes themselves fail."""
    small = tmp_path if reserve else tmp_path / "blobs"
    small.mkdir(exist_ok=True)
    mount = [*PRIVATE, "sh", "-c", 'mount -t tmpfs -o size=16m none "$0" && exec "$@"', small]
    if sys.platform != "linux" or subprocess.run([*mount, "true"]).returncode:
        pytest.skip("this machine does not let a process mount a small disk of its own")
    command = [*mount, SALIQ, "serve", "--port", 0, "--data-dir", tmp_path]
    with running(*command, env={"SALIQ_DISK_RESERVE_MB": str(reserve)}) as p, Api.of(p) as api:
        model, ballast = api.model(), Path(f"/proc/{p.pid}/root{small}/ballast")
        first = api.explain(model)
        expected = api.array(first)
        doomed = api.submit(model, budget=30_000).json()
        ballast.write_bytes(bytes(shutil.disk_usage(ballast.parent).free - reserve * 2**20))
        assert "disk is full" in api.poll(doomed, wait=60)["error"]["detail"]
        assert_problem(api.submit(model), 507, "storage-full", "disk is full")
        assert api.delete(doomed["links"]["self"]).status_code == 204
        assert api.get("/v1/explanations").json()["items"] == [first]
        np.testing.assert_array_equal(api.array(first), expected)
        ballast.unlink()
        np.testing.assert_array_equal(api.array(api.explain(model)), expected)
