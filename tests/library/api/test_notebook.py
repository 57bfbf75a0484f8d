"""The example notebook, in a real kernel."""

import nbformat
from nbclient import NotebookClient

from tests.support.processes import ROOT

SLOW_MODEL = """import time
def slow(images):
    time.sleep(0.05)
    return corner_is_bright(images)
saliq.explain(photo, slow, size=(64, 64), max_batch=8, budget=200);
"""


def test_the_quickstart_runs_and_shows_its_pictures_and_its_progress(tmp_path):
    (tmp_path / "service").symlink_to(ROOT / "service")
    (tmp_path / "examples").mkdir()
    notebook = nbformat.read(ROOT / "examples/quickstart.ipynb", as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(SLOW_MODEL))
    NotebookClient(notebook, timeout=300).execute(cwd=tmp_path / "examples")
    first, _, figure, corner, saved, slow = (c.outputs for c in notebook.cells if "outputs" in c)
    assert "Egyptian cat" in first[-1].data["text/html"]
    assert "data:image/jpeg" in corner[-1].data["text/html"]
    assert "image/png" in figure[-1].data
    assert "report.html" in saved[0].text
    assert "Explaining" in slow[0].text
