"""Opening a record's model again, and refusing any other."""

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from saliq.api.loading import load
from saliq.api.model import Model, ModelLike
from saliq.measurement.sources import Source
from saliq.models.builtin.catalogue import BUILT_IN
from saliq.models.opening import open_source
from saliq.records.signing import unverified
from saliq.records.verification import MODEL
from saliq_schemas.endpoints import is_url
from saliq_schemas.explanations import ExplanationRequest
from saliq_schemas.models import ModelSpec
from saliq_schemas.records import ModelIdentity, Provenance


def opened(
    facts: Provenance, files: Mapping[str, Path], model: Model | ModelLike | None, spec: ModelSpec
) -> AbstractContextManager[Source]:
    """Open the model with the record's spec. `spec` adds only a URL's headers.

    `model` is None if none was given, or if it is an ONNX file and so is among the checked `files`.
    """
    identity, behind_url = facts.model, facts.spec.protocol is not None
    if isinstance(model, str) and is_url(model):
        if not behind_url:
            raise unverified("The record's model is not behind a URL.")
        return open_source(model, facts.spec.model_copy(update={"headers": spec.headers}))
    if model is not None:
        return _loaded(facts, files, model)
    if MODEL in files:
        return open_source(str(files[MODEL].absolute()), facts.spec)
    # A record must not make us call or download anything of its own choice.
    if behind_url:
        raise unverified("The model is behind a URL. Name that with --model to call it.")
    if identity.sha256 is None:
        raise unverified(
            f"A replay needs the model, {identity.name}, which ran in Python. Give the function or "
            "the module to saliq.verify as `model`, or a hub model's name as --model."
        )
    if identity.name not in BUILT_IN:
        raise unverified("A replay needs the model: give its ONNX file as --model.")
    if BUILT_IN[identity.name].sha256 != identity.weights_sha256:
        raise unverified(f"{identity.name} has other weights now. Give the old file as --model.")
    return open_source(identity.name, ModelSpec())


@contextmanager
def _loaded(
    facts: Provenance, files: Mapping[str, Path], model: Model | ModelLike
) -> Iterator[Source]:
    has_own_spec = isinstance(model, Model) or (isinstance(model, str) and model in BUILT_IN)
    with load(model, ModelSpec() if has_own_spec else _spec_for(facts, model)) as loaded:
        request = ExplanationRequest(model=loaded.name, range=facts.plan.range)
        source = loaded.source_for(files["image"].read_bytes(), request)
        _require_same(facts.model, source.identity(loaded.name))
        yield source


def _spec_for(facts: Provenance, model: Model | ModelLike) -> ModelSpec:
    """Return the record's spec, unless this model cannot be the record's."""
    if facts.model.sha256 or facts.spec.protocol:
        raise unverified("The record's model is an ONNX file or a URL. Give that as the model.")
    if isinstance(model, str | os.PathLike) and not facts.model.weights_sha256:
        raise unverified(f"{os.fspath(model)} is not the record's model, which has no digest.")
    fields = facts.spec.stated().model_dump(exclude_none=True)
    if facts.model.weights_sha256 and facts.spec.dtype == "float32":
        del fields["dtype"]  # Stating it would keep a bfloat16 module's batches from being cast.
    return ModelSpec(**fields)


def _require_same(recorded: ModelIdentity, given: ModelIdentity) -> None:
    """If the record has digests, the model must have at least one of them, and none may differ."""
    pairs = (recorded.sha256, given.sha256), (recorded.weights_sha256, given.weights_sha256)
    matches = [ours == theirs for ours, theirs in pairs if ours and theirs]
    if (recorded.sha256 or recorded.weights_sha256) and not (matches and all(matches)):
        raise unverified(f"{given.name} is not the record's model: their digests differ.")
