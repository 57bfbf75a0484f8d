"""Exporting a checkpoint to ONNX in a process of its own, so that the runner never loads torch."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

from saliq.models.files.checkpoints import Framework
from saliq.models.files.folders import Checkpoint, OnnxFolder
from saliq.models.torch.extra import require_packages
from saliq_schemas.errors import Cause, Problem, SaliqError
from saliq_schemas.models import ModelSpec
from saliq_workers.processes import die_with_parent

STEPS = 4
"""Importing, loading, exporting and checking each get the time that a model has to load."""
GRAPH, REPLY = "model.onnx", "reply"


def require_exporter(framework: Framework) -> None:
    require_packages("torch", framework, "onnxscript")


def exported(
    checkpoint: Checkpoint, spec: ModelSpec, scratch: Path, model_timeout: float
) -> tuple[OnnxFolder, ModelSpec]:
    """Return the checked export, in the folder `scratch`, and all that the config files say."""
    seconds = STEPS * model_timeout
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__, scratch],
            input=pickle.dumps((checkpoint, spec)),
            capture_output=True,  # The exporter's chatter would break the worker's log format.
            env=os.environ | {"CUDA_VISIBLE_DEVICES": "", "HF_HUB_OFFLINE": "1"},
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        raise SaliqError(
            Cause.MODEL_FAILED,
            f"The export to ONNX took over {seconds:g} s. "
            "The operator can raise SALIQ_MODEL_TIMEOUT.",
        ) from None
    if child.returncode:
        output = child.stderr.decode(errors="replace")[-4000:]
        raise OSError(f"The export ended with the status {child.returncode}: {output}")
    reply = pickle.loads((scratch / REPLY).read_bytes())
    if isinstance(reply, Problem):
        raise reply.error()
    return OnnxFolder(scratch / GRAPH, {}), reply


def main(scratch: Path) -> None:
    die_with_parent()
    checkpoint, spec = pickle.load(sys.stdin.buffer)
    from saliq.models.torch.export import export

    reply: ModelSpec | Problem
    try:
        reply = export(checkpoint, spec, scratch / GRAPH)
    except SaliqError as error:
        reply = error.problem()
    (scratch / REPLY).write_bytes(pickle.dumps(reply))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
