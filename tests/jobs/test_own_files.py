"""Finding what a user's class rests on."""

import importlib
from pathlib import Path

from pydantic import BaseModel

from farfield.jobs.own_files import files_under, paths_in, source_files

SOURCES = {
    "own_block.py": "import json, numpy, farfield.files\nfrom own_kit.gains import loud\ndef f():\n import own_late",
    "own_late.py": "import importlib, own_block, absent\nimportlib.import_module('own_named')\nraise SystemExit",
    "own_named.py": "from own_loose.deeper import leaf\nfrom . import impossible",
    "own_loose/deeper/leaf.py": "not Python(",
    "own_kit/__init__.py": "from . import tables",
    "own_kit/tables.py": "",
    "own_kit/gains.py": "from .inner.curve import *",
    "own_kit/inner/__init__.py": "",
    "own_kit/inner/curve.py": "from ..constants import PI",
    "own_kit/constants.py": "",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_every_own_module_that_may_be_imported_is_followed_and_no_other(tmp_path, monkeypatch):
    write(tmp_path, SOURCES | {"own_unused.py": "", "own_kit/unused.py": ""})
    monkeypatch.syspath_prepend(tmp_path)
    assert source_files("own_block") == {tmp_path / name for name in SOURCES}


def test_an_installed_package_is_followed_within_itself():
    folder = Path(importlib.import_module("pluggy").__file__).parent
    assert {path.parent for path in source_files("pluggy._hooks")} == {folder}
    assert folder / "_manager.py" in source_files("pluggy._hooks")


def test_settings_that_name_files_or_folders_lead_to_each_file(tmp_path, monkeypatch):
    class Settings(BaseModel):
        model: Path = Path("model")
        absent: Path = Path("absent")
        texts: dict[str, list[str]] = {"a": ["gains.txt", "data", "x" * 999]}

    wanted = ["model/weights", "model/part/more", "gains.txt"]
    write(tmp_path, dict.fromkeys([*wanted, "data/audio", "model/.git/HEAD", "model/__pycache__/a.pyc"], ""))
    (tmp_path / "model/part/circle").symlink_to(tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    assert sorted(files_under(paths_in(Settings()))) == sorted(tmp_path / name for name in wanted)
