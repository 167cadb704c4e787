"""Deciding whether an output is up to date: made from these settings and inputs, and unchanged since."""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import xxhash

from farfield.errors import InputError
from farfield.files import read_record, write_record
from farfield.jobs.contents import Content, content_of, is_content_table
from farfield.jobs.job import Job
from farfield.jobs.outputs import STAMP, read_stamp

FORMAT_VERSION = 1
_SAVING_SHARE = 0.02  # of a run's time at most, however large the store is
_COPYING_NS = 2 * 10**9  # a copy of a folder may write its files this long after its stamp


class Hasher:
    """Content hashes of files, remembered by size and time so that a corpus is read once.

    The store also has a copy of each stamp's hashes. That tells our files from the user's when a stamp is lost, and
    completes the stamps of 0.3.0, which have none.
    """

    def __init__(self, work_dir: Path) -> None:
        self._prefix, self._store = f"{work_dir}/", work_dir / ".hashes.json"
        self._known: dict[str, Content] = {}
        self._outputs: dict[str, dict[str, Content]] = {}  # the hashes of their files, and under STAMP their keys
        with suppress(InputError, KeyError, AttributeError):
            stored = read_record(self._store, FORMAT_VERSION)
            if all(map(is_content_table, [stored["files"], *stored.get("outputs", {}).values()])):
                self._known, self._outputs = stored["files"], stored.get("outputs", {})
        self._stamped: dict[str, Content] = {}  # as the jobs saw their files, which spares reading them again
        self._changed, self._next_save = False, 0.0

    def save(self) -> None:
        if self._changed:
            began = time.monotonic()
            with suppress(InputError, OSError):  # it only saves time, and the jobs will report a full disk
                write_record(self._store, FORMAT_VERSION, {"files": self._known, "outputs": self._outputs})
                self._changed = False
            self._next_save = began + (time.monotonic() - began) / _SAVING_SHARE

    def save_if_due(self) -> None:
        if time.monotonic() >= self._next_save:
            self.save()

    def _name(self, path: Path) -> str:
        """A path's name in stamps: relative inside the work folder, so that the folder can be moved."""
        return str(path.absolute()).removeprefix(self._prefix)

    def _of_file(self, name: str) -> str:
        known = self._stamped.get(name), self._known.get(name)
        if (content := content_of(name if name.startswith("/") else self._prefix + name, *known)) not in known:
            self._known[name], self._changed = content, True
        return str(content[-1])

    def _of_input(self, path: Path) -> tuple[str, Any]:
        """A job's output folder counts by its files; any other folder only by the files named as inputs."""
        name = self._name(path)
        if path.is_file():
            return name, self._of_file(name)
        if not path.is_dir():
            raise InputError(f"{path}: no such file or folder")
        return name, [(one, self._of_file(f"{name}/{one}")) for one in read_stamp(path).get("files", ())]

    def key(self, job: Job) -> str:
        content = [job.described(self._name), list(map(self._of_input, job.inputs))]
        return xxhash.xxh3_128_hexdigest(json.dumps(content, sort_keys=True).encode())

    def _first_hash(self, output: Path, file: str) -> str:
        """A hash for a file whose stamp has none: the one it had as an input, or else its own unless it is too new."""
        if known := self._known.get(name := self._name(output / file)):
            return str(known[-1])
        with suppress(OSError):
            if (output / file).lstat().st_mtime_ns <= (output / STAMP).stat().st_mtime_ns + _COPYING_NS:
                return self._of_file(name)
        return "unknown"

    def note(self, output: Path) -> str | None:
        """Take in what an output's stamp says of its files, and return its key."""
        stamp, name = read_stamp(output), self._name(output)
        if not (key := stamp.get("key")):
            return None
        hashes = self._outputs.get(name, {})
        if "contents" in stamp:
            hashes = {STAMP: [key]} | {file: content[-1:] for file, content in stamp["contents"].items()}
            self._stamped |= {f"{name}/{file}": content for file, content in stamp["contents"].items()}
        elif hashes.get(STAMP) != [key]:
            hashes = {STAMP: [key]} | {file: [self._first_hash(output, file)] for file in stamp["files"]}
        if self._outputs.get(name) != hashes:
            self._outputs[name], self._changed = hashes, True
        return str(key)

    def contents(self, output: Path) -> dict[str, Content] | None:
        """What an output held when it was last known whole; None if no job is known to have made it."""
        name = self._name(output)
        if name not in self._outputs:
            return None
        return {file: content for file, content in self._outputs[name].items() if file != STAMP}

    def damaged_file(self, output: Path) -> str | None:
        """One that is missing or not as it was made, in an output that was noted."""
        name = self._name(output)
        for file, content in (self.contents(output) or {}).items():
            with suppress(OSError):
                if self._of_file(f"{name}/{file}") == content[-1]:
                    continue
            return file
        return None
