"""The `saliq` command. Each subcommand imports what it needs when it runs, to keep --help quick."""

import gc
import os
import sys
from io import TextIOWrapper
from typing import Annotated, cast

import typer

from saliq_service.cli import (
    admin,
    audit,
    compare,
    explain,
    gate,
    keys,
    models,
    recover,
    servers,
    verify,
)

app = typer.Typer(
    help="Black-box saliency maps with error bars.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    explain.explain,
    audit.audit,
    compare.compare,
    verify.verify,
    servers.serve,
    servers.api,
    servers.worker,
    recover.recover,
):
    app.command()(command)
app.add_typer(models.app, name="models")
app.add_typer(keys.app, name="keys")
app.add_typer(admin.app, name="admin")
app.add_typer(gate.app, name="gate")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"saliq {version('saliq')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    # This process is saliq's own, and so are those that it starts.
    os.environ |= {"OPENBLAS_NUM_THREADS": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="replace")  # A label may be in any script.
    try:
        app(prog_name="saliq")
    except Exception as error:
        sys.exit(f"saliq: {_message(error)}")
    finally:
        gc.freeze()  # Collecting all that was imported would hold up the exit.


def _message(error: Exception) -> str:
    """Return what to tell the user. An error that is our own fault keeps its traceback."""
    from pydantic import ValidationError
    from redis import RedisError

    from saliq_schemas.errors import SaliqError, invalid_fields

    if isinstance(error, ValidationError):
        return str(invalid_fields(error.errors()))
    if isinstance(error, RedisError):
        return f"Cannot use Redis at SALIQ_REDIS_URL: {error}"
    if isinstance(error, SaliqError | OSError):
        return str(error)
    raise error
