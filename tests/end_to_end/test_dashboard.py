"""The dashboard's cards, in headless Chromium."""

import re
from contextlib import chdir
from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from saliq.records import signing
from tests.support import toys
from tests.support.dashboard import (
    begin,
    control,
    downloaded,
    file,
    opened,
    press,
    reduced,
    shown,
    title,
    warmth,
    warmth_now,
    with_curl,
)
from tests.support.processes import until


@pytest.fixture(scope="module")
def judged(api):
    """An evaluated map, which a penalty changes visibly."""
    image = "photo.png", toys.photo(480, 320)
    return api.explain(api.model(toys.conv_onnx()), image, evaluate=True)


def test_from_an_upload_to_the_map_its_words_its_files_and_its_commands(
    page, api, planted, tmp_path
):
    name = "it's a $(touch x) `HOME`;type=x,\x1b.png"
    begin(page, api, planted, file(name))
    control(page, "Class").fill("lamp, LIGHT")
    page.get_by_text("Budget, checks").click()
    control(page, "Metadata").fill('note = @x;"\\')
    press(page, "Explain")
    card = page.get_by_role("article")
    expect(title(card)).to_contain_text("Lamp, light (")
    first = warmth(card)
    own = np.abs(toys.photo_levels().astype(int) @ [1, 0, -1]).max()
    assert first[toys.PLANTED].mean() > 90 > 0.6 * own > np.abs(first[2:12, 2:12]).max()
    expect(card.get_by_text("Red is evidence for what is explained")).to_be_visible()
    expect(card.locator(".verdict")).to_contain_text("Reliable. The image makes a real difference")
    done = shown(page, api)
    expect(card).to_contain_text(api.get(done["links"]["view"]).json()["words"]["drove"])

    kinds = "Arrays", "Record", "Report"
    saved = {kind: downloaded(page, card, kind).path().read_bytes() for kind in kinds}
    assert signing.verify(saved["Record"], api.get("/v1/signing-key").content).subject
    assert saved["Report"] == api.get(done["links"]["report"]).content
    signed = np.load(BytesIO(saved["Arrays"]))["signed"]

    (tmp_path / name).write_bytes(toys.photo(480, 320))
    again = with_curl(card, tmp_path)
    np.testing.assert_array_equal(api.array(again), signed)
    assert again["metadata"] == {"note": '@x;"\\'}
    assert "\x1b" not in card.get_by_label("curl command").inner_text()
    press(card, "Python")
    with chdir(tmp_path):
        exec(card.get_by_label("Python command").inner_text(), program := {})
    program["client"].close()
    np.testing.assert_array_equal(program["explanation"].map, signed)
    assert [each.name for each in tmp_path.iterdir()] == [name]


def test_the_downloads_the_words_and_the_commands_follow_the_picture(page, api, judged, tmp_path):
    card = opened(page, api, judged)
    scores, verdict = control(card, "Scores"), card.locator(".verdict")
    expect(scores).to_contain_text("Deletion")
    signed_verdict = verdict.inner_text()
    calls = [line for line in api.get("/metrics").text.splitlines() if "calls_total" in line]

    card.get_by_label("Hide cells").check()
    expect(verdict).to_contain_text("not rated. This is not the signed map: the cells within")
    card.get_by_label("Penalty").fill("10")
    card.get_by_label("Opacity").fill("70")
    expect(verdict).to_contain_text("a penalty of 0.2, and the cells")
    expect(scores).to_be_hidden()
    expect(card).to_contain_text("The signed map, without your adjustments")
    assert set(calls) <= set(api.get("/metrics").text.splitlines())

    overlay = downloaded(page, card, "Overlay")
    assert overlay.suggested_filename.endswith("-adjusted-overlay.png")
    screen, saved = card.locator(".frame").screenshot(), overlay.path().read_bytes()
    original = api.get(judged["links"]["overlay"]).content
    inner = np.s_[1:-1, 1:-1]  # The screen rounds the picture's corners.
    to_screen = [np.abs(reduced(each) - reduced(screen))[inner].max() for each in (saved, original)]
    assert to_screen[0] < 10 < 30 < to_screen[1]
    figure = Image.open(downloaded(page, card, "Figure").path())
    assert "a penalty of 0.2, and the cells" in figure.text["Description"]

    (tmp_path / "photo.png").write_bytes(toys.photo(480, 320))
    assert with_curl(card, tmp_path)["result"]["penalty"] == 0.2
    assert (tmp_path / overlay.suggested_filename).read_bytes() == saved

    press(card, "Show the signed map")
    expect(verdict).to_have_text(signed_verdict)
    expect(scores).to_be_visible()
    card.get_by_label("Penalty").fill("10")
    press(card, "Explain with this penalty")
    expect(card).to_have_count(0)
    expect(control(page, "Scores")).to_be_visible()
    assert shown(page, api)["result"]["penalty"] == 0.2


