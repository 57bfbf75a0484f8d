"""Folders that only the user who runs saliq can enter."""

import stat
from pathlib import Path

from saliq_schemas.errors import Cause, SaliqError

OWNER_ONLY = 0o700


def make_private(folder: Path) -> None:
    """Make the folder, and any missing ones above it. One that exists keeps its mode."""
    for each in (*reversed(folder.parents), folder):
        if not each.is_dir():
            each.mkdir(OWNER_ONLY, exist_ok=True)


def open_to_others(folder: Path) -> bool:
    return folder.is_dir() and bool(folder.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO))


def close_to_others(folder: Path) -> None:
    """Put all that lies in a folder out of other users' reach. The folder must be saliq's own."""
    try:
        folder.chmod(OWNER_ONLY)
    except FileNotFoundError:  # Another process has just erased it.
        return
    except OSError as error:
        raise SaliqError(
            Cause.STORAGE_FAILED,
            f"Other users can read {folder}, and saliq cannot change that ({error.strerror}). "
            "Run saliq as the folder's owner.",
        ) from None
