from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

from tests.support import toys
from tests.support.processes import assert_problem, free_port


def test_a_repeat_gets_the_first_explanation_until_that_is_erased(api):
    model, key = api.model(), uuid4().hex
    first = api.submit(model, wait=60, headers={"Idempotency-Key": key}).json()
    api.delete(f"/v1/models/{model}")
    again = api.submit(model, headers={"Idempotency-Key": f'"{key}"'})
    assert (again.json(), again.headers["Location"]) == (first, first["links"]["self"])
    api.delete(first["links"]["self"])
    assert_problem(api.submit(model, headers={"Idempotency-Key": key}), 422, "unknown-model")


def test_a_key_cannot_be_used_for_another_request(api, planted):
    key = {"Idempotency-Key": uuid4().hex}
    api.submit(planted, headers=key)
    for change in ({"seed": 1}, {"image": toys.photo(30)}):
        assert_problem(api.submit(planted, headers=key, **change), 422, "idempotency-key-reused")
    key, url = {"Idempotency-Key": uuid4().hex}, f"http://127.0.0.1:{free_port()}/invocations"
    replies = [api.submit(None, headers=key, url=url, spec={"headers": {"A": a}}) for a in "xy"]
    api.delete(replies[0].json()["links"]["self"])
    assert_problem(replies[1], 422, "idempotency-key-reused")


def test_simultaneous_repeats_make_one_explanation_and_leave_no_other_image(api, planted):
    key, image = {"Idempotency-Key": uuid4().hex}, toys.photo(31, 37)
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: api.submit(planted, image, headers=key), range(8)))
    assert len({reply.json()["id"] for reply in replies}) == 1
    assert sum(path.read_bytes() == image for path in api.data_dir.rglob("image")) == 1
