from standardwebhooks import Webhook

from tests.support.processes import LONG, assert_problem, until
from tests.support.receiver import receiver


def delivery(api, explanation, status):
    return until(lambda: (d := api.poll(explanation)["delivery"]) and d["status"] == status and d)


def test_each_ending_is_signed_and_the_urls_credentials_stay_secret(api, planted):
    verifier = Webhook(api.get("/v1/webhook-secret").json()["secret"])
    with receiver() as hooks:
        url = hooks.url + "/hook?token=hunter22"
        done = api.explain(planted, webhook=url)
        failed = api.submit(planted, webhook=url, contrast=1).json()
        canceled = api.submit(planted, webhook=url, **LONG).json()
        api.post(canceled["links"]["cancel"])
        for explanation in (done, failed, canceled):
            assert delivery(api, explanation, "delivered")["attempts"] == 1
    events = {hook.event["type"]: verifier.verify(hook.body, hook.headers) for hook in hooks.seen}
    assert set(events) == {f"explanation.{end}" for end in ("succeeded", "failed", "canceled")}
    assert events["explanation.succeeded"]["data"] | {"delivery": None} == done
    assert {hook.path for hook in hooks.seen} == {"/hook?token=hunter22"}
    assert done["request"]["webhook"] == hooks.url + "/hook"

    def stored():
        files = (path for path in api.data_dir.rglob("*") if path.is_file())
        return any(b"hunter22" in path.read_bytes() for path in files)

    assert until(lambda: not stored())


def test_a_gone_receiver_is_given_up_and_a_redirect_is_not_followed(api, planted):
    with receiver() as hooks:
        hooks.status = 307
        explanation = api.explain(planted, webhook=hooks.url)
        assert "307" in delivery(api, explanation, "retrying")["detail"]
        hooks.status = 410
        assert "410" in delivery(api, explanation, "abandoned")["detail"]
    assert {hook.path for hook in hooks.seen} == {"/"}


def test_the_host_rule_holds(api, planted):
    assert_problem(api.submit(planted, webhook="http://hooks.invalid/"), 403, "host-not-allowed")
    assert_problem(api.submit(planted, webhook="file:///etc"), 422, "invalid-request", "webhook")


def test_retries_go_on_after_a_restart_under_one_id(cluster):
    api = cluster.up()
    with receiver() as hooks:
        hooks.status = 500
        explanation = api.explain(api.model(), webhook=hooks.url)
        delivery(api, explanation, "retrying")
        cluster.kill(*cluster.parts)
        hooks.status = 200
        cluster.up()
        assert delivery(api, explanation, "delivered")["attempts"] >= 2
    assert len({(hook.headers["webhook-id"], hook.body) for hook in hooks.seen}) == 1
