"""Command-line options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from saliq_schemas.plans import OPTIONS

Host = Annotated[str, Option(envvar="SALIQ_HOST", help="The address to listen on.")]
DataDir = Annotated[
    Path | None, Option(envvar="SALIQ_DATA_DIR", help="Default: the user's data folder.")
]
Spec = Annotated[str, Option(help="The model's spec: JSON, or a JSON file.")]
Preprocess = Annotated[
    str | None, Option(help="Short for spec.preprocess: imagenet, unit, signed, raw or caffe.")
]
Labels = Annotated[
    Path | None, Option(exists=True, dir_okay=False, help="Short for spec.labels: JSON or text.")
]
SOURCES = "an ONNX file, a folder, hf://OWNER/NAME or a prediction URL"
MODEL_HELP = f"An id, {SOURCES}."
Method = Annotated[str, Option(help=f"One of {', '.join(OPTIONS)}.")]
Target = Annotated[str | None, Option(help="A class index or label. Default: the top.")]
Contrast = Annotated[str | None, Option(help="A class to set the target against.")]
Budget = Annotated[int | None, Option(help="The most model calls.")]
Options = Annotated[str, Option(help="The method's options: JSON, or a JSON file.")]
Range = Annotated[
    tuple[float, float] | None,
    Option(metavar="LOW HIGH", help="The samples that mean black and white, in a deep image."),
]
Evaluate = Annotated[bool, Option("--evaluate", help="Also judge the map, beside a random one.")]
SanityCheck = Annotated[
    bool, Option("--sanity-check", help="Also explain copies of the model with random weights.")
]
Server = Annotated[str | None, Option(help="Use this service, not this machine.")]


def json_argument(text: str, name: str) -> dict[str, Any]:
    """A JSON object, given in place or as a file's path."""
    from saliq_schemas.text import parse_object

    return parse_object(text if text.lstrip().startswith("{") else Path(text).read_bytes(), name)


def spec_argument(spec: str, preprocess: str | None, labels: Path | None) -> dict[str, Any]:
    from saliq_schemas.labels import from_file

    stated = json_argument(spec, "--spec") | ({"preprocess": preprocess} if preprocess else {})
    return stated | ({"labels": from_file(labels.read_bytes())} if labels else {})


def request_fields(context: Context) -> dict[str, Any]:
    """From the flags that `explain` and `audit` share."""
    names = "method", "target", "contrast", "budget", "seed", "evaluate", "sanity_check"
    options = json_argument(context.params["options"], "--options")
    fields = {name: context.params[name] for name in names}
    return fields | {"options": options, "range": context.params.get("range") or None}
