"""A user's own copy of the recipe's files, which runs on the installed package."""

import logging
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

import xxhash

from farfield.errors import InputError
from farfield.files import atomic_file, read_record, write_record
from farfield.settings import RECIPE_DIR

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
_FOLDERS = ("conf", "egs", "local", "steps", "utils")
_NOT_OF_THE_RECIPE = {"__pycache__", "work", "voices"}
_LAUNCHER = """#!/bin/sh
python={python}
if [ ! -x "$python" ]; then
  echo "error: $python, which held farfield, is gone; install farfield and run 'farfield init' on this folder" >&2
  exit 1
fi
exec "$python" {arguments}"$@"
"""
_LAUNCHED = {"python": "", "python3": "", "farfield": "-P -m farfield.cli.main "}


def _recipe_files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name not in _NOT_OF_THE_RECIPE and not path.name.startswith("."):
            yield from _recipe_files(path) if path.is_dir() else [path]


def _write(path: Path, content: bytes) -> None:
    with atomic_file(path) as temporary:
        temporary.write_bytes(content)
        if content.startswith(b"#!"):  # not every installer keeps a wheel's permissions
            mode = temporary.stat().st_mode
            temporary.chmod(mode | (mode & 0o444) >> 2)


def write_workspace(folder: Path) -> None:
    """Write the files that are missing, and renew those that are still as an earlier release wrote them."""
    if folder.resolve() == RECIPE_DIR.resolve():
        raise InputError(f"{folder}: is farfield's own copy of the recipe; name another folder")
    if folder.is_file():
        raise InputError(f"{folder}: is a file; name a folder")
    if ":" in str(folder.absolute()):
        raise InputError(f"{folder.absolute()}: a folder with ':' in its path cannot be on PATH; name another")
    for name, arguments in _LAUNCHED.items():
        launcher = _LAUNCHER.format(python=shlex.quote(sys.executable), arguments=arguments)
        _write(folder / ".farfield/bin" / name, launcher.encode())

    record = folder / ".farfield/files.json"
    written: dict[str, str] = read_record(record, FORMAT_VERSION)["hashes"] if record.exists() else {}
    nested = (path for name in _FOLDERS for path in _recipe_files(RECIPE_DIR / name))
    for source in (RECIPE_DIR / "run.sh", RECIPE_DIR / "path.sh", *nested):
        name, content = str(source.relative_to(RECIPE_DIR)), source.read_bytes()
        target, digest = folder / name, xxhash.xxh3_128_hexdigest(content)
        if not target.exists() or xxhash.xxh3_128_hexdigest(target.read_bytes()) in (digest, written.get(name)):
            _write(target, content)
            written[name] = digest
        else:
            logger.warning("Kept your %s; farfield's own is %s", target, source)
    write_record(record, FORMAT_VERSION, {"hashes": written})
    logger.info("The recipe is ready. Run the demo with: cd %s && ./run.sh", shlex.quote(str(folder)))
