"""Enhanced audio as it is stored: a folder with `index.json` and, unless that only names channels, a WAV.

The folder is one meeting's, or a shard of short recordings, whose index holds an index for each of them.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from farfield.audio.reader import FileSignal, open_audio, open_columns
from farfield.audio.writer import write_wav
from farfield.corpus.manifests import Segment
from farfield.errors import InputError
from farfield.files import read_record, write_record
from farfield.frontend.shards import is_shard

FORMAT_VERSION = 1
DELAYS = "delays"
INDEX, AUDIO = "index.json", "audio.wav"

Outcomes = Iterable[tuple[Segment, np.ndarray | str]]


def reference_index(audio: FileSignal, channels: Iterable[int], headsets: bool) -> dict[str, Any]:
    """Name channels of the original files: the streams, or the headsets that segments choose from."""
    located = ((channel, *audio.locate(channel)) for channel in channels)
    sources = [[channel, str(path.absolute()), column] for channel, path, column in located]
    return {"kind": "headsets" if headsets else "channels", "sources": sources}


def store_reference(folder: Path, audio: FileSignal, channels: Iterable[int], headsets: bool) -> None:
    write_record(folder / INDEX, FORMAT_VERSION, reference_index(audio, channels, headsets))


def store_recording(folder: Path, chunks: Iterable[np.ndarray]) -> None:
    gain = write_wav(folder / AUDIO, chunks, normalize=True)
    write_record(folder / INDEX, FORMAT_VERSION, {"kind": "recording", "gain": gain})


class SegmentIndex:
    """Where segments lie in a WAV, from sample `offset` on, and which of them failed."""

    def __init__(self, offset: int = 0) -> None:
        self._offset = offset
        self._places: dict[str, tuple[int, int, float]] = {}
        self._failures: dict[str, str] = {}

    def pieces(self, outcomes: Outcomes) -> Iterator[np.ndarray]:
        """What is to be written: each segment scaled to its own peak. A string is the reason for a failure."""
        for segment, samples in outcomes:
            if isinstance(samples, str):
                self._failures[segment.id] = samples
                continue
            peak = float(np.abs(samples).max()) or 1.0
            self._places[segment.id] = (self._offset, samples.shape[1], peak)
            self._offset += samples.shape[1]
            yield samples / peak

    def content(self, gain: float) -> dict[str, Any]:
        return {"kind": "segments", "gain": gain, "segments": self._places, "failures": self._failures}


def store_segments(folder: Path, outcomes: Outcomes) -> None:
    index = SegmentIndex()
    nothing = np.zeros((1, 0), np.float32)  # gives the file a channel even if every segment fails
    gain = write_wav(folder / AUDIO, chain([nothing], index.pieces(outcomes)))
    write_record(folder / INDEX, FORMAT_VERSION, index.content(gain))


def _read_padded(audio: FileSignal, offset: int, length: int, start: int, end: int) -> np.ndarray:
    """Read from `start` to `end` of the `length` samples at `offset`, with zeros beyond them."""
    first, last = max(start, 0), max(min(end, length), 0)
    return np.pad(audio.read(offset + first, offset + last), [(0, 0), (first - start, end - last)])


class EnhancedAudio:
    """Reads segments from a meeting's folder or a shard. Threads may share it.

    A recording that lies in a shard may also be named by the folder that it would have had alone.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder if folder.exists() else meeting_folders(folder.parent).get(folder.name, folder)
        self._index: dict[str, Any] = read_record(self._folder / INDEX, FORMAT_VERSION)
        self._meetings: dict[str, dict[str, Any]] = self._index.get("meetings", {})
        self.failures: dict[str, str] = {  # segment id -> reason
            name: reason
            for index in (self._index, *self._meetings.values())
            for name, reason in index.get("failures", {}).items()
        }
        self._opened: tuple[object, FileSignal] | None = None

    def _audio(self, index: dict[str, Any]) -> FileSignal:
        """A recording's file. Only the last is kept open, since a shard may name a thousand files."""
        sources, opened = index.get("sources", []), self._opened
        if opened is None or opened[0] != sources:
            columns = {channel: (Path(path), column) for channel, path, column in sources}
            self._opened = opened = sources, open_columns(columns) if sources else open_audio(self._folder / AUDIO)
        return opened[1]

    def read(self, segment: Segment) -> np.ndarray | None:
        """Samples, float32 [streams, segment.end - segment.start], with zeros past the recording's end.

        None if the segment failed, is empty, lies wholly past the end or has no headset.
        """
        if not (index := self._meetings.get(segment.meeting) if self._meetings else self._index):
            raise InputError(f"{self._folder}: meeting {segment.meeting} is not among those that were enhanced")
        if (kind := index["kind"]) == "segments":
            return self._read_stored_segment(index, segment)
        audio = self._audio(index)
        offset, length = index.get("span", (0, audio.num_samples))
        if segment.end <= segment.start or segment.start >= length:
            return None
        if kind == "recording":
            return _read_padded(audio, offset, length, segment.start, segment.end) / np.float32(index["gain"])
        channels = [segment.headset] if kind == "headsets" else [channel for channel, *_ in index["sources"]]
        if channels[0] not in audio.channels:
            return None
        return audio.select(map(audio.channels.index, channels)).read(segment.start, segment.end)

    def _read_stored_segment(self, index: dict[str, Any], segment: Segment) -> np.ndarray | None:
        if segment.id in self.failures:
            return None
        if segment.id not in index["segments"]:
            raise InputError(f"{self._folder}: segment {segment.id} is not among those that were enhanced")
        offset, stored, peak = index["segments"][segment.id]
        start = min(segment.start, 0)
        samples = _read_padded(self._audio(index), offset, stored, start, start + segment.end - segment.start)
        return samples * np.float32(peak / index["gain"])


class CorpusAudio:
    """Reads segments of any meeting, given each one's folder. Threads may share it."""

    def __init__(self, folders: Mapping[str, Path]) -> None:
        self._folders, self._opened = folders, cache(EnhancedAudio)

    def read(self, segment: Segment) -> np.ndarray | None:
        """A segment's samples, as `EnhancedAudio.read` gives them."""
        return self._opened(folder_of(segment.meeting, self._folders)).read(segment)


def folder_of(meeting: str, folders: Mapping[str, Path]) -> Path:
    if meeting not in folders:
        raise InputError(f"there is no front-end output for meeting {meeting}")
    return folders[meeting]


def meeting_folders(enhanced_dir: Path) -> dict[str, Path]:
    """Each meeting's own folder or its shard, in a folder that holds a front-end's output for a corpus."""
    folders: dict[str, Path] = {}
    for index in sorted(enhanced_dir.glob(f"[!.]*/{INDEX}")):
        name = index.parent.name
        meetings = read_record(index, FORMAT_VERSION)["meetings"] if is_shard(name) else [name]
        folders |= dict.fromkeys(meetings, index.parent)
    return folders


def read_delays(folder: Path) -> tuple[np.ndarray, np.ndarray] | None:
    """Seconds [T], and the samples by which each channel lags the reference [T, channels]; None if not saved."""
    if not (path := folder / f"{DELAYS}.npz").is_file():
        return None
    with np.load(path) as saved:
        return saved["times"], saved["delays"]
