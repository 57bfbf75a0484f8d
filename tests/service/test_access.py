"""Keys, other sites, signed links and rate limits."""

import json
import re
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from saliq_service.launch.data_folder import DataFolder
from saliq_store import connect
from saliq_store.keys import Keys
from tests.support import toys
from tests.support.processes import LONG, Api, assert_problem, until
from tests.support.receiver import receiver
from tests.support.threads import saliq, serving

DASHBOARD = "https://dashboard.invalid"


@pytest.fixture(scope="module")
def hooks():
    with receiver() as hooks:
        yield hooks


@pytest.fixture(scope="module")
def admin(tmp_path_factory, hooks):
    folder = tmp_path_factory.mktemp("keyed")
    env = {"SALIQ_CORS_ORIGINS": DASHBOARD, "SALIQ_RATE_LIMIT": "50"}
    env["SALIQ_ALLOW_HOSTS"] = hooks.url.removeprefix("http://")
    with serving(folder, "--host", "0.0.0.0", env=env, first_key=True) as api:
        api.folder, api.planted = folder, api.model()
        yield api


def keys(admin, *arguments):
    done = saliq("keys", *arguments, "--data-dir", admin.folder)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def holding(admin, key):
    return Api(base_url=admin.url, headers={"Authorization": f"Bearer {key}"}, timeout=60)


def test_off_loopback_every_route_but_health_and_docs_needs_a_key(admin):
    paths = admin.get("/openapi.json").json()["paths"]
    with httpx2.Client(base_url=admin.url) as stranger:
        for path, method in ((p, method) for p in paths for method in paths[p]):
            for headers in ({}, {"Authorization": "Bearer saliq_guess"}):
                reply = stranger.request(method, path, headers=headers)
                assert reply.status_code == (
                    200 if path in ("/healthz", "/readyz", "/v1/signing-key") else 401
                )
        assert reply.headers["WWW-Authenticate"] == "Bearer"
        page = stranger.get("/docs").text
        assert "://" not in page
        parts = re.findall(r'(?:src|href)="(.+?)"', page)
        assert {stranger.get(path).status_code for path in parts} == {200}


def test_a_key_sees_only_its_own_and_cannot_change_models(admin):
    once, key = {"Idempotency-Key": "same"}, keys(admin, "add", "one")
    with holding(admin, key) as user:
        theirs, ours = (
            api.submit(admin.planted, wait=60, headers=once).json() for api in (admin, user)
        )
        assert user.get("/v1/explanations").json()["items"] == [ours]
        unlinked = (theirs["links"]["self"] + part for part in ("/links", "/preview-map"))
        for path in (*theirs["links"].values(), *unlinked):
            method = "POST" if path.endswith(("cancel", "links")) else "GET"
            assert_problem(user.request(method, path), 404, "not-found")
        assert_problem(user.delete(theirs["links"]["self"]), 404, "not-found")
        assert_problem(admin.get(ours["links"]["self"]), 404, "not-found")
        assert_problem(user.get(ours["links"]["bundle"] + "?model=true"), 403, "forbidden", "admin")
        audit = admin.post("/v1/audits", json={"model": admin.planted}).headers["Location"]
        assert (user.get("/v1/audits").json(), user.get(audit).status_code) == ([], 404)
        own = user.post("/v1/audits", json={"model": admin.planted}).json()["id"]
        for against, status in (own, 200), (audit.rpartition("/")[2], 404):
            reply = user.get(f"/v1/audits/{own}/comparison", params={"against": against})
            assert reply.status_code == status
        assert_problem(user.upload(toys.linear_onnx()), 403, "forbidden", "admin")
        assert_problem(user.delete(f"/v1/models/{admin.planted}"), 403, "forbidden", "admin")
        assert user.get("/v1/webhook-secret").json() != admin.get("/v1/webhook-secret").json()
        assert_problem(user.submit(None, url=admin.url + "/invocations"), 403, "host-not-allowed")
    files = [path for path in admin.folder.rglob("*") if path.is_file()]
    assert not any(key.encode() in path.read_bytes() for path in files)


def test_rotating_keeps_the_explanations_and_revoking_shuts_the_door(admin):
    with holding(admin, keys(admin, "add", "two")) as old:
        done = old.explain(admin.planted)
        link = old.post(done["links"]["self"] + "/links").json()["links"]["overlay"]
        assert old.get(link).is_success
        key = keys(admin, "rotate", "two")
        assert_problem(old.get(link), 403, "forbidden", "no longer works")
        until(lambda: old.get("/v1/models").status_code == 401, seconds=5)
    with holding(admin, key) as new:
        assert new.poll(done) == done
        assert saliq("models", "list", "--server", admin.url, env={"SALIQ_API_KEY": key}).stdout
        link = new.post(done["links"]["self"] + "/links").json()["links"]["overlay"]
        assert new.get(link).is_success
        keys(admin, "revoke", "two")
        assert_problem(new.get(link), 403, "forbidden", "no longer works")
        until(lambda: new.get("/v1/models").status_code == 401, seconds=5)
    assert {"admin\tadmin\tactive", "two\tuser\trevoked"} <= set(keys(admin, "list").splitlines())


