"""The emission and transition parameters of all tied HMM states (pdfs), and their re-estimation."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from farfield.vectors import WIDTH

GAUSSIANS_AT_ONCE = 4  # what the likelihood kernel reads in one step
_VARIANCE_FLOOR = 0.01  # of the variance of all frames
_VARIANCE_PRIOR_FRAMES = 10.0  # a Gaussian's variance leans on its state's by this much
_LEAST_FRAMES_TO_KEEP = 3.0
_LEAST_FRAMES_A_GAUSSIAN = 20.0
_OCCUPANCY_POWER = 0.25  # a state's share of the Gaussians grows as its frames to this power
_SPLIT_DEVIATIONS = 0.15


def moment_width(dimension: int) -> int:
    """The length of a frame's moments `[x, x * x]`, padded to whole lanes."""
    return -(-2 * dimension // WIDTH) * WIDTH


class Packed(NamedTuple):
    """What the kernels read. Gaussian g scores `constant[g] + linear[g] @ [x, x * x]`."""

    first: np.ndarray
    linear: np.ndarray
    constant: np.ndarray
    log_stay: np.ndarray
    log_leave: np.ndarray


@dataclass(frozen=True)
class Statistics:
    """Weighted sums of frames for each Gaussian, or for each class of frames."""

    count: np.ndarray  # [classes]
    total: np.ndarray  # [classes, dimension]
    squares: np.ndarray  # [classes, dimension]

    def __add__(self, other: Statistics) -> Statistics:
        return Statistics(self.count + other.count, self.total + other.total, self.squares + other.squares)

    def overall(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of all frames."""
        mean = self.total.sum(0) / self.count.sum()
        return mean, np.maximum(self.squares.sum(0) / self.count.sum() - mean**2, 1e-8)

    def variance_floor(self) -> np.ndarray:
        return _VARIANCE_FLOOR * self.overall()[1]


@dataclass(frozen=True)
class Mixtures:
    """Diagonal Gaussians; pdf p owns rows `first[p]:first[p + 1]`."""

    first: np.ndarray  # [pdfs + 1]
    weights: np.ndarray  # [gaussians]
    means: np.ndarray  # [gaussians, dimension]
    variances: np.ndarray  # [gaussians, dimension]
    stay: np.ndarray  # [pdfs], the probability of the self-loop

    @property
    def pdfs(self) -> int:
        return len(self.stay)

    @property
    def dimension(self) -> int:
        return int(self.means.shape[1])

    @cached_property
    def owner(self) -> np.ndarray:
        """The pdf of each Gaussian."""
        return np.repeat(np.arange(self.pdfs), np.diff(self.first))

    @cached_property
    def transitions(self) -> np.ndarray:
        """The log-probabilities of staying and of leaving: [pdfs, 2]."""
        return np.log(np.column_stack([self.stay, 1 - self.stay])).astype(np.float32)

    @cached_property
    def packed(self) -> Packed:
        count, dimension = self.means.shape
        linear = np.zeros((count + GAUSSIANS_AT_ONCE, moment_width(dimension)), np.float32)
        constant = np.zeros(len(linear), np.float32)
        scaled = self.means / self.variances
        linear[:count, :dimension] = scaled
        linear[:count, dimension : 2 * dimension] = -0.5 / self.variances
        spread = np.log((2 * np.pi * self.variances).astype(np.float32)).sum(1, dtype=np.float64)
        constant[:count] = np.log(self.weights) - 0.5 * (spread + np.einsum("gd,gd->g", scaled, self.means))
        return Packed(self.first.astype(np.int64), linear, constant, *self.transitions.T.copy())


def _first_of(owner: np.ndarray, pdfs: int) -> np.ndarray:
    return np.searchsorted(owner, np.arange(pdfs + 1))


def estimate(owner: np.ndarray, statistics: Statistics, visits: np.ndarray) -> Mixtures:
    """The M step. `owner` is each Gaussian's pdf, and `visits` counts the entries into each pdf.

    Gaussians without frames are dropped. A pdf without frames gets the distribution of all frames.
    """
    pdfs, count = len(visits), statistics.count
    first = _first_of(owner, pdfs)[:-1]
    overall_mean, overall_variance = statistics.overall()
    pdf_count = np.add.reduceat(count, first)
    means = statistics.total / np.maximum(count, 1e-10)[:, None]
    scatter = np.maximum(statistics.squares - statistics.total * means, 0)
    prior = _VARIANCE_PRIOR_FRAMES
    pdf_variances = (np.add.reduceat(scatter, first) + prior * overall_variance) / (pdf_count + prior)[:, None]
    variances = (scatter + prior * pdf_variances[owner]) / (count + prior)[:, None]
    means[count == 0] = overall_mean

    keep = count >= _LEAST_FRAMES_TO_KEEP
    keep[np.lexsort((-count, owner))[first]] = True
    owner, count = owner[keep], np.maximum(count[keep], 1e-10)
    return Mixtures(
        first=_first_of(owner, pdfs),
        weights=count / np.bincount(owner, count)[owner],
        means=means[keep],
        variances=np.maximum(variances[keep], _VARIANCE_FLOOR * overall_variance),
        stay=np.clip(1 - (visits + 1) / (pdf_count + 4), 0.05, 0.95),
    )


def mix_up(mixtures: Mixtures, occupancy: np.ndarray, target: int, rng: np.random.Generator) -> Mixtures:
    """Split the heaviest Gaussians, each at most once, toward `target` in all. `occupancy` is frames for each pdf."""
    share = occupancy**_OCCUPANCY_POWER
    wanted = np.minimum(np.round(target * share / share.sum()), occupancy // _LEAST_FRAMES_A_GAUSSIAN)
    owner = mixtures.owner
    rank = np.empty(len(owner), int)
    rank[np.lexsort((-mixtures.weights, owner))] = np.arange(len(owner)) - mixtures.first[owner]
    copies = 1 + (rank < (wanted - np.diff(mixtures.first))[owner])
    source = np.repeat(np.arange(len(owner)), copies)
    means, variances = mixtures.means[source], mixtures.variances[source]
    twins = np.flatnonzero(source[1:] == source[:-1])
    shift = _SPLIT_DEVIATIONS * np.sqrt(variances[twins]) * rng.standard_normal((len(twins), mixtures.dimension))
    means[twins] += shift
    means[twins + 1] -= shift
    first = _first_of(owner[source], mixtures.pdfs)
    return replace(mixtures, first=first, weights=(mixtures.weights / copies)[source], means=means, variances=variances)
