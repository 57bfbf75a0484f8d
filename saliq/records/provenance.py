"""An explanation's signed record."""

import platform
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version

from saliq.measurement.journal import SAMPLER
from saliq.methods.table import METHODS
from saliq.records import signing
from saliq_schemas.checks import Checks
from saliq_schemas.explanations import ExplanationRequest, Result, ResultFile, now
from saliq_schemas.models import FullSpec
from saliq_schemas.plans import Plan
from saliq_schemas.records import EXPLANATION, ModelIdentity, Provenance, Statement, Subject

PACKAGES: tuple[str, ...]
PACKAGES = "saliq", "numpy", "scipy", "pillow", "highspy", "onnxruntime", "onnxruntime-gpu"
PACKAGES += "torch", "transformers", "timm"


def record(
    explanation_id: str,
    model: ModelIdentity,
    spec: FullSpec,
    plan: Plan,
    request: ExplanationRequest,
    result: Result,
    inputs: Mapping[str, bytes],
    files: Mapping[ResultFile, bytes],
    private_pem: bytes,
) -> bytes:
    provenance = Provenance(
        name=request.name,
        metadata=request.metadata,
        id=explanation_id,
        signed_at=now(),
        model=model,
        spec=spec,
        plan=Plan(**plan.model_dump(include=set(Plan.model_fields))),
        checks=Checks(expected=request.expected, sanity_check=request.sanity_check),
        seed=None if result.gate_secret_id else plan.seed,
        sampler=SAMPLER,
        versions=_versions(),
        result=result,
    )
    statement = Statement(
        subject=[Subject.of(*file) for file in (*inputs.items(), *files.items())],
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


def is_outdated(facts: Provenance) -> bool:
    """Say whether the record's method has changed its draws since."""
    return facts.sampler < METHODS[facts.plan.method].first_sampler(facts.plan)
