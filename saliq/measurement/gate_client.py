"""The caller's side of a gate: it sends an image and a plan, and gets the aggregate back."""

from base64 import b64encode
from contextlib import suppress
from typing import TypeVar

import numpy as np
import orjson
from pydantic import BaseModel, ValidationError

from saliq import planning
from saliq.arrays import Pixels
from saliq.imaging import framing
from saliq.measurement.journal import Journal
from saliq.measurement.measure import Measurement, Monitor
from saliq.measurement.objective import Previewer
from saliq.measurement.top_k import top_only_notes
from saliq.methods.interface import Aggregate
from saliq.methods.table import METHODS
from saliq.models.remote.transport import ALL_ATTEMPTS, Body, RequestFailed, Transport
from saliq.targets.detection import MISSED
from saliq_schemas.errors import TYPE_PREFIX, Cause, Problem, SaliqError
from saliq_schemas.evaluations import Evaluation
from saliq_schemas.explanations import Prediction
from saliq_schemas.gate import WITHOUT_SCALE, ExplainedClass, GateInfo, MeasurementState, Release
from saliq_schemas.models import FullSpec, ModelSpec
from saliq_schemas.plans import LegOptions, Plan
from saliq_schemas.tasks import Answer

Document = TypeVar("Document", bound=BaseModel)

COARSE = (
    "The model's scores are coarse. A gate does not tell how often they were rounded to 0 or 1, "
    "where the log-odds are only a bound."
)
RESTARTS = 3
"""A measurement that the gate loses is asked for this many times at most."""


class GateClient:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def describe(self, spec: ModelSpec, attempts: int = ALL_ATTEMPTS) -> FullSpec:
        """Return the spec for our side. The gate itself feeds and reads its model.

        So our side deals only in pixels and log-odds.
        """
        info = self._call(GateInfo, "GET", "/v1/gate", attempts=attempts)
        ours = {
            name: getattr(spec, name) for name in ("protocol", "concurrency", "rate", "timeout")
        }
        return FullSpec(
            preprocess="raw" if info.eight_bit else "unit",
            layout="nchw",
            dtype="uint8" if info.eight_bit else "float32",
            output="logits" if info.task == "classification" else "values",
            **ours | info.model_dump(exclude={"eight_bit"}),
        )

    def measure(
        self,
        spec: FullSpec,
        image: Pixels,
        plan: Plan,
        journal: Journal,
        monitor: Monitor,
        previewer: Previewer | None = None,
        *,
        compare_to: Pixels | None = None,
    ) -> Measurement:
        """The journal and the previewer get nothing, because nothing partial leaves a gate."""
        current = self.describe(spec)
        if current.identity() != spec.identity():
            raise SaliqError(
                Cause.INVALID_MODEL, "The gate's model has changed. Register it again."
            )
        body = {
            "image": b64encode(framing.unfit(image, spec)).decode(),
            "plan": plan.model_dump(mode="json", include=set(Plan.model_fields)),
        }
        if compare_to is not None:
            body["compare_to"] = b64encode(framing.unfit(compare_to, spec)).decode()
        for _ in range(RESTARTS):
            started = self._call(MeasurementState, "POST", "/v1/measurements", [orjson.dumps(body)])
            if release := self._follow(started, monitor):
                _require_fit(release, plan)
                # The gates of saliq 0.1.0 give no count, and always make all of a plan's calls.
                calls = release.model_calls or planning.calls(plan, spec)
                return _measurement(release, calls, _notes(release, plan, current))
        raise SaliqError(
            Cause.ENDPOINT_FAILED,
            f"The gate forgot this request {RESTARTS} times. It may keep restarting.",
        )

    def _follow(self, state: MeasurementState, monitor: Monitor) -> Release | None:
        """Poll until the release comes. The result is None if the gate has lost the measurement."""
        path = f"/v1/measurements/{state.id}"
        while state.release is None:
            if state.error:
                raise self._relayed(state.error)
            try:
                monitor(state.progress)
                state = self._call(MeasurementState, "GET", path)
            except Exception as error:
                if isinstance(error, SaliqError) and error.cause == Cause.NOT_FOUND:
                    return None
                with suppress(SaliqError):
                    self._transport.send("DELETE", self._path(path), attempts=1)
                raise
        return state.release

    def _path(self, path: str) -> str:
        return self._transport.path.rstrip("/") + path

    def _call(
        self,
        kind: type[Document],
        method: str,
        path: str,
        body: Body = (),
        attempts: int = ALL_ATTEMPTS,
    ) -> Document:
        headers = {"content-type": "application/json"}
        try:
            reply = self._transport.send(method, self._path(path), body, headers, attempts)
        except RequestFailed as failure:
            with suppress(ValidationError):
                content = failure.reply.content if failure.reply else ""
                problem = Problem.model_validate_json(content)
                if problem.type.startswith(TYPE_PREFIX) and failure.status != 401:
                    raise self._relayed(problem) from None
            raise
        try:
            return kind.model_validate_json(reply.content)
        except ValidationError:
            raise self._transport.malformed(reply, "it is not a saliq gate's.") from None

    def _relayed(self, problem: Problem) -> SaliqError:
        detail = self._transport.endpoint.scrub(problem.detail)[:500]
        return SaliqError(problem.error().cause, f"The gate says: {detail}")


def _require_fit(release: Release, plan: Plan) -> None:
    method = METHODS[plan.method]
    if release.model_calls is None and method.first_sampler(plan) > 1:
        raise SaliqError(
            Cause.ENDPOINT_FAILED,
            f"The gate runs an older saliq, whose {plan.method} differs. It needs an upgrade.",
        )
    sides = (method.fineness * side for side in plan.options.shape)
    expected = len(release.residual_variance), *sides
    masks = isinstance(plan.options, LegOptions) and plan.options.basis == "mask"
    for grid in [release.statistic, release.error] if masks else [release.statistic]:
        if np.shape(np.array(grid, object)) != expected:
            raise SaliqError(
                Cause.ENDPOINT_FAILED, "The gate answered with another grid than was asked for."
            )


def _notes(release: Release, plan: Plan, spec: FullSpec) -> list[str]:
    notes = top_only_notes(spec)
    if release.scale_withheld or METHODS[plan.method].values == "shares":
        notes.append(WITHOUT_SCALE)
    if spec.classifies and planning.canvas_of(spec).rounded:
        notes.append(COARSE)
    answer = release.answer
    if answer and answer.detections is not None:
        chosen = answer.box, release.target.index, release.target.label
        if chosen not in [(each.box, each.index, each.label) for each in answer.detections]:
            notes.append(MISSED)
    if spec.reading and spec.reading.assumption:
        notes.append(spec.reading.assumption)
    return notes


def _measurement(release: Release, calls: int, notes: list[str]) -> Measurement:
    def predicted(explained: ExplainedClass) -> Prediction:
        name = explained.index, explained.label
        known = (p for p in release.prediction or [] if (p.index, p.label) == name)
        return next(known, Prediction(**dict(explained), probability=None))

    summary = release.evaluation
    return Measurement(
        aggregate=Aggregate(
            np.array(release.statistic),
            release.count,
            np.array(release.residual_variance),
            error=np.array(release.error) if release.error else None,
            frames=release.frames,
        ),
        target=predicted(release.target),
        contrast=predicted(release.contrast) if release.contrast else None,
        top=release.prediction,
        answer=release.answer or Answer(),
        device=None,
        gate_secret_id=release.secret_id,
        notes=notes,
        calls=lambda: calls,
        evaluate=lambda _: Evaluation(**dict(summary), curves=None) if summary else None,
    )
