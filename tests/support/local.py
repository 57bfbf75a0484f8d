"""Whole explanations in this process, as `saliq explain` makes them."""

from pathlib import Path
from tempfile import TemporaryDirectory

import saliq
from saliq.models.builtin.catalogue import built_in_models
from saliq.models.builtin.weights import built_in_file
from saliq.models.onnx.model import OnnxModel
from saliq_schemas.models import ModelSpec
from saliq_schemas.settings import Settings
from tests.support import toys


def explain(model, spec=(), image=None, **fields):
    """`model` is an ONNX file's bytes or a URL. Returns the result and the map."""
    with TemporaryDirectory() as folder:
        if isinstance(model, bytes):
            Path(folder, "model.onnx").write_bytes(model)
            model = str(Path(folder, "model.onnx"))
        done = saliq.explain(image or toys.photo(), model, dict(spec), **{"budget": 300} | fields)
    return done.result, done.map


def onnx_box(path, **spec):
    return OnnxModel(Path(path), ModelSpec(**spec), Settings())


def built_in(model_id="mobilenet-v3-small"):
    """A built-in model as a black box."""
    with built_in_file(model_id) as path:
        return OnnxModel(path, built_in_models()[model_id].spec, Settings())
