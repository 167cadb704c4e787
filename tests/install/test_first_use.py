"""`path.sh` installing a checkout. A toy project with one dependency stands in for farfield, with no network."""

import os
import shutil
import subprocess
import sys

from farfield.settings import RECIPE_DIR

PROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = """
import zipfile

def wheel(folder, name, metadata=""):
    file, info = f"{name}-1-py3-none-any.whl", f"{name}-1.dist-info"
    with zipfile.ZipFile(f"{folder}/{file}", "w") as archive:
        archive.writestr(f"{name}.py", f"print('{name} is whole')")
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\\nName: {name}\\nVersion: 1\\n{metadata}")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        archive.writestr(f"{info}/RECORD", "")
    return file

def build_editable(folder, *args, **keywords):
    return wheel(folder, "toy", "Requires-Dist: needed\\n")
"""


def use(checkout):
    environment = {
        "PATH": "/usr/bin:/bin",
        "PYTHON": sys.executable,
        "PIP_NO_INDEX": "1",
        "PIP_CONFIG_FILE": os.devnull,
    }
    command = ["bash", "-c", "set -euo pipefail; source ./path.sh; python -c 'import needed'"]
    return subprocess.Popen(
        command, cwd=checkout, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )


def test_a_failed_or_interrupted_installation_is_mended_by_running_again(tmp_path):
    checkout = tmp_path / "ma réunion"
    (checkout / ".venv/bin").mkdir(parents=True)
    (checkout / ".venv/bin/python").symlink_to(os.path.realpath(sys.executable))  # killed while making the venv
    shutil.copy(RECIPE_DIR / "path.sh", checkout)
    (checkout / "pyproject.toml").write_text(PROJECT)
    (checkout / "backend.py").write_text(BACKEND)

    printed = (failing := use(checkout)).communicate()[0]
    assert failing.returncode == 1
    assert "6.5 GB" in printed.splitlines()[0]
    assert "No matching distribution found for needed" in printed
    assert f"in the folder {checkout}/wheels" in printed

    (checkout / "wheels").mkdir()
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
