"""Log-likelihoods of pdfs for a block of frames at a time, shared by alignment and decoding.

Frames are the last axis of the working memory, so that one vector holds the same term of 16 frames.
"""

from collections.abc import Iterator
from itertools import pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from farfield.gmm.mixtures import GAUSSIANS_AT_ONCE, Packed
from farfield.gmm.tree import SILENCE_PDFS
from farfield.jobs.processor import HAS_AVX512
from farfield.vectors import WIDTH, aligned_zeros, exp, load, log, maximum, splat, store

BLOCK = 2 * WIDTH  # frames
_PIECE = 4 * BLOCK  # frames whose scores stay in the second-level cache until they are searched
_FRAMES_AT_ONCE = BLOCK if HAS_AVX512 else WIDTH  # whose sums fit the registers
_PDFS_AT_ONCE = 16  # their Gaussians' scores stay in the first-level cache


class Observations(NamedTuple):
    """Frames as the speech pdfs and the silence pdfs see them, which differs under CMLLR."""

    speech: np.ndarray  # [frames, dimension], float32
    silence: np.ndarray
    silence_bonus: float  # the silence transform's log-determinant less the speech transform's
    given: np.ndarray = np.empty((0, 0), np.float32)  # [frames, pdfs]: a network's scores, in place of the mixtures'

    def along(self, pdfs: np.ndarray) -> np.ndarray:
        """Each frame as its aligned pdf sees it."""
        if self.silence is self.speech:
            return self.speech
        frames, silent = self.speech.copy(), pdfs < SILENCE_PDFS
        frames[silent] = self.silence[silent]
        return frames


def observe(frames: np.ndarray) -> Observations:
    return Observations(frames, frames, 0.0)


def scored(scores: np.ndarray) -> Observations:
    """Frames of which only the scores [frames, pdfs] are known."""
    nothing = np.empty((len(scores), 0), np.float32)
    return Observations(nothing, nothing, 0.0, np.ascontiguousarray(scores, np.float32))


class BlockMemory(NamedTuple):
    """Working memory for one block of frames. All arrays are flat."""

    speech: np.ndarray  # [2 * dimension, BLOCK]
    silence: np.ndarray
    gaussians: np.ndarray  # [gaussians, BLOCK]
    scores: np.ndarray  # [pdfs, BLOCK]


def new_block(model: Packed, dimension: int) -> BlockMemory:
    gaussians = min(len(model.constant), _PDFS_AT_ONCE * int(np.diff(model.first).max()) + GAUSSIANS_AT_ONCE)
    return BlockMemory(
        aligned_zeros(2 * dimension * BLOCK),
        aligned_zeros(2 * dimension * BLOCK),
        aligned_zeros(gaussians * BLOCK),
        aligned_zeros(len(model.log_stay) * BLOCK),
    )


@njit(cache=True)
def _transpose_moments(frames: np.ndarray, start: int, end: int, moments: np.ndarray) -> None:
    dimension = frames.shape[1]
    for t in range(min(BLOCK, end - start)):
        for d in range(dimension):
            moments[np.uint64(d * BLOCK + t)] = frames[np.uint64(start + t), np.uint64(d)]
    for index in range(0, dimension * BLOCK, WIDTH):
        store(moments, dimension * BLOCK + index, load(moments, index) * load(moments, index))


@njit(cache=True)
def load_block(observations: Observations, start: int, end: int, block: BlockMemory) -> None:
    """Take the frames from `start`, as far as the block or `end` allows."""
    _transpose_moments(observations.speech, start, end, block.speech)
    _transpose_moments(observations.silence, start, end, block.silence)


