"""The admin key that a service makes for itself, the first time that it needs keys."""

from contextlib import suppress
from time import sleep

from redis import RedisError

from saliq_store.keys import Keys


def announce_first_key(keys: Keys) -> None:
    """Make and print the first key, if there has been none. This waits while Redis is away."""
    while True:
        with suppress(RedisError):
            if key := keys.add_first():
                text = f"The first API key, which is an admin's and is shown once: {key}"
                print(text, flush=True)
            return
        sleep(0.5)
