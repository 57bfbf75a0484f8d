"""`saliq explain`"""

import gc
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Context, Option

from saliq_service.cli import arguments as a


def explain(
    context: Context,
    image: Annotated[Path, Argument(exists=True, dir_okay=False)],
    model: Annotated[str, Option(help=a.MODEL_HELP)] = "mobilenet-v3-small",
    spec: a.Spec = "{}",
    preprocess: a.Preprocess = None,
    labels: a.Labels = None,
    method: a.Method = "leg-tv",
    target: a.Target = None,
    contrast: a.Contrast = None,
    budget: a.Budget = None,
    seed: int = 0,
    options: a.Options = "{}",
    range: a.Range = None,
    evaluate: a.Evaluate = False,
    sanity_check: a.SanityCheck = False,
    out: Annotated[Path | None, Option(help="The folder to write. Default: IMAGE-saliq.")] = None,
    server: a.Server = None,
) -> None:
    """Explain one image, and write the overlay, the arrays, the record and the report."""
    gc.set_threshold(10_000)  # Collecting during the imports would add a tenth to a small run.
    from rich.console import Console
    from rich.progress import Progress

    from saliq.rendering import report
    from saliq_schemas.endpoints import is_url
    from saliq_schemas.explanations import FILE_LINKS, Explanation, ExplanationRequest
    from saliq_schemas.models import ModelSpec

    model_spec = ModelSpec.model_validate(a.spec_argument(spec, preprocess, labels))
    named = {"url": model, "spec": model_spec} if is_url(model) else {"model": model}
    request = ExplanationRequest(**a.request_fields(context) | named)
    data, out = image.read_bytes(), out or Path(f"{image.stem}-saliq")
    if out.is_file():
        raise BadParameter(f"{out} is a file; --out names a folder.")
    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Explaining", total=1)

        def monitor(progress: float) -> None:
            bar.update(task, completed=progress)

        explanation: Explanation
        if server:
            from saliq.client import Client

            if request.model and model_spec.model_fields_set:
                raise BadParameter("A service's model already has its spec: see `saliq models`.")
            client = Client(server)
            explanation, files = client.explain(request, data, monitor)
            key = client.call("GET", "/v1/signing-key")
        else:
            from saliq import local
            from saliq_schemas.pem import public_pem

            with local.open_source(model, model_spec) as source:
                explanation, files = local.explain_on(source, request, data, monitor)
            key = public_pem(local.signing_key())
    written = {str(name): file for name, file in files.items()} | {"signing-key.pem": key}
    written["report.html"] = report.render((written | {"image": data}).__getitem__)
    out.mkdir(parents=True, exist_ok=True)
    for name in FILE_LINKS.values():  # An earlier run's, which the new record would not cover.
        (out / name).unlink(missing_ok=True)
    for written_name, file in written.items():
        (out / written_name).write_bytes(file)
    record = explanation.model_dump_json(indent=2, exclude={"links"})
    (out / "explanation.json").write_text(record, "utf-8")
    if result := explanation.result:
        shown = result.target
        chance = "" if shown.probability is None else f": probability {shown.probability:.3g}"
        print(f"{shown.label or f'class {shown.index}'}{chance}")
        calls = f"{result.model_calls} model calls on {result.device or 'the remote model'}"
        print(calls, *([result.trust.summary] if result.trust else []), *result.notes, sep="\n")
        if result.sanity:
            print(f"sanity check: {result.sanity.verdict}")
        if judged := result.evaluation:
            for figure in ("key_size", "deletion", "insertion"):
                ours, random = getattr(judged.map, figure), getattr(judged.random, figure)
                if ours is not None:
                    print(f"{figure.replace('_', ' ')} {ours:.3f} (a random map: {random:.3f})")
    print(out / "overlay.png")
