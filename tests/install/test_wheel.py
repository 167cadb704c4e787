"""The wheel, installed outside the checkout and used from a clean shell. Its dependencies are borrowed from here."""

import os
import shutil
import subprocess
import sys
import sysconfig
from importlib.metadata import version
from pathlib import Path

import pytest

from farfield import workspace
from farfield.errors import InputError
from farfield.settings import RECIPE_DIR


def shell(command, cwd, succeeds=True):
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(cwd)}
    done = subprocess.run(["bash", "-c", command], cwd=cwd, env=environment, text=True, capture_output=True)
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("wheel") / "l'été 1"
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", home], cwd=RECIPE_DIR, check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home / "env"], check=True)
    install = ["install", "--quiet", "--no-index", "--no-deps", "--no-compile", *home.glob("*.whl")]
    subprocess.run([sys.executable, "-m", "pip", "--python", home / "env", *install], check=True)
    (next(home.glob("env/lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    shell("env/bin/farfield init 'ma réunion'", home)
    return home


def test_init_writes_every_file_of_the_recipe_with_its_permissions(home):
    folder = home / "ma réunion"
    patterns = ("path.sh", "run.sh", "conf/**/*.yaml", "egs/*/run.sh", "egs/*/conf/**/*.yaml", "[lsu]*[ls]/*.py")
    for source in (path for pattern in patterns for path in RECIPE_DIR.glob(pattern)):
        copy = folder / source.relative_to(RECIPE_DIR)
        assert copy.read_bytes() == source.read_bytes()
        assert os.access(copy, os.X_OK) == os.access(source, os.X_OK), copy


def test_everything_runs_on_the_installed_package(home):
    folder = home / "ma réunion"
    assert shell("source path.sh; farfield --version", folder) == f"farfield {version('farfield')}\n"
    assert str(home / "env") in shell("source path.sh; python -c 'import farfield; print(farfield.__file__)'", folder)
    assert "FEATURES_DIR" in shell("source path.sh; steps/train_gmm.py --help", folder).upper()
    assert "stage 9" in shell("./run.sh --conf smoke --dry-run", folder)
    for script in folder.glob("egs/*/run.sh"):
        assert "--stop-stage" in shell("./run.sh --help", script.parent)
    assert not (folder / ".venv").exists()


def test_an_edited_conf_counts_wherever_the_run_is_started(home):
    shell("env/bin/farfield init edited && echo 'blokcs: []' > edited/conf/frontend/ds8.yaml", home)
    assert "edited/conf/frontend/ds8.yaml" in shell("edited/run.sh --conf smoke --dry-run", home, succeeds=False)


def test_help_loads_no_heavy_library(home):
    program = "import sys, farfield.cli.main, farfield.cli.recipe; print(*sys.modules)"
    assert not {"numpy", "pydantic", "torch"} & set(shell(f"env/bin/python -c '{program}'", home).split())


def test_init_again_keeps_edits_and_renews_the_rest(tmp_path, monkeypatch, caplog):
    release, own = tmp_path / "release", tmp_path / "own"
    workspace.write_workspace(release)
    monkeypatch.setattr(workspace, "RECIPE_DIR", release)
    workspace.write_workspace(own)
    (own / "conf/frontend/ds8.yaml").write_text("mine")
    shutil.rmtree(own / "steps")
    for name in ("ds4", "ds8"):
        (release / f"conf/frontend/{name}.yaml").write_text("newer")
    for _ in range(2):
        workspace.write_workspace(own)
        assert [(own / f"conf/frontend/{name}.yaml").read_text() for name in ("ds4", "ds8")] == ["newer", "mine"]
    assert (own / "steps/align.py").exists()
    assert [Path(record.args[0]).name for record in caplog.records if "Kept" in record.msg] == ["ds8.yaml"] * 2
    with pytest.raises(InputError, match="farfield's own copy"):
        workspace.write_workspace(release)


def test_a_vanished_installation_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "gone/python"))
    workspace.write_workspace(tmp_path)
    assert "run 'farfield init' on this folder" in shell("./run.sh", tmp_path, succeeds=False)
