"""From a request to its release. The draws and the scores exist only in here."""

import hmac
import logging
from dataclasses import dataclass, field
from hashlib import sha256
from importlib.metadata import version

import numpy as np

from saliq import imaging, pipeline, planning
from saliq.arrays import Floats, Pixels
from saliq.imaging import framing
from saliq.measurement.journal import SAMPLER, Journal
from saliq.measurement.measure import Measurement, Monitor
from saliq.measurement.sources import Source
from saliq.methods.interface import Aggregate
from saliq.targets.interface import Target
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.evaluations import Summary
from saliq_schemas.explanations import Prediction
from saliq_schemas.gate import ExplainedClass, GateInfo, GateReading, Release
from saliq_schemas.models import FullSpec
from saliq_schemas.plans import LegOptions, Plan, digest_of
from saliq_schemas.tasks import Answer
from saliq_service.gate.ledger import Ledger
from saliq_service.gate.policy import Closed, Disclosure, Policy, not_predicted

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Admitted:
    """A request that has passed the policy, as far as that needs no model call."""

    id: str
    key: str
    pixels: Pixels
    plan: Plan
    seed: int = field(repr=False)
    compare_to: Pixels | None = None


class Releaser:
    def __init__(self, source: Source, policy: Policy, ledger: Ledger) -> None:
        self._source, self._policy, self.ledger = source, policy, ledger
        digest = source.sha256 or source.weights_sha256
        identity = (digest or source.url or "") + source.spec.identity()
        self._model = sha256(identity.encode()).digest()
        # A release is served again only while all else that shaped it is unchanged.
        weights = digest or self._fingerprint()
        terms = policy.disclosure, weights, source.spec.reading, version("saliq"), SAMPLER
        self._terms = sha256(repr(terms).encode()).hexdigest()

    def info(self) -> GateInfo:
        spec = self._source.spec
        shared = spec.model_dump(include=set(GateInfo.model_fields))
        if spec.reading:
            shared["reading"] = spec.reading.model_dump(include=set(GateReading.model_fields))
        return GateInfo(**shared, eight_bit=planning.canvas_of(spec).eight_bit)

    def admit(
        self, key: str, image: bytes, plan: Plan, compare_to: bytes | None = None
    ) -> Admitted:
        spec = self._source.spec
        plan = plan.model_copy(update={"compare_to": digest_of(compare_to)})
        try:
            checked = planning.complete(plan, spec)
        except SaliqError as error:
            if error.cause == Cause.UNKNOWN_CLASS:
                raise _discreet(error, spec) from None
            raise
        self._policy.check(checked, spec)
        pixels = framing.refit(imaging.decode(image, range=checked.range), spec)
        plan = planning.complete(plan, spec, pixels)  # A detector's grid may follow the image.
        self._policy.check(plan, spec)
        other = pipeline.second_view(compare_to, plan, spec)
        if other is not None:  # As with the image, only the pixels tell two requests apart.
            plan.compare_to = digest_of(other.tobytes())
        # Whoever knew the draws could solve Σ y·z for every y. They come from the secret and the
        # whole request, so a repeat has the same ones and any other request shares none.
        request = self._model + sha256(pixels.tobytes()).digest() + plan.model_dump_json().encode()
        seed = hmac.digest(self.ledger.secret, b"z" + request, "sha256")
        name = hmac.digest(self.ledger.secret, b"#" + request, "sha256")
        return Admitted(name[:16].hex(), key, pixels, plan, int.from_bytes(seed), other)

    def kept(self, request: Admitted) -> Release | None:
        entry = self.ledger.kept(request.key, request.id, self._terms)
        return Release(**entry["release"]) if entry else None

    def release(self, request: Admitted, monitor: Monitor) -> Release:
        """Measure, and write the release to the log before anyone else sees it."""
        plan = request.plan.model_copy(update={"seed": request.seed})
        spec, disclosure = self._source.spec, self._policy.disclosure
        try:
            measured = self._measure(request, plan, monitor)
            aggregate, judged = measured.aggregate, None
            if disclosure.withholds_scale(plan):
                aggregate = _without_scale(aggregate)
            if plan.evaluate:  # Of the gate's own map: a caller's could be built to probe.
                judged = measured.evaluate(planning.estimate(aggregate, request.pixels, plan, spec))
        except SaliqError as error:
            log.warning("Measurement %s failed: %s", request.id, error)
            if error.cause == Cause.UNKNOWN_CLASS and not disclosure.takes_any_class(spec):
                # Another answer would tell which classes an endpoint lists for this image.
                raise not_predicted() from None
            raise _discreet(error, spec) from None
        release = Release(
            statistic=aggregate.statistic.tolist(),
            count=aggregate.count,
            residual_variance=aggregate.residual_variance.tolist(),
            error=None if aggregate.error is None else aggregate.error.tolist(),
            frames=aggregate.frames,
            scale_withheld=disclosure.withholds_scale(plan),
            target=_class_only(measured.target),
            contrast=_class_only(measured.contrast) if measured.contrast else None,
            prediction=measured.top if disclosure.prediction else None,
            secret_id=hmac.digest(self.ledger.secret, b"id", "sha256")[:8].hex(),
            evaluation=Summary(map=judged.map, random=judged.random) if judged else None,
            model_calls=measured.calls(),
            answer=None if spec.classifies else _released(measured.answer, disclosure),
        )
        details = {
            "pixels_sha256": sha256(request.pixels.tobytes()).hexdigest(),
            "plan": request.plan.model_dump(mode="json"),
            "release": release.model_dump(mode="json"),
        }
        self.ledger.record(request.key, request.id, self._terms, details)
        return release

    def _measure(self, request: Admitted, plan: Plan, monitor: Monitor) -> Measurement:
        """Run the plan. A target that the owner does not allow is refused once it is bound."""
        journal = Journal()
        journal.behind_gate = isinstance(plan.options, LegOptions)
        pixels, other = request.pixels, request.compare_to
        target = self._bind_target(pixels, plan, journal, other)
        self._policy.disclosure.check_target(plan, self._source.spec, target)
        return self._source.measure(pixels, plan, journal, monitor, compare_to=other)

    def _fingerprint(self) -> str:
        """Return the best few scores of a fixed image, which tell models behind a URL apart."""
        spec = self._source.spec
        pixels = np.random.default_rng(0).random((spec.channels, *spec.size), np.float32)
        if spec.classifies:
            odds = self._bind_target(pixels, Plan(), Journal()).original
            return str(np.sort(odds)[-5:].round(3).tolist())
        # A class and a box can be bound whatever the model finds in noise.
        anything = Plan(target=0, box=(0, 0, spec.size[1], spec.size[0]))
        numbers = self._bind_target(pixels, anything, Journal()).original
        return f"{np.linalg.norm(numbers):.5g} {np.abs(numbers).max(initial=0):.5g}"

    def _bind_target(
        self, pixels: Pixels, plan: Plan, journal: Journal, other: Pixels | None = None
    ) -> Target:
        if self._source.bind_target is None:
            raise another_gate()
        return self._source.bind_target(pixels, plan, journal, other)


