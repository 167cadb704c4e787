"""Deciding whether an output is up to date, from a hash of the job's settings and of its inputs' content."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import xxhash

from farfield.errors import InputError
from farfield.files import read_record, write_record
from farfield.jobs.job import Job
from farfield.jobs.outputs import read_stamp

FORMAT_VERSION = 1


def is_current(output: Path, key: str) -> bool:
    stamp = read_stamp(output)
    return stamp.get("key") == key and all((output / name).exists() for name in stamp["files"])


class Hasher:
    """Content hashes of files, remembered by size and time so that a corpus is read once."""

    def __init__(self, work_dir: Path) -> None:
        self._work_dir, self._store = work_dir, work_dir / ".hashes.json"
        try:
            self._known: dict[str, list[Any]] = read_record(self._store, FORMAT_VERSION)["files"]
        except InputError:
            self._known = {}
        self._changed = False

    def save(self) -> None:
        if self._changed:
            with suppress(InputError, OSError):  # it only saves time, and the jobs will report a full disk
                write_record(self._store, FORMAT_VERSION, {"files": self._known})
                self._changed = False

    def _name(self, path: Path) -> str:
        """Relative inside the work folder, so that the folder can be moved."""
        return str(path.absolute()).removeprefix(f"{self._work_dir}/")

    def _of_file(self, path: Path) -> str:
        status, name = path.stat(), self._name(path)
        # The change time catches an edit whose tool put the modification time back.
        signature = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        if self._known.get(name, [None])[:-1] != signature:
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
            self._known[name], self._changed = [*signature, digest], True
        return str(self._known[name][-1])

    def _of_input(self, path: Path) -> Any:
        """A job's output folder counts by its files; any other folder only by the files named as inputs."""
        if path.is_file():
            return self._of_file(path)
        if not path.is_dir():
            raise InputError(f"{path}: no such file or folder")
        return [(name, self._of_file(path / name)) for name in read_stamp(path).get("files", ())]

    def key(self, job: Job) -> str:
        content = [job.described(self._name), [(self._name(path), self._of_input(path)) for path in job.inputs]]
        return xxhash.xxh3_128_hexdigest(json.dumps(content, sort_keys=True).encode())
