import pytest

from tests.support import toys


@pytest.fixture(scope="module")
def model_flags(tmp_path_factory):
    path = tmp_path_factory.mktemp("owner") / "private.onnx"
    path.write_bytes(toys.conv_onnx())
    labels = ", ".join(f'"label-{index}"' for index in range(10))
    return "--model", path, "--spec", f'{{"preprocess": "unit", "labels": [{labels}]}}'
