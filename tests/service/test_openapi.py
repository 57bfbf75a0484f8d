import os
import subprocess
from pathlib import Path

from tests.support.processes import ROOT, SALIQ, serving, until


def test_schemathesis_finds_no_fault(tmp_path):
    """With keys the service may call no host, so the URLs that are made up lead nowhere."""
    with serving(tmp_path, env={"SALIQ_REQUIRE_KEYS": "true", "SALIQ_RATE_LIMIT": "1e6"}) as api:
        api.take_first_key()
        model = api.model()
        done = api.explain(model, evaluate=True, method="meaningful-perturbation")
        (tmp_path / "schemathesis.toml").write_text(
            f"""[[operations]]
            include-path-regex = "^/v1/explanations/"
            exclude-method = "DELETE"
            parameters = {{ "path.id" = "{done["id"]}" }}"""
        )
        command = [Path(SALIQ).with_name("schemathesis"), "run", api.url + "/openapi.json"]
        command += ["-H", f"Authorization: {api.headers['Authorization']}", "--seed", "0"]
        # No schema can say that bytes must be an image, or that a model must exist.
        command += ["--max-examples", "30", "--exclude-checks", "positive_data_acceptance"]
        hooks = {"SCHEMATHESIS_HOOKS": "tests.support.schemathesis_hooks", "PYTHONPATH": str(ROOT)}
        env = os.environ | hooks | {"MODEL": model}
        run = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout[-9000:] + run.stderr
        until(lambda: "saliq_running 0.0" in api.get("/metrics").text)
        metrics = api.get("/metrics").text
    assert 'method="leg-tv",status="succeeded"' in metrics
    assert "internal-error" not in metrics
