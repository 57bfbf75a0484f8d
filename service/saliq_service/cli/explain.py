"""`saliq explain`"""

import gc
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

import saliq
from saliq_service.cli.arguments import MODEL_HELP, Server, json_argument, with_request_flags


@with_request_flags
def explain(
    *,
    image: Annotated[Path, Argument(exists=True, dir_okay=False)],
    model: Annotated[str, Option(help=MODEL_HELP)] = "mobilenet-v3-small",
    request: dict[str, Any],
    compare_to: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="A second image, for an embedding.")
    ] = None,
    name: Annotated[
        str | None, Option(help="What to call the explanation. Default: the image's file name.")
    ] = None,
    metadata: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="Your own note, which may be repeated. Or a JSON object."),
    ] = None,
    out: Annotated[Path | None, Option(help="The folder to write. Default: IMAGE-saliq.")] = None,
    server: Server = None,
) -> None:
    """Explain one image, and write the pictures, the arrays, the record and the report."""
    gc.set_threshold(10_000)  # Collecting during the imports would add a tenth to a small run.
    out = out or Path(f"{image.stem}-saliq")
    if out.is_file():
        raise BadParameter(f"{out} is a file; --out names a folder.")
    request |= {"compare_to": compare_to, "name": name, "metadata": _pairs(metadata or []) or None}
    if server:
        with saliq.Client(server) as client:
            explanation = client.explain(image, model, **request)
    else:
        explanation = saliq.explain(image, model, **request)
    explanation.save(out)
    print(explanation, out / "overlay.png", sep="\n")


def _pairs(flags: list[str]) -> dict[str, Any]:
    pairs: dict[str, Any] = {}
    for flag in flags:
        key, equals, value = flag.partition("=")
        if flag.lstrip().startswith("{"):
            pairs |= json_argument(flag, "--metadata")
        elif equals:
            pairs[key] = value
        else:
            raise BadParameter("--metadata takes KEY=VALUE, such as batch=2041.")
    return pairs
