"""`path.sh` installing a checkout. A toy project with one dependency stands in for farfield, with no network."""

import os
import shutil
import subprocess
import sys
import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from farfield.settings import RECIPE_DIR

PROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = """
import zipfile

def wheel(folder, name, metadata="", version=1):
    file, info = f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    with zipfile.ZipFile(f"{folder}/{file}", "w") as archive:
        archive.writestr(f"{name}.py", f"print('{name} is whole')")
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\\nName: {name}\\nVersion: {version}\\n{metadata}")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        archive.writestr(f"{info}/RECORD", "")
    return file

def build_editable(folder, *args, **keywords):
    return wheel(folder, "toy", "Requires-Dist: needed\\n")
"""


def write_project(checkout):
    for name in ("path.sh", ".python-version"):
        shutil.copy(RECIPE_DIR / name, checkout)
    (checkout / "pyproject.toml").write_text(PROJECT)
    (checkout / "backend.py").write_text(BACKEND)


def use(checkout, **variables):
    environment = {
        "PATH": "/usr/bin:/bin",
        "PYTHON": sys.executable,
        "PIP_NO_INDEX": "1",
        "PIP_CONFIG_FILE": os.devnull,
        **variables,
    }
    command = ["bash", "-c", "set -euo pipefail; source ./path.sh; python -c 'import needed'"]
    return subprocess.Popen(
        command, cwd=checkout, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )


def test_a_failed_or_interrupted_installation_is_mended_by_running_again(tmp_path):
    checkout = tmp_path / "ma réunion"
    (checkout / ".venv/bin").mkdir(parents=True)
    (checkout / ".venv/bin/python").symlink_to(os.path.realpath(sys.executable))  # killed while making the venv
    write_project(checkout)

    printed = (failing := use(checkout)).communicate()[0]
    assert failing.returncode == 1
    assert "6.5 GB" in printed.splitlines()[0]
    assert "No matching distribution found for needed" in printed
    assert f"in the folder {checkout}/wheels" in printed

    (checkout / "wheels").mkdir()
    (checkout / "constraints.txt").write_text("needed<=0\n")  # the folder of wheels overrules it
    subprocess.run([sys.executable, "-c", "import backend; backend.wheel('wheels', 'needed')"], cwd=checkout)
    packages = next(checkout.glob(".venv/lib/*/site-packages"))
    (packages / "needed-1.dist-info").mkdir()  # killed while unpacking
    (packages / "needed-1.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: needed\nVersion: 1\n")
    (packages / "needed.py").write_text("print(")
    (packages / "users_own.py").touch()

    both = [one.communicate()[0] for one in [use(checkout), use(checkout)]]
    assert all(printed.endswith("needed is whole\n") for printed in both), both
    assert sum("Installing" in printed for printed in both) == 1
    assert (packages / "users_own.py").exists()
    assert use(checkout).communicate()[0] == "needed is whole\n"


def test_the_tested_version_is_installed_unless_the_user_chose_another(tmp_path):
    write_project(tmp_path)
    subprocess.run(
        [sys.executable, "-c", "import backend; [backend.wheel('.', 'needed', '', n) for n in (1, 2, 3)]"], cwd=tmp_path
    )
    for tested in (2, 1):
        (tmp_path / "constraints.txt").write_text(f"# a remark\nneeded<={tested}\n")
        (tmp_path / ".venv/.installed-").unlink(missing_ok=True)
        assert use(tmp_path, PIP_FIND_LINKS=".").communicate()[0].endswith("needed is whole\n")
        assert [path.name for path in tmp_path.glob(".venv/lib/*/site-packages/needed-*")] == ["needed-2.dist-info"]


def test_too_old_a_python_is_refused_and_an_old_environment_is_kept(tmp_path):
    write_project(tmp_path)
    (tmp_path / ".python-version").write_text("3.99\n")
    for python in (sys.executable, ""):
        assert "needs Python 3.99" in use(tmp_path, PYTHON=python).communicate()[0]
    assert not (tmp_path / ".venv").exists()

    write_project(tmp_path)
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/.installed-").touch()
    (old := tmp_path / ".venv/bin/python").write_text('#!/bin/sh\n[ "$1" = -V ] && echo Python 3.11.2\n')
    old.chmod(0o755)
    assert ".venv has Python 3.11.2" in use(tmp_path).communicate()[0]
    assert old.exists()


def test_each_lower_bound_is_the_version_that_is_installed_for_the_tests():
    project = tomllib.loads((RECIPE_DIR / "pyproject.toml").read_text())["project"]
    lines = (line.split("<=") for line in (RECIPE_DIR / "constraints.txt").read_text().splitlines() if line[0] != "#")
    tested = {canonicalize_name(name): version for name, version in lines}
    for needed in map(Requirement, project["dependencies"] + project["optional-dependencies"]["test"]):
        assert f">={tested[canonicalize_name(needed.name)]}" in map(str, needed.specifier)
    assert project["requires-python"] == f">={(RECIPE_DIR / '.python-version').read_text().strip()}"
