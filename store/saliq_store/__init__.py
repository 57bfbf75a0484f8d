"""Where things are kept: records and the queue in Redis, files in a blob store.

The modules in here use these words:

    record       An explanation's request, status and result, as Redis holds them.
    entry        A record together with what only the service needs to know of it.
    owner        The name of the API key that submitted an explanation.
    line         The explanations of one owner and one priority that wait for a worker.
    lease        A worker's right to run one explanation. A write under an ended lease is ignored.
    journal      The scores that a running explanation has so far, from which it can resume.
    helper       An idle worker that scores some of the images of another worker's explanation.
    revision     A random id for one version of a model, under which its files are stored.
    position     An explanation's place in the list, as text that sorts by its time.
    summary      All that an audit has found across its images, before any limit is applied.
    orphan       A folder in the blob store that no record owns, and that is to be erased.
    draft        A folder that is being written. It is an orphan until its record is stored.
"""

from redis import Redis

from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.settings import Settings
from saliq_store.audits import Audits
from saliq_store.backlog import Backlog
from saliq_store.blobs import Blobs
from saliq_store.changes import Changes
from saliq_store.explanations import Explanations
from saliq_store.installation import Installation
from saliq_store.journals import Journals
from saliq_store.keys import Keys
from saliq_store.lifecycle import Lifecycle
from saliq_store.listing import Listing
from saliq_store.migration import Migration
from saliq_store.models import Models
from saliq_store.orphans import Orphans
from saliq_store.previews import Previews
from saliq_store.queue import JobQueue
from saliq_store.signing_keys import SigningKeys
from saliq_store.summaries import Summaries


def connect(url: str) -> Redis:
    """Connect to Redis, with a timeout that is longer than any blocking read of ours."""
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
        self.orphans = Orphans(self.redis, self.blobs)
        self.queue = JobQueue(self.redis)
        self.backlog = Backlog(self.redis, self.queue)
        self.journals = Journals(self.redis)
        self.previews = Previews(self.redis)
        parts = self.redis, self.blobs, self.orphans, self.backlog, self.journals
        self.explanations = Explanations(*parts)
        self.lifecycle = Lifecycle(*parts, self.explanations)
        self.changes = Changes(settings.redis_url)
        self.models = Models(self.redis, self.blobs, self.orphans)
        self.migration = Migration(self.redis, self.explanations.search_index, self.models)
        self.listing = Listing(self.redis, self.explanations.search_index, self.migration)
        self.keys = Keys(self.redis)
        self.signing_keys = SigningKeys(self.redis, self.blobs)
        self.audits = Audits(self.redis, self.blobs, self.orphans)
        self.summaries = Summaries(self.redis, self.blobs, self.orphans)
        self.installation = Installation(
            settings,
            self.redis,
            self.blobs,
            self.orphans,
            self.models,
            self.summaries,
            self.signing_keys,
        )
