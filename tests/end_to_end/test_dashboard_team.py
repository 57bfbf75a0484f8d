"""The dashboard of a service that a team shares: its keys, history, models and audits."""

from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from tests.service.audit import pets
from tests.support import hub, toys
from tests.support.dashboard import (
    HOSTILE,
    audited,
    control,
    downloaded,
    file,
    follow,
    key_of,
    press,
    sign_in,
    title,
    warmth,
)
from tests.support.endpoints import V2
from tests.support.processes import until
from tests.support.servers import model_server

QUICK = {"method": "rise", "budget": 100}


def explained(client, name, **fields):
    return client.explain("toy", (name, toys.photo()), **QUICK | fields)


def names(page):
    return page.locator(".tile strong")


def test_signing_out_and_a_revoked_key_leave_nothing_on_screen(page, team, member):
    person = member()
    address = f"#{explained(person, 'private.png')['id']}"

    def expect_nothing_of_theirs():
        expect(control(page, "API key")).to_have_value("")
        assert "private.png" not in page.content()
        assert "data:image" not in page.content()
        assert page.evaluate("sessionStorage.length") == 0

    sign_in(page, person, address)
    control(page, "Image").set_input_files(file("private.png"))
    assert warmth(page.get_by_role("article")).any()
    follow(page, "History")
    press(page, "Sign out")
    expect_nothing_of_theirs()
    page.go_back()
    expect_nothing_of_theirs()

    sign_in(page, person, address)
    expect(page.get_by_label("Opacity")).to_be_visible()
    team.keys("revoke", person.name)
    until(lambda: person.get("/v1/me").status_code == 401)
    press(page, "Record")
    expect(page.get_by_role("alert")).to_contain_text("Your key no longer works")
    expect_nothing_of_theirs()


def test_a_reviewer_sees_everyones_work_and_is_offered_no_change(page, member):
    person = member()
    explained(person, "theirs.png")
    sign_in(page, member("--read-only"))
    expect(page.get_by_role("banner")).to_contain_text("Read only")
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(
        ["History", "Models", "Audits"]
    )
    control(page, "Select theirs.png").check()
    expect(control(page, "Selection").get_by_role("button")).to_have_text(["Compare", "Clear"])
    page.get_by_role("link", name="theirs.png").click()
    card = page.get_by_role("article")
    expect(card).to_contain_text(f"by {person.name}")
    assert downloaded(page, card, "Bundle").path().read_bytes().startswith(b"PK")
    expect(page.locator("form").or_(control(page, "Erase"))).to_have_count(0)
    page.evaluate("location.hash = 'models/toy'")
    expect(control(page, "Details")).to_contain_text("other corner")
    expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)


def test_the_history_finds_compares_and_erases(page, member):
    person = member()
    first = explained(person, "Invoice-7.png", metadata={"case": "a=1"})
    explained(person, "other.png", target="nothing")
    explained(person, HOSTILE)
    person.submit("toy", ("broken.png", toys.photo()), contrast=1, wait=60)
    everything = ["broken.png", HOSTILE, "other.png", "Invoice-7.png"]
    sign_in(page, person, "#history")
    expect(names(page)).to_have_text(everything)
    expect(page.locator(".tile img")).to_have_count(4)

    tomorrow = date.today() + timedelta(days=1)
    for label, typed, found in (
        ("Name", "voice", ["Invoice-7.png"]),
        ("Class", "Nothing", ["other.png"]),
        ("Metadata", "case=a=1", ["Invoice-7.png"]),
        ("From", str(tomorrow), []),
    ):
        control(page, label).fill(typed)
        expect(names(page)).to_have_text(found)
        control(page, label).fill("")
        expect(names(page)).to_have_text(everything)
    control(page, "To").fill(str(date.today()))
    control(page, "Status").select_option("failed")
    expect(names(page)).to_have_text(["broken.png"])
    page.reload()
    expect(names(page)).to_have_text(["broken.png"])

    def select_two():
        follow(page, "History")
        for name in "other.png", "Invoice-7.png":
            control(page, f"Select {name}").check()

    select_two()
    press(page, "Compare")
    expect(title(page.get_by_role("article"))).to_contain_text(["nothing", "lamp"])
    select_two()
    press(page, "Erase")
    press(page.get_by_role("dialog", name="Erase 2 explanations?"), "Erase")
    expect(names(page)).to_have_text(everything[:2])
    assert person.get(first["links"]["self"]).status_code == 404


