"""saliq's commands in the test's own process, for tests in which the process is not the point.

Each function takes what its namesake in `processes` takes, and saves a second or more of imports.
"""

import gc
import os
import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from io import BytesIO, StringIO, TextIOWrapper
from subprocess import CompletedProcess
from unittest.mock import patch

import pytest
import uvicorn

from saliq_service import cli
from saliq_workers import logs
from tests.support.processes import Api, until

ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
"""What the command's `main` would set for the workers that it starts."""


def saliq(*arguments, env=None, cwd="."):
    """Run a command to its end, and return its status and output as `subprocess.run` does."""
    command = ["saliq", *map(str, arguments)]
    stdout, stderr = TextIOWrapper(BytesIO(), "utf-8"), StringIO()
    with (
        patch.object(sys, "argv", command),
        patch.dict(os.environ, env or {}),
        chdir(cwd),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
        pytest.raises(SystemExit) as ending,
    ):
        cli.main()
    gc.unfreeze()  # The command froze the collector, because it expected its process to end.
    status = ending.value.code or 0
    if isinstance(status, str):  # Python would print it, and exit with 1.
        print(status, file=stderr)
        status = 1
    stdout.seek(0)
    return CompletedProcess(command, status, stdout.read(), stderr.getvalue())


@contextmanager
def listening(*arguments, env=None, awaited=""):
    """Run a command that serves HTTP on a thread, and give a client.

    The client's `printed` is the output up to the start of the server and the `awaited` words.
    """
    servers, printed = [], StringIO()

    class Stoppable(uvicorn.Server):
        def run(self, sockets):
            servers.append(self)
            super().run(sockets)

    with ThreadPoolExecutor(1) as thread:
        with (
            patch.object(uvicorn, "Server", Stoppable),
            patch.object(logs, "configure"),  # This process's log is pytest's.
            patch.object(signal, "signal"),  # So are its signals.
            patch.dict(os.environ, ENVIRONMENT | (env or {})),
            redirect_stdout(printed),
        ):
            command = thread.submit(cli.app, list(map(str, arguments)), standalone_mode=False)
            until(lambda: command.done() or (servers and awaited in printed.getvalue()))
        assert servers, command.result()
        url = re.search(r"http://\S+", printed.getvalue())[0]
        try:
            with Api(base_url=url, timeout=300) as client:
                client.url, client.printed = url, printed.getvalue()
                yield client
        finally:
            servers[0].should_exit = True
        command.result()


@contextmanager
def serving(data_dir, *flags, env=None, first_key=False):
    """Run `saliq serve`. With `first_key`, the client holds the key that the service prints."""
    command = "serve", "--port", 0, "--data-dir", data_dir, *flags
    with listening(*command, env=env, awaited="first API key" if first_key else "") as api:
        if first_key:
            api.headers["Authorization"] = f"Bearer {api.printed.split()[-1]}"
        yield api


@contextmanager
def gate(state_dir, *flags, port=0, key=None):
    """Run `saliq gate`, and give a client that holds its key."""
    with listening("gate", "--port", port, "--state-dir", state_dir, *flags) as client:
        client.hold_gate_key(key or client.printed.splitlines()[1].split()[-1])
        yield client
