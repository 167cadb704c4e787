"""What a corpus's text files say, whatever their format, before any of it is checked against the audio."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from farfield.corpus.manifests import UNLABELLED
from farfield.corpus.tables import Problems
from farfield.errors import InputError

EVAL = "eval"  # the test part in CHiME-6, but dev in AliMeeting, which has a `test` too
LEAST_SHARE = 1e-5  # marks a segment as overlapped though its share of overlap rounds to zero
_PART_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("eval", "evaluation"), EVAL),
    "test": "test",
}


class Entry(NamedTuple):
    """An utterance. Times are seconds."""

    where: str
    id: str
    meeting: str
    speaker: str
    start: float
    end: float | None  # None: that of the recording
    text: str
    part: str | None
    label: str = UNLABELLED
    overlap_share: float | None = None  # None: to be found from the times
    site: str = ""
    head_annotated: bool = False
    pooled: bool = True


class ArrayFile(NamedTuple):
    where: str
    path: Path
    channels: tuple[int, ...] | int  # from 0: those of its columns, or only that of the first column


class Headset(NamedTuple):
    where: str
    path: Path
    column: int = 0


@dataclass
class Listing:
    texts: list[Path] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    arrays: dict[str, list[ArrayFile]] = field(default_factory=dict)  # by meeting; empty if its lines are faulty
    headsets: dict[tuple[str, str], Headset] = field(default_factory=dict)  # by meeting and speaker
    problems: Problems = field(default_factory=Problems)

    def add_array(self, meeting: str, files: list[ArrayFile]) -> None:
        """Several parts may list one recording, but must mean the same audio by it."""
        known = self.arrays.setdefault(meeting, files)
        if known and files and {file.path for file in known} != {file.path for file in files}:
            self.problems.append(f"{files[0].where}: {meeting} names other audio at {known[0].where}")


def part_named(names: Iterable[str]) -> str | None:
    """The part that the first fitting one of these folder or file names stands for."""
    return next((_PART_NAMES[name.lower()] for name in names if name.lower() in _PART_NAMES), None)


def with_part_folders(folder: Path) -> dict[Path, str | None]:
    """The folder, and those in it that are named after a part."""
    inside = {path: part_named([path.name]) for path in sorted(folder.iterdir())}
    return {folder: None} | {path: part for path, part in inside.items() if part and path.is_dir()}


def locate(written: str, folder: Path, where: str) -> Path:
    """An audio file named in `folder`. Kaldi and Lhotse count from the recipe's folder, which is here or above."""
    for root in (folder, *folder.parents[:3], Path.cwd()):
        if os.path.isfile(path := root / written):  # noqa: PTH113 (Path.is_file raises on a very long name)
            return path.resolve()
    raise InputError(f"{where}: no such file '{written}'")