@pytest.fixture(scope="module")
def stored_keys(admin):
    with DataFolder(admin.folder).borrowed_redis() as url:
        yield Keys(connect(url))


@pytest.mark.parametrize("change", ["revoke", "rotate"])
def test_whatever_a_key_holds_open_ends_with_the_key(admin, stored_keys, change):
    def listed(api):
        return api.get("/v1/explanations").json()["items"]

    image = {"b64": b64encode(toys.photo()).decode()}
    with holding(admin, stored_keys.add(change, admin=False)) as user, ThreadPoolExecutor() as pool:
        until(lambda: user.get("/v1/models").is_success)
        running = user.under_way(admin.model(toys.conv_onnx()), priority="interactive")
        call = {"instances": [image], "parameters": LONG}
        held = [
            pool.submit(user.get, running["links"]["self"], headers={"Prefer": "wait=50"}),
            pool.submit(user.submit, admin.planted, wait=50, **LONG),
            pool.submit(user.post, f"/v1/models/{admin.planted}:explain", json=call),
        ]
        until(lambda: len(listed(user)) == 3)
        with user.stream("GET", running["links"]["events"]) as stream:
            getattr(stored_keys, change)(change)
            events = [json.loads(line[5:]) for line in stream.iter_lines() if line[:5] == "data:"]
        assert {event["status"] for event in events} <= {"running"}
        for reply in held:
            assert_problem(reply.result(), 401, "unauthorized", "revoked or rotated")
    with holding(admin, stored_keys.rotate(change)) as heir:
        until(lambda: heir.get("/v1/models").is_success)
        assert heir.poll(running)["status"] == "running"  # Nobody was held until its end.
        for explanation in listed(heir):
            heir.post(explanation["links"]["cancel"])


def test_an_upload_that_outlasts_its_key_is_not_taken(admin, stored_keys):
    image = b64encode(toys.photo()).decode()
    body = json.dumps({"model": admin.planted, "image": image, "budget": 200}).encode()
    with holding(admin, stored_keys.add("slow", admin=False)) as user:

        def slowly():
            yield body[:10]
            user.explain(admin.planted, budget=200)  # By now the first request has been let in.
            stored_keys.revoke("slow")
            until(lambda: user.get("/v1/models").status_code == 401)
            yield body[10:]

        until(lambda: user.get("/v1/models").is_success)
        assert_problem(user.post("/v1/explanations", content=slowly()), 401, "unauthorized")
    with holding(admin, stored_keys.rotate("slow")) as heir:
        assert len(until(lambda: heir.get("/v1/explanations").json().get("items"))) == 1


def test_a_revoked_keys_webhooks_are_given_up(admin, stored_keys, hooks):
    def ended_while(change, name):
        with holding(admin, stored_keys.add(name, admin=False)) as user:
            until(lambda: user.get("/v1/models").is_success)
            explanation = user.submit(admin.planted, webhook=f"{hooks.url}/{name}", **LONG).json()
        change(name)
        with holding(admin, stored_keys.rotate(name)) as heir:
            until(lambda: heir.post(explanation["links"]["cancel"]).is_success)
            return until(lambda: heir.poll(explanation)["delivery"])

    assert ended_while(stored_keys.rotate, "rotated")["status"] == "delivered"
    delivery = ended_while(stored_keys.revoke, "revoked")
    assert (delivery["status"], "revoked" in delivery["detail"]) == ("abandoned", True)
    assert [hook.path for hook in hooks.seen] == ["/rotated"]


def test_a_key_made_while_the_service_is_stopped_stands_in_for_the_first(tmp_path):
    key = saliq("keys", "add", "own", "--admin", "--data-dir", tmp_path).stdout.strip()
    with serving(tmp_path, env={"SALIQ_REQUIRE_KEYS": "true"}) as api:
        assert api.get("/v1/models").status_code == 401
        api.headers["Authorization"] = f"Bearer {key}"
        api.model()
        assert saliq("keys", "list", "--data-dir", tmp_path).stdout == "own\tadmin\tactive\n"