def another_gate() -> SaliqError:
    return SaliqError(Cause.INVALID_MODEL, "A gate needs the model's scores, not another gate.")


def _class_only(prediction: Prediction) -> ExplainedClass:
    return ExplainedClass(index=prediction.index, label=prediction.label)


def _released(answer: Answer, disclosure: Disclosure) -> Answer:
    """Withhold every number and a segmenter's regions. Sort detections by place, not score."""
    if disclosure.prediction:
        return answer
    if answer.detections is None:
        return Answer(task=answer.task)
    unscored = [each.model_copy(update={"score": None}) for each in answer.detections]
    return Answer(
        task=answer.task, box=answer.box, detections=sorted(unscored, key=lambda each: each.box)
    )


def _without_scale(aggregate: Aggregate) -> Aggregate:
    """Divide the scores by the one number that makes the statistic's largest value ±1.

    Single precision drops the last digits, in which the spacing of the model's own numbers shows.
    """
    statistic, variance = aggregate.statistic, aggregate.residual_variance
    scale = np.abs(statistic).max() or np.sqrt(variance.max()) or 1

    def divided(values: Floats, by: float) -> Floats:
        return (values / by).astype(np.float32).astype(float)

    return Aggregate(
        divided(statistic, scale),
        aggregate.count,
        divided(variance, scale**2),
        error=None if aggregate.error is None else divided(aggregate.error, scale),
        frames=aggregate.frames,
    )


def _discreet(error: SaliqError, spec: FullSpec) -> SaliqError:
    """Return an error that may leave the gate. The real one may hold labels, scores or a URL."""
    if isinstance(error, Closed):
        return error
    if error.cause == Cause.UNKNOWN_CLASS:
        return SaliqError(error.cause, "The target or the contrast is not a class of this model.")
    if error.cause == Cause.INVALID_REQUEST and not spec.classifies:
        return SaliqError(error.cause, "The model finds nothing there that could be explained.")
    if error.cause == Cause.INVALID_REQUEST:
        return SaliqError(error.cause, "The target and the contrast must be different classes.")
    return SaliqError(
        Cause.MODEL_FAILED, "The model could not support this measurement. Its owner has the cause."
    )
