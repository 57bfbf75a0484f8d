from base64 import b64decode
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from tests.support import toys
from tests.support.processes import assert_problem


def view(api, done, **query):
    found = api.get(done["links"]["view"], params=query).json()
    return found, np.asarray(Image.open(BytesIO(b64decode(found["layer"].split(",")[1]))), int)


@pytest.mark.parametrize(("basis", "classes"), [("mask", 10), ("pixel", 10), ("pixel", 2)])
def test_another_penalty_is_what_asking_for_it_would_give(api, basis, classes):
    model, options = api.model(toys.conv_onnx(classes=classes)), {"basis": basis, "grid": [8, 8]}
    first, asked = (api.explain(model, options=options | {"penalty": k}) for k in (0.02, 0.3))
    (moved, layer), (wanted, wanted_layer) = view(api, first, penalty=0.3), view(api, asked)
    assert moved["high"] == pytest.approx(wanted["high"])
    assert np.abs(layer - wanted_layer).max() <= 4 < np.abs(layer - view(api, first)[1]).max()
    heatmap = Image.open(BytesIO(api.get(asked["links"]["heatmap"]).content))
    assert np.abs(wanted_layer[..., :3] - heatmap).max() <= 4
    assert (moved["low"] < 0) == (moved["kind"] == "signed") == (basis == "mask" or classes == 2)


def test_cells_within_their_error_bars_are_hidden_and_the_others_keep_their_colour(api, planted):
    done = api.explain(planted, method="leg", target=1, options={"grid": [12, 12], "design": "iid"})
    arrays = api.array(done, "arrays")
    clear = (
        np.kron(np.abs(arrays["leg"][0]) > 1.96 * arrays["standard_error"][0], np.ones((2, 2))) > 0
    )
    whole, certain = view(api, done)[1], view(api, done, clear_only=True)[1]
    assert whole[~clear, 3].any()
    assert not certain[~clear, 3].any()
    np.testing.assert_array_equal(certain[clear], whole[clear])


def test_other_methods_have_only_their_one_view(api, planted):
    done = api.explain(planted, method="rise", budget=100)
    assert view(api, done)[1].shape == (24, 24, 4)
    assert_problem(api.get(done["links"]["view"] + "?penalty=0.1"), 422, "invalid-request", "rise")
