"""The process in which a worker runs models, so that a bad one costs only its own job."""

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any

import psutil

from saliq.machine import memory_for_workers
from saliq_schemas.errors import Cause, Problem, SaliqError
from saliq_schemas.settings import Settings

WATCH_SECONDS = 0.05
START_SECONDS = 300
STOP_SECONDS = 7


class Crashed(Exception):
    """The process died, or had to be killed for its worker to stop."""


class _OutOfMemory(SaliqError):
    pass


class Runner:
    def __init__(self, settings: Settings, stopping: Callable[[], bool]) -> None:
        self._settings, self._stopping = settings, stopping
        self._memory_mb = settings.memory_mb or memory_for_workers()
        self._used = False
        self._start()

    def call(self, task: str, *arguments: Any) -> Any:
        """Run a method of `Tasks`. A model that hangs or is too large raises SaliqError."""
        self.revive()
        used, self._used = self._used, True
        try:
            # Only a model's check starts a child, and looking for one takes a scan of /proc.
            with_children = task == "check_model"
            return self._exchange((task, arguments), self._settings.model_timeout, with_children)
        except _OutOfMemory:
            if used:  # Earlier jobs' models may have held the memory.
                return self.call(task, *arguments)
            raise

    def revive(self) -> None:
        if self._process.poll() is not None:
            self.close()
            self._start()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._pipe.close()
        self._scratch.cleanup()

    def _start(self) -> None:
        # Its temporary files are ours to remove, since it may be killed while it loads a model.
        self._scratch, self._used = TemporaryDirectory(prefix="saliq-"), False
        self._pipe, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "saliq_workers.runner.main", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"TMPDIR": self._scratch.name},
                start_new_session=True,
            )
        ready = self._exchange(self._settings, START_SECONDS)
        if isinstance(ready, Problem):
            self.close()
            raise ready.error()
        self.device: str = ready

    def _exchange(self, message: Any, patience: float, with_children: bool = False) -> Any:
        try:
            self._pipe.send(message)
            return self._watch(patience, with_children)
        except BaseException as error:
            self.close()
            if isinstance(error, EOFError | ConnectionError):
                raise Crashed from None
            raise

    def _watch(self, patience: float, with_children: bool) -> Any:
        process, heard, told = psutil.Process(self._process.pid), monotonic(), None
        while True:
            if self._pipe.poll(WATCH_SECONDS):
                if reply := self._pipe.recv():
                    return reply[0]
                heard = monotonic()
            if monotonic() - heard > patience:
                raise SaliqError(
                    Cause.MODEL_FAILED,
                    f"The model took over {patience:g} s to load or to score one batch. "
                    "The operator can raise SALIQ_MODEL_TIMEOUT.",
                )
            with suppress(psutil.Error):
                family = [process, *process.children()] if with_children else [process]
                if sum(each.memory_info().rss for each in family) / 2**20 > self._memory_mb:
                    raise _OutOfMemory(
                        Cause.MODEL_FAILED,
                        f"This needs over {self._memory_mb} MiB of memory, a worker's limit. "
                        "The operator can raise SALIQ_MEMORY_MB.",
                    )
            if self._stopping() and told is None:
                told = monotonic()
                self._process.terminate()
            if told and monotonic() - told > STOP_SECONDS:
                raise Crashed
