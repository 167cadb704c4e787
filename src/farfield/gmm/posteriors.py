"""The E step: which Gaussians explain each aligned frame, and the sums that follow from that."""

from typing import NamedTuple

import numpy as np
from numba import njit

from farfield.gmm.mixtures import Mixtures, Packed, Statistics, moment_width
from farfield.vectors import WIDTH, aligned_zeros, load, splat, store, total

PRUNE = 7.0  # a Gaussian this many nats behind the best of its state gets no share of the frame


class Posteriors(NamedTuple):
    """A sparse [frames, gaussians] matrix by rows. Frames that are not aligned have empty rows."""

    first: np.ndarray
    gaussian: np.ndarray
    weight: np.ndarray


def certain(classes: np.ndarray) -> Posteriors:
    """Each frame wholly in its class; a negative class leaves it out."""
    used = classes >= 0
    first = np.concatenate([[0], np.cumsum(used)])
    return Posteriors(first, classes[used].astype(np.int32), np.ones(first[-1], np.float32))


@njit(cache=True, inline="always")
def _fill_moments(frames: np.ndarray, t: int, moments: np.ndarray) -> None:
    dimension = frames.shape[1]
    whole = dimension >= WIDTH
    for d in range(0 if whole else dimension):
        moments[d], moments[dimension + d] = frames[t, d], frames[t, d] * frames[t, d]
    for d in range(0, dimension if whole else 0, WIDTH):
        start = min(d, dimension - WIDTH)  # the last lanes overlap the ones before, so as not to pass the frame's end
        value = load(frames, t * dimension + start)
        store(moments, start, value)
        store(moments, dimension + start, value * value)


@njit(cache=True, nogil=True)
def _posteriors(model: Packed, frames: np.ndarray, pdfs: np.ndarray) -> tuple[Posteriors, float]:
    linear, constant, bounds = model.linear, model.constant, model.first
    width = linear.shape[1]
    capacity = 0
    for pdf in pdfs:
        capacity += bounds[pdf + 1] - bounds[pdf] if pdf >= 0 else 0
    first = np.zeros(len(pdfs) + 1, np.int64)
    gaussian, weight = np.empty(capacity, np.int32), np.empty(capacity, np.float32)
    moments = aligned_zeros(width)
    size, log_likelihood = 0, 0.0
    for t, pdf in enumerate(pdfs):
        if pdf >= 0:
            _fill_moments(frames, t, moments)
            begin, base, count = size, bounds[pdf], bounds[pdf + 1] - bounds[pdf]
            peak = np.float32(-np.inf)
            for m in range(count):
                products = splat(0.0)
                for k in range(0, width, WIDTH):
                    products = products + load(linear, (base + m) * width + k) * load(moments, k)
                weight[begin + m] = constant[base + m] + total(products)
                peak = max(peak, weight[begin + m])
            for m in range(count):
                gaussian[size], weight[size] = base + m, weight[begin + m] - peak
                size += weight[size] > -PRUNE
            mass = np.float32(0)
            for index in range(begin, size):
                weight[index] = np.exp(weight[index])
                mass += weight[index]
            for index in range(begin, size):
                weight[index] /= mass
            log_likelihood += peak + np.log(mass)
        first[t + 1] = size
    return Posteriors(first, gaussian[:size], weight[:size]), log_likelihood


def posteriors(mixtures: Mixtures, frames: np.ndarray, pdfs: np.ndarray) -> tuple[Posteriors, float]:
    """Posteriors within each frame's pdf (-1: skip the frame), and the summed log-likelihood."""
    return _posteriors(mixtures.packed, frames, pdfs)


@njit(cache=True, nogil=True)
def _add_frames(shares: Posteriors, frames: np.ndarray, count: np.ndarray, sums: np.ndarray) -> None:
    first, gaussian, weight = shares
    width = sums.shape[1]
    moments = aligned_zeros(width)
    for t in range(len(frames)):
        _fill_moments(frames, t, moments)
        for index in range(first[t], first[t + 1]):
            count[gaussian[index]] += weight[index]
            row, share = gaussian[index] * width, splat(weight[index])
            for k in range(0, width, WIDTH):
                store(sums, row + k, load(sums, row + k) + share * load(moments, k))


class Accumulator:
    """Sums in single precision, so one is good for about a million frames; `Statistics` add in double."""

    def __init__(self, classes: int, dimension: int) -> None:
        width = moment_width(dimension)
        self._dimension = dimension
        self._count = np.zeros(classes)
        self._sums = aligned_zeros(classes * width).reshape(classes, width)

    def add(self, shares: Posteriors, frames: np.ndarray) -> Accumulator:
        _add_frames(shares, frames, self._count, self._sums)
        return self

    def statistics(self) -> Statistics:
        total, squares, _ = np.split(self._sums, [self._dimension, 2 * self._dimension], axis=1)
        return Statistics(self._count, total.astype(np.float64), squares.astype(np.float64))


@njit(cache=True, nogil=True)
def _mix_rows(shares: Posteriors, rows: np.ndarray) -> np.ndarray:
    first, gaussian, weight = shares
    width = rows.shape[1]
    mixed = np.empty((len(first) - 1, width), np.float32)
    for t in range(len(mixed)):
        for k in range(0, width, WIDTH):
            value = splat(0.0)
            for index in range(first[t], first[t + 1]):
                value = value + splat(weight[index]) * load(rows, gaussian[index] * width + k)
            store(mixed, t * width + k, value)
    return mixed


def expected_parameters(mixtures: Mixtures, shares: Posteriors) -> tuple[np.ndarray, np.ndarray]:
    """For each frame, the posterior averages of `mean / variance` and of `1 / variance`: two [frames, dimension]."""
    mixed, dimension = _mix_rows(shares, mixtures.packed.linear), mixtures.dimension
    return mixed[:, :dimension], -2 * mixed[:, dimension : 2 * dimension]
