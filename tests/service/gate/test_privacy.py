import json
import re

import h11
import numpy as np
import pytest

import saliq
from saliq import imaging
from saliq.imaging import framing
from saliq.methods.leg.pixel_basis import _chunks
from saliq.methods.leg.pixel_budget import schedule
from saliq.perturbations.grids import Canvas
from saliq_schemas.plans import Plan
from tests.support import toys
from tests.support.endpoints import V2, endpoint, wiretap
from tests.support.processes import ROOT
from tests.support.threads import gate

MODEL = toys.predictor(toys.conv_onnx())
SPEC = {"preprocess": "unit", "size": [24, 24], "layout": "nchw", "concurrency": 1}


@pytest.fixture
def private(tmp_path):
    """A gate before an endpoint that remembers every image and score, as only its owner can.

    What these tests check must hold even with the scale and every class open.
    """
    opened = "--release-scale", "--release-other-classes", "--release-contrasts"
    seen = []

    def model(batch):
        seen.extend(zip(batch, scores := MODEL(batch), strict=True))
        return scores

    with (
        endpoint(model) as server,
        gate(tmp_path, "--model", server.url + V2, "--spec", json.dumps(SPEC), *opened) as client,
    ):
        seen.clear()
        client.seen, client.server = seen, server
        yield client


def responses(stream):
    """The headers and body of each response in a connection's bytes, with none left over."""
    while stream:
        parser = h11.Connection(h11.CLIENT)
        parser.send(h11.Request(method="GET", target="/", headers=[("Host", "gate")]))
        parser.receive_data(stream)
        head, body = parser.next_event(), b""
        while isinstance(event := parser.next_event(), h11.Data):
            body += event.data
        assert isinstance(event, h11.EndOfMessage)
        yield {name.decode() for name, _ in head.headers}, body
        stream = parser.trailing_data[0]


def leaves(value, path=""):
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from leaves(inner, f"{path}.{name}".lstrip("."))
    elif isinstance(value, list):
        for inner in value:
            yield from leaves(inner, path)
    elif value is not None:
        yield path, value


def test_a_gated_explanation_has_no_preview(api, private):
    """The next test shows that nothing partial leaves the gate."""
    private.server.latency = 0.03
    gated, direct = [], []
    with saliq.Client(api.url) as client:
        for explain in (client.explain, saliq.explain):
            explain(toys.photo(), private.url, private.spec, budget=600, preview=gated.append)
        client.explain(toys.photo(), private.server.url + V2, SPEC, preview=direct.append)
    assert direct
    assert not gated


def test_every_byte_that_leaves_is_a_documented_field(api, private):
    private.server.latency = 0.03
    with wiretap(private.base_url.port) as (url, connections):
        model = api.remote(url, **private.spec)
        api.explain(model, target=1, contrast=2)
        api.explain(model, method="leg", options={"basis": "pixel"})
        api.failure(model, target="zebra")
        links = api.under_way(model, budget=50_000)["links"]
        assert api.get(links["preview_map"], headers={"Prefer": "wait=1"}).status_code == 204
        api.post(links["cancel"])
        private.server.fault = lambda _: (400, b"the score was 0.123456")
        api.failure(model, seed=5)
    streams = [bytes(outgoing) for _, outgoing in connections]
    replies = [reply for stream in streams for reply in responses(stream)]
    found = [leaf for _, body in replies if body for leaf in leaves(json.loads(body))]

    section = (ROOT / "docs/privacy.md").read_text().split("## What leaves")[1].split("\n## ")[0]
    rows = [line.split("|")[1] for line in section.splitlines() if line.startswith("| `")]
    documented = {name for row in rows for name in re.findall(r"`([\w.]+)`", row)}
    fields = {path.removeprefix("error.") for path, _ in found}
    assert {"progress", "release.statistic", "detail"} <= fields <= documented
    assert "release.prediction" not in " ".join(fields)
    headers = set().union(*(names for names, _ in replies))
    assert headers <= {"date", "server", "content-length", "content-type"}

    # Only the two finished sums left, and no number or text is a score or names the endpoint.
    assert sum(b'"statistic"' in body for _, body in replies) == 2
    assert sum(path == "release.statistic" for path, _ in found) == 24 * 24 + 3 * 21 * 21
    assert all(value == round(value, 2) for path, value in found if path == "progress")
    numbers = [value for path, value in found if isinstance(value, float) and path != "progress"]
    scores = {form for _, row in private.seen for s in row for form in (float(s), float(str(s)))}
    assert not scores.intersection(numbers)
    assert not np.isclose(numbers, private.seen[0][1].max(), rtol=1e-6, atol=0).any()
    for secret in ("0.123456", private.server.url.removeprefix("http://")):
        assert secret.encode() not in b"".join(streams)


def test_the_sum_gives_every_score_to_whoever_knows_z_but_not_through_a_gate(api, private):
    """One frame: as many pairs as cells, so Σ y·z = b is a square system in y."""
    options = {"basis": "pixel", "grid": [6, 6], "sigma": 0.05}
    fields = {"method": "leg", "target": 0, "budget": 320, "options": options}
    run = schedule(Plan(**fields), Canvas(3, 24, 24))
    assert run.draws == 36
    known_z = run.covariance.colour(next(_chunks(run, 0)).white)
    pixels, _ = framing.fit(imaging.decode(toys.photo()), toys.spec_for(toys.random_image()))

    def attack(model):
        """The y that solve the system, and the true ones from the endpoint's own record."""
        private.seen.clear()
        statistic = api.array(api.explain(model, **fields), "arrays")["statistic"]
        solved = np.linalg.solve(known_z.reshape(36, 36).T, 36 * statistic[0].ravel())
        shown = np.stack([image for image, _ in private.seen[1:]]).reshape(-1, pixels.size)
        odds = np.log([row[0] / row[1:].sum() for _, row in private.seen[1:]])
        mirrors = np.linalg.norm(shown[:, None] + shown - 2 * shown.mean(axis=0), axis=2)
        return solved, (odds - odds[mirrors.argmin(axis=1)]) / 2

    def recovered(solved, truth):
        return np.mean(np.abs(solved[:, None] - truth).min(axis=1) < 2e-5)

    assert recovered(*attack(api.remote(private.server.url + V2, **SPEC))) == 1
    assert recovered(*attack(api.remote(private.url, **private.spec))) < 0.1


def test_requests_that_differ_in_anything_share_no_draws(api, private):
    """Otherwise the difference of two overlapping sums would expose the draws between them.

    The budget gives each cell its own segment. With fewer, two runs may show one image by chance.
    """
    model = api.remote(private.url, **private.spec)

    def shown(**fields):
        private.seen.clear()
        api.explain(model, **{"budget": 700, "options": {"grid": [6, 6]}} | fields)
        original, *others = (image.tobytes() for image, _ in private.seen)
        return set(others) - {original}

    first = shown()
    assert len(first) > 600
    for change in ({"budget": 800}, {"target": 3}, {"seed": 1}, {"method": "leg"}):
        assert not shown(**change) & first
