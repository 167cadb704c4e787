"""Audio as a Python caller holds it: samples at any rate, paths, or a Lhotse recording or cut.

Torch's and Lhotse's objects are known by their attributes, so that neither is imported for a caller who has none.
"""

import numbers
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.audio.file import MAX_AMPLITUDE, MAX_HOURS, MAX_RATE, MIN_RATE, AudioFile
from farfield.audio.names import recording_name
from farfield.audio.reader import MAX_CHANNELS, FileSignal, open_audio, open_columns
from farfield.audio.signal import CHUNK_SAMPLES, ArraySignal, Excerpt, Signal
from farfield.errors import InputError

type PathInput = str | os.PathLike[str]
_SAMPLES = "samples"


class LhotseAudio(Protocol):
    """A Lhotse recording or cut."""

    def load_audio(self) -> Any: ...


class SampledAudio(Protocol):
    """Samples that carry their rate, such as an `Enhancement`."""

    @property
    def samples(self) -> ArrayLike: ...
    @property
    def sample_rate(self) -> float: ...


@dataclass(frozen=True)
class Audio:
    """One recording at 16 kHz, with what is known of its origin. `check_array` has not yet seen its channels."""

    signal: Signal
    name: str  # for messages
    id: str  # for outputs: Lhotse's id, or the files' `recording_name`; it has no spaces
    paths: tuple[Path, ...] = ()  # the files that it reads
    lhotse_starts: tuple[tuple[str, int], ...] = ()  # the ids of a cut and its recording, with its first sample in each

    @property
    def seconds(self) -> float:
        return self.signal.num_samples / SAMPLE_RATE


type AudioInput = (
    Audio | ArrayLike | tuple[ArrayLike, float] | PathInput | Sequence[PathInput] | LhotseAudio | SampledAudio
)


def as_path(path: PathInput) -> Path:
    return Path(path).expanduser()


def as_numpy(values: Any) -> np.ndarray:
    """A NumPy array, a tensor on any device, or a list of either. Raises ValueError if the rows differ in length."""
    if isinstance(values, list | tuple) and values and hasattr(values[0], "detach"):
        values = [as_numpy(row) for row in values]
    elif hasattr(values, "detach"):
        values = values.detach().cpu()
        if values.is_floating_point() and values.element_size() < 4:  # NumPy has no bfloat16
            values = values.float()
    return np.asarray(values)


def _checked_rate(rate: Any) -> int:
    if rate is None:
        raise InputError("samples need their sample rate: call with (samples, sample_rate)")
    number = as_numpy(rate)
    if number.ndim or number.dtype.kind not in "iuf" or not MIN_RATE <= number <= MAX_RATE or number % 1:
        raise InputError(f"the sample rate is a whole number from {MIN_RATE} to {MAX_RATE} Hz, not {rate!r:.60}")
    return int(number)


def _channels_first(given: Any, name: str) -> np.ndarray:
    try:
        samples = as_numpy(given)
    except ValueError:
        raise InputError(f"{name}: the channels differ in length; pad or cut them to one") from None
    if samples.dtype.kind != "f" and samples.dtype.name not in ("uint8", "int8", "int16", "int32"):
        raise InputError(
            f"{name}: {samples.dtype} is no type of audio sample; give floats with a full scale of 1, "
            "or PCM as int16, int32 or uint8"
        )
    if not samples.size:
        raise InputError(f"{name}: there are no samples; the shape is {samples.shape}")
    if samples.ndim not in (1, 2) or min(np.atleast_2d(samples).shape) > MAX_CHANNELS:
        raise InputError(
            f"{name}: expected one recording as [channels, samples], of at most {MAX_CHANNELS} channels, "
            f"but the shape is {samples.shape}"
        )
    samples = np.atleast_2d(samples)
    return samples.T if len(samples) > MAX_CHANNELS else samples  # so many rows can only be time


