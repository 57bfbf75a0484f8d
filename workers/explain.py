"""One explanation, from an image file to its result. The worker and the CLI both call this."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter

import numpy as np

from schemas.explanations import MapKind, Result, ResultFile
from schemas.models import FullSpec
from schemas.plans import Plan
from workers import images, result_files
from workers.measure import Measurement
from workers.methods import METHODS
from workers.methods.interface import Pixels
from workers.planning import canvas_of


def explain(
    file: bytes, spec: FullSpec, plan: Plan, measure: Callable[[Pixels], Measurement]
) -> tuple[Result, dict[ResultFile, bytes]]:
    """Carry out a complete plan. `measure` is the only part that sees the model."""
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
        measured = measure(pixels)
    with stage("estimate"):
        saliency = METHODS[plan.method].estimate(measured.aggregate, pixels, plan, canvas_of(spec))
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
        notes=saliency.notes,
        region=region,
        model_calls=measured.calls,
        device=measured.device,
        timings=timings,
    )
    return result, files
