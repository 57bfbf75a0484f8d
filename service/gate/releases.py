"""From a request to its release. The draws and the scores exist only in here."""

import hmac
import logging
from dataclasses import dataclass, field
from hashlib import sha256

from schemas.errors import Cause, SaliqError
from schemas.evaluations import Summary
from schemas.gate import ExplainedClass, GateInfo, Release
from schemas.plans import Plan
from service.gate.ledger import Ledger
from service.gate.policy import Policy
from workers import framing, images, planning
from workers.journal import Journal
from workers.measure import Monitor
from workers.methods import METHODS
from workers.methods.interface import Aggregate, Pixels
from workers.sources import Source

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Admitted:
    """A request that has passed the policy and been charged."""

    id: str
    key: str
    pixels: Pixels
    plan: Plan
    seed: int = field(repr=False)


class Releaser:
    def __init__(self, source: Source, identity: str, policy: Policy, ledger: Ledger) -> None:
        """`identity` changes whenever the model does, as far as that can be known."""
        self._source, self._policy, self.ledger = source, policy, ledger
        self._model = sha256((identity + source.spec.identity()).encode()).digest()

    def info(self) -> GateInfo:
        spec = self._source.spec
        shared = spec.model_dump(include=set(GateInfo.model_fields))
        return GateInfo(**shared, eight_bit=spec.dtype == "uint8")

    def admit(self, key: str, image: bytes, plan: Plan) -> Admitted:
        spec = self._source.spec
        try:
            plan = planning.complete(plan, spec)
        except SaliqError as error:
            raise _discreet(error) if error.cause == Cause.UNKNOWN_CLASS else error from None
        self._policy.check(plan, spec)
        pixels, _ = framing.fit(images.decode(image), spec)
        # Whoever knew the draws could solve Σ y·z for every y. They come from the secret and the
        # whole request, so a repeat has the same ones and any other request shares none.
        request = self._model + sha256(pixels.tobytes()).digest() + plan.model_dump_json().encode()
        seed, name = (
            hmac.digest(self.ledger.secret, use + request, "sha256") for use in (b"z", b"#")
        )
        self.ledger.charge(key, name[:16].hex())
        return Admitted(name[:16].hex(), key, pixels, plan, int.from_bytes(seed))

    def release(self, request: Admitted, monitor: Monitor) -> Release:
        """Measure, and write the release to the log before anyone else sees it."""
        plan = request.plan.model_copy(update={"seed": request.seed})
        try:
            measured = self._source.measure(request.pixels, plan, Journal(), monitor)
            aggregate, judged = measured.aggregate, None
            if METHODS[plan.method].additive:
                aggregate = _scale_free(aggregate)
            if plan.evaluate:  # Of the gate's own map: a caller's could be built to probe.
                made = planning.estimate(aggregate, request.pixels, plan, self._source.spec)
                judged = measured.evaluate(made)
        except SaliqError as error:
            log.warning("Measurement %s failed: %s", request.id, error)
            raise _discreet(error) from None
        target, contrast = measured.target, measured.contrast
        release = Release(
            statistic=aggregate.statistic.tolist(),
            count=aggregate.count,
            residual_variance=aggregate.residual_variance.tolist(),
            target=ExplainedClass(index=target.index, label=target.label),
            contrast=ExplainedClass(index=contrast.index, label=contrast.label)
            if contrast
            else None,
            prediction=measured.top if self._policy.release_prediction else None,
            secret_id=hmac.digest(self.ledger.secret, b"id", "sha256")[:8].hex(),
            evaluation=judged and Summary(map=judged.map, random=judged.random),
        )
        self.ledger.record(
            {
                "id": request.id,
                "key": request.key,
                "pixels_sha256": sha256(request.pixels.tobytes()).hexdigest(),
                "plan": request.plan.model_dump(mode="json"),
                "release": release.model_dump(mode="json"),
            }
        )
        return release


def _scale_free(aggregate: Aggregate) -> Aggregate:
    scale = abs(aggregate.statistic).max() or 1
    variance = aggregate.residual_variance / scale**2
    return Aggregate(aggregate.statistic / scale, aggregate.count, variance)


def _discreet(error: SaliqError) -> SaliqError:
    """The real message may hold labels, scores or the private URL."""
    if error.cause == Cause.UNKNOWN_CLASS:
        return SaliqError(error.cause, "The target or the contrast is not a class of this model.")
    if error.cause == Cause.INVALID_REQUEST:
        return SaliqError(error.cause, "The target and the contrast must be different classes.")
    return SaliqError(
        Cause.MODEL_FAILED, "The model could not support this measurement. Its owner has the cause."
    )
