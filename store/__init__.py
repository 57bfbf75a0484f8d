"""Where things are kept: records and the queue in Redis, files in a blob store."""

from redis import Redis

from schemas.errors import Cause, SaliqError
from schemas.settings import Settings
from store.blobs import Blobs
from store.explanations import Explanations
from store.models import Models
from store.queue import JobQueue


class Store:
    def __init__(self, settings: Settings) -> None:
        if not settings.blob_url:
            raise SaliqError(
                Cause.INVALID_REQUEST,
                "Set SALIQ_BLOB_URL to a place that the API and every worker share, "
                "such as file:///var/lib/saliq.",
            )
        self.redis_url = settings.redis_url
        # redis-py's default of 5 s would cut off the workers' blocking reads.
        self.redis = Redis.from_url(settings.redis_url, socket_timeout=30, max_connections=1000)
        self.blobs = Blobs(settings.blob_url)
        self.queue = JobQueue(self.redis)
        self.models = Models(self.redis, self.blobs)
        self.explanations = Explanations(self.redis, self.blobs, self.queue, self.models)
