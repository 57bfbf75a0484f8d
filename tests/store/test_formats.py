"""What an earlier saliq stored still opens. A fixture is made once, and never edited."""

import json
import sys
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from subprocess import PIPE
from unittest.mock import patch
from zipfile import ZipFile

import numpy as np
import pytest
from redis import RedisError
from redis.client import Pipeline

from saliq.records import signing
from saliq_schemas.errors import SaliqError
from saliq_schemas.filters import Filters
from saliq_store import formats, migration
from saliq_store.entries import record_key
from saliq_store.positions import index_key, position
from saliq_store.search_index import SLOTS
from tests.support import toys
from tests.support.processes import running, until

FIXTURES = Path(__file__).parent / "formats"


def restore(version, redis, folder):
    """Returns the key and the API's replies of the time."""
    with ZipFile(FIXTURES / f"{version}.zip") as fixture:
        fixture.extractall(folder)
    for command in json.loads((folder / "redis.json").read_text()):
        redis.execute_command(*map(b64decode, command))
    return json.loads((folder / "replies.json").read_text())


def within(old, new):
    """A newer saliq may add fields."""
    if isinstance(old, dict):
        return all(name in new and within(value, new[name]) for name, value in old.items())
    return old == new


@pytest.mark.parametrize("version", range(1, formats.FORMAT))
def test_a_stored_installation_opens_whole_and_its_queued_work_goes_on(cluster, version):
    api = cluster.up(workers=0, SALIQ_REQUIRE_KEYS="true")
    then = restore(version, cluster.store.redis, cluster.folder)
    api.headers["Authorization"] = f"Bearer {then['key']}"
    until(lambda: api.get("/v1/models").is_success)
    for path, reply in then["replies"].items():
        assert within(reply, api.get(path).json())
    listed = api.get("/v1/explanations").json()["items"]
    assert [each["status"] for each in listed] == ["queued", "succeeded", "failed", "succeeded"]
    assert all(api.get(link).is_success for link in listed[3]["links"].values() if "." in link)
    assert toys.inside(toys.peak(api.array(listed[3])))
    assert_filters_find(api, listed)
    cluster.start("worker-0")
    until(cluster.workers)
    (audit,) = api.get("/v1/audits").json()
    for path in (listed[3]["links"]["record"], f"/v1/audits/{audit['id']}/manifest"):
        assert signing.verify(api.get(path).content, api.get("/v1/signing-key").content).subject
    assert np.ptp(api.array(api.poll(listed[0], wait=60))) > 0


def assert_filters_find(api, listed):
    def found(**filters):
        return [each["id"] for each in api.get("/v1/explanations", params=filters).json()["items"]]

    for each in listed:
        assert api.get(each["links"]["thumbnail"]).headers["content-type"] == "image/jpeg"
        named = each["request"]["model"] or each["request"]["url"]
        filters = {"model": named, "status": each["status"], "since": each["created_at"]}
        if each["result"]:
            target = each["result"]["target"]
            filters["label"] = target["label"] or target["index"]
        assert each["id"] in found(**filters)
    model = listed[3]["request"]["model"]
    assert api.get(f"/v1/models/{model}").json()["version"] == 1
    assert found(model=f"{model}@1") == found(model=model)
    assert api.poll(listed[3])["model"] == f"{model}@1"


@pytest.fixture
def unmigrated(store, tmp_path, monkeypatch):
    """The store of format 1, whose migration takes a step for each explanation."""
    monkeypatch.setattr(migration, "STEP", 1)
    restore(1, store.redis, tmp_path)
    return store


def by_status(store):
    statuses = "queued", "succeeded", "failed", "canceled"
    return [len(store.listing.page("", Filters(status=each), 50)[0]) for each in statuses]


def test_a_filter_never_answers_from_half_an_index(unmigrated, monkeypatch):
    monkeypatch.setattr(migration, "PATIENCE_SECONDS", 0)
    for left in (4, 3, 2, 1):
        with pytest.raises(SaliqError, match=f"{left} explanations to go"):
            by_status(unmigrated)
        assert len(unmigrated.listing.page("", Filters(), 50)[0]) == 4
        unmigrated.migration.step()
    assert by_status(unmigrated) == [1, 2, 1, 0]


