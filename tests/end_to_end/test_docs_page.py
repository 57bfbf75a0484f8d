"""Each form at /docs works as it stands, once it has been given a file or an id."""

from uuid import uuid4

import pytest
from playwright.sync_api import expect

from tests.support import toys

IMAGE = {"name": "photo.png", "mimeType": "image/png", "buffer": toys.photo()}
ONNX = {"name": "m.onnx", "mimeType": "application/octet-stream", "buffer": toys.linear_onnx()}


@pytest.fixture
def execute(page, api):
    """Open an operation, fill in what is given, press Execute, and return the reply."""
    page.goto(f"{api.url}/docs")

    def execute(operation, file=None, **typed):
        block = page.locator(f".opblock[id$='-{operation}']")
        if not block.get_by_role("button", name="Execute").is_visible():
            block.locator(".opblock-summary-control").click()
            block.get_by_role("button", name="Try it out").click()
        for name, text in typed.items():
            row = f"tr[data-param-name='{name}'], tr[data-property-name='{name}']"
            block.locator(row).locator("input[type=text]").fill(text)
        if file:
            block.locator("input[type=file]").first.set_input_files(file)
        page.wait_for_timeout(400)  # Swagger UI takes over what was typed after 350 ms.
        with page.expect_response(lambda reply: "/v1/" in reply.url, timeout=120_000) as sent:
            block.get_by_role("button", name="Execute").click()
        assert sent.value.ok, sent.value.text()
        expect(block.locator(".live-responses-table")).to_contain_text(str(sent.value.status))
        return sent.value

    return execute


def test_an_image_and_execute_explain_it(execute, planted):
    first = execute("submit", IMAGE).json()
    assert (first["status"], first["name"]) == ("succeeded", "photo.png")
    assert (first["request"]["budget"], first["request"]["target"]) == (1000, None)
    typed = {"model": planted, "target": "lamp", "metadata": '{"a": "b"}', "budget": "100"}
    second = execute("submit", **typed).json()
    assert (second["result"]["target"]["index"], second["metadata"]) == (1, {"a": "b"})
    assert execute("list_explanations").json()["items"][:2] == [second, first]
    assert execute("view", id=second["id"]).json()["layer"]


def test_the_forms_for_models_and_audits(execute, api):
    id = uuid4().hex
    assert execute("add_model", ONNX, id=id).json()["version"] == 1
    assert execute("add_version", ONNX, id=id).json()["version"] == 2
    audit = api.post("/v1/audits", json={"model": id, "budget": 100}).json()
    added = execute("add_image", IMAGE, id=audit["id"]).json()
    assert api.poll(added, wait=60)["status"] == "succeeded"
    assert "?" not in execute("audit_manifest", id=audit["id"]).url
    assert execute("begin_audit").status == 201
    assert execute("unfinished_explanations").url.endswith("/v1/admin/explanations?limit=100")
