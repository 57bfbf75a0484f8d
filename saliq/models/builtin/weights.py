"""A built-in model's ONNX graph, filled with weights from the model hub."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import huggingface_hub as hub
from safetensors.numpy import load

from saliq.models.builtin import architectures
from saliq.models.builtin.catalogue import BUILT_IN
from saliq_schemas.errors import Cause, SaliqError

WEIGHTS = "model.safetensors"


def built_in_onnx(model_id: str) -> bytes:
    """Return the model's ONNX file. The hub is asked only if its local cache lacks the weights."""
    entry = BUILT_IN[model_id]
    path = hub.try_to_load_from_cache(entry.repository, WEIGHTS)
    if not isinstance(path, str):
        try:
            path = hub.hf_hub_download(entry.repository, WEIGHTS)
        except Exception as error:  # File, HTTP and transport errors, with no common base.
            raise SaliqError(
                Cause.UNAVAILABLE, f"Cannot download {entry.repository} from the hub: {error}"
            ) from error
    weights = Path(path).read_bytes()
    if hashlib.sha256(weights).hexdigest() != entry.sha256:
        raise SaliqError(
            Cause.INVALID_MODEL,
            f"The weights of {entry.repository} in the hub cache are not the ones that saliq pins.",
        )
    onnx: bytes = getattr(architectures, entry.architecture)(load(weights)).SerializeToString()
    return onnx


@contextmanager
def built_in_file(model_id: str) -> Iterator[Path]:
    with TemporaryDirectory(prefix="saliq-") as folder:
        path = Path(folder, "model.onnx")
        path.write_bytes(built_in_onnx(model_id))
        yield path
