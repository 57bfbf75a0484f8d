"""Headless Chromium. With SCREENSHOTS set to a folder, each test of a page leaves one."""

import os
import shutil
from uuid import uuid4

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.audit import pets
from tests.support import hub, threads
from tests.support.dashboard import DESKTOP
from tests.support.processes import Api, serving

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running, which other modules' tests must not meet."""
    with sync_playwright() as playwright:
        flags = ["--disable-gpu"]  # Otherwise it emulates one, which is slow.
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture
def page(browser, request):
    with browser.new_context(viewport=DESKTOP, reduced_motion="reduce") as context:
        context.set_default_timeout(60_000)
        page, errors, hosts = context.new_page(), [], set()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: "Security" in line.text and errors.append(line.text))
        page.on("request", lambda sent: hosts.add(sent.url.split("/")[2]))
        yield page
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{request.node.name}.png", full_page=True)
        assert (errors, len(hosts)) == ([], 1)


@pytest.fixture(scope="session")
def team(tmp_path_factory):
    """A service that needs keys, and whose hub has `team/toy`. This client is its admin."""
    folder = tmp_path_factory.mktemp("team")
    with hub.hub(hub.save_model(folder / "repository")) as url:
        env = {"SALIQ_REQUIRE_KEYS": "true", "SALIQ_ALLOW_HOSTS": "loopback", "HF_ENDPOINT": url}
        with serving(folder / "data", env=env | {"HF_HOME": str(folder / "cache")}) as admin:
            admin.take_first_key()
            admin.keys = lambda *words: threads.saliq("keys", *words, "--data-dir", folder / "data")
            admin.model(id="toy", labels=hub.LABELS)
            admin.model(pets.model(cheats=True), id="pets", labels=pets.LABELS)
            yield admin


@pytest.fixture
def member(team):
    """It gives a client of that service with a new key, and so with an empty history."""
    clients = []

    def new(*flags):
        name = f"key-{uuid4().hex[:6]}"
        key = team.keys("add", name, *flags).stdout.strip()
        client = Api(base_url=team.url, timeout=300, headers={"Authorization": f"Bearer {key}"})
        client.url, client.name = team.url, name
        clients.append(client)
        return client

    yield new
    for client in clients:
        client.close()
