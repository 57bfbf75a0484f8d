import json

import pytest


@pytest.fixture(params=["here", "served"])
def flags_for(request, api, tmp_path):
    def flags(onnx, labels=("none", "@SUM(1)<b>")):
        if request.param == "served":
            return "--model", api.model(onnx, labels=labels), "--server", api.url
        (path := tmp_path / f"{hash(onnx)}.onnx").write_bytes(onnx)
        return "--model", path, "--spec", json.dumps({"preprocess": "unit", "labels": labels})

    return flags
