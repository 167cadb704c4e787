"""Wiener filtering of each channel against its own steady noise."""

from collections.abc import Sequence

import numpy as np

from farfield.audio.signal import Signal
from farfield.audio.stft import istft, stft
from farfield.frontend.calibration import NOISE_FRAME

_HOP = NOISE_FRAME // 2
_LEAST_GAIN = 0.2  # deeper cuts leave musical noise, which recognisers mind more than the hiss


class WienerFiltered(Signal):
    """`audio` with the noise power [channels, bins] filtered out. Gains are real, so delays are untouched."""

    def __init__(self, audio: Signal, noise: np.ndarray) -> None:
        super().__init__(audio.channels, audio.num_samples)
        self._audio, self._noise = audio, noise

    def _fill(self, out: np.ndarray, start: int, rows: Sequence[int]) -> None:
        # Frames lie on one grid and reach past both ends, so a sample does not depend on the range asked for.
        first = (start // _HOP - 3) * _HOP
        samples = self._audio.select(rows).read(first, start + out.shape[1] + 3 * _HOP)
        for target, channel, noise in zip(out, samples, self._noise[rows], strict=True):
            spectra = stft(channel, NOISE_FRAME, _HOP)
            power = np.square(np.abs(spectra))
            power[1:-1] = (power[:-2] + power[1:-1] + power[2:]) / 3
            spectra *= np.maximum(1 - noise / np.maximum(power, noise + np.float32(1e-30)), _LEAST_GAIN)
            target[:] = istft(spectra, len(channel), _HOP)[start - first :][: len(target)]
