"""The dashboard's form, which asks for one explanation or for two."""

import re
from io import BytesIO

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support import toys
from tests.support.dashboard import PHONE, begin, control, file, follow, press, warmth


def test_two_classes_side_by_side_also_after_a_reload_and_from_the_list(page, api, planted):
    begin(page, api, planted, file("both.png"))
    control(page, "Method").select_option("rise")
    page.get_by_label("Compare with another").check()
    control(page, "Second class").fill("nothing")
    press(page, "Explain")
    left, right = (page.get_by_role("article").nth(n) for n in (0, 1))
    for _ in range(2):
        expect(page.get_by_role("article")).to_contain_text(["rise on", "rise on"])
        assert warmth(left)[toys.PLANTED].mean() > 30 > -10 > warmth(right)[toys.PLANTED].mean()
        assert len({card.locator(".frame").bounding_box()["y"] for card in (left, right)}) == 1
        expect(right.get_by_label("Penalty")).to_be_hidden()
        page.reload()
    press(right, "Close")
    expect(page.get_by_role("article")).to_have_count(1)
    press(page, "Compare with both.png")
    assert warmth(right)[toys.PLANTED].mean() < -10


def test_neither_side_of_a_comparison_starts_if_the_second_is_refused(page, api, planted):
    submitted = []
    page.on("request", lambda sent: sent.url.endswith("/explanations") and submitted.append(sent))
    begin(page, api, planted)
    page.get_by_label("Compare with another").check()
    control(page, "Second class").fill("lamps")
    press(page, "Explain")
    expect(control(page, "Second class")).to_be_focused()
    expect(page.get_by_role("alert")).to_contain_text("lamps")
    assert submitted == []

    press(page, "Lamp")
    control(page, "Second method").select_option("rise")
    press(page, "Explain")
    expect(page.get_by_role("article")).to_contain_text(["leg-tv on", "rise on"])


def test_what_was_typed_outlasts_a_change_of_model_and_of_page(page, api, planted):
    begin(page, api, planted)
    control(page, "Class").fill("tabby")
    control(page, "Model").select_option("mobilenet-v3-small")
    expect(page.locator("#target-labels option")).to_have_attribute("value", "tabby, tabby cat")
    follow(page, "History")
    follow(page, "Explain")
    expect(control(page, "Class")).to_have_value("tabby")
    expect(page.locator(".drop")).to_have_text("photo.png")


def test_an_unclear_class_is_answered_with_classes_to_choose_from(page, api):
    begin(page, api, "mobilenet-v3-small")
    choices = page.locator("#request .chip")
    control(page, "Class").fill("cat")
    press(page, "Explain")
    expect(choices.filter(has_text="Egyptian cat")).to_be_visible()
    expect(choices.filter(has_text=re.compile("crate|coast"))).to_have_count(0)
    control(page, "Class").fill("crane")
    press(page, "Explain")
    choices.filter(has_text="the bird").click()
    expect(control(page, "Class")).to_have_value("134")


def test_on_a_phone_each_error_and_then_the_result_come_into_view(page, api, planted):
    page.set_viewport_size(PHONE)
    begin(page, api, planted, file("notes.png", b"not a picture"))
    section, alert = page.get_by_text("Budget, checks"), page.get_by_role("alert")
    for wrong, words in ("0", "at least 1"), ("many", "whole number"), ("3", "the budget is 3"):
        if not control(page, "Model calls").is_visible():
            section.click()
        control(page, "Model calls").fill(wrong)
        section.click()
        press(page, "Explain")
        expect(alert).to_contain_text(words)
        expect(alert).to_be_in_viewport(ratio=1)
        expect(control(page, "Model calls")).to_be_focused()
    control(page, "Model calls").fill("")
    press(page, "Explain")
    expect(alert).to_contain_text("not an image in one of JPEG")
    expect(alert).to_be_in_viewport(ratio=1)
    control(page, "Image").set_input_files(file())
    press(page, "Explain")
    expect(page.locator(".layer")).to_be_in_viewport(ratio=0.9)


def test_a_dropped_heic_lines_up_under_a_crop_on_a_phone(page, api):
    upright = Image.new("RGB", (480, 240), "grey")
    upright.paste(Image.open(BytesIO(toys.photo(240, 240))), (120, 0))
    page.set_viewport_size(PHONE)
    begin(page, api, api.model(resize="center-crop", labels=["x" * 90, "y" * 90, "z"]))
    dropped = page.evaluate_handle(
        """bytes => { const data = new DataTransfer();
        data.items.add(new File([new Uint8Array(bytes)], "IMG_1.HEIC")); return data; }""",
        list(toys.encode(upright, "HEIF")),
    )
    page.dispatch_event("body", "drop", {"dataTransfer": dropped})
    press(page, "Explain")
    rows, columns = (warmth(page.get_by_role("article")) > 90).nonzero()
    assert (rows.mean(), columns.mean()) == pytest.approx((6.5, 14), abs=0.6)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
