"""16-bit WAV files that never clip, written in bounded memory."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import soundfile

from farfield.audio import SAMPLE_RATE
from farfield.audio.signal import spool
from farfield.files import atomic_file

_FULL_SCALE = 2**15
_QUIETEST_PEAK = 2**-7  # below this, rounding to 16 bits would be heard
_MAX_WAV_BYTES = 2**32 - 2**10


def wav_format(num_bytes: int) -> str:
    """soundfile's name for the kind of WAV file that can hold so many bytes of samples."""
    return "WAV" if num_bytes < _MAX_WAV_BYTES else "RF64"


def write_wav(path: Path, chunks: Iterable[np.ndarray], normalize: bool = False) -> float:
    """Write consecutive pieces [channels, samples] and return the gain applied to all of them.

    The gain is 1 unless the audio would clip, is too quiet for 16 bits, or `normalize` asks for the full range.
    """
    low = high = 0.0

    def measured() -> Iterator[np.ndarray]:
        nonlocal low, high
        for chunk in chunks:
            low, high = float(chunk.min(initial=low)), float(chunk.max(initial=high))
            yield chunk

    with atomic_file(path) as temporary, spool(measured(), path.parent) as audio:
        peak = max(-low, high)
        if not np.isfinite(peak):
            raise ValueError(f"{path}: the audio to be written is not finite")
        fits = low >= -1 and high <= 1 - 1 / _FULL_SCALE and peak >= _QUIETEST_PEAK
        gain = 1.0 if peak == 0 or (fits and not normalize) else 0.9 / peak
        kind = wav_format(2 * audio.num_channels * audio.num_samples)
        with soundfile.SoundFile(temporary, "w", SAMPLE_RATE, audio.num_channels, "PCM_16", format=kind) as file:
            for chunk in audio.chunks():
                file.write(np.rint(chunk.T * np.float64(gain * _FULL_SCALE)).astype(np.int16))
    return gain
