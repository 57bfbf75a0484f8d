"""Making a record's map again, and comparing the two."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import numpy as np

from schemas.endpoints import is_url
from schemas.models import ModelSpec
from schemas.records import Provenance
from schemas.settings import Settings
from service.local import open_source
from service.verification import MODEL
from workers import images, planning, sources
from workers.blackbox.warm import load_bytes
from workers.catalogue import BUILT_IN
from workers.evidence.signing import unverified
from workers.journal import SAMPLER, Journal


def replay(facts: Provenance, files: dict[str, bytes], model: str | None, spec: ModelSpec) -> float:
    """The largest difference in the statistic or the map, as a share of its largest value.

    `files` have been checked against the record.
    """
    if missing := {"image", "map.npy", "arrays.npz"} - files.keys():
        raise unverified(f"A replay needs these files too: {', '.join(sorted(missing))}.")
    if facts.sampler != SAMPLER:
        raise unverified(
            f"The record's draws are another version's. Use saliq {facts.versions['saliq']}."
        )
    plan = planning.method_share(facts.plan).model_copy(update={"evaluate": False})
    plan = facts.plan if facts.result.gate_secret_id else plan  # A gate draws by the whole plan.
    pixels, _ = images.fit(images.decode(files["image"]), facts.spec)
    with _source(facts, files, model, spec) as source:
        measured = source.measure(pixels, plan, Journal(), lambda _: None)
    if measured.gate_secret_id != facts.result.gate_secret_id:
        raise unverified("The gate has another secret now, so it cannot repeat its draws.")
    made = planning.estimate(measured.aggregate, pixels, plan, facts.spec)
    pairs = (
        (np.load(BytesIO(files["map.npy"])), made.map.astype(np.float32)),
        (np.load(BytesIO(files["arrays.npz"]))["statistic"], measured.aggregate.statistic),
    )
    return max(float(np.abs(new - old).max() / (np.abs(old).max() or 1)) for old, new in pairs)


@contextmanager
def _source(
    facts: Provenance, files: dict[str, bytes], model: str | None, spec: ModelSpec
) -> Iterator[sources.Source]:
    identity = facts.model
    if identity.sha256 is None:
        if model is None or not is_url(model):  # A record must not make us call anything.
            raise unverified("The model is behind a URL. Name that with --model to call it.")
        with open_source(model, facts.spec.model_copy(update={"headers": spec.headers})) as source:
            yield source
    elif model is None and MODEL in files:
        yield sources.direct(load_bytes(files[MODEL], facts.spec, Settings()), facts.spec)
    elif model is None and identity.name in BUILT_IN:
        if BUILT_IN[identity.name].sha256 != identity.weights_sha256:
            raise unverified(
                f"{identity.name} has other weights now. Give the old file as --model."
            )
        with open_source(identity.name, ModelSpec()) as source:
            yield source
    elif model and Path(model).is_file():
        with open_source(model, facts.spec) as source:
            if source.sha256 != identity.sha256:
                raise unverified(f"{model} is not the record's model.")
            yield source
    else:
        raise unverified("A replay needs the model: give its ONNX file as --model.")
