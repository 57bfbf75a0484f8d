"""A service's verdict never improves because evidence went away."""

import json
from hashlib import sha256
from threading import Event

import pytest

from saliq import imaging
from saliq.records import signing
from saliq_schemas.audits import Audit as AuditRecord
from saliq_schemas.audits import AuditImage, AuditRequest
from saliq_schemas.endpoints import HostRule
from saliq_schemas.errors import SaliqError
from saliq_schemas.settings import Settings
from saliq_service.api import audits
from saliq_service.api.service import Service
from saliq_store.audits import AuditEntry
from saliq_workers.catalogue import find_model
from tests.service.audit.twins import OBJECT, picture, twin
from tests.support.processes import assert_problem, until

RIGHT, WRONG = [28, 28, 40, 40], [0, 0, 20, 20]
LENIENT = {"max_outside": 0.5, "max_doubtful": 0.4, "max_failed": 0.9}


class Audit:
    """It begins with a sound image and a doubtful one."""

    def __init__(self, api):
        asked = {"model": api.model(twin(OBJECT)), "budget": 300}
        self.api, self.path = api, api.post("/v1/audits", json=asked).headers["Location"]
        self.doubtful = api.poll(self.add("doubtful", picture(71), WRONG).json(), wait=60)
        self.sound = api.poll(self.add("sound", picture(72), RIGHT).json(), wait=60)

    def add(self, name, image, box):
        fields = {"name": name, "expected": json.dumps({"boxes": [box]})}
        return self.api.post(f"{self.path}/images", data=fields, files={"image": image})

    def get(self, file, **limits):
        reply = self.api.get(f"{self.path}/{file}", params=limits)
        assert reply.status_code == 200, reply.text
        return reply.content

    def verdict(self, **limits):
        found = signing.read(self.get("manifest", **limits)).predicate
        return found["passed"], found["doubtful"], found["failed"]

    def rows(self):
        return {row["name"]: row for row in map(json.loads, self.get("summary.jsonl").splitlines())}

    def blob(self, explanation, name):
        return next(self.api.data_dir.rglob(f"{explanation['id']}/{name}"))


@pytest.fixture
def audit(api):
    return Audit(api)


def test_one_limit_in_the_query_sets_the_others(audit):
    assert audit.verdict(max_outside=0.5) == (False, 1, 0)
    assert audit.verdict(max_outside=0.5, max_doubtful=0.5) == (True, 1, 0)
    assert audit.verdict() == (None, 1, 0)
    assert_problem(audit.add("junk", b"junk", RIGHT), 422, "invalid-image")
    assert audit.verdict(max_doubtful=0.5) == (False, 1, 1)


def test_an_image_that_is_taken_out_is_erased_and_still_counts(api, audit):
    folder = audit.blob(audit.doubtful, "image").parent
    assert api.delete(f"{audit.path}/images?name=doubtful").status_code == 204
    assert audit.verdict(**LENIENT) == (False, 1, 1)
    assert audit.rows()["doubtful"]["error"] == "It was taken out of the audit."
    assert not folder.exists()
    assert_problem(api.get(audit.doubtful["links"]["self"]), 404, "not-found")
    assert_problem(api.delete(f"{audit.path}/images?name=doubtful"), 404, "not-found")
    api.poll(audit.add("doubtful", picture(3), RIGHT).json(), wait=60)
    assert audit.verdict(**LENIENT) == (False, 1, 0)


def test_an_erased_explanation_is_doubted_until_its_image_is_explained_again(api, audit):
    limits = {"max_doubtful": 0.5, "max_failed": 0.9}
    api.delete(audit.sound["links"]["self"])
    assert audit.verdict(**limits) == (False, 2, 1)
    api.poll(audit.add("sound", picture(3), RIGHT).json(), wait=60)
    assert audit.verdict(**limits) == (False, 2, 0)
    api.poll(audit.add("sound", picture(72), RIGHT).json(), wait=60)
    assert audit.verdict(**limits) == (True, 1, 0)


def test_retention_does_not_turn_a_failed_audit_into_one_that_passes(cluster):
    audit = Audit(cluster.up_with_api_here())
    assert audit.verdict(**LENIENT) == (False, 1, 0)
    store = cluster.store
    store.explanations.ended.set(audit.doubtful["id"], -100)
    assert store.explanations.expire(50) == 1
    store.audits.expire(0)
    assert audit.verdict(**LENIENT) == (False, 1, 1)
    assert picture(71) not in [file.read_bytes() for file in cluster.files()]
    until(lambda: store.explanations.expire(0))
    store.audits.expire(0)
    assert not store.redis.keys("saliq:audit*")


@pytest.mark.parametrize("damage", [None, b"{"], ids=["lost", "cut short"])
def test_a_lost_record_costs_one_row_until_the_image_is_sent_again(api, audit, damage):
    record = audit.blob(audit.doubtful, "record")
    record.write_bytes(damage) if damage else record.unlink()
    assert audit.verdict(**LENIENT) == (False, 1, 1)
    assert audit.rows()["sound"]["error"] is None
    api.poll(audit.add("doubtful", picture(71), WRONG).json(), wait=60)
    assert audit.verdict(**LENIENT) == (False, 1, 0)


def test_a_lost_overlay_costs_one_picture(audit):
    audit.blob(audit.sound, "overlay.png").unlink()
    page = audit.get("report.html").decode()
    assert (page.count('id="map-'), page.count("data:image/webp")) == (2, 1)
    assert audit.verdict(max_doubtful=0.5) == (True, 1, 0)


def test_an_odd_exception_in_the_services_decoder_costs_one_row(store, monkeypatch):
    model = find_model(store, "mobilenet-v3-small")
    begun = AuditRecord(request=AuditRequest(model=model.id))
    store.audits.add(entry := AuditEntry(audit=begun, owner="", revision=model.revision))
    for name in ("check", "decode", "thumbnail"):
        monkeypatch.setattr(imaging, name, lambda *_, **__: 1 / 0)
    service = Service(store, Settings(), HostRule([]), Event())
    with pytest.raises(SaliqError, match="could not be read"):
        audits.add(service, entry, AuditImage(name="odd"), picture(0))
    refusal = "The image could not be read (ZeroDivisionError)."
    assert store.audits.item(begun.id, "odd").error == refusal


def test_no_name_leads_a_manifest_out_of_its_folder(api, audit):
    api.poll(audit.add("../../c.png", picture(3), RIGHT).json(), wait=60)
    digest = sha256(b"../../c.png").hexdigest()[:16]
    assert f"images/_.._c.png~{digest}/record" in signing.read(audit.get("manifest")).digests
