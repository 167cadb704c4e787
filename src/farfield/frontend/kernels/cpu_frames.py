"""`Frames` on the CPU: real and imaginary rows, padded with zeros and aligned for the vector loops.

Arrays that the loops reach by address are allocated by the caller, since numba frees its own after their last mention.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numba
import numpy as np

from farfield.frontend.kernels.frame_loops import GROUP, LANES, mix_products, mix_rows, weighted_products
from farfield.frontend.kernels.frames import MAX_SHIFT, TINY
from farfield.vectors import aligned_empty

TILE = 640  # frames whose weights stay in the first-level cache; longer sums go on in double precision
_compiled = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"nnan", "nsz", "contract"})


@_compiled
def _address(planes: np.ndarray, f: int, channel: int, frame: int) -> np.int64:
    return np.int64(planes.ctypes.data) + f * planes.strides[0] + channel * planes.strides[2] + 4 * (MAX_SHIFT + frame)


@_compiled
def _split(spectrum: np.ndarray, planes: np.ndarray, start: int) -> None:
    for f in range(spectrum.shape[0]):
        for d in range(spectrum.shape[1]):
            row, real, imag = spectrum[f, d], planes[f, 0, d, start:], planes[f, 1, d, start:]
            for t in range(len(row)):
                real[t], imag[t] = row[t].real, row[t].imag


@_compiled
def _interleave(planes: np.ndarray, start: int, spectrum: np.ndarray) -> None:
    for f in range(spectrum.shape[0]):
        for d in range(spectrum.shape[1]):
            row, real, imag = spectrum[f, d], planes[f, 0, d, start:], planes[f, 1, d, start:]
            for t in range(len(row)):
                row[t] = complex(real[t], imag[t])


@_compiled
def _power(planes: np.ndarray, out: np.ndarray) -> None:
    for f in range(len(planes)):
        total = out[f]
        for d in range(planes.shape[2]):
            real, imag = planes[f, 0, d, MAX_SHIFT:], planes[f, 1, d, MAX_SHIFT:]
            for t in range(len(total)):
                total[t] += real[t] * real[t] + imag[t] * imag[t]


@cache
def _plan(terms: tuple[tuple[int, int, int], ...]) -> tuple[np.ndarray, np.ndarray]:
    """Terms (lag, row, column) in order of lag, and where each group that shares a pass over the frames starts."""
    table, starts = np.array(sorted(terms)), [0]
    for index, lag in enumerate(table[:, 0]):
        if lag != table[starts[-1], 0] or index - starts[-1] == GROUP:
            starts.append(index)
    return table, np.array([*starts, len(table)])


@_compiled
def _correlate(
    planes: np.ndarray,
    weights: np.ndarray,
    shifts: np.ndarray,
    terms: np.ndarray,
    starts: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
    out: np.ndarray,
) -> None:
    """For each term, out[f, row, :, column] = the sum over t of weights[f, row, t + shifts[row]] y(t) y(t - lag)^H.

    All terms of one lag share the products of y and differ only in a real weight, which takes a third fewer
    multiplications than a Hermitian rank-k update. One row of weights may serve all rows.
    """
    channels, frames, plane = planes.shape[2], weights.shape[2], planes.strides[1]
    tile, rows, sums = scratch
    for term in range(len(terms)):
        rows[term] = np.int64(tile.ctypes.data) + terms[term, 1] * tile.strides[0]
    for f in range(len(planes)):
        for start in range(0, frames, TILE):
            vectors = (min(TILE, frames - start) + LANES - 1) // LANES
            for row in range(len(shifts)):
                source, target = weights[f, row % weights.shape[1], start + shifts[row] :][:TILE], tile[row]
                for t in range(len(source)):
                    target[t] = source[t]
                target[len(source) :] = 0
            for group in range(len(starts) - 1):
                first, count = starts[group], starts[group + 1] - starts[group]
                lag, table = terms[first, 0], np.int64(rows.ctypes.data) + 8 * first
                for i in range(channels):
                    for j in range(0 if lag else i, channels):
                        a, b = _address(planes, f, i, start), _address(planes, f, j, start - lag)
                        weighted_products(count, (a, b, plane, vectors, table, np.int64(sums.ctypes.data)))
                        for k in range(count):
                            out[f, terms[first + k, 1], i, terms[first + k, 2], j] += sums[k]
        for term in range(len(terms)):
            lag, row, column = terms[term, 0], terms[term, 1], terms[term, 2]
            for i in range(channels):
                for j in range(0 if lag else i + 1, channels):
                    out[f, column if lag else row, j, row if lag else column, i] = out[f, row, i, column, j].conjugate()


@_compiled
def _filter(
    planes: np.ndarray, matrix: np.ndarray, shifts: np.ndarray, rows: np.ndarray, gains: np.ndarray, out: np.ndarray
) -> None:
    channels, vectors = planes.shape[2], (planes.shape[3] - MAX_SHIFT) // LANES
    for f in range(len(planes)):
        for r in range(len(rows)):
            rows[r] = _address(planes, f, r % channels, -shifts[r // channels])
        for first in range(0, channels, GROUP):
            count = min(GROUP, channels - first)
            for r in range(len(rows)):
                for k in range(count):
                    gains[r * count + k] = matrix[f, first + k, r]
            inputs = (np.int64(rows.ctypes.data), len(rows), planes.strides[1], vectors, np.int64(gains.ctypes.data))
            mix_rows(count, (*inputs, _address(out, f, first, 0), out.strides[2]))


@_compiled
def _invert(matrices: np.ndarray, log_determinants: np.ndarray) -> None:
    """In place, by Gauss-Jordan elimination. At this size, LAPACK spends most of its time on being called."""
    size = matrices.shape[1]
    for index in range(len(matrices)):
        matrix = matrices[index]
        for k in range(size):
            pivot, matrix[k, k] = matrix[k, k].real, 1
            log_determinants[index] += np.log(abs(pivot))
            for j in range(size):
                matrix[k, j] *= 1 / pivot
            for i in range(size):
                if i != k:
                    factor, matrix[i, k] = matrix[i, k], 0
                    for j in range(size):
                        matrix[i, j] -= factor * matrix[k, j]


@_compiled
def _quadratic_forms(
    planes: np.ndarray, f: int, matrices: np.ndarray, pairs: np.ndarray, gains: np.ndarray, out: np.ndarray
) -> None:
    for first in range(0, len(matrices), GROUP):
        count, p = min(GROUP, len(matrices) - first), 0
        for i in range(planes.shape[2]):
            for j in range(i + 1):
                pairs[p, 0], pairs[p, 1] = _address(planes, f, i, 0), _address(planes, f, j, 0)
                for k in range(count):
                    gains[p * count + k] = matrices[first + k, i, j] * (1 if i == j else 2)
                p += 1
        inputs = (np.int64(pairs.ctypes.data), p, planes.strides[1], out.shape[1] // LANES, np.int64(gains.ctypes.data))
        mix_products(count, (*inputs, np.int64(out.ctypes.data) + first * out.strides[0], out.strides[0]))


@_compiled
def _normalise(forms: np.ndarray, rank: int, allowed: np.ndarray, posteriors: np.ndarray, weights: np.ndarray) -> None:
    """Fill in the posteriors. Powers of (least form / form) need no logarithm and cannot overflow."""
    classes, frames = posteriors.shape
    zero, one, tiny, huge = np.float32(0), np.float32(1), np.float32(TINY), np.float32(1 / TINY)
    negligible = np.float32(1e-12 ** (1 / rank))
    least, total = np.empty(frames, np.float32), np.empty(frames, np.float32)
    for t in range(frames):
        least[t], total[t] = huge, zero
    for k in range(classes):
        form, on = forms[k], allowed[k]
        for t in range(frames):
            value = max(form[t], tiny)
            least[t] = min(least[t], value if on[t] else huge)
    for k in range(classes):
        form, on, posterior, weight = forms[k], allowed[k], posteriors[k], weights[k]
        for t in range(frames):
            inverse = one / max(form[t], tiny)
            ratio = least[t] * inverse
            ratio, value = ratio if on[t] & (ratio > negligible) else zero, one
            for bit in range(5, -1, -1):
                value *= value * (ratio if rank >> bit & 1 else one)
            posterior[t], weight[t] = value, value * inverse
            total[t] += value
    for t in range(frames):
        total[t] = one / total[t] if least[t] > tiny else zero
    for k in range(classes):
        posterior, weight = posteriors[k], weights[k]
        for t in range(frames):
            posterior[t] *= total[t]
            weight[t] *= total[t]


@_compiled
def _posteriors(
    planes: np.ndarray,
    precisions: np.ndarray,
    rank: np.ndarray,
    allowed: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
    out: np.ndarray,
) -> None:
    pairs, gains, forms = scratch
    for f in range(len(planes)):
        _quadratic_forms(planes, f, precisions[f], pairs, gains, forms)
        _normalise(forms, rank[f], allowed, out[0, f], out[1, f])


@dataclass(frozen=True)
class CpuFrames:
    planes: np.ndarray  # (F, 2, D, MAX_SHIFT + frames and padding)
    frames: int
    xp: ClassVar[Any] = np

    @classmethod
    def _blank(cls, bins: int, channels: int, frames: int) -> CpuFrames:
        # An odd number of cache lines keeps the rows out of each other's cache sets.
        planes = aligned_empty(bins, 2, channels, MAX_SHIFT + (-(-frames // 16) | 1) * 16)
        planes[..., :MAX_SHIFT] = planes[..., MAX_SHIFT + frames :] = 0
        return cls(planes, frames)

    @classmethod
    def join(cls, spectra: Sequence[np.ndarray]) -> CpuFrames:
        bins, channels, _ = spectra[0].shape
        joined, start = cls._blank(bins, channels, sum(part.shape[2] for part in spectra)), MAX_SHIFT
        for part in spectra:
            _split(np.ascontiguousarray(part, np.complex64), joined.planes, start)
            start += part.shape[2]
        return joined

    @property
    def _values(self) -> np.ndarray:
        return self.planes[..., MAX_SHIFT : MAX_SHIFT + self.frames]

    def asarray(self, values: np.ndarray) -> np.ndarray:
        return values

    def to_numpy(self, values: np.ndarray) -> np.ndarray:
        return values

    def store(self, out: np.ndarray) -> None:
        _interleave(self.planes, MAX_SHIFT + self.frames - out.shape[-1], out)

    def cut(self, start: int, stop: int, step: int = 1) -> CpuFrames:
        piece = self._blank(len(self.planes), self.planes.shape[2], len(range(start, stop, step)))
        piece._values[:] = self._values[..., start:stop:step]
        return piece

    def gather(self, times: np.ndarray) -> np.ndarray:
        parts = self.planes[np.arange(len(times))[:, None], :, :, MAX_SHIFT + times].astype(np.float64)
        return parts[:, :, 0] + 1j * parts[:, :, 1]

    def power(self) -> np.ndarray:
        out = np.zeros((len(self.planes), self.frames), np.float32)
        _power(self.planes, out)
        return out

    def _correlate(
        self, weights: np.ndarray, shifts: Sequence[int], terms: tuple[tuple[int, int, int], ...], columns: int
    ) -> np.ndarray:
        bins, _, channels, _ = self.planes.shape
        out = np.zeros((bins, len(shifts), channels, columns, channels), np.complex128)
        weights = np.ascontiguousarray(weights, np.float32)
        scratch = aligned_empty(len(shifts), TILE), np.empty(len(terms), np.int64), np.empty(GROUP, np.complex64)
        _correlate(self.planes, weights, np.array(shifts), *_plan(terms), scratch, out)
        return out

    def covariances(self, weights: np.ndarray) -> np.ndarray:
        classes = weights.shape[1]
        return self._correlate(weights, [0] * classes, tuple((0, k, 0) for k in range(classes)), 1)[:, :, :, 0]

    def stacked_covariance(self, weights: np.ndarray, shifts: Sequence[int]) -> np.ndarray:
        terms = tuple((shifts[b] - shifts[a], a, b) for b in range(len(shifts)) for a in range(b + 1))
        size = len(shifts) * self.planes.shape[2]
        return self._correlate(weights[:, None], shifts, terms, len(shifts)).reshape(-1, size, size)

    def filter(self, matrix: np.ndarray, shifts: Sequence[int] = (0,)) -> CpuFrames:
        bins, channels, inputs = matrix.shape
        out = self._blank(bins, channels, self.frames)
        scratch = np.empty(inputs, np.int64), np.empty(inputs * GROUP, np.complex64)
        _filter(self.planes, np.ascontiguousarray(matrix, np.complex64), np.array(shifts), *scratch, out.planes)
        return out

    def invert(self, matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inverses, log_determinants = matrices.copy(), np.zeros(matrices.shape[:2])
        _invert(inverses.reshape(-1, *matrices.shape[2:]), log_determinants.reshape(-1))
        return inverses, log_determinants

    def posteriors(
        self, precisions: np.ndarray, rank: np.ndarray, allowed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        bins, classes, channels, _ = precisions.shape
        out = np.empty((2, bins, classes, self.frames), np.float32)
        forms = aligned_empty(classes, self.planes.shape[3] - MAX_SHIFT)
        scratch = np.empty((channels**2, 2), np.int64), np.empty(channels**2 * GROUP, np.complex64), forms
        _posteriors(self.planes, np.ascontiguousarray(precisions), rank, np.ascontiguousarray(allowed), scratch, out)
        return out[0], out[1]