@njit(cache=True)
def _score_gaussians(model: Packed, begin: int, end: int, moments: np.ndarray, out: np.ndarray) -> None:
    """A matrix product in registers: four Gaussians by two groups of lanes, or by one."""
    linear, constant = model.linear, model.constant
    for g in range(begin, end, GAUSSIANS_AT_ONCE):
        for t in range(0, BLOCK, _FRAMES_AT_ONCE):
            a0 = a1 = splat(constant[g])
            b0 = b1 = splat(constant[g + 1])
            c0 = c1 = splat(constant[g + 2])
            d0 = d1 = splat(constant[g + 3])
            for k in range(len(moments) // BLOCK):
                x0, x1 = load(moments, k * BLOCK + t), load(moments, k * BLOCK + WIDTH)
                a, b = splat(linear[g, k]), splat(linear[g + 1, k])
                c, d = splat(linear[g + 2, k]), splat(linear[g + 3, k])
                a0, a1, b0, b1 = a0 + a * x0, a1 + a * x1, b0 + b * x0, b1 + b * x1
                c0, c1, d0, d1 = c0 + c * x0, c1 + c * x1, d0 + d * x0, d1 + d * x1
            for row, (first, second) in enumerate(((a0, a1), (b0, b1), (c0, c1), (d0, d1)), g - begin):
                store(out, row * BLOCK + t, first)
                if _FRAMES_AT_ONCE == BLOCK:  # else the second sums are unused, and are compiled away
                    store(out, row * BLOCK + WIDTH, second)


@njit(cache=True)
def _log_sum(scores: np.ndarray, begin: int, end: int) -> Any:
    peak = load(scores, begin)
    for index in range(begin + BLOCK, end, BLOCK):
        peak = maximum(peak, load(scores, index))
    mass = splat(0.0)
    for index in range(begin, end, BLOCK):
        mass = mass + exp(load(scores, index) - peak)
    return peak + log(mass)


@njit(cache=True)
def score_pdfs(model: Packed, begin: int, end: int, silence_bonus: float, block: BlockMemory) -> None:
    """Fill `block.scores` for pdfs `begin:end`."""
    while begin < end:
        silent = begin < SILENCE_PDFS
        stop = min(end, SILENCE_PDFS if silent else begin + _PDFS_AT_ONCE)
        base = model.first[begin]
        _score_gaussians(model, base, model.first[stop], block.silence if silent else block.speech, block.gaussians)
        bonus = splat(silence_bonus if silent else 0.0)
        for pdf in range(begin, stop):
            low, high = (model.first[pdf] - base) * BLOCK, (model.first[pdf + 1] - base) * BLOCK
            for lane in range(0, BLOCK, WIDTH):
                store(block.scores, pdf * BLOCK + lane, _log_sum(block.gaussians, low + lane, high) + bonus)
        begin = stop


@njit(cache=True, nogil=True)
def _score_frames(model: Packed, observations: Observations, begin: int, end: int, block: BlockMemory) -> np.ndarray:
    pdfs = len(model.log_stay)
    scores = np.empty((end - begin, pdfs), np.float32)
    for start in range(begin, end, BLOCK):
        load_block(observations, start, end, block)
        score_pdfs(model, 0, pdfs, observations.silence_bonus, block)
        for low in range(0, pdfs, _PDFS_AT_ONCE * 8):
            for t in range(min(BLOCK, end - start)):
                row = scores[start - begin + t]
                for pdf in range(low, min(low + _PDFS_AT_ONCE * 8, pdfs)):
                    row[np.uint64(pdf)] = block.scores[np.uint64(pdf * BLOCK + t)]
    return scores


def segment_scores(model: Packed, observations: Observations, offsets: np.ndarray) -> Iterator[Iterator[np.ndarray]]:
    """For each segment that `offsets` bound, its log-likelihoods [frames, pdfs], a few frames at a time."""
    block, given = new_block(model, observations.speech.shape[1]), observations.given

    def pieces(begin: int, end: int) -> Iterator[np.ndarray]:
        for low in range(begin, end, _PIECE):
            high = min(low + _PIECE, end)
            yield given[low:high] if len(given) else _score_frames(model, observations, low, high, block)

    return starmap(pieces, pairwise(offsets.tolist()))
