"""The table of prediction protocols."""

import re
from typing import get_args

from httpx2 import URL

from saliq.models.remote import image_files, json_tensors, open_inference
from saliq.models.remote.wire import Wire
from saliq_schemas.endpoints import Endpoint, HostRule
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.models import ModelSpec, ProtocolName

WIRES: dict[ProtocolName | None, Wire] = {
    "kserve-v2": open_inference.WIRE,
    "kserve-v1": json_tensors.INSTANCES,
    "tf-serving": json_tensors.INSTANCES,
    "mlflow": json_tensors.MLFLOW,
    "image": image_files.WIRE,
}


def with_protocol(spec: ModelSpec, url: str) -> ModelSpec:
    """Return the spec, with the protocol that the URL's shape shows unless one is stated."""
    plain = (name for name, wire in WIRES.items() if re.search(wire.path, URL(url).path))
    if protocol := spec.protocol or next(plain, None):
        return spec.model_copy(update={"protocol": protocol})
    raise SaliqError(
        Cause.INVALID_MODEL,
        "The URL does not show its protocol. "
        f"Give spec.protocol: one of {', '.join(get_args(ProtocolName))}.",
    )


def admit_url(url: str, spec: ModelSpec, hosts: HostRule) -> tuple[Endpoint, ModelSpec]:
    """Check all that can be known without a call, and split the secrets from the spec."""
    endpoint = Endpoint.of(url, spec.headers)
    hosts.check(url)
    return endpoint, with_protocol(spec.model_copy(update={"headers": {}}), url)
