"""From stored static features to what a model sees: CMN and CVN, then deltas or a projection of spliced frames."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from farfield.choices import Norm

_SLOPE = np.arange(-2, 3) / 10
# Kaldi's filters for a window of two frames each way: the value, its delta and its double delta.
_DELTA_TAPS = np.array([np.eye(9)[4], np.pad(_SLOPE, 2), np.convolve(_SLOPE, _SLOPE)], np.float32)


def normalise(frames: np.ndarray, mean: np.ndarray, deviation: np.ndarray, norm: Norm) -> np.ndarray:
    """Apply CMN and CVN. CVN alone scales about the mean and leaves the mean where it is."""
    if norm == "none":
        return frames
    centred = frames - mean
    if norm != "cmn":
        centred /= deviation
    return centred + mean if norm == "cvn" else centred


@njit(cache=True, nogil=True, fastmath=True)
def _filter(padded: np.ndarray, taps: np.ndarray, stride: int) -> np.ndarray:
    """Apply each row of `taps` along time to flattened frames of `stride` values, in one long vectorised loop."""
    out = np.zeros((len(taps), len(padded)), np.float32)
    size = len(padded) - (taps.shape[1] - 1) * stride
    for order in range(len(taps)):
        for low in range(0, size, 2048):
            piece = out[order, low : min(low + 2048, size)]
            for tap in range(taps.shape[1]):
                weight, shifted = taps[order, tap], padded[low + tap * stride :]
                for index in range(len(piece) if weight else 0):
                    piece[index] += weight * shifted[index]
    return out


def _pad(frames: np.ndarray, offsets: np.ndarray, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """Repeat each segment's edge frames `reach` times. Also returns where each frame's window starts in the result."""
    repeats = np.ones(len(frames), int)
    repeats[offsets[:-1]] += reach
    repeats[offsets[1:] - 1] += reach
    windows = np.arange(len(frames)) + 2 * reach * np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    return np.repeat(frames, repeats, axis=0), windows


def add_deltas(frames: np.ndarray, offsets: np.ndarray, streams: int) -> np.ndarray:
    """Append each stream's deltas and double deltas to it: [frames, streams * d] -> [frames, streams * 3 * d]."""
    padded, windows = _pad(frames, offsets, _DELTA_TAPS.shape[1] // 2)
    filtered = _filter(padded.ravel(), _DELTA_TAPS, frames.shape[1]).reshape(-1, frames.shape[1] // streams)
    rows = (windows[:, None, None] + len(padded) * np.arange(3)) * streams + np.arange(streams)[:, None]
    return filtered.take(rows.ravel(), axis=0).reshape(len(frames), -1)


def splice(frames: np.ndarray, offsets: np.ndarray, reach: int) -> np.ndarray:
    """Join each frame with its neighbours: [frames, d] to [frames, (2 * reach + 1) * d]."""
    padded, windows = _pad(frames, offsets, reach)
    width = frames.shape[1]
    return np.lib.stride_tricks.sliding_window_view(padded.ravel(), (2 * reach + 1) * width)[::width][windows]


@dataclass(frozen=True)
class Pipeline:
    """What is done to static features. It travels with a model, so that test and training features are made alike."""

    norm: Norm
    streams: int
    reach: int | None = None  # frames spliced each way; None for deltas
    projection: np.ndarray | None = None  # [output, spliced dimension]
    on_speech: bool = False  # whether `norm` takes its statistics from speech alone, or from all frames

    @property
    def blocks(self) -> int:
        """Into how many independent streams the output divides."""
        return self.streams if self.reach is None else 1

    def apply(self, normalised: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        if self.reach is None:
            return add_deltas(normalised, offsets, self.streams)
        spliced = splice(normalised, offsets, self.reach)
        return spliced if self.projection is None else spliced @ self.projection.T.astype(np.float32)
