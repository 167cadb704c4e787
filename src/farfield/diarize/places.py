"""The places from which speech comes in a block of frames, and how much of each frame each of them fills.

Places are proposed by clustering short stretches, and refined by a cACGMM whose priors vary in time and are shared by
all bins (Ito et al. 2016). Nothing depends on the array's geometry.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.optimize import nnls
from scipy.spatial.distance import squareform

from farfield.diarize.stretches import runs
from farfield.frontend.kernels.cacgmm import class_precisions
from farfield.frontend.kernels.cpu_frames import CpuFrames
from farfield.frontend.kernels.frames import TINY, inverse_power, whiten

BINS = slice(16, 384, 3)  # 250 to 6,000 Hz
_CELL = 8  # frames
_SEED, _SAME = 0.55, 0.75  # the likeness of one place's cells, and of its classes
_MIXED = 0.8  # a seed that others add up to so nearly is their overlap
_MOST, _MOST_HIDDEN, _MOST_AT_ONCE = 14, 4, 3  # places
_LEAST_ALONE = 60  # frames of one talker, in a block that can be seeded
_LEADING = 0.5
_HEARS_TWO, _ABSENT = 0.4, 0.06  # the network's probability, and a place's share
_OVER_PAUSES = 1.4  # in power


class Position(NamedTuple):
    """Covariances (F, D, D) of the channels, by which pieces of different blocks can be compared."""

    own: np.ndarray
    field: np.ndarray  # of the whole block


def signatures(covariances: np.ndarray) -> np.ndarray:
    """What sets whitened covariances (..., F, D, D) apart from a diffuse field's, as real vectors (..., F, D D)."""
    size = covariances.shape[-1]
    flat = (covariances.real + covariances.imag).reshape(*covariances.shape[:-2], -1).astype(np.float32)
    flat[..., :: size + 1] -= flat[..., :: size + 1].mean(-1, keepdims=True)
    return flat