def test_a_signed_link_opens_one_file_for_a_short_time(admin):
    done, other = admin.explain(admin.planted), admin.explain(admin.planted)
    link = admin.post(done["links"]["self"] + "/links?seconds=1").json()["links"]["overlay"]
    path, token = link.split("?")
    with httpx2.Client(base_url=admin.url) as page:
        assert page.get(link).content == admin.get(path).content
        for wrong in (done["links"]["map"], other["links"]["overlay"], "/v1/explanations"):
            assert_problem(page.get(f"{wrong}?{token}"), 403, "forbidden", "not for this file")
        assert_problem(page.get(link.replace("token=1", "token=2")), 403, "forbidden")
        assert page.delete(f"{done['links']['self']}?{token}").status_code == 401
        until(lambda: b"expired" in page.get(link).content, seconds=5)


def test_only_the_named_origins_get_cors_headers_on_errors_too(admin):
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization, prefer",
    }
    with httpx2.Client(base_url=admin.url) as browser:
        for origin, allowed in ((DASHBOARD, DASHBOARD), ("https://other.invalid", None)):
            preflight = browser.options("/v1/explanations", headers=asking | {"Origin": origin})
            refusal = browser.get("/v1/explanations", headers={"Origin": origin})
            for reply in (preflight, refusal):
                assert reply.headers.get("Access-Control-Allow-Origin") == allowed


def test_one_key_over_its_rate_is_told_when_to_return_and_holds_up_no_other(admin):
    with holding(admin, keys(admin, "add", "eager")) as eager:
        replies = (eager.get("/v1/models/none") for _ in range(5000))
        count, refusal = next((n, r) for n, r in enumerate(replies) if r.status_code != 404)
        assert count >= 100
        assert_problem(refusal, 429, "too-many-requests", "50 requests a second")
        assert refusal.headers["Retry-After"] == "1"
        assert admin.get("/v1/models").status_code == 200
        until(lambda: eager.get("/v1/models").status_code == 200, seconds=2)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ({"X-Forwarded-For": "192.0.2.1"}, 403),
        ({"Authorization": "Bearer wrong"}, 401),
    ],
)
def test_on_loopback_only_the_user_gets_in_without_a_key(api, headers, status):
    assert api.get("/v1/models", headers=headers).status_code == status


def test_every_origin_cannot_be_allowed_without_keys(store_env):
    refused = saliq("api", "--port", 0, env=store_env | {"SALIQ_CORS_ORIGINS": "*"})
    assert "every site" in refused.stderr


def test_a_read_only_key_sees_all_the_evidence_and_changes_nothing(admin):
    owner = holding(admin, keys(admin, "add", "radiologist"))
    reviewer = holding(admin, keys(admin, "add", "reviewer", "--read-only"))
    assert "reviewer\tread-only\tactive" in keys(admin, "list")
    with owner, reviewer:
        audit = owner.post("/v1/audits", json={"model": admin.planted, "budget": 100}).json()
        path = f"/v1/audits/{audit['id']}"
        image = owner.post(f"{path}/images", data={"name": "a"}, files={"image": toys.photo()})
        owner.poll(image.json(), wait=60)
        done = owner.explain(admin.planted, name="for review", budget=100)
        assert done["key"] == "radiologist"
        assert reviewer.get("/v1/explanations?name=review").json()["items"] == [done]
        assert admin.get("/v1/explanations?name=review").json()["items"] == []
        assert audit["id"] in [each["id"] for each in reviewer.get("/v1/audits").json()]
        links = [link for name, link in done["links"].items() if name != "cancel"]
        for link in (*links, path, f"{path}/manifest"):
            assert reviewer.get(link).status_code == 200, link
        signed = reviewer.post(done["links"]["self"] + "/links").json()["links"]
        assert httpx2.get(admin.url + signed["thumbnail"]).status_code == 200
        assert_problem(reviewer.get(done["links"]["bundle"] + "?model=true"), 403, "forbidden")
        ids = {"explanations": done["id"], "audits": audit["id"], "models": admin.planted}
        for route, operations in admin.get("/openapi.json").json()["paths"].items():
            for method in operations.keys() - {"get"} - ({"post"} if "links" in route else set()):
                target = route.format(id=ids.get(route.split("/")[2], "x"), name="x")
                assert_problem(reviewer.request(method, target), 403, "forbidden", "read-only")
        assert owner.poll(done) == done


def test_a_key_learns_who_it_is(admin, api):
    def me(client):
        return tuple(client.get("/v1/me").json().values())

    assert me(api) == (None, "admin", True, True, True)
    assert me(admin) == ("admin", "admin", True, True, False)
    with holding(admin, keys(admin, "add", "plain")) as client:
        assert me(client) == ("plain", "user", True, False, False)
    keys(admin, "add", "reader", "--read-only")
    with holding(admin, keys(admin, "rotate", "reader")) as client:
        assert me(client) == ("reader", "read-only", False, False, True)
    both = saliq("keys", "add", "both", "--admin", "--read-only", "--data-dir", admin.folder)
    assert "not both" in both.stderr
