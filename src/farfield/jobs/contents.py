"""What a file holds: its hash, known again from its size and times without reading it."""

import hashlib
import os
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import xxhash

Content = list[Any]  # size, modification time, change time and hash; or the hash alone


def content_of(path: Path | str, *known: Content | None) -> Content:
    """One of `known`, if the file has not been touched since. A link that leads to no file counts as its text."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path takes longer than the call)
    except FileNotFoundError:
        status = os.lstat(path)
    # The change time catches an edit whose tool put the modification time back.
    signature = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    for content in known:
        if content and content[:-1] == signature:
            return content
    if not stat.S_ISREG(status.st_mode):
        return [*signature, str(Path(path).readlink())]
    with Path(path).open("rb") as file:
        return [*signature, hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()]


def changed_files(folder: Path, contents: Mapping[str, Content]) -> list[str]:
    """The files that are there, but hold other bytes than `contents` says."""
    return [
        name
        for name, known in contents.items()
        if (folder / name).is_file() and content_of(folder / name, known)[-1] != known[-1]
    ]


def is_content_table(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(one, list) and one for one in value.values())


def sync(path: Path) -> None:
    """Return when a file's bytes, or a folder's names, would survive a power cut."""
    with suppress(OSError if path.is_dir() else FileNotFoundError):  # not every file system syncs folders
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