def test_a_map_that_a_penalty_has_flattened_is_not_painted_solid_red(page, api):
    weights = toys.planted_weights()
    weights[1] += weights.max()  # Every pixel speaks for the class, and the planted ones more.
    grey = toys.encode(Image.new("L", (240, 240), 140))
    model = api.model(toys.linear_onnx(weights / 20))
    card = opened(page, api, api.explain(model, grey, target=1))
    for step, penalty in ("13", "0.75"), ("14", "1"):
        card.get_by_label("Penalty").fill(step)
        expect(card.locator(".verdict")).to_contain_text(f"a penalty of {penalty}.")
        assert np.mean(warmth(card) > 30) < 0.2
        expect(card.locator(".legend")).to_contain_text("flat")


def test_each_card_has_its_own_command_whatever_happened_before(page, api, planted, judged):
    page.context.grant_permissions(["clipboard-read"])
    begin(page, api, planted)
    press(page, "Explain")
    command = page.get_by_label("curl command")
    expect(page.get_by_label("Opacity")).to_be_visible()
    first = command.inner_text()
    assert f"model={planted}@1" in first

    control(page, "Class").fill("no such class")
    press(page, "Explain")
    expect(page.get_by_role("alert")).to_be_visible()
    expect(command).to_have_text(first)
    page.evaluate(f"location.hash = '{judged['id']}'")
    expect(command).to_contain_text(f"model={judged['model']}")
    press(page, "Close")
    expect(command).to_have_count(0)
    page.go_back()
    page.go_back()
    expect(command).to_have_text(first)
    page.reload()
    press(page, "Copy")
    assert page.evaluate("navigator.clipboard.readText()") == first


@pytest.mark.parametrize("ending", ["preview.jpg", "view"])
def test_a_dropped_request_is_repeated_and_then_reported(page, api, judged, ending):
    page.route(f"**/{ending}", lambda route: route.abort(), times=1)
    card = opened(page, api, judged)
    expect(card.locator(".layer")).to_be_visible()

    page.route(f"**/{ending}", lambda route: route.abort())
    page.reload()
    expect(card.get_by_role("alert")).to_contain_text("saliq does not answer.")
    page.unroute_all()
    press(card, "Try again")
    expect(card.locator(".layer")).to_be_visible()
    expect(card.get_by_role("alert")).to_have_count(0)


def test_a_cropped_contrast_looks_like_its_overlay(page, api):
    photo = Image.new("RGB", (480, 320), (30, 160, 60))
    photo.paste(Image.open(BytesIO(toys.photo(240, 240))).crop((120, 20, 220, 120)), (240, 60))
    model = api.model(resize="center-crop", crop=0.75)
    done = api.explain(model, toys.encode(photo), method="rise", budget=400, target=1, contrast=2)
    card = opened(page, api, done)
    expect(title(card)).to_have_text(re.compile(r"%\) against .+ \(.+%\)"))
    expect(card.get_by_text("did not see the greyed margin")).to_be_visible()
    files = card.locator(".frame").screenshot(), api.get(done["links"]["overlay"]).content
    screen, overlay = (reduced(each, (12, 8)) for each in files)
    assert np.abs(screen - overlay).max() < 10
    greenness = screen @ [-1, 1, 0]
    assert greenness[6, 4] > 40 > greenness[4, 0]


def test_progress_previews_and_a_cancel_of_the_one_run_that_a_double_click_starts(page, api):
    model = api.model()
    begin(page, api, model)
    page.get_by_text("Budget, checks").click()
    control(page, "Model calls").fill("1000000")
    page.get_by_role("button", name="Explain").dblclick(delay=80)
    card = page.get_by_role("article")
    expect(card).to_contain_text("a preview from")
    until(lambda: page.get_by_label("Progress").evaluate("bar => bar.value") > 0)
    assert warmth_now(card)[toys.PLANTED].mean() > 30
    layer = card.locator(".layer")
    expect(layer).not_to_have_attribute("alt", layer.get_attribute("alt"))
    control(page, "Model calls").press("Enter")  # The same request is still running.
    press(page, "Cancel")
    expect(card.get_by_role("status")).to_have_text("Canceled.")
    expect(layer).to_be_hidden()
    runs = api.get("/v1/explanations", params={"model": model}).json()["items"]
    assert [each["status"] for each in runs] == ["canceled"]


def test_a_failed_explanation_and_a_missing_one_say_why(page, api, planted):
    failed = api.submit(planted, contrast=1, wait=60).json()
    page.goto(f"{api.url}/#{failed['id']},{'0' * 32}")
    alerts = page.get_by_role("article").get_by_role("alert")
    expect(alerts).to_contain_text(["two different classes", "There is no explanation"])
