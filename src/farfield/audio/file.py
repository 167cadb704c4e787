"""One audio file: all that it holds, whatever its header says, with random access.

libsndfile reads the files in which it can seek exactly. The rest go to `decoder`, which is imported only for them.
"""

import io
import logging
import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np
import soundfile

from farfield.audio import SAMPLE_RATE
from farfield.audio.containers import audio_extent, is_chained_ogg
from farfield.errors import InputError

AUDIO_ENDINGS = (
    *(".wav", ".flac", ".ogg", ".opus", ".mp3", ".sph", ".oga", ".w64", ".rf64", ".bwf", ".aif", ".aiff", ".aifc"),
    *(".caf", ".au", ".m4a", ".m4b", ".aac", ".wma", ".amr", ".wv", ".mka", ".mp4", ".mov", ".3gp", ".mkv", ".webm"),
)
MAX_HOURS = 24
MIN_RATE, MAX_RATE = 4_000, 384_000
MAX_AMPLITUDE = 65_536.0  # admits float files on the 16-bit scale; squares and their sums stay within float32
_SAMPLE_BYTES = {
    "PCM_S8": 1,
    "PCM_U8": 1,
    "ULAW": 1,
    "ALAW": 1,
    "PCM_16": 2,
    "PCM_24": 3,
    "PCM_32": 4,
    "FLOAT": 4,
    "DOUBLE": 8,
}

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class AudioFile:
    """What a file holds. `frames` is at the file's own rate."""

    path: Path
    rate: int
    frames: int
    num_channels: int
    plain: bool = True  # whether the header can be believed, so that other programs read the same samples
    # Gives [frames, channels] from a start to a stop, where libsndfile is not to open the file.
    fetch: Callable[[int, int], np.ndarray] | None = field(default=None, compare=False, repr=False)

    @property
    def num_samples(self) -> int:
        """The length at 16 kHz."""
        return -(-self.frames * SAMPLE_RATE // self.rate)

    def read(self, start: int, stop: int) -> np.ndarray:
        """Samples, float32 [channels, stop - start] at 16 kHz. Their values do not depend on the range asked for."""
        return np.multiply(*self.read_unscaled(start, stop))

    def read_unscaled(self, start: int, stop: int) -> tuple[np.ndarray, np.float32]:
        """What `read` gives, as values and their unit, for a caller that scales them into its own array."""
        if self.rate == SAMPLE_RATE:
            return self.read_frames(start, stop)
        from scipy.signal import resample_poly

        up, down, taps = _resampler(self.rate)
        # Both grids meet every `up` outputs and `down` inputs; start on such a point, a filter's reach early.
        margin = len(taps) // (2 * up * down) + 1
        first, last = max(start // up - margin, 0), -(-stop // up) + margin
        frames, unit = self.read_frames(first * down, min(last * down, self.frames))
        resampled = resample_poly(frames.astype(np.float32), up, down, axis=1, window=taps)
        return resampled[:, start - first * up : stop - first * up], unit

    def read_frames(self, start: int, stop: int) -> tuple[np.ndarray, np.float32]:
        """Samples [channels, stop - start] at the file's own rate, as int16 or float32, and their unit."""
        try:
            if self.fetch:
                frames = self.fetch(start, stop)
            else:
                with soundfile.SoundFile(os.fsencode(self.path)) as file:
                    file.seek(start)
                    frames = _read(file, stop - start)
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


def _read(file: soundfile.SoundFile, frames: int) -> np.ndarray:
    return file.read(frames, "int16" if file.subtype == "PCM_16" else "float32", always_2d=True)


@dataclass(frozen=True, slots=True)
class _RawSamples:
    """Reads uncompressed samples from their place in a file, whatever its header says of their number."""

    path: Path
    offset: int
    channels: int
    subtype: str
    endian: str

    def __call__(self, start: int, stop: int) -> np.ndarray:
        frame = self.channels * _SAMPLE_BYTES[self.subtype]
        with self.path.open("rb") as file:
            file.seek(self.offset + start * frame)
            data = file.read((stop - start) * frame)
        if (self.subtype, self.endian) == ("PCM_16", "LITTLE"):  # the usual case, at a tenth of libsndfile's overhead
            return np.frombuffer(data, "<i2", len(data) // frame * self.channels).reshape(-1, self.channels)
        with soundfile.SoundFile(io.BytesIO(data), "r", 1, self.channels, self.subtype, self.endian, "RAW") as raw:
            return _read(raw, stop - start)


def _seekable(path: Path) -> AudioFile | None:
    """The file, open for seeking; None if the file must be decoded from its start."""
    if path.suffix.lower() == ".mp3":  # libsndfile would print its doubts
        return None
    try:
        header = soundfile.SoundFile(os.fsencode(path))
    except soundfile.LibsndfileError:
        return None
    except TypeError:  # how soundfile asks for the format of a .raw file
        raise InputError(f"{path}: audio without a header; convert it to WAV or FLAC") from None
    with header:
        file = AudioFile(path, header.samplerate, header.frames, header.channels)
        if header.subtype.startswith("MPEG") or (header.format == "OGG" and is_chained_ogg(path)):
            return None
        if (extent := audio_extent(path)) is None:
            return file if 0 < file.frames <= MAX_HOURS * 3600 * file.rate else None
        understated = extent.held > extent.promised
        if header.subtype in _SAMPLE_BYTES:
            endian = header.endian if header.endian != "FILE" else "BIG" if header.format == "AIFF" else "LITTLE"
            frames = extent.held // (file.num_channels * _SAMPLE_BYTES[header.subtype])
            fetch = _RawSamples(path, extent.start, file.num_channels, header.subtype, endian)
            file = replace(file, frames=frames, plain=not understated, fetch=fetch)
        elif understated:
            return None
    if extent.held != extent.promised:
        fault = "its header understates it" if understated else "truncated, or its header is wrong"
        log.warning("%s: %s; reading the %.2f s that it holds", path, fault, file.frames / file.rate)
    return file


def _decoded(path: Path) -> AudioFile:
    from farfield.audio.decoder import Decoded, count_frames

    contents = count_frames(path, MAX_HOURS * 3600)
    return AudioFile(path, contents.rate, contents.frames, sum(contents.widths), False, Decoded(path, contents))


def inspect_file(path: Path) -> AudioFile:
    """Find what a file holds, and check it against the limits."""
    if not path.is_file():
        raise InputError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
    if path.stat().st_size == 0:
        raise InputError(f"{path}: the file is empty")
    try:
        file = _seekable(path) or _decoded(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if not MIN_RATE <= file.rate <= MAX_RATE:
        raise InputError(f"{path}: a rate of {file.rate} Hz is outside {MIN_RATE} to {MAX_RATE} Hz")
    if file.frames == 0:
        raise InputError(f"{path}: the file is empty but for its header")
    if file.frames > MAX_HOURS * 3600 * file.rate:
        raise InputError(f"{path}: too long; the limit is {MAX_HOURS} h")
    return file
