from base64 import b64decode
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from saliq.rendering import legends, painting
from saliq_schemas.explanations import Explanation
from saliq_schemas.gate import WITHOUT_SCALE
from tests.support import toys
from tests.support.processes import assert_problem
from tests.support.tasks import EMBEDDING


def view(api, done, **query):
    found = api.get(done["links"]["view"], params=query).json()
    layer = Image.open(BytesIO(b64decode(found["layer"].split(",")[1])))
    return found, np.asarray(layer, int)


def cells(layer):
    """The colour in the middle of each of the map's 24 × 24 pixels, unless an outline is there."""
    middles = layer[15::30, 15::30]
    return np.ma.masked_where(np.repeat(middles[..., 3:] > 200, 4, axis=2), middles)


@pytest.mark.parametrize(("basis", "classes"), [("mask", 10), ("pixel", 10), ("pixel", 2)])
def test_another_penalty_is_what_asking_for_it_would_give(api, basis, classes):
    model, options = api.model(toys.conv_onnx(classes=classes)), {"basis": basis, "grid": [8, 8]}
    first, asked = (api.explain(model, options=options | {"penalty": k}) for k in (0.02, 0.3))
    (moved, layer), (wanted, wanted_layer) = view(api, first, penalty=0.3), view(api, asked)
    assert moved["high"] == pytest.approx(wanted["high"])
    layer, wanted_layer, first_layer = map(cells, (layer, wanted_layer, view(api, first)[1]))
    assert np.abs(layer - wanted_layer).max() <= 4 < np.abs(layer - first_layer).max()
    heatmap = Image.open(BytesIO(api.get(asked["links"]["heatmap"]).content))
    assert np.median(np.abs(wanted_layer[..., :3] - np.asarray(heatmap)).compressed()) == 0
    assert np.abs(wanted_layer[..., :3] - np.asarray(heatmap)).max() <= 16  # It is interpolated.
    assert (moved["low"] < 0) == (moved["kind"] == "signed") == (basis == "mask" or classes == 2)


def test_cells_within_their_error_bars_are_hidden_and_the_others_keep_their_colour(api, planted):
    done = api.explain(planted, method="leg", target=1, options={"grid": [12, 12], "design": "iid"})
    arrays = api.array(done, "arrays")
    clear = (
        np.kron(np.abs(arrays["leg"][0]) > 1.96 * arrays["standard_error"][0], np.ones((2, 2))) > 0
    )
    whole, certain = (cells(view(api, done, clear_only=only)[1]) for only in (False, True))
    assert whole[~clear, 3].any()
    assert not certain[~clear, 3].any()
    assert np.abs(certain - whole)[clear].max() <= 8  # A hidden neighbour is interpolated in.


def test_a_view_is_also_a_picture_which_says_how_it_was_adjusted(api, planted):
    done = api.explain(planted, toys.photo(720, 720), target=1)
    wanted = {"penalty": 0.3, "clear_only": True}

    def picture(path, **query):
        return Image.open(BytesIO(api.get(done["links"]["self"] + path, params=query).content))

    signed, moved = picture("/overlay.png"), picture("/view/overlay.png", **wanted)
    assert picture("/view/overlay.png").tobytes() == signed.tobytes() != moved.tobytes()
    assert picture("/view/figure.png").tobytes() == picture("/figure.png").tobytes()
    assert picture("/view/overlay.png", opacity=0).tobytes() == (
        Image.open(BytesIO(toys.photo(720, 720))).tobytes()
    )
    note = view(api, done, **wanted)[0]["adjusted"]
    assert note.startswith("This is not the signed map: it is smoothed with a penalty of 0.3, and")
    assert note in moved.text["Description"]
    assert note in picture("/view/figure.png", **wanted).text["Description"]
    assert view(api, done)[0]["adjusted"] is None
    rely = [view(api, done, **query)[0]["words"]["rely"] for query in ({}, wanted)]
    assert rely == ["You can rely on this map.", "This map has not been rated."]


@pytest.mark.parametrize("sign", [1, -1])
def test_the_plateau_of_a_nearly_flat_map_is_not_painted_but_its_peak_is(sign):
    saliency = np.random.default_rng(0).normal(1, 0.01, (100, 100))
    saliency[:10, :10] = 1.8

    def painted(values):
        return np.asarray(painting.transparent(sign * values, "signed", None, (100, 100)))[..., 3]

    assert painted(saliency)[:10, :10].min() > 150
    assert not painted(saliency)[10:].any()
    assert not painted(saliency[10:]).any()
    saliency[:, 70:] = 0  # Now the same level marks an object against its background.
    assert painted(saliency)[10:, :70].min() > 100


