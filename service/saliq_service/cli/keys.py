"""`saliq keys`"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option, Typer

from saliq_service.cli.arguments import DataDir

if TYPE_CHECKING:
    from redis import Redis

    from saliq_store.keys import Keys

app = Typer(no_args_is_help=True)


@app.callback()
def keys(context: Context, data_dir: DataDir = None) -> None:
    """Manage API keys: in --data-dir, or else at SALIQ_REDIS_URL, or else in the default folder."""
    context.obj = data_dir


@contextmanager
def _redis(context: Context, data_dir: DataDir) -> Iterator["Redis"]:
    """The flag may stand before or after the subcommand."""
    from saliq_schemas.settings import Settings
    from saliq_service.launch.data_folder import DataFolder
    from saliq_store import connect

    settings, data_dir = Settings(), data_dir or context.obj
    if not data_dir and "redis_url" in settings.model_fields_set:
        yield connect(settings.redis_url)
    else:
        with DataFolder(data_dir).borrowed_redis() as url:
            yield connect(url)


@contextmanager
def _keys(context: Context, data_dir: DataDir) -> Iterator["Keys"]:
    from saliq_store.keys import Keys

    with _redis(context, data_dir) as redis:
        yield Keys(redis)


@app.command()
def add(
    context: Context,
    name: str,
    admin: Annotated[
        bool, Option("--admin", help="It may also change models, and cancel anyone's work.")
    ] = False,
    read_only: Annotated[
        bool,
        Option(
            "--read-only", help="It sees every key's explanations and audits, and changes nothing."
        ),
    ] = False,
    data_dir: DataDir = None,
) -> None:
    """Make a key, and print it once."""
    with _keys(context, data_dir) as keys:
        print(keys.add(name, admin=admin, read_only=read_only))


@app.command("list")
def list_keys(context: Context, data_dir: DataDir = None) -> None:
    """List the keys: name, role, and whether it is active."""
    with _keys(context, data_dir) as keys:
        for key in keys.all():
            print(key.name, key.role, "active" if key.sha256 else "revoked", sep="\t")


@app.command()
def rotate(context: Context, name: str, data_dir: DataDir = None) -> None:
    """Replace a key with a new one that sees the same explanations, and print that once."""
    with _keys(context, data_dir) as keys:
        print(keys.rotate(name))


@app.command()
def revoke(context: Context, name: str, data_dir: DataDir = None) -> None:
    """Stop a key from working. Its explanations stay."""
    with _keys(context, data_dir) as keys:
        keys.revoke(name)


@app.command()
def replace_signing_key(context: Context, data_dir: DataDir = None) -> None:
    """Sign records with a new key from now on. Old records still verify."""
    from saliq_store import signing_keys

    with _redis(context, data_dir) as redis:
        signing_keys.replace_signing_key(redis)