def test_a_double_click_on_older_ones_lists_each_once(page, member):
    person, every = member(), [f"{number}.png" for number in range(26)]
    for name in every:
        person.post(person.submit("toy", (name, toys.photo()), **QUICK).json()["links"]["cancel"])
    sign_in(page, person, "#history")
    asked = []
    page.route("**/*before=*", lambda route: asked.append(route))
    older = page.get_by_role("button", name="older ones")
    older.dblclick()
    page.keyboard.press("Enter")
    expect(older).to_be_disabled()
    (only,) = asked
    only.continue_()
    expect(names(page)).to_have_text(every[::-1])


def begin_model(page, team, name, source):
    sign_in(page, team, "#models")
    press(page, "Add a model")
    control(page, "Name").fill(name)
    press(page, source)
    return page.get_by_role("dialog")


def expect_it_to_explain(page):
    follow(page, "Explain with it")
    control(page, "Image").set_input_files(file())
    press(page, "Explain")
    assert warmth(page.get_by_role("article"))[toys.PLANTED].mean() > 30


def test_a_hub_model_shows_what_was_read_gets_a_version_and_is_deleted(page, team):
    dialog = begin_model(page, team, "from-hub", "Hugging Face")
    control(page, "Repository").fill("https://huggingface.co/team/toy")
    press(dialog, "Add")
    details = control(page, "Details")
    for words in f"team/toy@{hub.COMMIT}", "Mean 0.5", "deviation 0.5", "Classification":
        expect(details).to_contain_text(words)
    expect(control(page, "Labels").get_by_role("listitem")).to_contain_text(hub.LABELS)
    expect_it_to_explain(page)

    page.go_back()
    page.go_back()
    press(page, "New version")
    control(page, "Model files").set_input_files(file("m.onnx", toys.linear_onnx()))
    control(page, "Normalisation").select_option("unit")
    press(dialog, "Add")
    expect(details).to_contain_text("Pixels from 0 to 1")
    follow(page, "from-hub@1")
    expect(details).to_contain_text("Not the newest")
    for name, left in ("from-hub@1", 200), ("from-hub", 404):
        press(page, f"Delete {name}")
        press(dialog, "Delete")
        expect(dialog).to_have_count(0)
        assert team.get(f"/v1/models/{name}").status_code == 404
        assert team.get("/v1/models/from-hub").status_code == left
    expect(page.get_by_role("link", name="from-hub")).to_have_count(0)


@pytest.mark.slow
def test_a_real_model_server_is_added_through_the_dialog(page, team):
    with model_server("mlserver", toys.linear_onnx()) as url:
        dialog = begin_model(page, team, "served", "Model server")
        control(page, "Prediction URL").fill(url + V2)
        control(page, "Authorization header").fill("Bearer hush-hush")
        control(page, "Normalisation").select_option("unit")
        page.get_by_text("Labels, size").click()
        control(page, "Input size").fill("24 x 24")
        expect(control(dialog, "curl command")).to_contain_text('{"Authorization":"SECRET"}')
        press(dialog, "Add")
        expect(control(page, "Details")).to_contain_text("kserve-v2")
        expect_it_to_explain(page)
    assert "hush-hush" not in page.content()


def test_a_model_that_fails_after_its_dialog_was_closed_says_so(page, team):
    dialog = begin_model(page, team, "late", "Hugging Face")
    control(page, "Repository").fill("team/none")
    held = []
    page.route("**/v1/models", lambda route: held.append(route), times=1)
    press(dialog, "Add")
    press(dialog, "Close")
    follow(page, "History")
    held[0].continue_()
    expect(page.get_by_role("alert")).to_contain_text("late was not added.")
    press(page, "Change it")
    expect(control(page, "Repository")).to_have_value("team/none")
    expect(dialog.get_by_role("alert")).to_contain_text("Check its name")


