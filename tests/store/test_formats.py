"""What an earlier saliq stored still opens. A fixture is made once, and never edited."""

import json
from base64 import b64decode
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from saliq.records import signing
from saliq_schemas.errors import SaliqError
from saliq_store import formats
from saliq_store.entries import record_key
from tests.support import toys
from tests.support.processes import until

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


@pytest.mark.parametrize("version", range(1, formats.FORMAT + 1))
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
    (audit,) = api.get("/v1/audits").json()
    for path in (listed[3]["links"]["record"], f"/v1/audits/{audit['id']}/manifest"):
        assert signing.verify(api.get(path).content, api.get("/v1/signing-key").content).subject
    cluster.start("worker-0")
    assert np.ptp(api.array(api.poll(listed[0], wait=60))) > 0


def test_a_newer_format_is_refused_by_name(store):
    store.redis.hset(record_key("x"), mapping={"format": formats.FORMAT + 1, "record": "?"})
    store.redis.hset("saliq:models", "x", json.dumps({"format": formats.FORMAT + 1}))
    for read in (store.explanations.find, store.models.get):
        with pytest.raises(SaliqError, match="newer saliq"):
            read("x")
