"""A result's figures, sentences and captions claim only what its map shows."""

import json
from base64 import b64decode
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image

from saliq.checks import expected_region, trust
from saliq.methods.interface import Saliency
from saliq.rendering import pictures, report, views
from saliq_schemas.evaluations import Evaluation, Figures
from saliq_schemas.explanations import Result
from saliq_schemas.views import Adjustment
from tests.service.audit.twins import CORNER, OBJECT, picture, twin
from tests.support import toys

BOX = {"boxes": [[28, 28, 40, 40]]}


@pytest.mark.parametrize(
    ("within", "without", "share"),
    [
        (0, -1, 1),
        (0.01, -1, 1 / 1.01),
        (-1, 0, 0),
        (-1, 0.01, 0.01 / 1.01),
        (-3, 1, 1),
        (3, -1, 1 / 4),
    ],
)
def test_weight_outside_counts_whatever_its_sign(api, within, without, share):
    """The picture is white, so each place's evidence is the sum of its weights."""
    weights = np.zeros((2, 3, 24, 24), np.float32)
    weights[1][:, *OBJECT], weights[1][:, *CORNER] = within / 192, without / 48
    done = api.explain(
        api.model(toys.linear_onnx(weights), output="logits"),
        toys.encode(Image.new("RGB", (96, 96), "white")),
        method="kernel-shap",
        target=1,
        options={"grid": [6, 6], "superpixels": False, "reference": "black"},
        expected=BOX,
    )
    assert done["result"]["outside"] == pytest.approx(share, abs=0.005)


def test_a_region_that_the_crop_cuts_off_is_named(api):
    model = api.model(twin(OBJECT), resize="center-crop")
    done = api.explain(model, toys.photo(200, 50), budget=300, expected={"boxes": [[0, 0, 30, 50]]})
    assert done["result"]["outside"] == 1
    assert "lies outside the crop" in " ".join(done["result"]["notes"])


@pytest.mark.parametrize(
    ("deletion", "white", "words"),
    [
        (0.1, 0.1, "It beats a random map on every figure."),
        (0.1, 0.6, "mean key size, but not on the key size under white masking."),
        (0.1, 0.5, "mean key size, but not on the key size under white masking."),
        (0.6, 0.6, "not beat a random map on deletion, nor on the key size under white masking."),
    ],
)
def test_the_words_on_trust_name_each_figure_that_does_not_win(deletion, white, words):
    ours = Figures(
        key_size=0.35, key_sizes={"black": 0.1, "white": white}, deletion=deletion, insertion=0.9
    )
    random = Figures(
        key_size=0.5, key_sizes={"black": 0.5, "white": 0.5}, deletion=0.5, insertion=0.5
    )
    saliency = Saliency(np.eye(2), "signed", np.eye(2), {})
    judged = Evaluation(map=ours, random=random, curves=None)
    found = trust.trust(saliency, judged)
    assert found.summary.endswith(words)
    assert found.beats_random == (deletion < 0.5)
    found.summary = "It beats a random map on every figure."
    assert trust.stored_summary(Result.model_construct(trust=found, evaluation=judged)).endswith(
        words
    )


@pytest.mark.parametrize(
    ("method", "kind", "words"),
    [("key-mask", "rank", "ranking"), ("meaningful-perturbation", "mask", "The mask")],
)
def test_a_ranking_and_a_mask_are_not_shown_as_evidence(api, method, kind, words):
    fields = {"budget": 600, "options": {"reference": "black"} if kind == "mask" else {}}
    honest, cheat = (
        api.explain(api.model(twin(place)), picture(0), method=method, expected=BOX, **fields)
        for place in (OBJECT, CORNER)
    )
    result, links = honest["result"], honest["links"]
    assert (result["map_kind"], result["picture_kind"]) == (kind, kind)
    assert cheat["result"]["outside"] > 0.8
    if kind == "rank":
        assert (result["outside_by"], result["outside"]) == ("rank", 0)
    else:
        mask = api.array(honest)
        assert result["outside"] == pytest.approx(1 - mask[7:17, 7:17].sum() / mask.sum(), abs=1e-5)
    captions = [api.get(links["view"]).json()["caption"], api.get(links["report"]).text]
    for link in ("heatmap", "overlay"):
        captions.append(Image.open(BytesIO(api.get(links[link]).content)).text["Description"])
    assert all(words in each and "evidence" not in each for each in captions)


def test_only_the_order_of_a_ranking_counts():
    values = np.random.default_rng(0).permutation(10_000).reshape(100, 100).astype(float)
    covered = (values % 4 == 0) * 1.0
    for same_order in (values, values - 20_000, np.exp(values / 100)):
        assert expected_region.share_outside(same_order, "rank", covered) == pytest.approx(
            0.75, abs=0.01
        )
        assert pictures.heatmap(same_order, "rank") == pictures.heatmap(values, "rank")
    assert expected_region.share_outside(values, "rank", (values >= 9990) * 1.0) == 0
    assert expected_region.share_outside(0 * values, "rank", covered) is None


def test_a_stored_key_mask_record_that_says_signed_is_shown_as_a_ranking():
    with ZipFile(Path(__file__).with_name("key-mask-1.zip")) as bundle:
        stored = json.loads(b64decode(json.loads(bundle.read("record"))["payload"]))["predicate"]
        view, page = views.view(bundle.read, Adjustment()), report.render(bundle.read).decode()
    assert (stored["result"]["picture_kind"], view.kind) == ("signed", "rank")
    assert (view.low, view.high) == (0.25, 0.0025)
    assert "evidence" not in page
    assert "0.0% of the top pixels are outside" in page
