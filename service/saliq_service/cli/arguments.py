"""Command-line options that several commands share."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

Host = Annotated[str, Option(envvar="SALIQ_HOST", help="The address to listen on.")]
DataDir = Annotated[
    Path | None, Option(envvar="SALIQ_DATA_DIR", help="Default: the user's data folder.")
]
Spec = Annotated[str, Option(help="How to feed and read the model: JSON, or a JSON file.")]
Preprocess = Annotated[
    str | None,
    Option(
        help="How the model's input is normalised: imagenet, unit (0..1), signed (-1..1), "
        "raw (0..255) or caffe."
    ),
]
Labels = Annotated[
    Path | None, Option(exists=True, dir_okay=False, help="The classes' names: JSON or text.")
]
SOURCES = "an ONNX file, a folder, hf://OWNER/NAME or a prediction URL"
MODEL_HELP = f"An id, {SOURCES}."
METHOD_HELP = "One of leg-tv, leg, key-mask, meaningful-perturbation, rise, lime, kernel-shap."
"""The table of methods is not read here, because importing it would double the time of --help."""
Server = Annotated[str | None, Option(help="Use this service, not this machine.")]


def json_argument(text: str, name: str) -> dict[str, Any]:
    """Return a JSON object that is given in place or as a file's path."""
    from saliq_schemas.text import parse_object

    return parse_object(text if text.lstrip().startswith("{") else Path(text).read_bytes(), name)


def spec_argument(spec: str, preprocess: str | None, labels: Path | None) -> dict[str, Any]:
    from saliq_schemas.labels import from_file

    stated = json_argument(spec, "--spec") | ({"preprocess": preprocess} if preprocess else {})
    return stated | ({"labels": from_file(labels.read_bytes())} if labels else {})


def request_keywords(
    spec: Spec = "{}",
    preprocess: Preprocess = None,
    labels: Labels = None,
    method: Annotated[str, Option(help=METHOD_HELP)] = "leg-tv",
    target: Annotated[str | None, Option(help="A class index or label. Default: the top.")] = None,
    contrast: Annotated[str | None, Option(help="Explain why the target, not this class.")] = None,
    box: Annotated[
        tuple[float, float, float, float] | None,
        Option(
            metavar="X Y WIDTH HEIGHT", help="Which detection, or which part of a segmentation."
        ),
    ] = None,
    budget: Annotated[int | None, Option(help="The most images that the model may score.")] = None,
    seed: Annotated[int, Option(help="The same seed gives the same map.")] = 0,
    options: Annotated[str, Option(help="The method's options: JSON, or a JSON file.")] = "{}",
    range: Annotated[
        tuple[float, float] | None,
        Option(
            metavar="LOW HIGH", help="The values of black and white, in an image of over 8 bits."
        ),
    ] = None,
    evaluate: Annotated[
        bool, Option("--evaluate", help="Also test whether the map beats a random one.")
    ] = False,
    sanity_check: Annotated[
        bool, Option("--sanity-check", help="Also test that shuffled weights change the map.")
    ] = False,
) -> dict[str, Any]:
    """Turn the flags that `explain` and `audit` share into the library's keywords."""
    return {
        "spec": spec_argument(spec, preprocess, labels),
        "method": method,
        "target": target,
        "contrast": contrast,
        "box": box,
        "budget": budget,
        "seed": seed,
        "options": json_argument(options, "--options"),
        "range": range,
        "evaluate": evaluate,
        "sanity_check": sanity_check,
    }


def with_request_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags of `request_keywords` in place of its parameter `request`."""
    flags = signature(request_keywords).parameters

    @wraps(command)
    def run(**values: Any) -> None:
        request = request_keywords(**{name: values.pop(name) for name in flags})
        command(request=request, **values)

    parameters: list[Parameter] = []
    for own in signature(command).parameters.values():
        parameters += flags.values() if own.name == "request" else [own]
    # Typer reads a command's flags from its signature and its annotations.
    parameters = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in parameters]
    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
