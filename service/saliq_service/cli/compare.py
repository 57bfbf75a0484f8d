"""`saliq compare`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

import saliq
from saliq_service.cli.arguments import Server


def compare(
    audit_a: Annotated[str, Argument(help="An audit's folder, or with --server its id.")],
    audit_b: Annotated[str, Argument(help="Another audit of the same images.")],
    key: Annotated[
        Path | None,
        Option(exists=True, dir_okay=False, help="The public keys. Default: each folder's own."),
    ] = None,
    out: Annotated[Path | None, Option(help="The folder to write. Default: A-vs-B.")] = None,
    server: Server = None,
) -> None:
    """Show where two audits' answers changed, and where they stayed but the evidence moved."""
    if server and key:
        raise BadParameter("a service checks its records with its own keys.", param_hint="--key")
    if server:
        with saliq.Client(server) as client:
            print(client.compare(audit_a, audit_b, out=out))
    else:
        print(saliq.compare(audit_a, audit_b, key=key, out=out))
