"""One explanation, from an image file to its result. The worker and the CLI both call this."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from time import perf_counter

import numpy as np

from saliq import imaging, planning
from saliq.checks import expected_region, sanity
from saliq.checks.trust import trust
from saliq.imaging import framing
from saliq.measurement.journal import Journal
from saliq.measurement.measure import Monitor
from saliq.measurement.sources import Source, direct
from saliq.models.onnx.scrambling import scrambled
from saliq.rendering import pictures, result_files
from saliq_schemas.checks import Checks
from saliq_schemas.explanations import MapKind, Result, ResultFile
from saliq_schemas.plans import Plan


def explain(
    file: bytes, source: Source, plan: Plan, journal: Journal, monitor: Monitor, checks: Checks
) -> tuple[Result, dict[ResultFile, bytes]]:
    """Carry out a complete plan. Only the source sees the model."""
    checks.require_weights(source.weights is not None)
    spec, rounds = source.spec, 1 + sanity.STAGES * checks.sanity_check
    timings: dict[str, float] = {}

    @contextmanager
    def stage(name: str) -> Iterator[None]:
        start = perf_counter()
        yield
        timings[name] = round(perf_counter() - start, 4)

    with stage("decode"):
        image = imaging.decode(file, range=plan.range)
        pixels, region = framing.fit(image, spec)
        where = checks.expected
        covered = expected_region.inside(where, image.size, region, spec.size) if where else None
    with stage("measure"):
        measured = source.measure(pixels, plan, journal, lambda done: monitor(done / rounds))
    with stage("estimate"):
        saliency = planning.estimate(measured.aggregate, pixels, plan, spec)
    with stage("evaluate") if plan.evaluate else nullcontext():
        evaluation = measured.evaluate(saliency)
    kind = saliency.kind
    # A magnitude is the same for both of two classes, so it would show the other one's evidence.
    picture_kind: MapKind = "signed" if kind == "magnitude" and spec.classes == 2 else kind
    shown = saliency.signed if picture_kind == "signed" else saliency.map
    with stage("render"):
        files = result_files.render(saliency)
        files["heatmap.png"] = pictures.heatmap(shown, picture_kind)
        files["overlay.png"] = pictures.overlay(image, region, shown, picture_kind)
    sane = None
    if checks.sanity_check and (weights := source.weights):
        with stage("sanity_check"), weights.graph() as path:
            graphs = scrambled(path, sanity.STAGES, plan.seed)
            sane, maps = sanity.check(
                ((layers, direct(weights.load(graph), spec)) for layers, graph in graphs),
                pixels,
                plan.model_copy(update={"target": measured.target.index}),
                saliency.map,
                journal,
                lambda stages, done: monitor((stages + done) / rounds),
            )
            titled = {f"{n} random layer{'s' * (n > 1)}": each for n, each in maps.items()}
            files["sanity.png"] = pictures.strip({"original": saliency.map} | titled, kind)
    notes = saliency.notes + measured.notes + image.info["notes"]
    if covered is not None and not covered.any():
        notes.append("The expected region lies outside the crop that the model sees.")
    result = Result(
        target=measured.target,
        contrast=measured.contrast,
        top=measured.top,
        map_kind=kind,
        picture_kind=picture_kind,
        flat=bool(np.ptp(saliency.map) <= 1e-9 * np.abs(saliency.map).max()),
        r_squared=measured.aggregate.r_squared,
        penalty=saliency.penalty,
        notes=notes,
        perturbed_probability=measured.aggregate.remaining,
        evaluation=evaluation,
        trust=trust(saliency, evaluation),
        outside=None
        if covered is None
        else expected_region.share_outside(shown, picture_kind, covered),
        outside_by=None if covered is None else expected_region.measured_by(picture_kind),
        sanity=sane,
        gate_secret_id=measured.gate_secret_id,
        region=region,
        image_size=image.size,
        model_calls=planning.calls(plan, spec) + source.probe_calls,
        device=measured.device,
        timings=timings,
    )
    return result, files
