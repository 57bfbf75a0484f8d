"""Every screen of the dashboard under axe-core, in light and in dark, and on a phone."""

import os

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support import toys
from tests.support.dashboard import (
    DESKTOP,
    PHONE,
    audited,
    control,
    file,
    follow,
    opened,
    press,
    sign_in,
)
from tests.support.processes import LONG
from tests.support.tasks import DETECTION, enlarged, two_patches

RUN_AXE = """async (options) => {
    const { violations } = await axe.run({ ...options, resultTypes: ["violations"] });
    return violations.map(({ id, nodes }) => `${id}: ${nodes.map((node) => node.target)}`);
}"""
OF_COLOURS = {"runOnly": ["color-contrast", "link-in-text-block"]}


def faults_of(page, name):
    """Give all that axe finds, however slight, and say if a phone would scroll sideways."""
    expect(page.locator(".loading")).to_have_count(0)
    if not page.evaluate("'axe' in window"):
        page.evaluate(Axe().axe_script)
    faults = []
    for scheme, size, rules in ("dark", PHONE, OF_COLOURS), ("light", DESKTOP, {}):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size(DESKTOP)
        faults += page.evaluate(RUN_AXE, rules)
        page.set_viewport_size(size)
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            faults.append("it scrolls sideways")
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{name}-{scheme}.png", full_page=True)
    return faults


def screens(page, person, reviewer):
    """Go to each screen in turn, and yield its name."""
    page.goto(person.url)
    control(page, "API key").fill("wrong")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_be_visible()
    yield "sign-in"
    sign_in(page, person)
    control(page, "Model").select_option("toy")
    control(page, "Image").set_input_files(file())
    control(page, "Class").fill("lamps")
    page.get_by_text("Budget, checks").click()
    press(page, "Explain")
    expect(page.get_by_role("alert")).to_be_visible()
    yield "form"

    photo = "photo.png", toys.photo(480, 320)
    judged = person.explain("toy", photo, evaluate=True, metadata={"case": "7"})
    card = opened(page, person, judged)
    yield "card"
    card.get_by_label("Hide cells").check()
    detector = person.model(DETECTION.onnx, **DETECTION.spec)
    detected = person.explain(detector, enlarged(two_patches(), 20, 10), method="rise", budget=200)
    page.goto(f"{person.url}/#{judged['id']},{detected['id']}")
    expect(page.locator(".verdict")).to_contain_text(["Adjusted", "Weak"])
    yield "adjusted-and-detection"
    failed = person.submit("toy", contrast=1, wait=60).json()
    running = person.submit("toy", photo, **LONG).json()
    page.goto(f"{person.url}/#{running['id']},{failed['id']}")
    expect(page.get_by_text("a preview from")).to_be_visible()
    yield "running-and-failed"
    press(page, "Cancel")

    follow(page, "History")
    control(page, "Select photo.png").first.check()
    yield "history"
    press(page, "Erase")
    yield "question"
    press(page.get_by_role("dialog"), "Erase")
    control(page, "Name").fill("no such name")
    expect(page.get_by_text("Nothing fits")).to_be_visible()
    yield "nothing-found"

    page.goto(f"{person.url}/#models/toy")
    yield "models"
    press(page, "Add a model")
    press(page, "Model server")
    for summary in "Labels, size", "The same from code":
        page.get_by_text(summary).click()
    press(page, "Add")
    yield "add-model"
    press(page, "Close")

    audit = audited(person)
    follow(page, "Audits")
    page.get_by_role("link", name="30 images").click()
    expect(page.get_by_text("Every image is explained")).to_be_visible()
    yield "audit-explained"
    person.get(f"/v1/audits/{audit['id']}/findings.json")
    press(page, "Sign out")
    sign_in(page, reviewer, "#audits")
    yield "audits"
    page.goto(f"{person.url}/#audits/{audit['id']}")
    expect(page.get_by_alt_text("The cue of cat").first).to_be_visible()
    yield "findings"
    opened(page, person, judged)
    yield "read-only"


def test_axe_finds_nothing_on_any_screen(page, member):
    walk = screens(page, member("--admin"), member("--read-only"))
    found = {name: faults_of(page, name) for name in walk}
    assert {name: faults for name, faults in found.items() if faults} == {}

    page.evaluate("document.querySelector('.layer').removeAttribute('alt')")
    assert "image-alt: .layer" in faults_of(page, "planted-fault")
