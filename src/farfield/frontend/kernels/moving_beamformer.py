"""A beamformer whose steering vector moves along a talker's track.

Each frame is turned back by the track's delays, so that all of a segment's frames can teach one steering vector. That
is turned forward again for each step. The noise stays where it is, and so does its covariance.
"""

import numpy as np

from farfield.frontend.kernels.batches import map_bins
from farfield.frontend.kernels.frames import TINY, Frames, inverse_power, loaded, trace, whiten

_LOADING = 1e-4
_LEAST_SPEECH = 0.01  # of a bin's mean power; a quieter frame weighs no more


def in_steps(values: np.ndarray, step: int) -> np.ndarray:
    """(F, ..., T) -> (F, steps, ..., step), padded with zeros."""
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % step)])
    return np.moveaxis(padded.reshape(*values.shape[:-1], -1, step), -2, 1)


def _steering(x: np.ndarray, mask: np.ndarray, turns: np.ndarray, reference: int) -> np.ndarray:
    """The talker's part of each channel, for frames (F, steps, D, step) and their phases `turns` (F, steps, D).

    It is each channel's covariance with the sum along the track, and so knows the microphones' gains and the room.
    """
    summed = turns.conj()[:, :, None] @ x
    at_rest = (turns.conj() * (x @ (summed.conj() * mask[:, :, None]).mT)[..., 0]).sum(1).astype(complex)
    at_rest *= np.exp(-1j * np.angle(at_rest[:, reference, None]))  # a wrong track then only delays the output
    return turns * (at_rest / (np.sqrt((abs(at_rest) ** 2).mean(1, keepdims=True)) + TINY))[:, None]


def moving_beamformer(
    spectrum: np.ndarray, mask: np.ndarray, delays: np.ndarray, step: int, reference: int = 0
) -> np.ndarray:
    """The talker's spectrum (F, T).

    `spectrum` is (F, D, T), `mask` (F, T) the talker's share of it, and `delays` (steps, D) their track in samples.
    A first MVDR beamformer gives the speech's power. The second weighs each frame by its inverse,
    as frames with little speech show best what must be suppressed.
    """
    count, channels, frames = spectrum.shape
    # The filter would use the faults of a covariance of few frames to cancel the speech. White noise hides them.
    white_share = _LOADING + (channels / frames) ** 2
    radians = np.linspace(0, np.pi, count, dtype=np.float32)

    def beamform(y: Frames, bins: slice) -> np.ndarray:
        power, own, x = y.power(), mask[bins], in_steps(spectrum[bins], step)
        z, colour, whitener, _ = whiten(y, inverse_power(np, power))
        turns = np.exp(-1j * radians[bins, None, None] * delays)
        steering = _steering(x, in_steps(own, step), turns, reference) @ whitener.mT

        def output(weights: np.ndarray) -> np.ndarray:
            weights = weights / (weights.max(1, keepdims=True) + TINY)  # single precision must hold their sum
            noise = z.covariances(weights[:, None])[:, 0]
            floor = white_share * trace(colour @ noise @ colour.conj().mT) / channels
            noise = loaded(np, noise + floor[:, None, None] * (whitener @ whitener.conj().mT), _LOADING)
            filters = steering @ np.linalg.inv(noise / noise.real.max((1, 2), keepdims=True)).mT
            filters /= (steering.conj() * filters).real.sum(-1, keepdims=True) + TINY
            rows = (filters.conj() @ whitener).astype(np.complex64)
            return (rows[:, :, None] @ x).reshape(len(x), -1)[:, :frames]

        first = abs(output(1 - own + 1e-6)) ** 2
        speech = first * np.maximum(own, 0.2) ** 2 + _LEAST_SPEECH * first.mean(1, keepdims=True)
        return output(inverse_power(np, speech))

    return np.concatenate(list(map_bins(beamform, [spectrum], None)))