def _check_values(samples: np.ndarray, rate: int, name: str) -> None:
    if samples.shape[1] > MAX_HOURS * 3600 * rate:
        raise InputError(f"{name}: too long; the limit is {MAX_HOURS} h")
    low, high = float(samples.min()), float(samples.max())
    if samples.dtype.kind == "f" and not -MAX_AMPLITUDE <= low <= high <= MAX_AMPLITUDE:
        valid = np.abs(samples) <= np.float64(MAX_AMPLITUDE)
        channel, frame = np.unravel_index(valid.argmin(), valid.shape)
        raise InputError(
            f"{name}: channel {channel + 1} holds {samples[channel, frame]:g} at {frame / rate:.3f} s; "
            f"samples must be finite and within {MAX_AMPLITUDE:g} of zero"
        )
    if samples.dtype.name == "int32" and 0 < max(-low, high) <= 2**15:
        raise InputError(
            f"{name}: int32 has a full scale of 2**31, but these values fit 16 bits; convert them to int16"
        )


def _scaled(samples: np.ndarray) -> np.ndarray:
    """The samples as float32 with a full scale of 1."""
    values = samples.astype(np.float32, copy=False)
    if samples.dtype.kind == "f":
        return values
    full_scale = 2 ** (8 * samples.dtype.itemsize - 1)
    return values / full_scale - (samples.dtype.kind == "u")


def _signal_of_samples(given: Any, rate: int, name: str) -> Signal:
    samples = _channels_first(given, name)
    _check_values(samples, rate, name)
    if rate == SAMPLE_RATE:
        return ArraySignal(_scaled(samples))
    # The files' resampler, so that samples give what their file gives.
    file = AudioFile(Path(name), rate, samples.shape[1], len(samples), False, lambda a, b: _scaled(samples[:, a:b]).T)
    resampled = np.empty((file.num_channels, file.num_samples), np.float32)
    for start in range(0, file.num_samples, CHUNK_SAMPLES):
        stop = min(start + CHUNK_SAMPLES, file.num_samples)
        resampled[:, start:stop] = file.read(start, stop)
    return ArraySignal(resampled)


def _id_of(name: str) -> str:
    return re.sub(r"\s", "_", name) or "recording"


def _from_files(paths: Sequence[PathInput]) -> Audio:
    signal = open_audio([as_path(path) for path in paths])
    first, last = signal.paths[0], signal.paths[-1]
    name = f"{first} to {last.name}" if len(signal.paths) > 1 else str(first)
    return Audio(signal, name, _id_of(recording_name(signal.paths)), tuple(signal.paths))


def _sources_in(manifest: Any) -> Iterator[dict[str, Any]]:
    """Every source of a recording or cut, also those of its tracks and impulse responses."""
    if isinstance(manifest, dict) and "source" in manifest:
        yield manifest
    elif isinstance(manifest, dict):
        yield from _sources_in([value for key, value in manifest.items() if key not in ("supervisions", "custom")])
    elif isinstance(manifest, list | tuple):
        for item in manifest:
            yield from _sources_in(item)


def _open_sources(recording: Any, channels: Sequence[int], name: str) -> FileSignal:
    held = {
        channel: (Path(source.source), column)
        for source in recording.sources
        for column, channel in enumerate(source.channels)
    }
    if lacking := set(channels) - set(held):
        raise InputError(f"{name}: has no source for channel {min(lacking)}")
    return open_columns(dict(enumerate(held[channel] for channel in sorted(channels))))


def _loaded_by_lhotse(item: Any, name: str) -> Any:
    for source in _sources_in(item.to_dict()):
        if source.get("type") in ("command", "url"):
            raise InputError(
                f"{name}: has a '{source['type']}' source, and nothing is run or fetched unasked; "
                "if you trust it, call with (item.load_audio(), item.sampling_rate)"
            )
    try:
        return item.load_audio()
    except MemoryError:
        raise
    except Exception as error:  # Lhotse's faults have no common class
        raise InputError(f"{name}: Lhotse cannot load it: {error}") from error


