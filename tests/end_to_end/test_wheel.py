import subprocess
import sys
from zipfile import ZipFile

from tests.support.processes import ROOT


def test_the_wheel_holds_every_file_of_the_five_packages(tmp_path):
    build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", tmp_path, ROOT]
    subprocess.run(build, check=True)
    (wheel,) = tmp_path.glob("saliq-*.whl")
    sources = {
        path.relative_to(package.parent).as_posix()
        for package in (ROOT / "saliq", *ROOT.glob("*/saliq_*"))
        for path in package.rglob("*.*")
        if path.suffix != ".pyc"
    }
    assert {name for name in ZipFile(wheel).namelist() if ".dist-info" not in name} == sources
