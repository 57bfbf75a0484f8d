"""The commands that keep running."""

from pathlib import Path
from socket import gethostname
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from service.cli.arguments import Host

if TYPE_CHECKING:
    from schemas.settings import Settings

Port = Annotated[int, Option(envvar="SALIQ_PORT", min=0, max=65535, help="0 picks a free one.")]
AllowHost = Annotated[
    list[str] | None,
    Option(help="A host or host:port that prediction URLs may name, or `loopback`. Repeatable."),
]


def _settings(allow_host: list[str] | None) -> "Settings":
    from schemas.settings import Settings

    return Settings(allow_hosts=",".join(allow_host)) if allow_host else Settings()


def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    data_dir: Annotated[
        Path | None, Option(envvar="SALIQ_DATA_DIR", help="Default: the user's data folder.")
    ] = None,
    workers: Annotated[int, Option(min=1, help="They share the machine's cores.")] = 1,
    allow_host: AllowHost = None,
) -> None:
    """Run the API, workers and an embedded Redis-protocol server."""
    from platformdirs import user_data_path

    from service import all_in_one

    data_dir = data_dir or user_data_path("saliq")
    all_in_one.serve(host, port, data_dir, workers, _settings(allow_host).allow_hosts)


def api(host: Host = "127.0.0.1", port: Port = 8000, allow_host: AllowHost = None) -> None:
    """Run the API alone, on SALIQ_REDIS_URL and SALIQ_BLOB_URL."""
    from service import http_server
    from service.app import create_app
    from store import Store

    settings = _settings(allow_host)
    app = create_app(Store(settings), host, settings.allow_hosts)
    with http_server.listen(host, port) as listener:
        print(f"saliq is at {http_server.address(listener)}", flush=True)
        http_server.run(app, listener)


def worker(
    check: Annotated[
        bool, Option("--check", help="Only test that this host has a worker.")
    ] = False,
) -> None:
    """Run one worker, on SALIQ_REDIS_URL and SALIQ_BLOB_URL."""
    from schemas.settings import Settings

    if check:
        from store import Store

        raise Exit(0 if gethostname() in Store(Settings()).queue.workers().values() else 1)
    from workers.worker import work

    work(Settings())
