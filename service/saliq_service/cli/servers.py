"""The commands that keep running."""

from socket import gethostname
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from saliq_service.cli.arguments import DataDir, Host

if TYPE_CHECKING:
    from saliq_schemas.settings import Settings

Port = Annotated[int, Option(envvar="SALIQ_PORT", min=0, max=65535, help="0 picks a free one.")]
AllowHost = Annotated[
    list[str] | None,
    Option(help="A host or host:port that prediction URLs may name, or `loopback`. Repeatable."),
]


def _settings(allow_host: list[str] | None) -> "Settings":
    from saliq_schemas.settings import Settings

    return Settings(allow_hosts=",".join(allow_host)) if allow_host else Settings()


def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    data_dir: DataDir = None,
    workers: Annotated[
        int | None, Option(min=1, help="Default: one for each GPU, or else one.")
    ] = None,
    allow_host: AllowHost = None,
) -> None:
    """Run the API, workers and an embedded Redis-protocol server."""
    from saliq_service.launch import all_in_one
    from saliq_service.launch.data_folder import DataFolder

    all_in_one.serve(_settings(allow_host), host, port, DataFolder(data_dir), workers)


def api(host: Host = "127.0.0.1", port: Port = 8000, allow_host: AllowHost = None) -> None:
    """Run the API alone, on SALIQ_REDIS_URL and SALIQ_BLOB_URL."""
    from saliq_service import http_server
    from saliq_service.api.app import for_address
    from saliq_service.launch.api import run_api
    from saliq_service.launch.checks import require_sound
    from saliq_store import Store
    from saliq_workers import logs

    logs.configure(settings := for_address(_settings(allow_host), host))
    require_sound(store := Store(settings))
    with http_server.listen(host, port) as listener:
        run_api(store, settings, listener, f"saliq is at {http_server.address(listener)}")


def worker(
    check: Annotated[
        bool, Option("--check", help="Only test that this host has a worker.")
    ] = False,
) -> None:
    """Run one worker, on SALIQ_REDIS_URL and SALIQ_BLOB_URL."""
    from saliq_schemas.settings import Settings
    from saliq_store import Store

    if check:
        hosts = {name.partition("@")[2] for name in Store(Settings()).queue.workers()}
        raise Exit(0 if gethostname() in hosts else 1)
    from saliq_service.launch.checks import require_sound
    from saliq_workers.worker import work

    require_sound(Store(Settings()))
    work(Settings())
