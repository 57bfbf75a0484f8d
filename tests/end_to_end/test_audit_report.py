"""An audit's report in a browser: alone on a disk, and straight from a service."""

import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import saliq
from saliq.audits import gallery
from tests.service.audit import pets

ODD = "dog/<img src=x onerror=alert(1)>\"' #%<!-- gallery -->.png"
LABELS = ["cat", "dog", "red fox, </script><b>"]


def write_pets():
    pets.write("pets", 1)
    Path("pets", ODD).write_bytes(pets.picture(1, marked=True))
    pets.write_boxes("pets", "boxes.csv")
    Path("pets/junk.png").write_bytes(b"junk")


@pytest.fixture(scope="module")
def audit(api, tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("report")), saliq.Client(api.url) as client:
        write_pets()
        model = api.model(pets.model(cheats=True), labels=LABELS)
        fields = {"truth": "folders", "boxes": "boxes.csv", "max_outside": 0.5, "budget": 200}
        done = client.audit("pets", model, out=folder / "out", **fields)
    done.alone = Path(shutil.copy(done.report, folder))
    return done


def listed(page):
    return page.locator("#list tbody th").all_inner_texts()


def test_the_report_sorts_filters_and_opens_each_map_with_its_box(page, audit):
    page.context.set_offline(True)
    page.goto(audit.alone.as_uri())
    expect(page.locator("#verdict")).to_contain_text("The audit does not pass.")
    expect(page.locator("#verdict")).to_contain_text("right on 3 of 4 images")
    assert set(listed(page)[:2]) == {"cat/0.png", ODD}
    page.get_by_label("Sort by").select_option("Name")
    assert listed(page) == ["cat/0.png", ODD, "dog/0.png", "junk.png", "red_fox/0.png"]
    page.get_by_label("Search").fill("</SCRIPT>")
    assert listed(page) == ["red_fox/0.png"]
    page.locator(".groups").get_by_role("link").last.click()
    assert listed(page) == [ODD]

    page.locator("#list a").click()
    expect(page.locator("#viewer-name")).to_have_text(ODD)
    expect(page.locator("#contrast img")).to_be_visible()
    frame, box = (page.locator(f"#own {part}").bounding_box() for part in ("img", ".region"))
    scale = frame["height"] / 48
    drawn = (box["y"] + box["height"] / 2 - frame["y"]) / scale, box["height"] / scale
    assert drawn == pytest.approx((24, 20), abs=2)
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    assert page.locator("img[src=x], td b").count() == 0


def test_every_row_prints_and_a_phone_needs_no_sideways_scrolling(page, audit):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{audit.alone.as_uri()}#image-2")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#viewer-name")).to_have_text(audit.rows[0].name)
    page.keyboard.press("Escape")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    expect(page.locator("#controls")).to_be_hidden()
    expect(page.locator("#list")).to_contain_text(
        "Right, for the right reason", use_inner_text=True
    )


def test_the_report_works_at_the_services_own_address(page, api, audit):
    page.goto(f"{api.url}/v1/audits/{audit.id}/report.html")
    page.locator("#list").get_by_role("link", name="dog/0.png").click()
    expect(page.locator("#own .region")).to_be_visible()


def test_a_large_audit_shows_the_full_picture_from_its_folder_and_outlines_a_mask(
    page, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(gallery, "side_for", lambda _: 16)
    Path("pets/dog").mkdir(parents=True)
    Path("masks/dog").mkdir(parents=True)
    Path("pets", ODD).write_bytes(pets.picture(1))
    Image.fromarray(np.pad(np.ones((8, 8), bool), 8)).save(Path("masks", ODD))
    Path("pets.onnx").write_bytes(pets.model(cheats=False))
    done = saliq.audit("pets", "pets.onnx", preprocess="unit", masks="masks", budget=100)
    page.goto(done.report.absolute().as_uri())
    page.locator("#list a").click()
    expect(page.locator("#own img")).to_have_js_property("naturalWidth", 48)
    assert page.locator("#own .region").get_attribute("d") == "M16,16L32,16L32,32L16,32Z"
