"""Weighted prediction error (WPE) dereverberation, after Nakatani et al. (2010) and Yoshioka and Nakatani (2012)."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from farfield.frontend.kernels.batches import map_bins
from farfield.frontend.kernels.frames import Array, Frames, inverse_power, loaded, whiten

FRAMES_PER_COEFFICIENT = 5  # with fewer, the filter learns the speech itself and cancels it
HEAVY = 10_000  # an ordinary frame's weight in the covariance is about the number of channels


class Band(NamedTuple):
    bins: slice
    passes: Sequence[int]  # the taps of each; a pass only hands the next its estimate of the speech's power


def affordable_taps(spectrum: np.ndarray, taps: int) -> int:
    """As many of `taps` as the frames that are not digital silence can determine; perhaps none."""
    frames = np.count_nonzero(spectrum[:: max(1, len(spectrum) // 4)].any((0, 1)))
    return min(taps, int(frames) // (FRAMES_PER_COEFFICIENT * spectrum.shape[1]))


def _weighted_covariance(z: Frames, weights: Array, shifts: Sequence[int], stacked_power: Array) -> Array:
    """The stacked covariance of whitened frames, made invertible.

    A nearly silent frame after loud ones can outweigh all the others by more than single precision holds, and
    more so with each pass. These few are added in double precision.
    """
    xp, (bins, frames) = z.xp, weights.shape
    heavy = weights * stacked_power > HEAVY * len(shifts) / frames
    R = loaded(xp, z.stacked_covariance(weights * ~heavy, shifts), 1e-8)
    if count := int(heavy.sum(-1).max()):
        times = xp.argsort(~heavy, stable=True)[:, :count]
        rows = z.gather((times[..., None] - z.asarray(np.array(shifts))).reshape(bins, -1)).reshape(bins, count, -1)
        heavy_weights = (weights * heavy)[z.asarray(np.arange(bins)[:, None]), times]
        R += loaded(xp, (rows * heavy_weights[..., None]).mT @ rows.conj(), 1e-14)
    return R


def wpe(
    spectrum: np.ndarray, taps: int, delay: int, iterations: int, history: int = 0, device: str | None = None
) -> np.ndarray:
    """Subtract what each frame's past predicts: (F, D, history + T) -> (F, D, T).

    The first `history` frames only serve as the past of the others. `taps` is cut to `affordable_taps`.
    """
    taps = affordable_taps(spectrum[..., history:], taps)
    return banded_wpe(spectrum, [Band(slice(None), [taps] * iterations)], delay, history, device)


def banded_wpe(spectrum: np.ndarray, bands: Sequence[Band], delay: int, history: int, device: str | None) -> np.ndarray:
    """The same, with passes of their own for each of the `bands`, which cover all bins."""
    out = np.empty(spectrum[..., history:].shape, np.complex64)
    for bins, passes in bands:
        if passes[-1] == 0:
            out[bins] = spectrum[bins, :, history:]
        elif len(out[bins]):
            list(map_bins(partial(_dereverberate, out[bins], passes, delay, history), [spectrum[bins]], device))
    return out


def _dereverberate(out: np.ndarray, passes: Sequence[int], delay: int, history: int, y: Frames, bins: slice) -> None:
    xp, power, channels = y.xp, y.power(), out.shape[1]
    z, colour, *_ = whiten(y, inverse_power(xp, power))
    usable = power > 0
    usable[:, :history] = False
    x, whitened = y, z.power()
    for taps in passes:
        shifts, stacked_power = (0, *range(delay, delay + taps)), whitened * 1
        for shift in shifts[1:]:
            stacked_power[:, shift:] += whitened[:, :-shift]
        R = _weighted_covariance(z, inverse_power(xp, x.power()) * usable, shifts, stacked_power)
        G = xp.linalg.solve(R[:, channels:, channels:], R[:, channels:, :channels])
        x = z.filter(xp.concatenate([colour, -colour @ G.conj().mT], axis=-1), shifts)
    x.store(out[bins])
    if not (sounding := y.to_numpy(power[:, None, history:] > 0)).all():
        out[bins] *= sounding