def _from_lhotse(item: Any) -> Audio:
    """Plain files are read a piece at a time by our reader; Lhotse loads all else into memory."""
    name, is_cut = str(item.id), not hasattr(item, "sources")
    if is_cut and not item.has_recording:
        raise InputError(f"{name}: the cut has no recording")
    if is_cut and not hasattr(item, "recording"):  # mixed or padding, and so of no one recording
        signal = _signal_of_samples(_loaded_by_lhotse(item, name), _checked_rate(item.sampling_rate), name)
        return Audio(signal, name, _id_of(name), lhotse_starts=((name, 0),))
    recording = item.recording if is_cut else item
    channels = np.ravel(item.channel if is_cut else item.channel_ids).tolist()
    start = to_samples(item.start) if is_cut else 0
    starts = ((name, 0), (str(recording.id), start))
    if recording.transforms or any(source.type != "file" for source in recording.sources):
        samples = _loaded_by_lhotse(item, name)
        rows = [channel for source in recording.sources for channel in source.channels if channel in channels]
        if rows != sorted(rows) and len(rows) == len(samples):  # Lhotse gives them in the order of the sources
            samples = samples[np.argsort(rows)]
        return Audio(
            _signal_of_samples(samples, _checked_rate(item.sampling_rate), name), name, _id_of(name), (), starts
        )
    files = _open_sources(recording, channels, name)
    stop = min(start + to_samples(item.duration), files.num_samples)
    if not 0 <= start < stop:
        raise InputError(f"{name}: holds none of the {files.num_samples / SAMPLE_RATE:.1f} s of {files.paths[0]}")
    signal = files if stop - start == files.num_samples else Excerpt(files, start, stop)
    return Audio(signal, name, _id_of(name), tuple(files.paths), starts)


def _with_rate(audio: Any) -> tuple[Any, Any]:
    """Samples and their rate, if `audio` holds both as audio libraries and `Enhancer` return them."""
    if isinstance(audio, list | tuple) and len(audio) == 2 and sum(isinstance(a, numbers.Real) for a in audio) == 1:
        return (audio[1], audio[0]) if isinstance(audio[0], numbers.Real) else (audio[0], audio[1])
    if hasattr(audio, "sample_rate") and hasattr(audio, "samples"):
        return audio.samples, audio.sample_rate
    return audio, None


def read_audio(audio: AudioInput, sample_rate: float | None = None) -> Audio:
    """Any `AudioInput` as one recording. Only samples take a `sample_rate`, and files are not read into memory."""
    given: Any = audio
    if sample_rate is None:
        given, sample_rate = _with_rate(given)
    if isinstance(given, str | os.PathLike):
        given = [given]
    elif isinstance(given, Iterator) and not hasattr(given, "read"):  # as from Path.glob, whose order means nothing
        raise InputError(f"a {type(given).__name__} is no recording; list the channels in order, as sorted(paths) does")
    is_list = isinstance(given, list | tuple)
    are_paths = is_list and len(given) > 0 and all(isinstance(one, str | os.PathLike) for one in given)
    is_lhotse = hasattr(given, "load_audio") and hasattr(given, "id")
    if not (are_paths or is_lhotse or isinstance(given, Audio)):
        if not (is_list or hasattr(given, "__array__")):
            raise InputError(
                f"cannot read audio from this {type(given).__name__}; give (samples, sample_rate), a path, "
                "a list of paths with one for each channel, or one Lhotse recording or cut"
            )
        return Audio(_signal_of_samples(given, _checked_rate(sample_rate), _SAMPLES), _SAMPLES, "recording")
    if sample_rate is not None:
        raise InputError(
            f"only samples take a sample rate, but {sample_rate!r:.60} is given as one; "
            "the files of several channels go in one list"
        )
    return _from_files(given) if are_paths else _from_lhotse(given) if is_lhotse else given