@pytest.mark.parametrize("written", [False, True], ids=["before its write", "after its write"])
def test_a_migration_that_is_cut_off_goes_on(unmigrated, written):
    execute = Pipeline.execute

    def cut_off(pipe):
        if not pipe.explicit_transaction:
            return execute(pipe)
        if written:
            execute(pipe)
        raise RedisError

    unmigrated.migration.step()
    with patch.object(Pipeline, "execute", cut_off), pytest.raises(RedisError):
        unmigrated.migration.step()
    assert unmigrated.migration.left() == 3 - written
    assert by_status(unmigrated) == [1, 2, 1, 0]


def test_several_connections_migrate_at_once(unmigrated):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(by_status, [unmigrated] * 4)) == [[1, 2, 1, 0]] * 4
    assert sorted(unmigrated.redis.hvals(SLOTS)) == [b"0", b"1", b"2", b"3"]


MIGRATE = """
from saliq_schemas.settings import Settings
from saliq_store import Store

store = Store(Settings())
print("ready", flush=True)
input()
while store.migration.advance():
    pass
"""


@pytest.mark.slow
def test_processes_that_are_killed_leave_the_rest_to_the_others(unmigrated, store_env):
    redis, copies = unmigrated.redis, 3000
    oldest = unmigrated.listing.page("", Filters(), 50)[0][-1]
    stored = redis.hgetall(record_key(oldest.id))
    with redis.pipeline() as pipe:
        for number in range(copies):
            copy = oldest.model_copy(update={"id": f"{number:032x}"})
            record = stored[b"record"].replace(oldest.id.encode(), copy.id.encode())
            pipe.hset(record_key(copy.id), mapping=stored | {b"record": record})
            pipe.zadd(index_key(), {position(copy): 0})
        pipe.execute()
    with ExitStack() as stack:
        start = partial(running, sys.executable, "-c", MIGRATE, env=store_env, stdin=PIPE)
        *doomed, last = processes = [stack.enter_context(start()) for _ in range(3)]
        assert [each.stdout.readline() for each in processes] == ["ready\n"] * 3
        for each in processes:
            print(file=each.stdin, flush=True)
        for each in doomed:
            left = unmigrated.migration.left()
            until(lambda left=left: unmigrated.migration.left() < left)
            each.kill()
        assert unmigrated.migration.left()
        assert last.wait(120) == 0
    assert sorted(map(int, redis.hvals(SLOTS))) == list(range(copies + 4))
    found, before = set(), None
    while not found or before:
        page, before = unmigrated.listing.page("", Filters(status="succeeded"), 500, before)
        found |= {each.id for each in page if each.model_version == 1}
    assert found >= {f"{number:032x}" for number in range(copies)}


@pytest.mark.parametrize("erased", [False, True], ids=["canceled", "erased"])
def test_a_change_in_the_middle_of_a_step_is_not_undone(unmigrated, monkeypatch, erased):
    (queued,), _ = unmigrated.listing.page("", Filters(), 1)
    change = unmigrated.explanations.erase if erased else unmigrated.lifecycle.cancel
    versions = unmigrated.models.versions
    monkeypatch.setattr(
        unmigrated.models, "versions", lambda id: (change(queued.id), versions(id))[1]
    )
    assert by_status(unmigrated) == [0, 2, 1, 0 if erased else 1]


def test_a_lost_and_a_damaged_record_hold_up_no_filter(unmigrated):
    queued, _, failed, _ = unmigrated.listing.page("", Filters(), 50)[0]
    unmigrated.redis.delete(record_key(queued.id))
    unmigrated.redis.hset(record_key(failed.id), "record", "{")
    assert by_status(unmigrated) == [0, 2, 0, 0]
    assert unmigrated.redis.zcard(index_key()) == 3


def test_an_explanation_whose_model_was_replaced_claims_no_version(unmigrated):
    oldest = unmigrated.listing.page("", Filters(), 50)[0][-1]
    model = unmigrated.models.get(oldest.request.model)
    replaced = model.model_copy(update={"revision": "0" * 32})
    unmigrated.redis.hset("saliq:models", model.id, formats.dump(replaced))
    found = unmigrated.listing.page("", Filters(model=model.id), 50)[0][-1]
    assert (found.id, found.model_version) == (oldest.id, None)


def test_a_newer_format_is_refused_by_name(store):
    store.redis.hset(record_key("x"), mapping={"format": formats.FORMAT + 1, "record": "?"})
    store.redis.hset("saliq:models", "x", json.dumps({"format": formats.FORMAT + 1}))
    for read in (store.explanations.find, store.models.get):
        with pytest.raises(SaliqError, match="newer saliq"):
            read("x")
