"""The files under an `s3://` prefix. The `AWS_…` variables give the endpoint and the key."""

import re
from dataclasses import dataclass
from datetime import timedelta
from pathlib import PurePosixPath

from obstore.exceptions import BaseError, PermissionDeniedError
from obstore.store import S3Store

from saliq.imaging.limits import require_file_size
from saliq_schemas.errors import Cause, SaliqError

SCHEME = "s3://"
RETRY_TIME = timedelta(seconds=10)
SETTINGS = (
    "saliq reads AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT, "
    "but no profile in ~/.aws."
)


@dataclass(frozen=True)
class StoredFile:
    store: S3Store
    key: str
    name: str
    """This is the part of the key that follows the prefix."""

    def read(self) -> bytes:
        """A fault of this one file is an `OSError`, as on a disk. Any other is the bucket's."""
        try:
            reply = self.store.get(self.key)
            require_file_size(reply.meta["size"])
            return reply.bytes().to_bytes()
        except FileNotFoundError:
            raise FileNotFoundError(2, "It is no longer in the bucket") from None
        except PermissionDeniedError:
            raise PermissionError(13, "The bucket does not allow it to be read") from None
        except BaseError as error:
            raise _unavailable(f"{self.key} cannot be fetched from the bucket", error) from None


def is_prefix(folder: object) -> bool:
    return isinstance(folder, str) and folder.lower().startswith(SCHEME)


def list_files(url: str) -> list[StoredFile]:
    """Return the files in the order in which a folder's would be found."""
    bucket, _, prefix = url[len(SCHEME) :].partition("/")
    prefix = prefix.strip("/")
    if not re.fullmatch(r"[\w.-]+", bucket):
        raise SaliqError(Cause.INVALID_REQUEST, f"{url} is not of the form s3://BUCKET/PREFIX.")
    try:
        store = S3Store(bucket, retry_config={"retry_timeout": RETRY_TIME})
        sizes = {each["path"]: each["size"] for each in store.list(prefix or None).collect()}
    except (BaseError, OSError, ValueError) as error:
        raise _unavailable(f"{url} cannot be listed", error) from None
    # An S3 console marks a folder with an empty object, which is listed here without its slash.
    folders = {prefix, *(str(parent) for key in sizes for parent in PurePosixPath(key).parents)}
    keys = [
        key
        for key, size in sizes.items()
        if size or (key not in folders and PurePosixPath(key).suffix)
    ]
    keys.sort(key=lambda key: key.split("/"))
    return [StoredFile(store, key, key.removeprefix(prefix).lstrip("/")) for key in keys]


def _unavailable(what: str, error: Exception) -> SaliqError:
    """The server's own sentence says most. The library's first line is next best."""
    said = re.search(r"<Message>(.*?)\.?</Message>", str(error))
    cause = said[1] if said else str(error).partition("\n")[0]
    return SaliqError(Cause.UNAVAILABLE, f"{what}: {cause}. {SETTINGS}")
