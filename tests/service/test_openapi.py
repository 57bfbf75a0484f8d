import json
import os
import subprocess
from pathlib import Path

from tests.support import toys
from tests.support.processes import ROOT, SALIQ, serving, until
from tests.support.servers import environment

GENERATED_CLIENT = """
import sys
from saliq_client import Client
from saliq_client.api.explanations import poll, submit
from saliq_client.api.results import map_json
from saliq_client.models import ExplanationRequestForm, LegOptionsIn
from saliq_client.types import File

client, options = Client(sys.argv[1]), LegOptionsIn(grid=[8, 8])
body = ExplanationRequestForm(image=File(open("a.png", "rb"), "a.png"), model=sys.argv[2])
body.options = options
job = submit.sync(client=client, body=body)
job = poll.sync(job.id, client=client, prefer="wait=60")
assert job.result.target.index == 1
print(map_json.sync_detailed(job.id, client=client).content.decode())
"""


def test_a_generated_client_gets_a_map(api, planted, tmp_path):
    programs = environment("generator")
    files = dict.fromkeys(
        ["image/png", "image/jpeg", "application/zip"], "application/octet-stream"
    )
    config = {"post_hooks": [], "content_type_overrides": files}  # It knows no other binary type.
    (tmp_path / "config.json").write_text(json.dumps(config))
    flags = ["--url", api.url + "/openapi.json", "--config", "config.json", "--fail-on-warning"]
    made = subprocess.run(
        [programs / "openapi-python-client", "generate", "--meta", "none", *flags],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert made.returncode == 0, made.stdout + made.stderr
    (tmp_path / "a.png").write_bytes(toys.photo())
    command = [programs / "python", "-c", GENERATED_CLIENT, api.url, planted]
    found = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert found["map"] == api.array(api.explain(planted, options={"grid": [8, 8]})).tolist()


def test_every_request_has_an_example_and_those_that_need_nothing_else_work(api):
    paths = api.get("/openapi.json").json()["paths"]
    for operation in (each for methods in paths.values() for each in methods.values()):
        bodies = operation.get("requestBody", {}).get("content", {}).values()
        required = [each for each in operation.get("parameters", []) if each.get("required")]
        for part in (*required, *bodies):
            assert part["example"] is not None, (operation["operationId"], part)

    def send(path, id=""):
        body = paths[path]["post"]["requestBody"]["content"]["application/json"]["example"]
        reply = api.post(path.format(id=id), json=body)
        assert reply.is_success, reply.text
        return reply.json()

    for job in send("/v1/explanations"), send("/v1/audits/{id}/images", send("/v1/audits")["id"]):
        assert api.poll(job, wait=100)["status"] == "succeeded"
    assert send("/v1/models/{id}:explain", "mobilenet-v3-small")["explanations"][0]["map"]


def test_schemathesis_finds_no_fault(tmp_path):
    """With keys the service may call no host, so the URLs that are made up lead nowhere."""
    with serving(tmp_path, env={"SALIQ_REQUIRE_KEYS": "true", "SALIQ_RATE_LIMIT": "1e6"}) as api:
        api.take_first_key()
        model = api.model(labels=["nothing", "tabby", "other corner"])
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
