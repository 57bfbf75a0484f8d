"""Child processes that are restarted when they die, and never outlive their parent."""

import logging
import subprocess
from collections.abc import Mapping
from threading import Event, Thread

from saliq_workers.processes import die_with_parent

log = logging.getLogger(__name__)

RESTART_SECONDS = 1
STOP_SECONDS = 10


class Child:
    """A context in which a command is kept running."""

    def __init__(self, name: str, command: list[str], env: Mapping[str, str] | None = None) -> None:
        self._name, self._command, self._env = name, command, env
        self._stopping = Event()
        self._thread = Thread(target=self._keep_running, daemon=True)
        self.deaths = 0

    def __enter__(self) -> "Child":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._thread.join()

    def stop(self) -> None:
        """Begin to stop, without waiting."""
        self._stopping.set()

    def _keep_running(self) -> None:
        while True:
            # In its own session a child misses the terminal's Ctrl-C, so we choose the order.
            process = subprocess.Popen(
                self._command,
                env=self._env,
                stdin=subprocess.DEVNULL,
                start_new_session=True,
                preexec_fn=die_with_parent,
            )
            while process.poll() is None and not self._stopping.wait(0.2):
                pass
            if self._stopping.is_set():
                break
            self.deaths += 1
            log.warning("The %s ended with status %s.", self._name, process.returncode)
            if self._stopping.wait(RESTART_SECONDS):
                break
        process.terminate()
        try:
            process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
