"""`saliq models`"""

from typing import Annotated

from typer import Argument, Option, Typer

import saliq
from saliq_service.cli.arguments import (
    SOURCES,
    Labels,
    Preprocess,
    Spec,
    json_argument,
    spec_argument,
)

app = Typer(help="Manage a running service's models.", no_args_is_help=True)

Server = Annotated[str, Option(help="The service's URL.")]
LOCAL = "http://127.0.0.1:8000"


@app.command("list")
def list_models(server: Server = LOCAL) -> None:
    """List the models: id, source and newest version."""
    with saliq.Client(server) as client:
        for model in client.models.list():
            print(model.id, model.source, model.version, sep="\t")


@app.command()
def versions(id: str, server: Server = LOCAL) -> None:
    """List a model's versions, the newest first: ID@N, source, time added, and digest or URL."""
    with saliq.Client(server) as client:
        for each in client.models.versions(id):
            added = each.created_at.isoformat(timespec="seconds") if each.created_at else "-"
            print(
                f"{each.id}@{each.version}", each.source, added, each.sha256 or each.url, sep="\t"
            )


@app.command()
def add(
    id: str,
    source: Annotated[str, Argument(help=f"This is {SOURCES}.")],
    spec: Spec = "{}",
    preprocess: Preprocess = None,
    labels: Labels = None,
    new_version: Annotated[
        bool, Option("--new-version", help="If the id is taken, add its next version.")
    ] = False,
    server: Server = LOCAL,
) -> None:
    """Register a model, and print what was read from it."""
    with saliq.Client(server) as client:
        register = client.models.add_version if new_version else client.models.add
        model = register(id, source, spec_argument(spec, preprocess, labels))
    print(model.model_dump_json(indent=2, exclude={"spec": {"labels"}}))


@app.command()
def credentials(
    id: str,
    headers: Annotated[
        str | None, Option(help="All of its headers: a JSON object, or a file that holds one.")
    ] = None,
    url: Annotated[
        str | None, Option(help="The same URL, with another user, password or query.")
    ] = None,
    server: Server = LOCAL,
) -> None:
    """Replace a URL's credentials. Queued and running explanations go on with the new ones."""
    stated = None if headers is None else json_argument(headers, "--headers")
    with saliq.Client(server) as client:
        client.models.replace_credentials(id, url=url, headers=stated)


@app.command()
def delete(id: str, server: Server = LOCAL) -> None:
    """Delete all versions of a model, or the one that ID@N names. Finished explanations stay."""
    with saliq.Client(server) as client:
        client.models.delete(id)
