"""Storing the enhanced audio of many short recordings in one folder of at most three files."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile, ZipInfo

import numpy as np
import soundfile

from farfield.audio import SAMPLE_RATE
from farfield.files import write_record
from farfield.frontend.enhanced import AUDIO, FORMAT_VERSION, INDEX, Outcomes, SegmentIndex

SIDE_OUTPUTS = "side_outputs.zip"
_PEAK = 0.9


class ShardWriter(ExitStack):
    """Writes a shard. Blocks save side outputs in `side_dir`; each recording's go into the zip as `<id>/<file>`."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._meetings: dict[str, dict[str, Any]] = {}
        self._wav: soundfile.SoundFile | None = None
        self._zip: ZipFile | None = None
        self._length = 0
        self.side_dir = Path(self.enter_context(TemporaryDirectory(dir=folder)))

    def _append(self, samples: np.ndarray, gain: float) -> None:
        if self._wav is None:
            wav = soundfile.SoundFile(self._folder / AUDIO, "w", SAMPLE_RATE, len(samples), "PCM_16")
            self._wav = self.enter_context(wav)
        self._wav.write(np.rint(samples.T * np.float64(gain * 2**15)).astype(np.int16))
        self._length += samples.shape[1]

    def add(self, meeting: str, index: dict[str, Any]) -> None:
        self._meetings[meeting] = index
        for path in sorted(self.side_dir.iterdir()):
            self._zip = self._zip or self.enter_context(ZipFile(self._folder / SIDE_OUTPUTS, "w"))
            self._zip.writestr(ZipInfo(f"{meeting}/{path.name}"), path.read_bytes())
            path.unlink()

    def add_recording(self, meeting: str, chunks: Iterable[np.ndarray]) -> None:
        samples = np.concatenate(list(chunks), axis=1)
        gain, offset = _PEAK / (float(np.abs(samples).max()) or _PEAK), self._length
        self._append(samples, gain)
        self.add(meeting, {"kind": "recording", "gain": gain, "span": (offset, samples.shape[1])})

    def add_segments(self, meeting: str, outcomes: Outcomes) -> None:
        index = SegmentIndex(self._length)
        for piece in index.pieces(outcomes):
            self._append(piece, _PEAK)
        self.add(meeting, index.content(_PEAK))

    def finish(self) -> None:
        write_record(self._folder / INDEX, FORMAT_VERSION, {"kind": "shard", "meetings": self._meetings})
