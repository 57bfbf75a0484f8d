"""One explanation, from an image file to its result. The worker and the CLI both call this."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from time import perf_counter

import numpy as np

from schemas.errors import Cause, SaliqError
from schemas.explanations import MapKind, Result, ResultFile
from schemas.plans import Plan
from workers import images, planning, result_files
from workers.journal import Journal
from workers.measure import Monitor
from workers.sources import Source


def explain(
    file: bytes, source: Source, plan: Plan, journal: Journal, monitor: Monitor
) -> tuple[Result, dict[ResultFile, bytes]]:
    """Carry out a complete plan. Only the source sees the model."""
    spec = source.spec
    timings: dict[str, float] = {}

    @contextmanager
    def stage(name: str) -> Iterator[None]:
        start = perf_counter()
        yield
        timings[name] = round(perf_counter() - start, 4)

    with stage("decode"):
        image = images.decode(file)
        pixels, region = images.fit(image, spec)
    with stage("measure"):
        measured = source.measure(pixels, plan, journal, monitor)
    if spec.decimals is not None and not measured.aggregate.statistic.any():
        raise SaliqError(
            Cause.MODEL_FAILED,
            f"The target's score never moved, at the {spec.decimals} decimal(s) that the endpoint "
            "returns. It needs to return more, or the perturbation needs to be larger.",
        )
    with stage("estimate"):
        saliency = planning.estimate(measured.aggregate, pixels, plan, spec)
    with stage("evaluate") if plan.evaluate else nullcontext():
        evaluation = measured.evaluate(saliency)
    # A magnitude is the same for both of two classes, so it would show the other one's evidence.
    picture_kind: MapKind = "signed" if spec.classes == 2 else saliency.kind
    with stage("render"):
        files = result_files.render(saliency, image, region, picture_kind)
    result = Result(
        target=measured.target,
        contrast=measured.contrast,
        top=measured.top,
        map_kind=saliency.kind,
        picture_kind=picture_kind,
        flat=bool(np.ptp(saliency.map) <= 1e-9 * np.abs(saliency.map).max()),
        r_squared=measured.aggregate.r_squared,
        penalty=saliency.penalty,
        notes=saliency.notes + source.notes(plan),
        perturbed_probability=measured.aggregate.remaining,
        evaluation=evaluation,
        region=region,
        model_calls=planning.calls(plan, spec) + source.probe_calls,
        device=measured.device,
        timings=timings,
    )
    return result, files
