"""What a FastConformer does between its matrix products, each in one pass over contiguous float32 arrays."""

import numpy as np
from numba import njit

from farfield.vectors import WIDTH, exp, load, maximum, splat, store, total

EPSILON = 1e-5  # torch's default, in layer and batch normalisation
_FLAT = np.float32(30)  # a sigmoid is flat beyond this
_kernel = njit(cache=True, nogil=True, fastmath={"contract", "reassoc", "nsz"}, error_model="numpy")


@njit(inline="always")
def _sigmoid(array: np.ndarray, at: int) -> object:
    """Both terms are scaled down, as `exp` takes nothing positive."""
    lowest, one = splat(-_FLAT), splat(np.float32(np.exp(-_FLAT)))
    return one / (one + exp(lowest - maximum(load(array, at), lowest)))


@_kernel
def silu(x: np.ndarray) -> np.ndarray:
    """In place. The size is a multiple of WIDTH."""
    for at in range(0, x.size, WIDTH):
        store(x, at, load(x, at) * _sigmoid(x, at))
    return x


@_kernel
def add_and_normalise(
    x: np.ndarray, change: np.ndarray, share: float, gains: np.ndarray, shifts: np.ndarray
) -> np.ndarray:
    """Add `share * change` to `x` [frames, width], and return its layer normalisation."""
    out, width = np.empty_like(x), x.shape[1]
    for frame in range(len(x)):
        row, added, normal = x[frame], change[frame], out[frame]
        mean, variance = np.float32(0), np.float32(0)
        for at in range(width):
            row[at] += np.float32(share) * added[at]
            mean += row[at]
        mean /= np.float32(width)
        for at in range(width):
            variance += (row[at] - mean) * (row[at] - mean)
        scale = np.float32((variance / width + EPSILON) ** -0.5)
        for at in range(width):
            normal[at] = (row[at] - mean) * scale * gains[at] + shifts[at]
    return out


@_kernel
def gated_convolution(x: np.ndarray, taps: np.ndarray, bias: np.ndarray, out: np.ndarray) -> None:
    """One utterance's [frames, 2 * width] through a gate and each channel's `taps` [length, width]. `x` is spoilt."""
    (frames, width), reach = out.shape, len(taps) // 2
    for frame in range(frames):
        for at in range(2 * frame * width, (2 * frame + 1) * width, WIDTH):
            store(x, at, load(x, at) * _sigmoid(x, at + width))
    for frame in range(frames):
        for channel in range(0, width, WIDTH):
            value = load(bias, channel)
            for source in range(max(frame - reach, 0), min(frame + reach + 1, frames)):
                tap = load(taps, (source - frame + reach) * width + channel)
                value = value + tap * load(x, 2 * source * width + channel)
            store(out, frame * width + channel, value)


@_kernel
def attention_weights(by_frame: np.ndarray, by_distance: np.ndarray, scale: float) -> None:
    """Turn the scores `by_frame` [heads, queries, frames] into weights.

    `by_distance` is [heads, queries, frames + queries - 1]: query i finds frame j in column queries - 1 - i + j.
    """
    heads, queries, frames = by_frame.shape
    row, lanes = np.full(frames + -frames % WIDTH, -np.inf, np.float32), np.empty(WIDTH, np.float32)
    shares = np.empty_like(row)
    for head in range(heads):
        for query in range(queries):
            content, position = by_frame[head, query], by_distance[head, query, queries - 1 - query :]
            for at in range(frames):
                row[at] = (content[at] + position[at]) * np.float32(scale)
            peaks, sums = load(row, 0), splat(np.float32(0))
            for at in range(WIDTH, frames, WIDTH):
                peaks = maximum(peaks, load(row, at))
            store(lanes, 0, peaks)
            peak = lanes[0]
            for lane in range(WIDTH):
                peak = max(peak, lanes[lane])
            for at in range(0, frames, WIDTH):
                # Smaller shares would make subnormal products, which are slow.
                share = exp(maximum(load(row, at) - splat(peak), splat(-_FLAT)))
                store(shares, at, share)
                sums = sums + share
            gain = np.float32(1) / total(sums)
            for at in range(frames):
                content[at] = shares[at] * gain


@_kernel
def halve_depthwise(x: np.ndarray, taps: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """`x` [frames, bins, channels], rectified, through each channel's `taps` [3, 3, channels] with a stride of 2."""
    frames, bins, channels = x.shape
    out = np.empty(((frames + 1) // 2, (bins + 1) // 2, channels), np.float32)
    for frame in range(out.shape[0]):
        for band in range(out.shape[1]):
            for channel in range(0, channels, WIDTH):
                value = load(bias, channel)
                for row in range(max(2 * frame - 1, 0), min(2 * frame + 2, frames)):
                    for column in range(max(2 * band - 1, 0), min(2 * band + 2, bins)):
                        tap = load(taps, (3 * (row - 2 * frame + 1) + column - 2 * band + 1) * channels + channel)
                        heard = load(x, (row * bins + column) * channels + channel)
                        value = value + tap * maximum(heard, splat(np.float32(0)))
                store(out, (frame * out.shape[1] + band) * channels + channel, value)
    return out
