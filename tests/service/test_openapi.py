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
        (tmp_path / "real-id.toml").write_text(
            f"""[[operations]]
            include-path-regex = "^/v1/explanations/"
            exclude-method = "DELETE"
            parameters = {{ "path.id" = "{done["id"]}" }}"""
        )
        program = Path(SALIQ).with_name("schemathesis")
        flags = ["run", api.url + "/openapi.json", "--seed", "0", "--max-examples", "30"]
        flags += ["-H", f"Authorization: {api.headers['Authorization']}"]
        # No schema can say that bytes must be an image, or that a model must exist.
        flags += ["--exclude-checks", "positive_data_acceptance"]
        hooks = {"SCHEMATHESIS_HOOKS": "tests.support.schemathesis_hooks", "PYTHONPATH": str(ROOT)}
        env = os.environ | hooks | {"MODEL": model}
        for command in (  # Sequences of calls must use the ids that they have made themselves.
            [program, "--config-file", "real-id.toml", *flags, "--phases", "coverage,fuzzing"],
            [program, *flags, "--phases", "stateful"],
        ):
            run = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
            assert run.returncode == 0, run.stdout[-9000:] + run.stderr
        until(lambda: "saliq_running 0.0" in api.get("/metrics").text)
        metrics = api.get("/metrics").text
    assert 'method="leg-tv",status="succeeded"' in metrics
    assert "internal-error" not in metrics
