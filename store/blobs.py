"""Files, in a folder or an object store."""

import os
from contextlib import suppress
from pathlib import Path

from obstore.store import LocalStore, from_url

from schemas.errors import Cause, SaliqError


class Blobs:
    def __init__(self, url: str) -> None:
        local = url.startswith("file:")
        self._store = (
            LocalStore.from_url(url, mkdir=True, automatic_cleanup=True) if local else from_url(url)
        )
        self._folder = self._store.prefix if isinstance(self._store, LocalStore) else None

    def put(self, key: str, data: bytes) -> None:
        """Returns once the file would survive a power cut."""
        self._store.put(key, data)
        if self._folder:
            for part in (Path(key), *Path(key).parents):
                descriptor = os.open(self._folder / part, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    def get(self, key: str) -> bytes:
        try:
            return self._store.get(key).bytes().to_bytes()
        except FileNotFoundError:
            raise SaliqError(
                Cause.NOT_FOUND,
                f"{key} is not in the blob store. Either it was erased, "
                "or the API and the workers do not share one SALIQ_BLOB_URL.",
            ) from None

    def delete_folder(self, prefix: str) -> None:
        for file in self._store.list(prefix).collect():
            with suppress(FileNotFoundError):
                self._store.delete(file["path"])
