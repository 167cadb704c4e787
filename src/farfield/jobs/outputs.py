"""Output folders that appear whole or not at all, each with a stamp that lists its files."""

import logging
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from farfield.errors import InputError
from farfield.files import read_record, write_record

logger = logging.getLogger(__name__)

STAMP = ".stamp.json"
FORMAT_VERSION = 1


def read_stamp(folder: Path) -> dict[str, Any]:
    """Empty where there is no stamp that this release understands."""
    try:
        return read_record(folder / STAMP, FORMAT_VERSION)
    except InputError:
        return {}


def _files_in(folder: Path) -> list[str]:
    names = (str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir() or path.is_symlink())
    return sorted(name for name in names if name != STAMP)


def remove_output(path: Path) -> None:
    """Delete an output folder, but keep beside it any file that someone else put there.

    The folder is renamed first, so a kill cannot leave half of it under its own name.
    """
    discarded = path.with_name(f".old-{path.name}")
    shutil.rmtree(discarded, ignore_errors=True)
    if not path.exists():
        return
    if foreign := set(_files_in(path)) - set(read_stamp(path).get("files", ())):
        kept = Path(tempfile.mkdtemp(prefix=f"{path.name}.kept-", dir=path.parent))
        for name in foreign:
            (kept / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).rename(kept / name)
        logger.warning("%s is made anew; the files that were added to it are now in %s", path, kept)
    path.rename(discarded)
    shutil.rmtree(discarded)


@contextmanager
def atomic_dir(path: Path, stamp: Mapping[str, Any] | None = None) -> Iterator[Path]:
    """Yield an empty folder that replaces `path` if the block succeeds. `stamp` is read at the block's end.

    Only a folder that was made this way is ever replaced, so a mistyped output name cannot cost the user's files.
    """
    path = path.resolve()
    if path.exists() and not (path / STAMP).exists() and (path.is_file() or any(path.iterdir())):
        raise InputError(f"{path}: exists and was not made by farfield; name a new or empty folder")
    temporary = path.with_name(f".tmp-{path.name}")
    shutil.rmtree(temporary, ignore_errors=True)
    temporary.mkdir(parents=True)
    try:
        yield temporary
        write_record(temporary / STAMP, FORMAT_VERSION, {**(stamp or {}), "files": _files_in(temporary)})
        remove_output(path)
        temporary.rename(path)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