def test_a_key_a_new_model_and_a_map_by_keyboard_alone(page, team):
    def tab_to(target):
        expect(target).to_be_visible()
        for _ in range(60):
            if target.evaluate("node => node === document.activeElement"):
                return
            page.keyboard.press("Tab")
        pytest.fail(f"the keyboard does not reach {target}")

    def enter(target, text=""):
        tab_to(target)
        page.keyboard.type(text)
        page.keyboard.press("Enter")

    def choose(target, chosen):
        tab_to(target)
        with page.expect_file_chooser() as chooser:
            page.keyboard.press("Space")
        chooser.value.set_files(chosen)

    alert = page.get_by_role("alert")
    page.on("filechooser", lambda _: None)
    page.goto(f"{team.url}/#models")
    enter(control(page, "API key"), "wrong")
    expect(alert).to_contain_text("does not know this key")
    page.keyboard.press("Control+A")
    enter(control(page, "API key"), key_of(team))
    enter(page.get_by_role("button", name="Add a model"))
    choose(control(page, "Model files"), file("m.onnx", toys.linear_onnx()))
    enter(page.get_by_text("Labels, size"))
    labels = f"nothing\n{HOSTILE}\nother".encode()
    choose(control(page.get_by_role("dialog"), "Labels"), file("names.txt", labels))

    enter(control(page, "Name"), "my model")
    expect(alert).to_contain_text("letters, digits")
    page.keyboard.press("Control+A")
    enter(control(page, "Name"), "mine")
    expect(control(page, "Normalisation")).to_be_focused()
    expect(alert).to_contain_text("Give the normalisation")
    page.keyboard.type("Pixels from 0 to 1")
    enter(page.get_by_role("button", name="Add", exact=True))
    expect(control(page, "Details")).to_contain_text(HOSTILE)

    enter(page.get_by_role("link", name="Explain with it"))
    choose(control(page, "Image"), file())
    enter(page.get_by_role("button", name="Explain"))
    card = page.get_by_role("article")
    assert warmth(card)[toys.PLANTED].mean() > 30
    expect(title(card)).to_contain_text(HOSTILE)
    tab_to(card.get_by_label("Opacity"))
    page.keyboard.press("ArrowLeft")
    expect(card.locator(".slider").first).to_contain_text("99%")
    assert "$SALIQ_API_KEY" in page.content()
    assert key_of(team) not in page.content()


def test_an_audit_from_its_summary_to_one_of_its_maps_and_its_erasure(page, member):
    person = member()
    path = f"/v1/audits/{audited(person)['id']}"
    sign_in(page, person, "#audits")
    page.get_by_role("link", name="30 images on pets@1").click()
    press(page, "Make the summary")
    expect(page.locator(".figures")).to_contain_text("Right96.7%Shortcuts1")
    findings = person.get(f"{path}/findings.json").json()
    expect(page.locator("ul.sentences li")).to_have_text(findings["sentences"])
    expect(page.locator(".cue")).to_contain_text(findings["shortcuts"][0]["sentence"])
    for picture in "The cue of cat", "The mean map of dog":
        expect(page.get_by_alt_text(picture).first).to_be_visible()
    expect(control(page, "The most frequent errors").get_by_role("cell")).to_have_text(
        ["red fox", "dog", "1"]
    )
    report = downloaded(page, page, "Report").path().read_bytes()
    assert report == person.get(f"{path}/report.html").content

    images = page.locator(".images strong")
    press(page, "Show more images")
    expect(images).to_have_count(30)
    press(page, "Wrong 1")
    expect(images).to_have_text([HOSTILE])
    images.click()
    assert warmth(page.get_by_role("article"))[pets.ANIMAL].mean() > 30
    page.go_back()
    press(page, "Erase the audit")
    press(page.get_by_role("dialog"), "Erase")
    expect(page.get_by_role("heading", name="No audits yet")).to_be_visible()
    assert person.get(path).status_code == 404