def test_other_methods_have_only_their_one_view(api, planted):
    done = api.explain(planted, method="rise", budget=100)
    assert view(api, done)[1].shape == (720, 720, 4)
    assert_problem(api.get(done["links"]["view"] + "?penalty=0.1"), 422, "invalid-request", "rise")


def test_the_layer_over_the_photograph_is_the_overlay(api, planted):
    done = api.explain(planted, toys.photo(720, 720), method="rise", budget=300, target=1)
    layer = Image.open(BytesIO(b64decode(view(api, done)[0]["layer"].split(",")[1])))
    overlay = Image.open(BytesIO(api.get(done["links"]["overlay"]).content))
    solid = np.asarray(layer)[..., 3] > 180
    assert solid.any()
    # The photograph is at most 75/255 of such a pixel.
    assert np.abs(np.asarray(layer, int)[..., :3] - overlay)[solid].max() <= 75


def test_the_figure_is_drawn_on_request(api, planted):
    done = api.explain(planted, method="rise", budget=300, target=1)
    link = api.post(done["links"]["self"] + "/links").json()["links"]["figure"]
    figure = api.get(done["links"]["figure"])
    assert (figure.headers["Content-Type"], figure.content) == ("image/png", api.get(link).content)
    warmth = np.asarray(Image.open(BytesIO(figure.content)), int) @ [1, 0, -1]
    assert warmth[92 + 7 * 1024 // 24, 32 + 17 * 1024 // 24] > 60
    assert warmth[-200:].min() < -100 < 100 < warmth[-200:].max()  # This is the colour bar.


@pytest.mark.parametrize(
    ("fields", "unit"),
    [
        ({"method": "rise"}, "Change in log-odds for a cell"),
        ({"method": "lime", "options": {"score": "probability"}}, "probability for a segment"),
        ({"method": "rise", "target": 1, "contrast": 2}, "the first class's minus the second's"),
        ({"method": "key-mask"}, "order only"),
    ],
)
def test_the_legend_names_the_unit(api, planted, fields, unit):
    assert unit in view(api, api.explain(planted, budget=400, **fields))[0]["unit"]


def test_the_legend_owns_up_to_a_capped_scale_a_flat_map_a_crop_and_a_gate(api):
    model = api.model(resize="center-crop")
    done = Explanation(**api.explain(model, toys.photo(48, 24), method="rise", budget=100))
    saliency = np.zeros((100, 100))
    saliency[:30], saliency[-1, -1] = 1, 500

    def legend(values):
        return legends.legend(values, "signed", done.request, done.result)

    capped = legend(saliency)
    assert (capped.high, capped.ticks) == (2, ["−2 (against)", "0", "≥ +2 (for)"])
    assert "The peak is 250 times" in capped.caption
    assert "did not see the greyed margin" in capped.caption
    assert legend(saliency.clip(0, 1)).ticks[2] == "+1 (for)"
    assert "flat" in legend(0 * saliency + 3).caption
    assert "its common level up to 3.2 is not painted" in legend(3 + (saliency > 1)).caption
    done.result.notes.append(WITHOUT_SCALE)
    assert legend(saliency).ticks == ["against", "0", "for"]
    assert "no unit" in legend(saliency).unit


def test_the_images_come_back_as_a_file_and_as_a_picture(api, planted):
    image, second = toys.photo(), toys.encode(Image.new("RGB", (2000, 500), "teal"))
    fields = {"model": api.model(EMBEDDING.onnx, **EMBEDDING.spec), "budget": 200}
    files, wait = {"image": image, "compare_to": second}, {"Prefer": "wait=100"}
    links = api.post("/v1/explanations", data=fields, files=files, headers=wait).json()["links"]
    assert api.get(links["image"]).content == image
    signed = api.post(links["self"] + "/links").json()["links"]
    assert "image" not in signed  # The file may have metadata that no picture shows.
    assert Image.open(BytesIO(api.get(signed["compare_to"]).content)).size == (1024, 256)
    alone = api.explain(planted, method="rise", budget=100)["links"]
    assert_problem(api.get(alone["self"] + "/compare-to.jpg"), 404, "not-found", "no compare_to")
