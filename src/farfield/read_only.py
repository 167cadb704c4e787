"""Numba keeps compiled kernels beside their source or in the home folder, and fails if it can write to neither."""

import atexit
import os
import shutil
import stat
import sys
import tempfile
from contextlib import suppress
from pathlib import Path


def _is_writable(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return os.access(folder, os.W_OK)


def _private_folder() -> str:
    """Numba unpickles what it finds there, so a folder that another user could have filled is not taken."""
    folder = Path(tempfile.gettempdir(), f"farfield-kernels-{os.getuid()}")
    with suppress(FileExistsError):
        folder.mkdir(0o700)
    status = folder.lstat()
    if stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077:
        return str(folder)
    for_this_run = tempfile.mkdtemp(prefix="farfield-kernels-")
    atexit.register(shutil.rmtree, for_this_run, ignore_errors=True)
    return for_this_run


def find_room_for_kernels() -> None:
    """For a package that is read-only."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "numba")  # noqa: PTH111 (never raises)
    if not any(_is_writable(Path(folder)) for folder in (os.environ.get("NUMBA_CACHE_DIR"), usual) if folder):
        os.environ["NUMBA_CACHE_DIR"] = _private_folder()
        if "numba" in sys.modules:
            sys.modules["numba"].config.reload_config()
