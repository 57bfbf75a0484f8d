"""What a process of the service checks before it starts."""

from contextlib import suppress

from redis import RedisError

from saliq_schemas.errors import Cause, SaliqError
from saliq_store import Store


def require_sound(store: Store) -> None:
    """Refuse to start if Redis is set up wrongly or has lost data.

    If Redis or the file store cannot be reached now, they are checked later.
    """
    with suppress(RedisError):
        try:
            store.installation.require_sound()
        except SaliqError as error:
            if error.cause != Cause.STORAGE_FAILED:
                raise
