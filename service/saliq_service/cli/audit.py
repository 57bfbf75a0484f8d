"""`saliq audit`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Exit, Option

import saliq
from saliq_service.cli.arguments import MODEL_HELP, Server, with_request_flags

BLOCKED = 3


def _folder(name: str | None) -> str | None:
    if name is None or name.lower().startswith("s3://") or Path(name).is_dir():
        return name
    raise BadParameter(f"{name!r} is neither a folder nor an s3:// prefix.")


@with_request_flags
def audit(
    *,
    folder: Annotated[str, Argument(callback=_folder, help="A folder, or s3://BUCKET/PREFIX.")],
    model: Annotated[str, Option(help=MODEL_HELP)],
    request: dict[str, Any],
    boxes: Annotated[
        Path | None,
        Option(exists=True, dir_okay=False, help="COCO JSON, or CSV: file, x, y, width, height."),
    ] = None,
    masks: Annotated[
        str | None, Option(callback=_folder, help="Masks, named like the images.")
    ] = None,
    truth: Annotated[
        str | None,
        Option(metavar="folders|FILE", help="True labels: folders' names, or a CSV: file, label."),
    ] = None,
    max_shortcuts: Annotated[
        int | None, Option(help="More shortcuts fail the audit, as does an incomplete search.")
    ] = None,
    max_outside: Annotated[
        float | None, Option(help="More saliency outside, or no region, is doubtful.")
    ] = None,
    max_doubtful: Annotated[
        float | None, Option(help="A share of the images. Default: 0 once another share is set.")
    ] = None,
    max_failed: Annotated[
        float | None, Option(help="The share left unexplained. Default: 0 once any limit is set.")
    ] = None,
    out: Annotated[Path | None, Option(help="The folder to write. Default: FOLDER-audit.")] = None,
    server: Server = None,
) -> None:
    """Explain a folder of images and look for shortcuts. The exit status is 3 past a limit."""
    request |= {"boxes": boxes, "masks": masks, "truth": truth, "out": out}
    request |= {"max_shortcuts": max_shortcuts}
    request |= {"max_outside": max_outside, "max_doubtful": max_doubtful, "max_failed": max_failed}
    if server:
        with saliq.Client(server) as client:
            done = client.audit(folder, model, **request)
    else:
        done = saliq.audit(folder, model, **request)
    print(done)
    raise Exit(BLOCKED if done.passed is False else 0)
