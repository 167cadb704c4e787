"""The recordings in a folder, and the files in it that are none."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from farfield.audio import SAMPLE_RATE
from farfield.audio.names import CHANNEL_NAME, meeting_of
from farfield.audio.reader import AUDIO_ENDINGS, inspect_file, microphones_in
from farfield.errors import InputError

_SAME_LENGTH = SAMPLE_RATE // 2


class FoundRecording(NamedTuple):
    paths: tuple[Path, ...]  # one file, or one for each channel
    name: Path  # of its outputs, without an ending, counted from their folder


def _files(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Linked folders are entered once. A folder that cannot be listed is given as a file is."""
    visited.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if not (path.is_dir() and os.access(path, os.R_OK | os.X_OK)):
            yield path
        elif path.resolve() not in visited:
            yield from _files(path, visited)


def _are_channels(paths: Sequence[Path]) -> bool:
    """Chapters and songs are called `ch1` and `track1` too, but differ in length."""
    if len(paths) < 2:
        return False
    try:
        files = [inspect_file(path) for path in paths]
        lengths = [file.num_samples for file in files]
        return max(lengths) - min(lengths) <= _SAME_LENGTH and all(microphones_in(file) == 1 for file in files)
    except InputError:
        return False


def _recordings(paths: Sequence[Path], folder: Path) -> Iterator[FoundRecording]:
    numbered = defaultdict(list)
    for path in paths:
        if (found := CHANNEL_NAME.fullmatch(path.stem)) and found["word"]:
            meeting = meeting_of(found, path)
            numbered[path.parent / meeting, found["word"], path.suffix].append((int(found["number"]), path))
    arrays = [(name, tuple(path for _, path in sorted(members))) for (name, *_), members in numbered.items()]
    grouped: set[Path] = set()
    for name, members in arrays:
        if _are_channels(members):
            grouped.update(members)
            yield FoundRecording(members, name.relative_to(folder))
    yield from (
        FoundRecording((path,), path.relative_to(folder).with_suffix("")) for path in paths if path not in grouped
    )


def find_recordings(folder: Path, outputs: Sequence[Path] = ()) -> tuple[list[FoundRecording], list[Path]]:
    """Those in a folder and below it, and all its other files but for hidden ones and the folders `outputs`.

    Recordings that would share a name, as `a.wav` and `a.mp3` do, are named after their first file, with its ending.
    """
    files = list(_files(folder, {path.resolve() for path in outputs}))
    found = sorted(_recordings([path for path in files if path.suffix.lower() in AUDIO_ENDINGS], folder))
    counts = Counter(str(one.name).casefold() for one in found)  # some file systems ignore case
    named, taken = [], set()
    for paths, name in found:
        unique = str(name if counts[str(name).casefold()] == 1 else paths[0].relative_to(folder))
        while unique.casefold() in taken:
            unique += "+"
        taken.add(unique.casefold())
        named.append(FoundRecording(paths, Path(unique)))
    return named, [path for path in files if path.suffix.lower() not in AUDIO_ENDINGS]
