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
    import saliq

    out = out or Path(f"{image.stem}-saliq")
    if out.is_file():
        raise BadParameter(f"{out} is a file; --out names a folder.")
    stated, fields = a.spec_argument(spec, preprocess, labels), a.request_fields(context)
    if server:
        from saliq.client import Client

        explanation = Client(server).explain(image, model, stated, **fields)
    else:
        explanation = saliq.explain(image, model, stated, **fields)
    explanation.save(out)
    print(explanation, out / "overlay.png", sep="\n")
