"""What a corpus's text files say, whatever their format, before any of it is checked against the audio."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from farfield.corpus.manifests import UNLABELLED
from farfield.corpus.own.conversion import Conversion
from farfield.corpus.own.inventory import Inventory
from farfield.corpus.tables import Problems
from farfield.errors import InputError

LEAST_SHARE = 1e-5  # marks a segment as overlapped though its share of overlap rounds to zero
NOWHERE = Path(os.devnull)  # a folder in which no conversion has been made


class Entry(NamedTuple):
    """An utterance. Times are seconds."""

    where: str
    id: str
    meeting: str
    speaker: str
    start: float
    end: float | None  # None: that of the recording
    text: str
    part: str | None  # as the corpus calls it
    label: str = UNLABELLED
    overlap_share: float | None = None  # None: to be found from the times
    site: str = ""
    head_annotated: bool = False
    pooled: bool = True


class ArrayFile(NamedTuple):
    where: str
    path: Path
    channels: tuple[int, ...] | int  # from 0: those of its columns, or only that of the first column
    columns: tuple[int, ...] | None = None  # those that are meant; None: from the first on


class Headset(NamedTuple):
    where: str
    path: Path
    column: int = 0


@dataclass
class Listing:
    inventory: Inventory
    run_commands: bool | None = False  # None where no setting can allow it
    converted_dir: Path = NOWHERE  # where conversions are written
    texts: list[Path] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    arrays: dict[str, list[ArrayFile]] = field(default_factory=dict)  # by meeting; empty if its lines are faulty
    headsets: dict[tuple[str, str], Headset] = field(default_factory=dict)  # by meeting and speaker
    conversions: dict[Path, Conversion] = field(default_factory=dict)  # by the file that each makes
    located: set[str] = field(default_factory=set)  # audio files, before their links are followed
    unsure: set[str] = field(default_factory=set)  # meetings whose numbered files may not be microphones
    left_out: list[str] = field(default_factory=list)  # lines on data that is not a file of the inventory
    problems: Problems = field(default_factory=Problems)

    def add_array(self, meeting: str, files: list[ArrayFile]) -> None:
        """Add a recording. Several parts may list one, but must mean the same audio by it."""
        known = self.arrays.setdefault(meeting, files)
        if known and files and {(f.path, f.columns) for f in known} != {(f.path, f.columns) for f in files}:
            self.problems.append(f"{files[0].where}: {meeting} names other audio at {known[0].where}")

    def convert(self, conversion: Conversion) -> Path:
        """The file that will hold its result."""
        self.conversions[path := self.converted_dir / conversion.shard / conversion.name] = conversion
        return path

    def locate(self, written: str, folder: Path, where: str) -> Path:
        """An audio file that is named in `folder`."""
        for name in _spellings(written):
            for root in roots(folder):
                if os.path.isfile(path := os.path.join(root, name)):  # noqa: PTH113, PTH118 (faster, and never raises)
                    self.located.add(path)
                    return Path(os.path.realpath(path))
        raise InputError(f"{where}: no such file '{written}'")


def roots(folder: Path) -> Iterator[Path]:
    """The folders that paths may count from. Kaldi and Lhotse use the recipe's, which is here or above."""
    yield folder
    yield from folder.parents[:3]
    yield Path.cwd()


def _spellings(written: str) -> Iterator[str]:
    """A path as it stands, as a shell would read it, and as Windows would."""
    yield written
    with suppress(ValueError):
        if len(words := shlex.split(written)) == 1:
            yield os.path.expanduser(words[0])  # noqa: PTH111
    yield written.strip('"').replace("\\", "/")
