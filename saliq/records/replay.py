"""Making a record's map again, and comparing the two."""

from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from saliq import imaging, planning
from saliq.imaging import framing
from saliq.measurement import sources
from saliq.measurement.gate_client import WITHOUT_SCALE
from saliq.measurement.journal import SAMPLER, Journal
from saliq.models.builtin.catalogue import BUILT_IN
from saliq.models.opening import open_source
from saliq.records.signing import unverified
from saliq.records.verification import MODEL
from saliq_schemas.endpoints import is_url
from saliq_schemas.models import ModelSpec
from saliq_schemas.records import Provenance


def replay(facts: Provenance, files: dict[str, Path], model: str | None, spec: ModelSpec) -> float:
    """The largest difference in the statistic or the map, as a share of its largest value.

    `files` have been checked against the record. If a gate withheld the scale, then or now, the two
    are compared up to one positive factor.
    """
    if missing := {"image", "map.npy", "arrays.npz"} - files.keys():
        raise unverified(f"A replay needs these files too: {', '.join(sorted(missing))}.")
    if facts.sampler != SAMPLER:
        raise unverified(
            f"The record's draws are another version's. Use saliq {facts.versions['saliq']}."
        )
    plan = planning.method_share(facts.plan)
    plan = facts.plan if facts.result.gate_secret_id else plan  # A gate draws by the whole plan.
    image = imaging.decode(files["image"].read_bytes(), range=plan.range)
    pixels, _ = framing.fit(image, facts.spec)
    with _opened(facts, files, model, spec) as source:
        measured = source.measure(pixels, plan, Journal(), lambda _: None)
    if measured.gate_secret_id != facts.result.gate_secret_id:
        raise unverified("The gate has another secret now, so it cannot repeat its draws.")
    made = planning.estimate(measured.aggregate, pixels, plan, facts.spec)
    signed = np.load(files["arrays.npz"])["statistic"]
    statistic, factor = measured.aggregate.statistic, 1
    if WITHOUT_SCALE in facts.result.notes + measured.notes and signed.any() and statistic.any():
        factor = np.abs(signed).max() / np.abs(statistic).max()
    pairs = (np.load(files["map.npy"]), made.map.astype(np.float32)), (signed, statistic)
    return max(
        float(np.abs(factor * new - old).max() / (np.abs(old).max() or 1)) for old, new in pairs
    )


def _opened(
    facts: Provenance, files: dict[str, Path], model: str | None, spec: ModelSpec
) -> AbstractContextManager[sources.Source]:
    identity = facts.model
    if identity.sha256 is None:
        if model is None or not is_url(model):  # A record must not make us call anything.
            raise unverified("The model is behind a URL. Name that with --model to call it.")
        return open_source(model, facts.spec.model_copy(update={"headers": spec.headers}))
    if MODEL in files:
        return open_source(str(files[MODEL].absolute()), facts.spec)
    if model or identity.name not in BUILT_IN:
        raise unverified("A replay needs the model: give its ONNX file as --model.")
    if BUILT_IN[identity.name].sha256 != identity.weights_sha256:
        raise unverified(f"{identity.name} has other weights now. Give the old file as --model.")
    return open_source(identity.name, ModelSpec())
