"""Where things are kept: records and the queue in Redis, files in a blob store."""

from redis import Redis

from schemas.errors import Cause, SaliqError
from schemas.settings import Settings
from store.audits import Audits
from store.backlog import Backlog
from store.blobs import Blobs
from store.changes import Changes
from store.explanations import Explanations
from store.journals import Journals
from store.keys import Keys
from store.lifecycle import Lifecycle
from store.litter import Litter
from store.models import Models
from store.queue import JobQueue
from store.signing_keys import SigningKeys


def connect(url: str) -> Redis:
    """The timeout is longer than any blocking read of ours."""
    return Redis.from_url(url, socket_timeout=10, socket_connect_timeout=2, max_connections=1000)


class Store:
    def __init__(self, settings: Settings) -> None:
        if not settings.blob_url:
            raise SaliqError(
                Cause.INVALID_REQUEST,
                "Set SALIQ_BLOB_URL to a place that the API and every worker share, "
                "such as file:///var/lib/saliq.",
            )
        self.redis = connect(settings.redis_url)
        self.blobs = Blobs(settings.blob_url, settings.disk_reserve_mb * 2**20)
        self.litter = Litter(self.redis, self.blobs)
        self.queue = JobQueue(self.redis)
        self.backlog = Backlog(self.redis, self.queue)
        self.journals = Journals(self.redis)
        parts = self.redis, self.blobs, self.litter, self.backlog, self.journals
        self.explanations = Explanations(*parts)
        self.lifecycle = Lifecycle(*parts, self.explanations)
        self.changes = Changes(settings.redis_url)
        self.models = Models(self.redis, self.blobs, self.litter)
        self.keys = Keys(self.redis)
        self.signing_keys = SigningKeys(self.redis)
        self.audits = Audits(self.redis)
