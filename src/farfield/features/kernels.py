"""Compiled loops of feature extraction.

Each holds many frames side by side on its last axis and loops over them innermost, so that the processor's vector
units work on a frame a lane. That makes even a plain radix-2 transform quicker than a library's, frame by frame.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from farfield.features.mel import FFT_SIZE, FRAME_LENGTH, FRAME_SHIFT

Array = NDArray[np.float32]

LANES = 64
FULL_SCALE = 32768.0
_HALF = FFT_SIZE // 2
_TWIDDLES = np.exp(-2j * np.pi * np.arange(_HALF) / FFT_SIZE).astype(np.complex64)
_BIT_REVERSED = np.array([int(f"{i:0{_HALF.bit_length() - 1}b}"[::-1], 2) for i in range(_HALF)])

_kernel = njit(cache=True, nogil=True, fastmath={"contract"}, error_model="numpy")


@_kernel
def scale_and_dither(samples: Array, seed: int, dither: float, out: Array) -> None:
    """Samples in 16-bit steps, plus triangular noise that is a hash of `seed` plus the sample's index."""
    gain = np.float32(dither * 6**0.5 / 65536)
    for i in range(len(samples)):
        bits = np.uint32(seed + i)
        bits = np.uint32((bits ^ (bits >> 16)) * 0x7FEB352D)
        bits = np.uint32((bits ^ (bits >> 15)) * 0x846CA68B)
        bits = np.uint32(bits ^ (bits >> 16))
        noise = np.float32(np.int32((bits >> 16) - (bits & 0xFFFF)))
        out[i] = samples[i] * np.float32(FULL_SCALE) + gain * noise


@_kernel
def power_spectra(signal: Array, window: Array, preemphasis: np.float32, hops: Array, work: Array, out: Array) -> None:
    """The power spectra, [FFT_SIZE / 2, LANES], of the frames in the first LANES + 2 hops of `signal`.

    `hops`, [FRAME_SHIFT, LANES + 2], and `work`, [2, FFT_SIZE / 2, LANES], are scratch space.
    """
    lanes = out.shape[1]
    for i in range(FRAME_SHIFT):
        for t in range(LANES + 2):
            hops[i, t] = signal[t * FRAME_SHIFT + i]
    offset = out[0]
    for t in range(lanes):
        offset[t] = 0
    for i in range(FRAME_LENGTH):
        now = hops[i % FRAME_SHIFT, i // FRAME_SHIFT :]
        for t in range(lanes):
            offset[t] += now[t]
    for t in range(lanes):
        offset[t] /= np.float32(FRAME_LENGTH)

    # Even samples are the real part and odd samples the imaginary part of a signal half as long.
    for i in range(FFT_SIZE):
        row = work[i % 2, i // 2]
        if i < FRAME_LENGTH:
            j, weight = max(i - 1, 0), window[i]
            now, before = hops[i % FRAME_SHIFT, i // FRAME_SHIFT :], hops[j % FRAME_SHIFT, j // FRAME_SHIFT :]
            for t in range(lanes):
                row[t] = weight * (now[t] - offset[t] - preemphasis * (before[t] - offset[t]))
        else:
            for t in range(lanes):
                row[t] = 0

    span = _HALF // 2
    while span:
        for start in range(0, _HALF, 2 * span):
            for k in range(span):
                w = _TWIDDLES[k * (_HALF // span)]
                ar, ai = work[0, start + k], work[1, start + k]
                br, bi = work[0, start + k + span], work[1, start + k + span]
                for t in range(lanes):
                    xr, xi, yr, yi = ar[t], ai[t], br[t], bi[t]
                    ar[t], ai[t] = xr + yr, xi + yi
                    br[t], bi[t] = (xr - yr) * w.real - (xi - yi) * w.imag, (xr - yr) * w.imag + (xi - yi) * w.real
        span //= 2

    # Bins k and -k of that transform give the spectra of the even and the odd samples, and so of the frame.
    for k in range(_HALF):
        a, b, w = _BIT_REVERSED[k], _BIT_REVERSED[-k % _HALF], _TWIDDLES[k]
        ar, ai, br, bi, row = work[0, a], work[1, a], work[0, b], work[1, b], out[k]
        for t in range(lanes):
            odd_real, odd_imag = ai[t] + bi[t], br[t] - ar[t]
            real = ar[t] + br[t] + odd_real * w.real - odd_imag * w.imag
            imag = ai[t] - bi[t] + odd_real * w.imag + odd_imag * w.real
            row[t] = np.float32(0.25) * (real * real + imag * imag)


@_kernel
def lpc_cepstra(autocorrelation: Array, predictor: Array, out: Array) -> None:
    """The all-pole model's residual energy in `out[0]` and its cepstrum in `out[1:]`, by Levinson and Durbin.

    All three are [order + 1, frames]; `predictor` is scratch space, and it and `out` start as zeros.
    """
    order, frames = len(out) - 1, out.shape[1]
    energy = out[0]
    for t in range(frames):
        predictor[0, t], energy[t] = 1, autocorrelation[0, t]
    for i in range(1, order + 1):
        reflection = predictor[i]
        for j in range(i):
            for t in range(frames):
                reflection[t] -= predictor[j, t] * autocorrelation[i - j, t]
        for t in range(frames):
            reflection[t] /= energy[t]
            energy[t] *= max(np.float32(1) - reflection[t] * reflection[t], np.float32(1e-5))
        for j in range(1, i // 2 + 1):
            for t in range(frames):
                low, high = predictor[j, t], predictor[i - j, t]
                predictor[j, t], predictor[i - j, t] = low + reflection[t] * high, high + reflection[t] * low
    for i in range(1, order + 1):
        for j in range(1, i):
            share = np.float32(j / i)
            for t in range(frames):
                out[i, t] -= share * out[j, t] * predictor[i - j, t]
        for t in range(frames):
            out[i, t] -= predictor[i, t]
