"""The wheel works away from the checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = ("farm", "workers")

KERNEL = "kernel void fill(global int *out) { out[get_global_id(0)] = 7; }"
SWEEP = """
name = "fill"
source = "fill.cl"
global_size = [64]
local_size = ["WGS"]
parameters = { WGS = [8] }
arguments = [{ name = "out", type = "int32", shape = [64], output = true }]
verify = { baseline = { WGS = 8 } }
"""


def run(*command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from a copy, as a build leaves files beside its sources."""
    folder = tmp_path_factory.mktemp("sources")
    for name in PACKAGES:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", folder=folder)
    return next(folder.glob("dist/*.whl"))


def test_it_holds_every_file_of_the_packages(wheel):
    folder = wheel.parents[1]
    files = {str(path.relative_to(folder)) for name in PACKAGES for path in (folder / name).rglob("*.*")}
    assert files - set(zipfile.ZipFile(wheel).namelist()) == set()


def test_installed_elsewhere_it_tunes(wheel, tmp_path):
    home = tmp_path / "environment"
    venv.create(home, symlinks=True)
    python = home / "bin/python"
    install = ["install", "--no-deps", "--no-index", "--no-compile", wheel]
    run(sys.executable, "-m", "pip", "--python", python, *install, folder=tmp_path)
    # This lends it our dependencies, but not the .pth file beside them that leads to the checkout.
    (next(home.glob("lib/*/site-packages")) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert run(python, "-c", "import farm; print(farm.__file__)", folder=tmp_path).startswith(str(home))

    (tmp_path / "fill.cl").write_text(KERNEL)
    (tmp_path / "fill.toml").write_text(SWEEP)
    run(home / "bin/farm", "tune", "fill.toml", folder=tmp_path)
    [best] = json.loads(run(home / "bin/farm", "best", "--json", folder=tmp_path))
    assert (best["parameters"], best["status"], best["verified"]) == ({"WGS": 8}, "ok", True)
