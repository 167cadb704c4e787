"""Every file in a corpus folder, and the account of those that the import did not use."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from farfield.audio.reader import AUDIO_ENDINGS
from farfield.corpus.own.parts import part_in
from farfield.errors import InputError

_TRANSCRIPT_ENDINGS = (".stm", "wav.scp", "array.scp", ".jsonl", ".jsonl.gz", ".stm.txt", ".textgrid")


class Reason(NamedTuple):
    text: str
    loses_data: bool = True


class Account(NamedTuple):
    """Lines that name files or folders, each with its reason."""

    left_out: list[str]  # speech or transcripts
    ignored: list[str]  # anything else, and copies of what is used


def by_ending(name: str) -> Reason:
    if name.lower().endswith(AUDIO_ENDINGS):
        return Reason("audio that no transcript names")
    if name.lower().endswith(_TRANSCRIPT_ENDINGS):
        return Reason("not among the transcripts that are read here, by its name or place")
    return Reason("not a file that the import reads", loses_data=False)


def level(name: str) -> int:
    """How deep a file lies, not counting a folder that is named after a part."""
    return name.count("/") - bool(part_in(name.rpartition("/")[0].rpartition("/")[2]))


class Inventory:
    """The files below `folder`, named from there. Hidden files are passed over, and a work folder is not entered."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder}: not a folder; give the one that holds the corpus")
        self.folder = folder.resolve()
        self.files: list[str] = []
        self.folders: dict[Path, str] = {}  # by where they really are
        self._reasons: dict[str, Reason] = {}
        self._unentered: dict[str, Reason] = {}
        pending = [""]
        for name in pending:  # the nearest first, so that a link to a folder does not take its place
            pending += self._enter(name)
        self.files.sort()

    def _enter(self, name: str) -> list[str]:
        place = (self.folder / name).resolve()
        if place in self.folders or place in self.folder.parents:
            self._unentered[name] = Reason(f"a link to {place}", loses_data=False)
            return []
        self.folders[place], inside = name, []
        try:
            entries = list(os.scandir(place))
        except OSError as error:
            self._unentered[name] = Reason(error.strerror or "not readable")
            return []
        if name and any(entry.name == ".hashes.json" for entry in entries):
            self._unentered[name] = Reason("a work folder", loses_data=False)
            return []
        for entry in entries:
            if not entry.name.startswith(".") and entry.name != "__MACOSX":
                if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
                    inside.append(f"{name}{entry.name}/")
                else:
                    self.files.append(name + entry.name)
        return sorted(inside)

    def ending_in(self, *endings: str) -> list[str]:
        return [name for name in self.files if name.lower().endswith(endings)]

    def explain(self, path: Path, reason: Reason) -> None:
        """Why a file is not used, or nothing in a folder."""
        self._reasons[str(path)] = reason

    def account(self, used: Iterable[Path], default: Callable[[str], Reason] = by_ending) -> Account:
        """A folder in which nothing is used takes one line for each reason."""
        paths, unused, busy = set(map(str, used)), [], set()
        for name in self.files:
            if (path := f"{self.folder}/{name}") in paths or os.path.realpath(path) in paths:
                busy.add(name.rpartition("/")[0])
            else:
                unused.append(name)
        in_use = {above for name in busy for above in (Path(name), *Path(name).parents)} | {Path()}

        @cache
        def of_folder(name: str) -> tuple[Path | None, Reason | None]:
            line = (Path(name), *Path(name).parents)
            reasons = (self._reasons.get(str(self.folder / above)) for above in line)
            return next((one for one in reversed(line) if one not in in_use), None), next(filter(None, reasons), None)

        groups: dict[tuple[str, Reason], list[str]] = defaultdict(list)
        for name in unused:
            idle, reason = of_folder(name.rpartition("/")[0])
            reason = self._reasons.get(f"{self.folder}/{name}") or reason or default(name)
            groups[f"{idle}/" if idle else name, reason].append(name)
        account = Account([], [])
        for (place, reason), names in sorted((groups | {item: [item[0]] for item in self._unentered.items()}).items()):
            shown = names[0] if len(names) == 1 else f"{place} ({len(names):,} files, such as {names[0]})"
            line = f"{shown}: {reason.text}".encode(errors="replace").decode()
            (account.left_out if reason.loses_data else account.ignored).append(line)
        return account
