import subprocess

import pytest

from tests.support import toys
from tests.support.endpoints import V1, V2
from tests.support.servers import environment, model_server

pytestmark = pytest.mark.slow

SPEC = {"preprocess": "unit", "size": [toys.SIZE, toys.SIZE]}


@pytest.fixture(scope="module")
def kserve():
    with model_server("kserve", toys.conv_onnx()) as url:
        yield url


def check(api, uploaded, url, stated, binary):
    model = api.remote(url, **SPEC | stated)
    found = api.get(f"/v1/models/{model}").json()["spec"]
    assert (found["binary"], found["layout"], found["output"]) == (binary, "nchw", "probabilities")
    assert toys.correlation(api.array(api.explain(model)), uploaded[1]) >= 0.999


@pytest.mark.parametrize(
    ("path", "stated", "binary"), [(V1, {}, None), (V2, {"binary": False}, False), (V2, {}, True)]
)
def test_kserve_gives_the_uploads_map(api, uploaded, kserve, path, stated, binary):
    check(api, uploaded, kserve + path, stated, binary)


def test_mlserver_gives_the_uploads_map_in_json(api, uploaded):
    with model_server("mlserver", toys.conv_onnx()) as url:
        check(api, uploaded, url + V2, {}, binary=False)


def test_kserves_own_client_gets_an_explanation(api, planted):
    code = f"""import asyncio, kserve
client = kserve.InferenceRESTClient(kserve.RESTConfig(protocol="v1"))
call = client.explain("{api.url}", "{planted}", {{"instances": [[[[0.5] * 24] * 24] * 3]}})
print(len(asyncio.run(call)["explanations"][0]["map"]))"""
    assert subprocess.check_output([environment("kserve") / "python", "-c", code]) == b"24\n"
