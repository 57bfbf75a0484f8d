"""What a user does in the dashboard, and what the screen then shows."""

import json
import subprocess
from io import BytesIO
from itertools import product

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from tests.service.audit import pets
from tests.support import toys
from tests.support.processes import until

DESKTOP = {"width": 1280, "height": 900}
PHONE = {"width": 360, "height": 740}
HOSTILE = "<img src=x onerror=alert(1)>"


def file(name="photo.png", data=None):
    return {"name": name, "mimeType": "", "buffer": data or toys.photo(480, 320)}


def control(where, label):
    return where.get_by_label(label, exact=True)


def press(where, name):
    where.get_by_role("button", name=name, exact=True).click()


def follow(where, name):
    where.get_by_role("link", name=name, exact=True).click()


def key_of(client):
    return client.headers["Authorization"].split()[1]


def sign_in(page, client, address=""):
    page.goto(f"{client.url}/{address}")
    control(page, "API key").fill(key_of(client))
    press(page, "Sign in")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def begin(page, api, model, image=None):
    page.goto(api.url)
    control(page, "Model").select_option(model)
    control(page, "Image").set_input_files(image or file())


def opened(page, api, explanation):
    """Go to the explanation's address, and give its card once the map is there."""
    page.goto(f"{api.url}/#{explanation['id']}")
    card = page.locator(f"#card-{explanation['id']}")
    expect(card.get_by_label("Opacity")).to_be_visible()
    return card


def title(card):
    return card.get_by_role("heading", level=2)


def shown(page, api):
    """The explanation that the address names last."""
    return api.get(f"/v1/explanations/{page.url[-32:]}").json()


def downloaded(page, where, name):
    with page.expect_download() as download:
        press(where, name)
    return download.value


def with_curl(card, folder):
    """Run the card's commands in a shell, and give the explanation that they print."""
    lines = card.get_by_label("curl command").inner_text()
    return json.loads(subprocess.check_output(lines, shell=True, cwd=folder))


def audited(client):
    """Audit 30 pets with the model that has a shortcut. One dog is labelled as a fox."""
    audit = client.post("/v1/audits", json={"model": "pets", "budget": 150}).json()
    path, box = f"/v1/audits/{audit['id']}", json.dumps({"boxes": [pets.ANIMAL_BOX]})
    for (animal, label), seed in product(enumerate(pets.LABELS), range(10)):
        fields = {"name": f"{label}/{seed}.png", "truth": label, "expected": box}
        if (label, seed) == ("dog", 0):
            fields |= {"name": HOSTILE, "truth": "red fox"}
        client.post(f"{path}/images", data=fields, files={"image": pets.picture(animal, seed)})
    until(lambda: client.get(path).json()["status"] == "explained", 200)
    return audit


def warmth(card):
    """How much redder than blue each pixel is on the screen."""
    expect(card.get_by_label("Opacity")).to_be_visible()
    return warmth_now(card)


def warmth_now(card):
    expect(card.locator(".layer")).to_be_visible()
    return reduced(card.locator(".frame").screenshot()) @ [1, 0, -1]


def reduced(png, size=(24, 24)):
    picture = Image.open(BytesIO(png)).convert("RGB")
    return np.asarray(picture.resize(size, Image.Resampling.BOX), int)
