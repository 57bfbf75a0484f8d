"""An explanation's signed record."""

import platform
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version

from saliq.measurement.journal import SAMPLER
from saliq.measurement.sources import Source
from saliq.models.builtin.catalogue import BUILT_IN
from saliq.records import signing
from saliq_schemas.checks import Checks
from saliq_schemas.explanations import ExplanationRequest, Result, ResultFile, now
from saliq_schemas.plans import Plan
from saliq_schemas.records import EXPLANATION, ModelIdentity, Provenance, Statement, Subject

PACKAGES = "saliq", "numpy", "scipy", "pillow", "highspy", "onnxruntime", "onnxruntime-gpu"
RAN_HERE = "The digest is that of the file that saliq ran."
CLAIMED = "saliq only called an endpoint. Which model answered is that endpoint's claim."


def record(
    explanation_id: str,
    request: ExplanationRequest,
    plan: Plan,
    source: Source,
    image: bytes,
    made: tuple[Result, Mapping[ResultFile, bytes]],
    private_pem: bytes,
) -> bytes:
    """`plan` is the one that ran, whose budget may be a few calls short of the request's."""
    result, files = made
    name = source.url or request.model or ""
    provenance = Provenance(
        id=explanation_id,
        signed_at=now(),
        model=ModelIdentity(
            name=name,
            sha256=source.sha256,
            weights_sha256=BUILT_IN[name].sha256 if name in BUILT_IN else None,
            basis=RAN_HERE if source.sha256 else CLAIMED,
        ),
        spec=source.spec,
        plan=Plan(**plan.model_dump(include=set(Plan.model_fields))),
        checks=Checks(expected=request.expected, sanity_check=request.sanity_check),
        seed=None if result.gate_secret_id else plan.seed,
        sampler=SAMPLER,
        versions=_versions(),
        result=result,
    )
    statement = Statement(
        subject=[Subject.of("image", image), *(Subject.of(*file) for file in files.items())],
        predicate_type=EXPLANATION,
        predicate=provenance.model_dump(mode="json"),
    )
    return signing.sign(statement, private_pem)


@cache
def _versions() -> dict[str, str]:
    found = {"python": platform.python_version(), "machine": platform.machine()}
    for package in PACKAGES:
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found
