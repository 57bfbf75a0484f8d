"""Files, in a folder or an object store."""

import logging
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from obstore.exceptions import BaseError
from obstore.store import LocalStore, from_url

from saliq_schemas.errors import Cause, SaliqError
from saliq_store.private import close_to_others, make_private, open_to_others

log = logging.getLogger(__name__)

FULL_WORDS = "No space left", "quota exceeded", "StorageFull", "Insufficient Storage"
"""The library passes the cause on only as text."""
PIECE_BYTES = 2**24
"""The library gives a request 30 s in all, so a large file comes in pieces."""
AREAS = "explanations", "models", "summaries"
OWN_NAME = re.compile(r"[0-9a-f]{32}")
"""Each folder of ours has such a name in its area."""

Content = bytes | Path | IO[bytes]


def says_full(error: Exception) -> bool:
    return any(words in str(error) for words in FULL_WORDS)


def disk_full() -> SaliqError:
    return SaliqError(
        Cause.STORAGE_FULL, "The service's disk is full. Erase explanations, or give it more space."
    )


def close_stored(root: Path) -> None:
    """Close what saliq has stored there to other users, and leave the user's own folders alone."""
    for area in filter(open_to_others, (root / name for name in AREAS)):
        folders = list(area.iterdir())
        own = [each for each in folders if OWN_NAME.fullmatch(each.name)]
        if own and own == folders:
            close_to_others(area)
        else:
            for folder in own:
                close_to_others(folder)


class Blobs:
    def __init__(self, url: str, reserve_bytes: int) -> None:
        """The reserve is left free, so that a Redis on the same disk can still record erasures."""
        self._store = (
            LocalStore.from_url(url, mkdir=True)
            if url.startswith("file:")
            else from_url(url, retry_config={"retry_timeout": timedelta(seconds=5)})
        )
        self._folder = self._store.prefix if isinstance(self._store, LocalStore) else None
        self._reserve = reserve_bytes
        if self._folder:
            close_stored(self._folder)

    def put(self, folder: str, files: Mapping[str, Content]) -> None:
        """Write the files so that they survive a power cut. None is ever seen half written."""
        size = sum(map(_size, files.values()))
        with _translated():
            if self._folder:
                if shutil.disk_usage(self._folder).free < size + self._reserve:
                    raise disk_full()
                make_private(self._folder / folder)
            paths = [Path(folder, name) for name in files]
            for path, data in zip(paths, files.values(), strict=True):
                self._store.put(path.as_posix(), data)
            if self._folder:
                for part in {*paths, *(parent for path in paths for parent in path.parents)}:
                    descriptor = os.open(self._folder / part, os.O_RDONLY)
                    try:
                        os.fsync(descriptor)
                    finally:
                        os.close(descriptor)

    def get(self, key: str) -> bytes:
        with _translated():
            try:
                return self._store.get(key).bytes().to_bytes()
            except FileNotFoundError:
                raise _missing(key) from None

    @contextmanager
    def on_disk(self, folder: str) -> Iterator[Path]:
        """Yield the folder itself, which must not be changed, or else a copy of it."""
        with TemporaryDirectory(prefix="saliq-") as scratch:
            path = Path(self._folder or scratch, folder)
            if not self._folder:
                with _translated():
                    self._download(folder, Path(scratch))
            if not path.is_dir():
                raise _missing(folder)
            yield path

    def folders(self) -> list[str]:
        """Return the folders of the explanations, the registered models and the summaries."""
        with _translated():
            listings = (self._store.list_with_delimiter(area) for area in AREAS)
            paths = [path for listing in listings for path in listing["common_prefixes"]]
        return [path for path in paths if OWN_NAME.fullmatch(path.rpartition("/")[2])]

    def has_files(self, folder: str) -> bool:
        """Some S3 servers go on listing a folder that has been emptied."""
        with _translated():
            return any(self._store.list(folder))

    def delete_folder(self, folder: str) -> None:
        with _translated(), suppress(FileNotFoundError):
            if self._folder:  # The library hides a file that a killed writer left half written.
                while (self._folder / folder).exists():
                    with suppress(FileNotFoundError):  # Another process is deleting it too.
                        shutil.rmtree(self._folder / folder)
            elif paths := [file["path"] for file in self._store.list(folder).collect()]:
                self._store.delete(paths)

    def _download(self, folder: str, root: Path) -> None:
        for file in self._store.list(folder).collect():
            copy = root / file["path"]
            copy.parent.mkdir(parents=True, exist_ok=True)
            with copy.open("wb") as written:
                for start in range(0, file["size"], PIECE_BYTES):
                    end = min(start + PIECE_BYTES, file["size"])
                    written.write(self._store.get_range(file["path"], start=start, end=end))


def _size(content: Content) -> int:
    if isinstance(content, bytes):
        return len(content)
    if isinstance(content, Path):
        return content.stat().st_size
    size = content.seek(0, os.SEEK_END)
    content.seek(0)
    return size


def _missing(key: str) -> SaliqError:
    return SaliqError(
        Cause.NOT_FOUND,
        f"{key} is not in the blob store. Either it was erased, "
        "or the API and the workers do not share one SALIQ_BLOB_URL.",
    )


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        log.warning("The blob store failed: %s", error)
        if says_full(error):
            raise disk_full() from None
        raise SaliqError(
            Cause.STORAGE_FAILED, "The blob store failed. The service's log has the cause."
        ) from None
