"""`saliq models`"""

from typing import Annotated

from typer import Argument, Option, Typer

from saliq_service.cli.arguments import SOURCES, Labels, Preprocess, Spec, spec_argument

app = Typer(help="Manage a running service's models.", no_args_is_help=True)

Server = Annotated[str, Option(help="The service's URL.")]
LOCAL = "http://127.0.0.1:8000"


@app.command("list")
def list_models(server: Server = LOCAL) -> None:
    """List the models."""
    from saliq.client import Client

    for model in Client(server).models():
        print(model.id, model.source, sep="\t")


@app.command()
def add(
    id: str,
    source: Annotated[str, Argument(help=f"This is {SOURCES}.")],
    spec: Spec = "{}",
    preprocess: Preprocess = None,
    labels: Labels = None,
    server: Server = LOCAL,
) -> None:
    """Register a model, and print what was read from it."""
    from saliq.client import Client

    model = Client(server).add_model(id, spec_argument(spec, preprocess, labels), source)
    print(model.model_dump_json(indent=2, exclude={"spec": {"labels"}}))


@app.command()
def delete(id: str, server: Server = LOCAL) -> None:
    """Delete a model. Its finished explanations stay."""
    from saliq.client import Client

    Client(server).delete_model(id)
