"""Every method, on an upload, a prediction URL and a gate."""

from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from saliq.methods.table import METHODS
from tests.support import toys
from tests.support.endpoints import V2, endpoint
from tests.support.processes import assert_problem
from tests.support.threads import gate


@pytest.fixture(scope="module")
def ways(api, tmp_path_factory):
    folder = tmp_path_factory.mktemp("owner")
    onnx = toys.linear_onnx(3 * toys.planted_weights())
    (folder / "planted.onnx").write_bytes(onnx)
    flags = "--model", folder / "planted.onnx", "--preprocess", "unit", "--release-evaluation"
    with (
        endpoint(toys.predictor(onnx)) as server,
        gate(folder, *flags, "--release-scale") as client,
    ):
        spec = {"preprocess": "unit", "size": [24, 24], "layout": "nchw"}
        yield {
            "upload": api.model(onnx),
            "url": api.remote(server.url + V2, **spec),
            "gate": api.remote(client.url, **client.spec),
        }


@pytest.mark.parametrize("method", METHODS)
def test_it_finds_the_planted_region_every_way(api, ways, method):
    options = {"reference": "black"} if method == "meaningful-perturbation" else {}
    maps = {
        way: api.array(api.explain(model, method=method, budget=600, options=options))
        for way, model in ways.items()
    }
    assert all(toys.inside(toys.peak(saliency)) for saliency in maps.values())
    if method != "key-mask":  # Its search takes another path after one rounding error.
        assert toys.correlation(maps["upload"], maps["url"]) > 0.999


def test_only_the_summary_of_an_evaluation_leaves_a_gate(api, ways):
    ours, gated = (
        api.explain(ways[way], evaluate=True)["result"]["evaluation"] for way in ("upload", "gate")
    )
    assert gated["curves"] is None
    assert len(ours["curves"]["map"]["deletion"]) == len(ours["curves"]["area_shares"])
    assert gated["random"]["deletion"] == ours["random"]["deletion"]
    assert gated["map"]["deletion"] == pytest.approx(ours["map"]["deletion"], abs=0.01)


def test_the_perturbed_image_comes_with_its_score_except_through_a_gate(api, ways):
    fields = {"method": "meaningful-perturbation", "options": {"reference": "black"}}
    for way in ("upload", "gate"):
        done = api.explain(ways[way], **fields)
        picture = api.get(done["links"]["perturbed"]).content
        assert np.asarray(Image.open(BytesIO(picture)))[toys.PLANTED].mean() < 50
        seen = api.explain(ways["upload"], picture, target=1, budget=97)["result"]["target"]
        expected = pytest.approx(seen["probability"], abs=0.01) if way == "upload" else None
        assert done["result"]["perturbed_probability"] == expected
    other = api.explain(ways["upload"], budget=97)["links"]
    assert "perturbed" not in other
    assert_problem(
        api.get(other["self"] + "/perturbed.png"), 404, "not-found", "leg-tv makes no perturbed"
    )


def test_shapley_values_do_not_add_up_to_a_score_through_a_gate(api, ways):
    def values(way):
        options = {"grid": [4, 4], "reference": "black"}
        done = api.explain(ways[way], method="kernel-shap", options=options)
        return api.array(done, "arrays")["statistic"], done["result"]

    (ours, result), (gated, gated_result) = values("upload"), values("gate")
    chance = result["target"]["probability"]
    assert ours.sum() == pytest.approx(np.log(chance / (1 - chance)) - np.log(1 / 2), abs=1e-4)
    np.testing.assert_allclose(gated, ours / np.abs(ours).max(), atol=0.02)
    assert "withholds the values' scale" in gated_result["notes"][0]
