"""`saliq verify`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import saliq
from saliq_service.cli.arguments import Spec, json_argument


def verify(
    record: Annotated[
        Path,
        Argument(exists=True, help="A signed record, a bundle.zip, or a saved or audit folder."),
    ],
    key: Annotated[Path, Option(exists=True, dir_okay=False, help="The public key, in PEM.")],
    files: Annotated[
        list[Path] | None, Argument(exists=True, dir_okay=False, help="More files to check.")
    ] = None,
    replay: Annotated[bool, Option("--replay", help="Make the map again, and compare.")] = False,
    model: Annotated[
        str | None, Option(help="An ONNX file or folder; for a replay, hf://OWNER/NAME or a URL.")
    ] = None,
    spec: Spec = "{}",
    tolerance: Annotated[
        float | None,
        Option(
            min=0,
            help="How far a replay may differ, as a share of the map's largest value. "
            "Default: 0.001, or 0.05 if a GPU used TF32 or float16.",
        ),
    ] = None,
) -> None:
    """Check a record's signature and files, offline. The exit status is 0 only if all is well."""
    stated = json_argument(spec, "--spec")
    checked = saliq.verify(
        record, key, files or [], replay=replay, model=model, spec=stated, tolerance=tolerance
    )
    print(checked)
