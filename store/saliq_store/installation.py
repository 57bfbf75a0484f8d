"""Whether Redis is fit for use, and still has the records of what the blob store holds."""

import logging
from itertools import islice
from time import monotonic

from redis import Redis

from saliq_schemas.settings import Settings
from saliq_store import redis_server
from saliq_store.blobs import Blobs
from saliq_store.deadlines import Deadlines
from saliq_store.entries import record_key
from saliq_store.models import MODELS, Models
from saliq_store.orphans import Orphans
from saliq_store.positions import index_key
from saliq_store.signing_keys import SigningKeys, redis_lost
from saliq_store.summaries import Summaries

log = logging.getLogger(__name__)

TRUST_SECONDS = 1
"""A check that has passed is not made again for this long."""
SEARCH_SECONDS, RETRY_SECONDS = 6 * 3600, 60
GRACE_DAYS = 7
"""Files whose records are lost stay this long, since a newer backup may bring the records back."""
SEARCHED, UNOWNED = "saliq:searched", "saliq:unowned"


class Installation:
    def __init__(
        self,
        settings: Settings,
        redis: Redis,
        blobs: Blobs,
        orphans: Orphans,
        models: Models,
        summaries: Summaries,
        signing_keys: SigningKeys,
    ) -> None:
        self._settings, self._redis, self._blobs = settings, redis, blobs
        self._orphans, self._models, self._signing_keys = orphans, models, signing_keys
        self._summaries, self._unowned = summaries, Deadlines(redis, UNOWNED)
        self._trusted_until = self._search_due = 0.0

    def require_sound(self) -> None:
        """Raise a SaliqError that says what is wrong, if saliq must not take on work."""
        if monotonic() < self._trusted_until:
            return
        self._require_fit()
        # Before the first signature, and with what saliq 0.1.0 left, only the files show a loss.
        empty = not self._signing_keys.existing() and not self._redis.exists(index_key(), MODELS)
        if empty and self.unowned():
            raise redis_lost("the records of the images and models in the blob store")
        self._trusted_until = monotonic() + TRUST_SECONDS

    def unowned(self) -> list[str]:
        """Return the folders of the blob store that Redis knows nothing of."""
        # A folder is a draft before it has a record, and it is gone soon after it loses the record.
        # In this order, one that changes meanwhile is never taken for unowned.
        folders = set(self._blobs.folders())
        folders -= self._orphans.noted()
        folders -= self._models.folders() | self._summaries.folders()
        remaining = iter(list(folders))
        while some := list(islice(remaining, 1000)):
            with self._redis.pipeline(transaction=False) as pipe:
                for folder in some:
                    pipe.exists(record_key(folder.partition("/")[2]))
                folders -= {each for each, kept in zip(some, pipe.execute(), strict=True) if kept}
        folders -= self._orphans.noted()
        return sorted(filter(self._blobs.has_files, folders))

    def tidy(self) -> None:
        """Now and then, look for files whose records a restore has lost, and erase them in time."""
        if monotonic() < self._search_due or self._redis.exists(SEARCHED):
            return
        self._search_due = monotonic() + RETRY_SECONDS
        self._trusted_until = 0
        self.require_sound()
        if not self._redis.set(SEARCHED, 1, nx=True, ex=SEARCH_SECONDS):
            return
        found, noted = set(self.unowned()), set(self._unowned.names())
        for folder in noted - found:
            self._unowned.remove(folder)
        for folder in found - noted:
            self._unowned.set(folder, GRACE_DAYS * 86_400)
        self._erase(due := self._unowned.due(len(found)))
        if waiting := len(found) - len(due):
            log.warning(
                "Redis has no record of %s explanations, models or audit summaries in the blob "
                "store. Their files are erased %s days after they were found, or at once by "
                "`saliq recover`.",
                waiting,
                GRACE_DAYS,
            )

    def recover(self, folders: list[str]) -> bool:
        """Erase these unowned folders. Say whether the signing key was lost, and is now new."""
        self._require_fit()
        self._erase(folders)
        return self._signing_keys.recover()

    def _require_fit(self) -> None:
        settings = self._settings
        redis_server.require_fit(settings.redis_url, may_lose_data=settings.redis_may_lose_data)

    def _erase(self, folders: list[str]) -> None:
        for folder in folders:
            self._blobs.delete_folder(folder)
            self._unowned.remove(folder)
            log.info("Erased %s, of which Redis had no record.", folder)
