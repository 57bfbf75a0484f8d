"""saliq as its users install it: from a wheel or from a git URL, beside modules of their own."""

import json
import shutil
import subprocess
import sys
import venv
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from tests.support import toys
from tests.support.manual import blocks
from tests.support.processes import ROOT, serving

pytestmark = pytest.mark.slow

PACKAGES = "saliq", "saliq_schemas", "saliq_store", "saliq_workers", "saliq_service"
PIP = sys.executable, "-m", "pip", "--quiet"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([*PIP, "wheel", "--no-deps", "-w", folder, ROOT], check=True)
    (wheel,) = folder.glob("saliq-*.whl")
    return wheel


@pytest.fixture(scope="module")
def git_url(tmp_path_factory):
    """Commit the project's files as they now are to a new repository, and return its URL."""
    folder = tmp_path_factory.mktemp("repository")
    git = "git", "--git-dir", folder / ".git", "-c", "user.name=test", "-c", "user.email=test"
    subprocess.run(["git", "init", "--quiet", folder], check=True)
    subprocess.run([*git, "--work-tree", ROOT, "add", "--all"], cwd=ROOT, check=True)
    subprocess.run([*git, "commit", "--quiet", "--message", "saliq"], cwd=folder, check=True)
    return f"git+{folder.as_uri()}"


@pytest.fixture(scope="module", params=["wheel", "git_url"])
def installed(request, tmp_path_factory):
    """Return a new environment with saliq. It borrows the dependencies of the tests' own."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=True)
    source = request.getfixturevalue(request.param)
    install = "--python", folder / "bin/python", "install", "--no-deps", source
    subprocess.run([*PIP, *install], check=True)
    # A folder that is added in this way has its own .pth files ignored, and so its editable saliq.
    (site_packages,) = folder.glob("lib/*/site-packages")
    borrowed = [path for path in sys.path if path.endswith("site-packages")]
    (site_packages / "dependencies.pth").write_text("\n".join(borrowed))
    return folder


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Go to a user's folder, whose modules come first on the path and must not be imported."""
    for name in ("schemas", "service", "workers", "store"):
        (tmp_path / f"{name}.py").write_text(f"raise SystemExit('{name}.py was imported')")
    (tmp_path / "photo.png").write_bytes(toys.photo())
    shutil.copy(ROOT / "service/sample/cat.jpg", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return tmp_path


def python(environment, code):
    run = subprocess.run([environment / "bin/python", "-c", code], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


def test_the_wheel_holds_every_file_of_the_five_packages(wheel):
    sources = {
        path.relative_to(package.parent).as_posix()
        for package in (ROOT / "saliq", *ROOT.glob("*/saliq_*"))
        for path in package.rglob("*.*")
        if path.suffix != ".pyc"
    }
    assert {name for name in ZipFile(wheel).namelist() if ".dist-info" not in name} == sources


def test_every_package_is_imported_from_the_installation(installed, project):
    for name in PACKAGES:
        file = python(installed, f"import {name}; print({name}.__file__)")
        assert Path(file.strip()).is_relative_to(installed)


def test_the_readmes_python_runs(installed, project):
    (code,) = (code for language, code in blocks(ROOT / "README.md") if language == "python")
    shutil.copy("cat.jpg", "photo.jpg")
    assert "cat" in python(installed, code + "print(explanation.target.label)")


def test_three_lines_explain_a_callable(installed, project):
    code = """import saliq
model = lambda images: 8 * images[:, 4:10, 14:20].mean(axis=(1, 2, 3))[:, None] * [-1, 1]
saliq.explain("photo.png", model).save("result")"""
    python(installed, code)
    assert toys.inside(toys.peak(np.load("result/map.npy")))


def test_three_lines_explain_a_torch_module(installed, project):
    np.save("weights.npy", toys.planted_weights().reshape(3, -1))
    code = """import numpy, torch
module = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 24 * 24, 3, bias=False))
module[1].weight.data = torch.from_numpy(numpy.load("weights.npy"))

import saliq
explanation = saliq.explain("photo.png", module.eval(), preprocess="unit", size=(24, 24))
explanation.save("result")"""
    python(installed, code)
    assert toys.inside(toys.peak(np.load("result/map.npy")))


def test_three_lines_explain_a_model_from_the_hub(installed, project):
    code = """import saliq
explanation = saliq.explain("cat.jpg", "hf://microsoft/resnet-50", budget=100)
explanation.save("result")"""
    python(installed, code)
    result = json.loads(Path("result/explanation.json").read_text())["result"]
    assert "cat" in result["target"]["label"]
    assert np.ptp(np.load("result/map.npy")) > 0


def test_serve_explains_its_sample(installed, project):
    with serving(project / "data", program=installed / "bin/saliq") as api:
        line = next(line for line in api.process.stdout if "curl" in line)
        assert str(installed) in line
        done = json.loads(subprocess.check_output(line, shell=True))
        assert "cat" in done["result"]["target"]["label"]
        assert all(api.get(path).is_success for path in ("/", done["links"]["report"]))
