"""Whole explanations in this process, as `saliq explain` makes them."""

from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from saliq import local
from saliq_schemas.explanations import ExplanationRequest
from saliq_schemas.models import ModelSpec
from tests.support import toys


def explain(model, spec=(), image=None, **fields):
    """`model` is an ONNX file's bytes or a URL. Returns the result and the map."""
    with TemporaryDirectory() as folder:
        if isinstance(model, bytes):
            Path(folder, "model.onnx").write_bytes(model)
            model = str(Path(folder, "model.onnx"))
        request = ExplanationRequest(model=model, **{"budget": 300} | fields)
        with local.open_source(model, ModelSpec(**dict(spec))) as source:
            done, files = local.explain_on(source, request, image or toys.photo(), lambda _: None)
    return done.result, np.load(BytesIO(files["map.npy"]))
