"""Segment frames through a gate: error bars, an early stop, and gates that know neither."""

import json

import numpy as np
import pytest

import saliq
from saliq.measurement.gate_client import GateClient
from tests.service.gate.recoveries import release, start
from tests.support import toys
from tests.support.endpoints import V2, endpoint
from tests.support.processes import assert_problem
from tests.support.threads import gate

SPEC = {"preprocess": "unit", "size": [24, 24], "layout": "nchw"}
SETTLING = {"budget": 20_000, "options": {"until_settled": True}}


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    with endpoint(toys.predictor(toys.linear_onnx())) as server:
        flags = "--model", server.url + V2, "--spec", json.dumps(SPEC)
        with gate(tmp_path_factory.mktemp("gate"), *flags) as client:
            client.server = server
            yield client


def test_the_error_bars_are_the_released_ones_and_have_no_scale_either(private):
    done = saliq.explain(toys.photo(), private.url, private.spec)
    arrays, released = done.arrays, release(private, budget=999)
    assert (np.abs(released["statistic"]).max(), done.result.frames) == (1, 8)
    for ours, theirs in {"leg": "statistic", "standard_error": "error"}.items():
        np.testing.assert_allclose(arrays[ours] * 0.5**2, released[theirs], atol=1e-6)
    assert done.result.trust.above_error_bars > 0.5
    assert not {"guides", "drop_shares"} & set(arrays)


def test_a_settled_run_stops_in_the_gate_and_replays(private, tmp_path):
    before = private.server.calls
    done = saliq.explain(toys.photo(), private.url, private.spec, **SETTLING)
    assert done.model_calls == private.server.calls - before == 2 + 120 * done.result.frames < 5000
    folder = done.save(tmp_path)
    replay = {"image": toys.photo(), "replay": True, "model": private.url, "spec": private.spec}
    assert saliq.verify(folder, folder / "signing-key.pem", **replay).difference == 0


def test_an_early_stop_cannot_undercut_the_smallest_budget(model_flags, tmp_path):
    with gate(tmp_path, *model_flags, "--min-budget", 1000) as client:
        assert_problem(start(client, **SETTLING), 422, "budget-too-small", "stop after 480")
        assert release(client, budget=1000)["frames"] == 8


def test_an_old_gate_is_refused_only_for_the_methods_that_have_changed(private, monkeypatch):
    follow, call = GateClient._follow, (toys.photo(), private.url, private.spec)

    def as_from_0_1_0(*arguments):
        return follow(*arguments).model_copy(
            update=dict.fromkeys(["model_calls", "error", "frames"])
        )

    monkeypatch.setattr(GateClient, "_follow", as_from_0_1_0)
    for method in ("leg", "leg-tv", "key-mask"):
        with pytest.raises(saliq.SaliqError, match="an older saliq"):
            saliq.explain(*call, method=method, budget=300)
    assert saliq.explain(*call, budget=300, options={"basis": "pixel"}).map.any()
