"""`saliq explain`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from service.cli.arguments import Preprocess, Spec, json_argument, spec_argument

METHOD_HELP = "leg-tv, leg, key-mask, meaningful-perturbation, rise, lime or kernel-shap."


def explain(
    image: Annotated[Path, Argument(exists=True, dir_okay=False)],
    model: Annotated[str, Option(help="An id, an ONNX file or a URL.")] = "mobilenet-v3-small",
    spec: Spec = "{}",
    preprocess: Preprocess = None,
    method: Annotated[str, Option(help=METHOD_HELP)] = "leg-tv",
    target: Annotated[str | None, Option(help="A class index or label. Default: the top.")] = None,
    contrast: Annotated[str | None, Option(help="A class to set the target against.")] = None,
    budget: Annotated[int | None, Option(help="The most model calls.")] = None,
    seed: int = 0,
    options: Annotated[str, Option(help="The method's options: JSON, or a JSON file.")] = "{}",
    evaluate: Annotated[bool, Option(help="Also judge the map, beside a random one.")] = False,
    out: Annotated[Path | None, Option(help="The folder to write. Default: IMAGE-saliq.")] = None,
    server: Annotated[str | None, Option(help="Use this service, not this machine.")] = None,
) -> None:
    """Explain one image, and write the overlay and the arrays."""
    from rich.console import Console
    from rich.progress import Progress

    from schemas.endpoints import is_url
    from schemas.explanations import Explanation, ExplanationRequest
    from schemas.models import ModelSpec

    model_spec = ModelSpec.model_validate(spec_argument(spec, preprocess))
    fields = {"method": method, "target": target, "contrast": contrast, "budget": budget}
    request = ExplanationRequest.model_validate(
        {
            "seed": seed,
            "evaluate": evaluate,
            "options": json_argument(options, "--options"),
            **fields,
        }
        | ({"url": model, "spec": model_spec} if is_url(model) else {"model": model})
    )
    out = out or Path(f"{image.stem}-saliq")
    if out.is_file():
        raise BadParameter(f"{out} is a file; --out names a folder.")
    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Explaining", total=1)

        def monitor(progress: float) -> None:
            bar.update(task, completed=progress)

        explanation: Explanation
        if server:
            from service.client import Client

            if request.model and model_spec.model_fields_set:
                raise BadParameter("A service's model already has its spec: see `saliq models`.")
            explanation, files = Client(server).explain(request, image.read_bytes(), monitor)
        else:
            from service.local import explain_here

            explanation, files = explain_here(request, model_spec, image.read_bytes(), monitor)
    out.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (out / name).write_bytes(data)
    record = explanation.model_dump_json(indent=2, exclude={"links"})
    (out / "explanation.json").write_text(record, "utf-8")
    if result := explanation.result:
        shown = result.target
        chance = "" if shown.probability is None else f": probability {shown.probability:.3g}"
        print(f"{shown.label or f'class {shown.index}'}{chance}")
        calls = f"{result.model_calls} model calls on {result.device or 'the remote model'}"
        print(calls, *result.notes, sep="\n")
        if judged := result.evaluation:
            for figure in ("key_size", "deletion", "insertion"):
                ours, random = getattr(judged.map, figure), getattr(judged.random, figure)
                if ours is not None:
                    print(f"{figure.replace('_', ' ')} {ours:.3f} (a random map: {random:.3f})")
    print(out / "overlay.png")
