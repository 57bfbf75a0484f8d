"""The bounded cache of loaded models."""

from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from schemas.models import ModelSpec
from schemas.settings import Settings
from workers.blackbox.onnx_model import OnnxModel


def load_bytes(onnx: bytes, spec: ModelSpec, settings: Settings) -> OnnxModel:
    """Load from an otherwise empty folder, where external tensors can name no file of ours."""
    with TemporaryDirectory(prefix="saliq-") as folder:
        path = Path(folder, "model.onnx")
        path.write_bytes(onnx)
        return OnnxModel(path, spec, settings)


class WarmModels:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._models: OrderedDict[str, OnnxModel] = OrderedDict()

    def get(self, revision: str, load: Callable[[], OnnxModel]) -> OnnxModel:
        if revision not in self._models:
            if len(self._models) == self._capacity:
                self._models.popitem(last=False)  # First, so that both never fill the GPU at once.
            self._models[revision] = load()
        self._models.move_to_end(revision)
        return self._models[revision]
