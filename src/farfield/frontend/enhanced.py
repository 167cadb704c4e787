"""A meeting's enhanced audio as it is stored: a folder with `index.json` and, unless it only names channels, a WAV."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from farfield.audio.reader import FileSignal, open_audio, open_columns
from farfield.audio.writer import write_wav
from farfield.corpus.manifests import Segment
from farfield.errors import InputError
from farfield.files import read_record, write_record

FORMAT_VERSION = 1
DELAYS = "delays"
_INDEX, _AUDIO = "index.json", "audio.wav"


def store_reference(folder: Path, audio: FileSignal, channels: Iterable[int], headsets: bool) -> None:
    """Name channels of the original files: the streams, or the headsets that segments choose from."""
    located = ((channel, *audio.locate(channel)) for channel in channels)
    sources = [[channel, str(path.absolute()), column] for channel, path, column in located]
    write_record(folder / _INDEX, FORMAT_VERSION, {"kind": "headsets" if headsets else "channels", "sources": sources})


def store_recording(folder: Path, chunks: Iterable[np.ndarray]) -> None:
    gain = write_wav(folder / _AUDIO, chunks, normalize=True)
    write_record(folder / _INDEX, FORMAT_VERSION, {"kind": "recording", "gain": gain})


def store_segments(folder: Path, outcomes: Iterable[tuple[Segment, np.ndarray | str]]) -> None:
    """Segments end to end in one file, each scaled to its own peak; a string is the reason for a failure."""
    places: dict[str, tuple[int, int, float]] = {}
    failures: dict[str, str] = {}

    def pieces() -> Iterable[np.ndarray]:
        offset = 0
        yield np.zeros((1, 0), np.float32)  # gives the file a channel even if every segment fails
        for segment, samples in outcomes:
            if isinstance(samples, str):
                failures[segment.id] = samples
                continue
            peak = float(np.abs(samples).max()) or 1.0
            places[segment.id] = (offset, samples.shape[1], peak)
            offset += samples.shape[1]
            yield samples / peak

    gain = write_wav(folder / _AUDIO, pieces())
    index = {"kind": "segments", "gain": gain, "segments": places, "failures": failures}
    write_record(folder / _INDEX, FORMAT_VERSION, index)


class EnhancedAudio:
    """Reads segments from a folder that `enhance_meeting` wrote. Threads may share it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._index: dict[str, Any] = read_record(folder / _INDEX, FORMAT_VERSION)
        self.failures: dict[str, str] = self._index.get("failures", {})  # segment id -> reason
        if "sources" in self._index:
            self._audio = open_columns({channel: (Path(path), at) for channel, path, at in self._index["sources"]})
        elif self._index.get("segments") != {}:
            self._audio = open_audio(folder / _AUDIO)

    def read(self, segment: Segment) -> np.ndarray | None:
        """float32 [streams, segment.end - segment.start], with zeros past the recording's end.

        None if the segment failed, is empty, lies wholly past the end or has no headset.
        """
        kind, length = self._index["kind"], segment.end - segment.start
        if kind == "segments":
            return self._read_stored_segment(segment)
        if length <= 0 or segment.start >= self._audio.num_samples:
            return None
        if kind == "recording":
            return self._audio.read(segment.start, segment.end) / np.float32(self._index["gain"])
        channels = [segment.headset] if kind == "headsets" else [channel for channel, *_ in self._index["sources"]]
        if channels[0] not in self._audio.channels:
            return None
        return self._audio.select(map(self._audio.channels.index, channels)).read(segment.start, segment.end)

    def _read_stored_segment(self, segment: Segment) -> np.ndarray | None:
        if segment.id in self.failures:
            return None
        if segment.id not in self._index["segments"]:
            raise InputError(f"{self._folder}: segment {segment.id} is not among those that were enhanced")
        offset, stored, peak = self._index["segments"][segment.id]
        samples = self._audio.read(offset, offset + stored) * np.float32(peak / self._index["gain"])
        before = max(-segment.start, 0)
        return np.pad(samples, [(0, 0), (before, segment.end - segment.start - before - stored)])


def meeting_folders(enhanced_dir: Path) -> dict[str, Path]:
    """Those in a folder that holds a front-end's output for each meeting."""
    return {index.parent.name: index.parent for index in sorted(enhanced_dir.glob(f"[!.]*/{_INDEX}"))}


def read_delays(folder: Path) -> tuple[np.ndarray, np.ndarray] | None:
    """Seconds [T], and the samples by which each channel lags the reference [T, channels]; None if not saved."""
    if not (path := folder / f"{DELAYS}.npz").is_file():
        return None
    with np.load(path) as saved:
        return saved["times"], saved["delays"]
