"""Audio files as one lazy 16 kHz signal, whatever their rates, formats and lengths."""

import logging
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import soundfile

from farfield.audio import SAMPLE_RATE
from farfield.audio.signal import Signal
from farfield.errors import InputError

MAX_CHANNELS = 64
MAX_HOURS = 24
MIN_RATE, MAX_RATE = 4_000, 384_000
MAX_AMPLITUDE = 65_536.0  # admits float files on the 16-bit scale; squares and their sums stay within float32
_TOLERATED_SHORTFALL = SAMPLE_RATE // 2  # channels of one recorder often differ by a buffer or two

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class AudioFile:
    """What a file holds. `frames` is at the file's own rate."""

    path: Path
    rate: int
    frames: int
    num_channels: int

    @property
    def num_samples(self) -> int:
        """The length at 16 kHz."""
        return -(-self.frames * SAMPLE_RATE // self.rate)

    def read(self, start: int, stop: int) -> np.ndarray:
        """float32 [channels, stop - start] at 16 kHz. A sample's value does not depend on the range asked for."""
        return np.multiply(*self.read_unscaled(start, stop))

    def read_unscaled(self, start: int, stop: int) -> tuple[np.ndarray, np.float32]:
        """What `read` gives, as values and their unit, for a caller that scales them into its own array."""
        if self.rate == SAMPLE_RATE:
            return self._read_frames(start, stop)
        from scipy.signal import resample_poly

        up, down, taps = _resampler(self.rate)
        # Both grids meet every `up` outputs and `down` inputs; start on such a point, a filter's reach early.
        margin = len(taps) // (2 * up * down) + 1
        first, last = max(start // up - margin, 0), -(-stop // up) + margin
        frames, unit = self._read_frames(first * down, min(last * down, self.frames))
        resampled = resample_poly(frames.astype(np.float32), up, down, axis=1, window=taps)
        return resampled[:, start - first * up : stop - first * up], unit

    def _read_frames(self, start: int, stop: int) -> tuple[np.ndarray, np.float32]:
        try:
            with soundfile.SoundFile(self.path) as file:
                file.seek(start)
                frames = file.read(stop - start, "int16" if file.subtype == "PCM_16" else "float32", always_2d=True)
        except soundfile.LibsndfileError as error:
            raise InputError(
                f"{self.path}: damaged or cut short between {start / self.rate:.1f} and {stop / self.rate:.1f} s "
                f"({error.error_string})"
            ) from None
        if len(frames) < stop - start:
            raise InputError(
                f"{self.path}: cut short at {(start + len(frames)) / self.rate:.1f} s; "
                f"its header promises {self.frames / self.rate:.1f} s"
            )
        if frames.dtype == np.int16:
            return frames.T, np.float32(2**-15)
        if not (valid := np.abs(frames) <= MAX_AMPLITUDE).all():
            frame, channel = np.argwhere(~valid)[0]
            raise InputError(
                f"{self.path}: channel {channel + 1} holds {frames[frame, channel]:g} at "
                f"{(start + frame) / self.rate:.3f} s, which is not an audio sample"
            )
        return frames.T, np.float32(1)


@cache
def _resampler(rate: int) -> tuple[int, int, np.ndarray]:
    """Up and down factors, and a low-pass filter that is flat to 88 % of the lower Nyquist frequency."""
    from scipy.signal import firwin

    common = math.gcd(rate, SAMPLE_RATE)
    up, down = SAMPLE_RATE // common, rate // common
    taps = firwin(64 * max(up, down) + 1, 0.96 / max(up, down), window=("kaiser", 7.0))
    return up, down, taps.astype(np.float32)


def inspect_file(path: Path) -> AudioFile:
    """Read a file's header and check it against the limits."""
    if not path.is_file():
        raise InputError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
    if path.stat().st_size == 0:
        raise InputError(f"{path}: the file is empty")
    try:
        info = soundfile.info(path)
    except soundfile.LibsndfileError as error:
        raise InputError(f"{path}: not readable as audio ({error.error_string})") from None
    except TypeError:  # how soundfile asks for the format of a .raw file
        raise InputError(f"{path}: audio without a header; convert it to WAV or FLAC") from None
    if not MIN_RATE <= info.samplerate <= MAX_RATE:
        raise InputError(f"{path}: a rate of {info.samplerate} Hz is outside {MIN_RATE} to {MAX_RATE} Hz")
    if info.frames == 0:
        raise InputError(f"{path}: the file is empty but for its header")
    if info.duration > MAX_HOURS * 3600:
        raise InputError(f"{path}: its header gives a length of {info.duration / 3600:.4g} h; the limit is {MAX_HOURS}")
    # libsndfile trusts a WAV file's size over its header, and says so only in its log.
    if re.search(r"^data *: *\d+ \(should be", info.extra_info, re.MULTILINE):
        log.warning("%s: truncated, or its header is wrong; reading the %.2f s that it holds", path, info.duration)
    return AudioFile(path, info.samplerate, info.frames, info.channels)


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
                log.warning("%s: ends %.2f s early; taken as silent from there", file.path, missing / SAMPLE_RATE)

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


def open_audio(paths: Path | Sequence[Path]) -> FileSignal:
    """One file with all its channels, or one file a channel."""
    files = [inspect_file(path) for path in channel_order([paths] if isinstance(paths, Path) else paths)]
    if len(files) == 1:
        return FileSignal({column: (files[0], column) for column in range(files[0].num_channels)})
    for file in files:
        if file.num_channels > 2:
            raise InputError(
                f"{file.path}: has {file.num_channels} channels; give one multi-channel file or one file a channel"
            )
        if file.num_channels == 2:
            log.warning("%s: stereo, among files of one microphone each; using its first channel", file.path)
    return FileSignal({channel: (file, 0) for channel, file in enumerate(files)})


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
