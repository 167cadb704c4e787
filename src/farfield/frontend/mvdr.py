"""Minimum-variance distortionless response (MVDR) beamforming toward the dominant talker."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

import numpy as np
from pydantic import Field

from farfield.audio import SAMPLE_RATE
from farfield.audio.geometry import SPEED_OF_SOUND, diffuse_coherence
from farfield.audio.signal import Signal
from farfield.audio.stft import frame_spectra
from farfield.frontend.beamformer import Filters, SteeredBeamformer, advances, channel_weights, frame_size
from farfield.frontend.block import Block, Context
from farfield.frontend.calibration import EXCERPT, NOISE_FRAME, Calibration, excerpt_starts
from farfield.frontend.delays import DelayTrack

_MAX_EXCERPTS = 256
_PAUSE_SHARE = 0.15
_LEAST_WEIGHT = 0.25  # a channel that delay-and-sum would trust less is left out


def pause_coherence(audio: Signal, gains: np.ndarray, bins: int) -> np.ndarray:
    """The coherence [bins, channels, channels], of mean diagonal 1, in the quietest frames of spread excerpts."""
    starts = excerpt_starts(audio.num_samples, _MAX_EXCERPTS)

    def spectra(start: int) -> np.ndarray:
        return frame_spectra(audio.read(start, start + EXCERPT) * gains[:, None], NOISE_FRAME, NOISE_FRAME // 2)

    levels = np.array([np.square(np.abs(spectra(start)[..., 4:])).sum(axis=-1).T for start in starts])
    # A dropout is not a pause.
    live = (levels > 0).sum(axis=-1)
    whole, totals = live >= max(np.median(live), 1), levels.sum(axis=-1)
    pauses = whole & (totals <= (np.quantile(totals[whole], _PAUSE_SHARE) if whole.any() else 0))
    covariance = np.zeros((NOISE_FRAME // 2 + 1, audio.num_channels, audio.num_channels), np.complex128)
    for start, frames in zip(starts, pauses, strict=True):
        if frames.any():
            quiet = spectra(start)[:, frames].transpose(2, 0, 1).astype(np.complex128)
            covariance += quiet @ quiet.conj().swapaxes(1, 2)
    covariance /= np.einsum("fcc->f", covariance).real[:, None, None] / audio.num_channels + 1e-60
    # A few frames describe only themselves, and in a short clip they hold the talker: lean toward delay-and-sum.
    trust = min(pauses.sum() / (2 * audio.num_channels), 1) ** 2
    covariance = trust * covariance + (1 - trust) * np.eye(audio.num_channels)
    place = np.linspace(0, len(covariance) - 1, bins)
    below = np.minimum(place.astype(int), len(covariance) - 2)
    share = (place - below)[:, None, None]
    return (1 - share) * covariance[below] + share * covariance[below + 1]


def mvdr_weights(inverse_coherence: np.ndarray, steering: np.ndarray) -> np.ndarray:
    """Weights w like `steering` [bins, channels, targets], with w^H d = 1, from inverses [bins, channels, channels]."""
    weights = inverse_coherence @ steering
    response = np.einsum("fct,fct->ft", steering.conj(), weights).real
    return weights / np.maximum(response, 1e-12)[:, None]


def fit_plane_waves(delays: np.ndarray, positions: np.ndarray, used: np.ndarray) -> np.ndarray:
    """The delays [steps, channels] of the plane waves that best explain those measured on the `used` channels."""
    offsets = (positions - positions[used].mean(axis=0)) * (SAMPLE_RATE / SPEED_OF_SOUND)
    centre = delays[:, used].mean(axis=1, keepdims=True)
    directions = (delays[:, used] - centre) @ np.linalg.pinv(offsets[used], rcond=1e-2).T
    # A flat array sees only a direction's shadow on its plane, which may be short but never longer than 1.
    directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1)
    return centre + directions @ offsets.T


def mvdr_filters(coherence: np.ndarray, gains: np.ndarray, delays: np.ndarray, used: np.ndarray) -> Filters:
    """Filters from the noise's `coherence` [bins, channels, channels], the talker's `delays` and the channels `used`.

    The last two are [steps, channels].
    """
    bins = len(coherence)

    @lru_cache(maxsize=2)
    def inverse(channels: tuple[int, ...]) -> np.ndarray:
        return np.linalg.inv(coherence[:, channels][:, :, channels]).astype(np.complex64)

    def respond(beams: np.ndarray) -> np.ndarray:
        responses = np.zeros((len(beams), len(gains), bins), np.complex64)
        for alike, chosen in _by_channels(beams[:, 1] > 0):
            channels = np.flatnonzero(chosen)
            steering = np.ascontiguousarray(advances(-beams[alike, 0][:, chosen], 2 * (bins - 1)).T)
            weights = mvdr_weights(inverse(tuple(channels)), steering)
            responses[np.ix_(alike, channels)] = weights.T.conj() * gains[chosen, None]
        return responses

    return Filters(np.stack([delays, used], axis=1), respond)


def _by_channels(used: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The steps that use each set of channels, and that set, from `used` [steps, channels]."""
    for chosen in np.unique(used[used.any(axis=1)], axis=0):
        yield np.flatnonzero((used == chosen).all(axis=1)), chosen


class MvdrNoise(Block):
    """The settings that say what an MVDR beamformer suppresses."""

    noise: Literal["pauses", "diffuse"] = "pauses"
    diagonal_loading: float = Field(0.05, ge=1e-4)

    def coherence(self, audio: Signal, calibration: Calibration, context: Context) -> np.ndarray:
        """The noise's coherence [bins, channels, channels], with its diagonal loaded."""
        bins = frame_size(calibration.max_lag) // 2 + 1
        if self.noise == "diffuse":
            coherence = diffuse_coherence(np.asarray(context.positions), np.linspace(0, SAMPLE_RATE / 2, bins))
        else:
            coherence = pause_coherence(audio, calibration.gains, bins)
        return coherence + self.diagonal_loading * np.eye(audio.num_channels)


class Mvdr(MvdrNoise, SteeredBeamformer):
    """Passes the talker unchanged and, given that, as little as possible of the noise."""

    steering: Literal["delays", "geometry"] = "delays"

    @property
    def needs_geometry(self) -> bool:
        return self.steering == "geometry" or self.noise == "diffuse"

    def filters(self, audio: Signal, calibration: Calibration, track: DelayTrack, context: Context) -> Filters:
        delays, trusted = track.delays, channel_weights(track) > _LEAST_WEIGHT
        if self.steering == "geometry":
            delays = delays.astype(float)
            for alike, used in _by_channels(trusted):
                delays[alike] = fit_plane_waves(track.delays[alike], np.asarray(context.positions), used)
        return mvdr_filters(self.coherence(audio, calibration, context), calibration.gains, delays, trusted)
