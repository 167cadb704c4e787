"""Audio files as one lazy 16 kHz signal, whatever their rates, formats and lengths."""

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.audio.file import AUDIO_ENDINGS, MAX_AMPLITUDE, MAX_HOURS, AudioFile, inspect_file
from farfield.audio.signal import Signal
from farfield.errors import InputError

__all__ = [
    "AUDIO_ENDINGS",
    "MAX_AMPLITUDE",
    "MAX_CHANNELS",
    "MAX_HOURS",
    "AudioFile",
    "FileSignal",
    "channel_order",
    "inspect_file",
    "microphones_in",
    "open_audio",
    "open_columns",
]

MAX_CHANNELS = 64
_TOLERATED_SHORTFALL = SAMPLE_RATE // 2  # channels of one recorder often differ by a buffer or two
_STEREO_EXCERPTS = 16
_SAME_CHANNEL = 0.003  # of the first's amplitude; a codec's rounding stays below it

log = logging.getLogger(__name__)


class FileSignal(Signal):
    """One channel from each (file, column), as long as the longest; shorter ones end in zeros."""

    def __init__(self, columns: dict[int, tuple[AudioFile, int]]) -> None:
        channels = sorted(columns)
        self._columns = [columns[channel] for channel in channels]
        files = dict.fromkeys(file for file, _ in self._columns)
        self.paths = [file.path for file in files]
        super().__init__(channels, max(file.num_samples for file in files))
        if len(channels) > MAX_CHANNELS:
            raise InputError(f"{self.paths[0]}: {len(channels)} channels; the limit is {MAX_CHANNELS}")
        for file in files:
            if (missing := self.num_samples - file.num_samples) > _TOLERATED_SHORTFALL:
                log.warning(
                    "%s: %.2f s shorter than the longest; silent from its end", file.path, missing / SAMPLE_RATE
                )

    @property
    def ends(self) -> list[int]:
        return [file.num_samples for file, _ in self._columns]

    def locate(self, channel: int) -> tuple[Path, int]:
        """The file and the column that hold a channel."""
        file, column = self._columns[self.channels.index(channel)]
        return file.path, column

    def _fill(self, out: np.ndarray, start: int, rows: Sequence[int]) -> None:
        loaded = None
        for target, row in zip(out, rows, strict=True):
            file, column = self._columns[row]
            if start < (stop := min(start + len(target), file.num_samples)):
                if file is not loaded:
                    loaded, (values, unit) = file, file.read_unscaled(start, stop)
                np.multiply(values[column], unit, out=target[: stop - start])


def open_columns(locations: Mapping[int, tuple[Path, int]]) -> FileSignal:
    """Channels given as number -> (file, column). Rows come in order of channel number."""
    files = {path: inspect_file(path) for path in dict.fromkeys(path for path, _ in locations.values())}
    for path, column in locations.values():
        if column >= files[path].num_channels:
            raise InputError(f"{path}: has {files[path].num_channels} channel(s), but channel {column + 1} is needed")
    return FileSignal({channel: (files[path], column) for channel, (path, column) in locations.items()})


def microphones_in(file: AudioFile) -> int:
    """How many of its channels count, for a file among others: all, but for a stereo file that is really mono."""
    if file.num_channels != 2:
        return file.num_channels
    for start in range(0, file.frames, max(file.frames // _STEREO_EXCERPTS, file.rate)):
        left, right = file.read_frames(start, min(start + file.rate, file.frames))[0].astype(np.float32)
        if min(np.std(right), np.std(right - left)) > _SAME_CHANNEL * np.std(left):
            return 2
    return 1


def open_audio(paths: Path | Sequence[Path]) -> FileSignal:
    """The channels of one file, or the microphones of several."""
    files = [inspect_file(path) for path in channel_order([paths] if isinstance(paths, Path) else paths)]
    columns = []
    for file in files:
        width = file.num_channels if len(files) == 1 else microphones_in(file)
        if width < file.num_channels:
            log.info("%s: its second channel is silent or repeats the first, and is not counted", file.path)
        columns += [(file, column) for column in range(width)]
    return FileSignal(dict(enumerate(columns)))


def channel_order(paths: Sequence[Path]) -> list[Path]:
    """Undo a shell's `ch1 ch10 ch2`. Any other order is taken as meant."""
    names = [str(path) for path in paths]
    # In most locales the shell sorts without punctuation, which gives `ch10.wav ch1.wav ch2.wav`.
    from_shell = names in (sorted(names), sorted(names, key=lambda name: re.sub(r"[\W_]", "", name)))
    if not from_shell or len({re.sub(r"\d+", "0", name) for name in names}) > 1:
        return list(paths)
    ordered = sorted(paths, key=lambda path: [int(number) for number in re.findall(r"\d+", str(path))])
    if ordered != list(paths):
        log.info("channels in order of their numbers: %s", " ".join(path.name for path in ordered))
    return ordered
