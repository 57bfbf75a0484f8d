"""The dashboard with models that are not classifiers."""

from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support import toys
from tests.support.dashboard import (
    begin,
    control,
    file,
    follow,
    press,
    shown,
    title,
    warmth,
    with_curl,
)
from tests.support.detectors import constant_graph
from tests.support.tasks import (
    DETECTION,
    EMBEDDING,
    OTHER,
    REGRESSION,
    SEGMENTATION,
    enlarged,
    green_bounds,
    one_patch,
    two_patches,
)

IMAGE = file("patches.png", enlarged(two_patches(), 20, 10))
PLANTED_BOX, OTHER_BOX = [280, 40, 120, 60], [80, 140, 120, 60]


def added(api, toy, **spec):
    """The toy gets back exactly the pixels that were enlarged, so its numbers are known."""
    return api.model(toy.onnx, **toy.spec | spec, interpolation="nearest")


def marked(card):
    """The bounds of the green line on the screen, in the pixels of `IMAGE`."""
    expect(card.get_by_label("Opacity")).to_be_visible()
    shot = Image.open(BytesIO(card.locator(".frame").screenshot()))
    return pytest.approx(green_bounds(shot, (480, 240)), abs=3)


def test_a_click_or_the_keyboard_explains_another_detection(page, api, tmp_path):
    label = "<b>'berry'; $HOME</b>"
    model = added(api, DETECTION, labels=["leaf", label])
    first = api.explain(model, (IMAGE["name"], IMAGE["buffer"]), method="rise", budget=400, seed=3)
    page.goto(f"{api.url}/#{first['id']}")  # This page has never had the file.
    card = page.get_by_role("article")
    expect(title(card)).to_have_text(f"{label} (score 0.903)")
    assert marked(card) == OTHER_BOX
    expect(card.get_by_role("button", name="Explain")).to_have_count(2)

    frame = card.locator(".frame").bounding_box()
    page.mouse.click(frame["x"] + frame["width"] * 17 / 24, frame["y"] + frame["height"] * 7 / 24)
    expect(title(card)).to_have_text(f"{label} (score 0.775)")
    assert marked(card) == PLANTED_BOX
    done = shown(page, api)
    asked = [done["request"][name] for name in ("box", "target", "method", "budget", "seed")]
    assert asked == [PLANTED_BOX, label, "rise", 400, 3]
    assert toys.inside(toys.peak(api.array(done)))
    (tmp_path / IMAGE["name"]).write_bytes(IMAGE["buffer"])
    np.testing.assert_array_equal(api.array(with_curl(card, tmp_path)), api.array(done))

    for _ in range(3):  # The new card has the focus, and Erase and Close come first.
        page.keyboard.press("Tab")
    expect(card.get_by_role("button", name="at 80, 140")).to_be_focused()
    expect(card.locator(".box span:visible").first).to_have_text(f"{label} (score 0.903)")
    page.keyboard.press("Enter")
    expect(title(card)).to_have_text(f"{label} (score 0.903)")
    assert toys.inside(toys.peak(api.array(shown(page, api))), OTHER)


def test_a_class_that_shares_its_label_is_sent_by_its_index(page, api):
    begin(page, api, added(api, DETECTION, labels=["N/A"] * 2), IMAGE)
    press(page, "Explain")
    page.get_by_role("button", name="at 280, 40").click()
    expect(title(page.get_by_role("article"))).to_have_text("N/A (score 0.775)")


def test_a_click_reaches_a_box_beyond_the_image_a_small_one_and_a_covered_one(page, api):
    rows = [[20, 20, 30, 30, 0.9, 0], [19, 19, 31, 31, 0.7, 2], [-8, -8, 72, 72, 0.6, 1]]
    spec = {"task": "detection", "decoder": "ultralytics-end2end"}
    model = api.model(constant_graph({"output0": [rows]}), **spec, labels=["bee", "hive", "fly"])
    done = api.explain(model, budget=200)
    page.goto(f"{api.url}/#{done['id']}")
    card = page.get_by_role("article")
    for name, score in ("hive", 0.6), ("bee", 0.9):
        expect(card.get_by_label("Opacity")).to_be_visible()
        box = card.get_by_role("button", name=f"Explain {name}")
        if name == "hive":
            assert box.bounding_box() == card.locator(".frame").bounding_box()
        box.click(position={"x": 9, "y": 9})
        expect(title(card)).to_have_text(f"{name} (score {score})")
    press(card.get_by_role("group", name="Detections"), "fly (score 0.7)")
    expect(title(card)).to_have_text("fly (score 0.7)")