def likeness(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The mean cosine of signatures (N, F, V) and (M, F, V) over the bins that both fill, since a vowel and a hiss from
    one mouth fill different ones."""
    shared = np.linalg.norm(one, axis=-1) @ np.linalg.norm(other, axis=-1).T
    return one.reshape(len(one), -1) @ other.reshape(len(other), -1).T / (shared + TINY)


def position_likeness(positions: Sequence[Position]) -> np.ndarray:
    """Of each pair."""
    values, vectors = np.linalg.eigh(sum(position.field for position in positions))
    whitener = (vectors / np.sqrt(values.clip(1e-7 * values[:, -1:] + TINY))[:, None]).conj().mT
    marks = np.array([signatures(whitener @ position.own @ whitener.conj().mT) for position in positions])
    return likeness(marks, marks)


def _clusters(points: np.ndarray, method: str, limit: float, criterion: str) -> np.ndarray:
    from scipy.cluster.hierarchy import fcluster, linkage  # slow to import, and one channel does not need it

    return fcluster(linkage(points, method), limit, criterion)


def _groups(alike: np.ndarray, least: float) -> np.ndarray:
    """(groups, items): which belong together, by average linkage."""
    if len(alike) < 2:
        return np.eye(len(alike), dtype=bool)
    labels = _clusters(squareform(1 - alike, checks=False).clip(0), "average", 1 - least, "distance")
    return labels == np.unique(labels)[:, None]


class Field:
    """Some bins of a block, whitened."""

    def __init__(self, spectrum: np.ndarray) -> None:
        y = CpuFrames.join([spectrum])
        power = y.power()
        self.z, self.colour, _, self.live = whiten(y, inverse_power(np, power))
        self._covariance = (self.colour @ self.colour.conj().mT)[::2]
        self.unit = inverse_power(np, self.z.power())
        sounding = power[:, power.any(0)] if power.any() else power
        floor = np.quantile(sounding, 0.15, axis=1)[:, None] + TINY
        self.loud = (1 - 3 * floor / (power + TINY)).clip(0).astype(np.float32)
        # The network bridges pauses, in which a fan would pass for a talker.
        self.audible = (power / floor).mean(0) > _OVER_PAUSES * np.quantile((sounding / floor).mean(0), 0.05)

    def cells(self, weights: np.ndarray, size: int) -> np.ndarray:
        """The signature of every `size` frames."""
        bins, frames = weights.shape
        z = np.zeros((bins, self.live.shape[1], -(-frames // size) * size), np.complex64)
        self.z.store(z[..., :frames])
        z[..., :frames] *= np.sqrt(weights * self.loud * self.unit)[:, None]
        z = z.reshape(*z.shape[:2], -1, size).transpose(2, 0, 1, 3)
        return signatures(z @ z.conj().mT)

    def signatures(self, masks: np.ndarray) -> np.ndarray:
        return signatures(self.z.covariances(masks * (self.loud * self.unit)[:, None]).swapaxes(0, 1))

    def position(self, mask: np.ndarray, start: int) -> Position:
        """Of the sound that `mask` (F, T) picks from frame `start` on."""
        stop, colour = start + mask.shape[1], self.colour[::2]
        weights = mask * self.loud[:, start:stop] * self.unit[:, start:stop]
        whitened = self.z.cut(start, stop).covariances(weights[:, None])[::2, 0]
        return Position((colour @ whitened @ colour.conj().mT).astype(np.complex64), self._covariance)

    def fit(self, shares: np.ndarray, iterations: int, masks: np.ndarray) -> np.ndarray:
        """Each class's part of each bin and frame (F, K, T), by EM from `masks` or else from `shares` (K, T)."""
        weights = masks * self.unit[:, None]
        rank, allowed = self.live.sum(-1).clip(min=1), np.ones(shares.shape, bool)
        for _ in range(iterations):
            masks, weights = self.z.posteriors(class_precisions(self.z, weights, self.live), rank, allowed)
            prior = uniform_filter1d(shares, 3) + np.float32(0.005)
            masks *= prior
            scale = 1 / (masks.sum(1, keepdims=True) + np.float32(TINY))
            masks *= scale
            weights *= prior
            weights *= scale
            shares = masks.mean(0)
        return masks


def _seeds(field: Field, speech: np.ndarray) -> np.ndarray:
    """(places, T): the frames that each place is first learned from."""
    spoken = np.add.reduceat(speech, np.arange(0, len(speech), _CELL)) > _CELL / 2
    if not spoken.any():
        return np.zeros((0, len(speech)))
    cells = field.cells(np.broadcast_to(speech, field.unit.shape), _CELL)
    cells = uniform_filter1d(cells, 3, axis=0, mode="constant")[spoken]
    groups = _groups(likeness(cells, cells), _SEED)
    kept: list[np.ndarray] = []
    basis: list[np.ndarray] = []
    for group in sorted(groups, key=lambda group: -group.sum()):
        own = cells[group].sum(0)
        own = (own / (np.linalg.norm(own, axis=-1, keepdims=True) + TINY) ** 0.5).ravel()
        own /= np.linalg.norm(own) + TINY
        if len(kept) < _MOST and (
            not kept or (group.sum() > 1 and 1 - nnls(np.array(basis).T, own)[1] ** 2 < _MIXED**2)
        ):
            kept.append(group)
            basis.append(own)
    seeds = np.zeros((len(kept), len(spoken)), np.float32)
    seeds[:, spoken] = kept
    return seeds.repeat(_CELL, 1)[:, : len(speech)] * speech


def _joined(field: Field, masks: np.ndarray) -> np.ndarray:
    """With one class for those of one place. The last class is noise."""
    found = field.signatures(masks[:, :-1])
    groups = _groups(likeness(found, found), _SAME).astype(np.float32)
    return np.concatenate([groups @ masks[:, :-1], masks[:, -1:]], 1)


def _tidied(field: Field, masks: np.ndarray) -> np.ndarray:
    """A class that is seldom the strongest where it is strong is the shadow of others."""
    masks = _joined(field, masks)
    shares = masks[:, :-1].mean(0)
    strong = shares**2 * (shares > 0.15)
    leads = (strong * (shares == shares.max(0))).sum(1) >= _LEADING * strong.sum(1)
    masks = masks[:, np.r_[leads, True]]
    return field.fit(masks.mean(0), 2, masks)


def _with_hidden_talkers(field: Field, masks: np.ndarray, overlap: np.ndarray) -> np.ndarray:
    """Whoever only speaks over others has no seed. Where the network hears two and one place sounds, one is added."""
    shares = np.sort(uniform_filter1d(masks[:, :-1].mean(0), 2 * _CELL + 1), axis=0)
    second = shares[-2] if len(shares) > 1 else 0
    hidden = [run for run in runs((overlap > _HEARS_TWO) & (second < _ABSENT), _CELL) if run[1] - run[0] >= _CELL]
    if not hidden:
        return masks
    hidden = sorted(hidden, key=lambda run: run[0] - run[1])[:_MOST_HIDDEN]
    added = np.zeros((len(masks), len(hidden), masks.shape[2]), np.float32)
    for row, (start, end) in enumerate(hidden):
        added[:, row, start:end] = 0.5
    # The others learn from the remaining frames first, so that the new class is left with what they do not explain.
    starting = np.concatenate([added, masks * np.where(added.any((0, 1)), np.float32(0.02), 1)], 1)
    masks = field.fit(np.vstack([added.mean(0), masks.mean(0)]), 3, starting)
    masks = _joined(field, masks)
    return field.fit(masks.mean(0), 1, masks)


def _all_at_once(field: Field, speech: np.ndarray) -> np.ndarray:
    """Where hardly anyone is heard alone, classes start from single frames, in which one talker tends to prevail."""
    frames = field.cells(np.broadcast_to(speech, field.unit.shape), 1)
    frames = frames.reshape(len(frames), -1)
    frames /= np.linalg.norm(frames, axis=1, keepdims=True) + TINY
    spoken = speech > 0.5
    labels = _clusters(frames[spoken], "ward", _MOST_AT_ONCE, "maxclust")
    seeds = np.zeros((labels.max(), len(speech)), np.float32)
    seeds[labels - 1, np.flatnonzero(spoken)] = 0.8
    shares = np.vstack([seeds, 0.2 + 0.8 * (1 - speech)]).astype(np.float32)
    return _joined(field, field.fit(shares, 40, shares))


def find_places(field: Field, speech: np.ndarray, overlap: np.ndarray) -> np.ndarray:
    """Masks (F, places, T). What they leave is noise and reverberation."""
    speech = speech * field.audible
    if (speech - overlap).clip(0).sum() < _LEAST_ALONE < overlap.sum():
        return _all_at_once(field, speech)[:, :-1]
    if not len(seeds := _seeds(field, speech)):
        return np.zeros((len(field.unit), 0, len(speech)), np.float32)
    shares = np.vstack([0.8 * seeds, 0.2 + 0.8 * (1 - speech)]).astype(np.float32)
    masks = _tidied(field, _tidied(field, field.fit(shares, 3, shares)))
    return _with_hidden_talkers(field, masks, overlap)[:, :-1]
