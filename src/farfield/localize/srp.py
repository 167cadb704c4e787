"""Steered response power with the phase transform (SRP-PHAT): a map over directions that needs no training."""

import math

import numpy as np
import scipy.sparse

from farfield.audio import SAMPLE_RATE
from farfield.audio.gcc import band_bins, channel_pairs, gcc_phat
from farfield.audio.geometry import SPEED_OF_SOUND, unit_vectors
from farfield.audio.stft import frame_spectra

SPEECH_BAND = (300.0, 7000.0)  # Hz
_LAGS_PER_PERIOD = 8  # of the band's highest frequency, at which cubic interpolation is then good to 1 %
_CACHED_VALUES = 2**18  # of the cross-spectra that are held at once


def plane_wave_delays(positions: np.ndarray, azimuths: np.ndarray, elevations: np.ndarray | float = 0.0) -> np.ndarray:
    """Seconds [..., channels] by which microphones [channels, 3], in metres, hear a far source after their centre.

    Azimuths (counter-clockwise from +x) and elevations (towards +z) are in degrees, and broadcast to [...].
    """
    return unit_vectors(azimuths, elevations) @ (positions.mean(axis=0) - positions).T / SPEED_OF_SOUND


class SrpPhat:
    """The mean over pairs of GCC-PHAT at each direction's lag: 1 for a lone source there, near 0 for noise.

    `delays` [*directions, channels] gives the seconds at which each channel hears each direction, from any origin.
    """

    def __init__(self, delays: np.ndarray, size: int, rate: int = SAMPLE_RATE, band: tuple[float, float] = SPEECH_BAND):
        *self._directions, channels = delays.shape
        first, second = channel_pairs(channels)
        lags = (delays[..., second] - delays[..., first]).reshape(-1, len(first)) * rate
        top = min(band[1], rate / 2)
        self.band = band_bins(band[0], top, rate, size)
        self.frames_at_once = max(_CACHED_VALUES // (len(first) * (self.band.stop - self.band.start)), 1)
        self._upsample = math.ceil(_LAGS_PER_PERIOD * top / rate)
        self._max_lag = math.ceil(np.abs(lags).max() + 2.5 / self._upsample)
        self._read_lags = _interpolator((lags + self._max_lag) * self._upsample, 2 * self._max_lag * self._upsample + 1)

    def __call__(self, spectra: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """The map: [channels, ..., frames, bins] -> float32 [..., *directions], averaged over frames.

        `weights` [..., frames, bins of `band`] scale what each point of the spectra adds.
        """
        correlations = gcc_phat(spectra, self._max_lag, self._upsample, weights, self.band)
        pairs, *batch, lags = correlations.shape
        power = self._read_lags @ np.moveaxis(correlations, -1, 1).reshape(pairs * lags, -1)
        return np.asarray(power).T.reshape(*batch, *self._directions)


def _interpolator(places: np.ndarray, lags: int) -> scipy.sparse.csr_array:
    """A matrix [directions, pairs * lags]: the pairs' mean of cubic interpolation at `places` [directions, pairs]."""
    directions, pairs = places.shape
    below = np.floor(places).astype(np.int32)
    x = places - below
    taps = [x * (x - 1) * (2 - x), 3 * (x * x - 1) * (x - 2), 3 * x * (x + 1) * (2 - x), x * (x * x - 1)]
    values = np.stack(taps, axis=-1, dtype=np.float32) / (6 * pairs)
    columns = (below + lags * np.arange(pairs))[..., None] + np.arange(-1, 3)
    rows = 4 * pairs * np.arange(directions + 1)
    return scipy.sparse.csr_array((values.ravel(), columns.ravel(), rows), shape=(directions, pairs * lags))


def srp_map(
    samples: np.ndarray,
    delays: np.ndarray,
    size: int = 512,
    hop: int = 256,
    rate: int = SAMPLE_RATE,
    band: tuple[float, float] = SPEECH_BAND,
) -> np.ndarray:
    """SRP-PHAT: [channels, samples] -> float32 [frames, *directions]. Frame t is the `size` samples from `t * hop`.

    The map of a longer stretch is the mean of its frames' maps. For `delays`, see `SrpPhat` and `plane_wave_delays`.
    """
    srp = SrpPhat(delays, size, rate, band)
    out = np.empty((max((samples.shape[1] - size) // hop + 1, 0), *delays.shape[:-1]), np.float32)
    for first in range(0, len(out), srp.frames_at_once):
        piece = samples[:, first * hop : (first + srp.frames_at_once - 1) * hop + size]
        out[first : first + srp.frames_at_once] = srp(frame_spectra(piece, size, hop)[:, :, None])
    return out