def test_a_box_and_a_class_ask_why_nothing_was_detected(page, api):
    begin(page, api, added(api, DETECTION), IMAGE)
    control(page, "Box").fill("280, 40, 120, 60")
    control(page, "Class").fill("leaf")
    press(page, "Explain")
    card = page.get_by_role("article")
    expect(title(card)).to_have_text("leaf (not detected)")
    assert marked(card) == PLANTED_BOX


def test_an_embedding_alone_is_offered_a_second_image(page, api, planted, tmp_path):
    second = file("second.png", enlarged(one_patch(), 10, 10))
    begin(page, api, added(api, EMBEDDING), IMAGE)
    expect(control(page, "Class")).to_be_hidden()
    chooser = control(page, "Second image")
    chooser.set_input_files(second)
    press(page, "Explain")
    card = page.get_by_role("article")
    expect(title(card)).to_contain_text("the second image (cosine 0.814)")
    expect(card).to_contain_text("Red raises the similarity")
    shot = Image.open(BytesIO(card.get_by_alt_text("The second image").screenshot()))
    levels = np.asarray(shot.convert("RGB").resize((24, 24), Image.Resampling.BOX), int)
    assert np.abs(levels - one_patch()).mean() < 8
    for each in IMAGE, second:
        (tmp_path / each["name"]).write_bytes(each["buffer"])
    done = shown(page, api)
    assert with_curl(card, tmp_path)["request"] == done["request"] | {"model": done["model"]}

    press(page, "Remove second.png")
    press(page, "Explain")
    expect(title(card)).to_have_text("Similarity to the image itself (cosine 1)")
    chooser.set_input_files(second)
    control(page, "Model").select_option(planted)
    expect(chooser).to_be_hidden()
    press(page, "Explain")
    expect(card).to_contain_text("Top classes")


def test_a_regions_outline_lies_on_the_image_under_a_crop(page, api):
    levels = np.pad(two_patches(), [(0, 0), (12, 12), (0, 0)])
    model = added(api, SEGMENTATION, resize="center-crop")
    begin(page, api, model, file(data=enlarged(levels, 10, 10)))
    control(page, "Box").fill("240, 0, 120, 120")
    press(page, "Explain")
    card = page.get_by_role("article")
    expect(title(card)).to_have_text("red (mean score 0.966)")
    assert marked(card) == [260, 40, 60, 60]
    expect(card.locator(".shares li")).to_have_text(["background 87.5%", "red 12.5%"])


def test_a_new_model_states_its_task_and_a_value_has_its_own_unit(page, api):
    page.goto(f"{api.url}/#models")
    press(page, "Add a model")
    control(page, "Name").fill("prices")
    control(page, "Model files").set_input_files(file("m.onnx", REGRESSION.onnx))
    page.get_by_text("Labels, size").click()
    control(page.get_by_role("dialog"), "Labels").set_input_files(file("names.txt", b"tax\nprice"))
    page.get_by_label("Normalisation").select_option("unit")
    page.get_by_label("Task").select_option("regression")
    expect(page.get_by_label("curl command")).to_contain_text('"task":"regression"')
    press(page, "Add")
    expect(control(page, "Details")).to_contain_text("Regression")
    follow(page, "Explain with it")
    control(page, "Output").fill("price")
    control(page, "Image").set_input_files(file(data=enlarged(two_patches(), 1, 1)))
    press(page, "Explain")
    card = page.get_by_role("article")
    expect(title(card)).to_have_text("price (value 313,529)")
    expect(card).to_contain_text("Change in value for a cell. Red raises the value")
    assert warmth(card)[toys.PLANTED].mean() > warmth(card)[OTHER].mean() + 30
