"""An audit on this machine."""

from collections.abc import Callable
from functools import partial
from hashlib import sha256
from uuid import uuid4

from saliq import imaging
from saliq.api.model import Model
from saliq.audits import observations, summing, verdicts
from saliq.audits.files import AuditFiles
from saliq.audits.inputs import Case
from saliq.audits.local_site import LocalSite
from saliq.audits.memory import Memory
from saliq.audits.output import Output
from saliq.audits.summary import Summary
from saliq.audits.tasks import EXPLAINED, Task
from saliq.audits.threads import map_in_threads, suitable_at_once
from saliq.audits.truth import true_classes
from saliq.audits.verdicts import Outcome
from saliq.measurement.measure import Monitor
from saliq.measurement.sources import Source
from saliq.progress import between
from saliq.records.keys import own_key
from saliq_schemas.audits import OF_THE_IMAGE, Audit, Row, explanation_name, image_folder
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import ExplanationRequest
from saliq_schemas.models import FullSpec
from saliq_schemas.pem import public_pem

STOPPING = Cause.ENDPOINT_FAILED, Cause.UNAVAILABLE, Cause.QUOTA_SPENT
"""These are no image's fault, and would fail all the others."""


def run(task: Task, model: Model, version: str | None, monitor: Monitor) -> None:
    """Explain the images that are not done yet, and write the summary."""
    out, key = task.out, own_key()
    request = task.request.model_copy(update={"model": model.name})
    asked = ExplanationRequest(**request.model_dump())
    source = _present_source(model, task.cases, asked)
    if source:
        asked.require_weights(source.scrambled is not None)
    if source and model.spec.size:
        source.complete(asked)
    truths = true_classes(task.labels, source.spec) if source else {}
    identity = _identity(model, source, version)
    audit = out.resume(request, identity, lambda: Audit(request=request))
    memory = Memory(out)
    if model.is_users_code and version is None:  # It may have changed since the last run.
        memory.discard_results()

    at_once, cases = suitable_at_once(source), {case.name: case for case in task.cases}
    explain = partial(_explain, out, memory, model, asked, key)
    outcomes = _explain_all(task, explain, at_once, between(monitor, 0, EXPLAINED))
    for name, history in memory.histories.items():
        if name not in cases:
            outcomes.append(Outcome(Row(name=name, error=verdicts.TAKEN_OUT), None, history))

    site = LocalSite(out, cases, model, source, request.seed, key, at_once)
    built = summing.build(site, request, outcomes, truths, between(monitor, EXPLAINED, 1))
    _add_public_key(out, key)
    out.conclude(AuditFiles(audit, Summary(built.files.__getitem__), task.limits).all(key))


def _explain_all(
    task: Task, explain: Callable[..., Outcome], at_once: int, monitor: Monitor
) -> list[Outcome]:
    """Go through the images, and then again through those that an earlier method has explained."""
    outcomes = map_in_threads(explain, task.cases, at_once, monitor)
    rows = verdicts.rows(outcomes, task.limits)
    behind = {row.name for row in rows if verdicts.LEFT_BEHIND in row.doubts}
    cases = [case for case in task.cases if case.name in behind]
    renewed = map_in_threads(partial(explain, again=True), cases, at_once, monitor)
    return [each for each in outcomes if each.row.name not in behind] + renewed


def _explain(
    out: Output,
    memory: Memory,
    model: Model,
    asked: ExplanationRequest,
    key: bytes,
    case: Case,
    monitor: Monitor,
    *,
    again: bool = False,
) -> Outcome:
    memory.note(case.name, region=case.has_region)
    folder = image_folder(case.name)
    try:
        image, expected = case.image(), case.expected()
        if again or not out.done(case.name, image, expected):
            own = {"expected": expected, "name": explanation_name(case.name)}
            explained = model.run(asked.model_copy(update=own), image, monitor)
            out.save(folder, explained.sign(uuid4().hex, key))
        row, observation = observations.read(case.name, out.reader(folder))
    except Exception as error:
        if _stops_the_audit(error, case, model, asked):
            raise
        row, observation = Row(name=case.name, error=observations.in_words(error)), None
    memory.note(case.name, observation)
    return Outcome(row, observation, memory.histories[case.name])


def _present_source(model: Model, cases: list[Case], asked: ExplanationRequest) -> Source | None:
    """Return the model as it is now. The user's code is opened for the first readable image."""
    if not model.is_users_code:
        return model.source
    for case in cases:
        try:
            return model.source_for(case.image(), asked)
        except Exception as error:
            if _stops_the_audit(error, case, model, asked):
                raise
    return None


def _identity(model: Model, source: Source | None, version: str | None) -> str:
    """Return a digest of what a later run's model must share with this one, besides its name."""
    if model.is_users_code and version is None:
        return "code without a version"  # No result is kept, so any such model may follow.
    digest = source and (source.sha256 or source.weights_sha256)
    spec = model.spec
    known = f"{digest} {spec.identity() if isinstance(spec, FullSpec) else spec.model_dump_json()}"
    if version is not None:
        known += f" version {version}"
    return sha256(known.encode()).hexdigest()


def _stops_the_audit(error: Exception, case: Case, model: Model, asked: ExplanationRequest) -> bool:
    """Say whether the error is to be raised. If so, it gets a note that names the image."""
    if _costs_one_row(error, case, model, asked):
        return False
    error.add_note(f"The audit stopped at the image {case.name}.")
    return True


def _costs_one_row(error: Exception, case: Case, model: Model, asked: ExplanationRequest) -> bool:
    """One odd file must not end the audit, but a fault in the user's code must."""
    if not model.is_users_code:
        return not (isinstance(error, SaliqError) and error.cause in STOPPING)
    if isinstance(error, SaliqError):
        return error.cause in OF_THE_IMAGE
    try:
        imaging.decode(case.image(), range=asked.range or model.spec.range)
        case.expected()
    except Exception:  # The image never reached the model.
        return True
    return False


def _add_public_key(out: Output, key: bytes) -> None:
    """Earlier runs may have signed their records with another key, which stays."""
    known = out.path / "signing-key.pem"
    earlier = known.read_bytes().replace(public_pem(key), b"") if known.exists() else b""
    out.write({known.name: public_pem(key) + earlier})
