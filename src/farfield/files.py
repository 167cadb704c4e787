"""Reading users' text files, and writing ours whole and with a version."""

import errno
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from farfield.errors import InputError


def read_text(path: Path) -> str:
    """UTF-8 text with any BOM dropped and line ends made `\\n`."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def read_fields(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The line number and whitespace-separated fields of every line that is not blank."""
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if fields := line.split():
            yield number, fields


@contextmanager
def naming_full_disk(folder: Path) -> Iterator[None]:
    """Libraries report a full disk as a system error, a failed assertion or a short write, and without the place."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        said = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        failed_audio_write = getattr(error, "error_string", None) == "System error."  # all that libsndfile tells
        if said or failed_audio_write or shutil.disk_usage(folder).free < 2**16:
            raise InputError(f"{folder}: the disk or its quota is full; free some space and run again") from error
        raise


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a temporary name with the same ending, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".tmp-{os.getpid()}-{path.name}")
    try:
        with naming_full_disk(path.parent):
            yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_record(path: Path, version: int, content: Mapping[str, Any]) -> None:
    """Store a JSON object under a format version."""
    with atomic_file(path) as temporary:
        temporary.write_text(json.dumps({"version": version, **content}, ensure_ascii=False) + "\n", encoding="utf-8")


def read_record(path: Path, version: int) -> dict[str, Any]:
    """Load what `write_record` stored, refusing a format that this release does not know."""
    try:
        content: dict[str, Any] = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: damaged JSON ({error})") from None
    if (found := content.pop("version", None) if isinstance(content, dict) else None) != version:
        raise InputError(f"{path}: format version {found}, but this farfield reads version {version}")
    return content


def protect(inputs: Iterable[Path | None], out: Path) -> None:
    """Refuse an output that is one of the inputs, or a folder that holds one."""
    for path in filter(None, inputs) if out.exists() else ():
        if (path.exists() and out.samefile(path)) or out.resolve() in path.resolve().parents:
            raise InputError(f"{out}: writing here would destroy the input {path}; name another output")
