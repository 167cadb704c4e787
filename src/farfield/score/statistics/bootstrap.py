"""Intervals and tests for word error rates, from a bootstrap over speakers or meetings.

A plain percentile bootstrap is far too sure of itself with a handful of speakers. So each draw is studentised by its
own jackknife standard error (a symmetric bootstrap-t), and the result is never tighter than Student's t. One
procedure gives both the interval and the p-value: a difference is significant when its interval leaves out zero.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, ndtri, stdtr, stdtrit

ALPHA = 0.05
POWER = 0.8
# Of the sample's standard error. A draw of two speakers who happen to agree would otherwise hide any gap.
_LEAST_ERROR = 1 / 3
_BLOCK = 500_000  # draws times columns held at once
_COUNTS = 2_000_000  # draws times units held at once
_MANY_UNITS = 1000


class Rate(NamedTuple):
    """Totals for each resampled unit: `errors` [units, columns] over the same `words` [units]."""

    errors: np.ndarray
    words: np.ndarray


@dataclass(frozen=True, slots=True)
class Estimate:
    """A rate in per cent. NaN is what cannot be known: any figure without words, an interval from one unit."""

    value: float
    low: float = np.nan
    high: float = np.nan
    p: float = np.nan  # two-sided, against zero
    detectable: float = np.nan  # the true value that the test would find four times in five

    @property
    def significant(self) -> bool:
        return self.low > 0 or self.high < 0


def wer_bounds(wer: Estimate) -> tuple[float, float]:
    return 0.0 if wer.low < 0 else wer.low, wer.high


def _resample(rates: Sequence[Rate], counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sum of the rates and its jackknife error, [draws, columns], where `counts` [draws, units] picks units.

    Leaving out a unit moves a rate by (errors - rate * words) / (other units' words). The square of that is expanded
    so that every sum over units is a matrix product.
    """
    totals = [counts @ rate.words for rate in rates]
    values = [counts @ rate.errors / total[:, None] for rate, total in zip(rates, totals, strict=True)]
    variance = np.zeros_like(values[0])
    for j, k in product(range(len(rates)), repeat=2):
        (errors_j, words_j), (errors_k, words_k) = rates[j], rates[k]
        others = (totals[j][:, None] - words_j) * (totals[k][:, None] - words_k)
        weight = np.divide(counts, others, out=np.zeros_like(others), where=counts > 0)
        variance += weight @ (errors_j * errors_k) - 2 * values[k] * (weight @ (errors_j * words_k[:, None]))
        variance += values[j] * values[k] * (weight @ (words_j * words_k))[:, None]
    units = counts.shape[1]
    # Units that agree exactly (no errors at all, say) still leave the doubt of one word.
    floor = 1 / min(rate.words.sum() for rate in rates)
    return np.sum(values, axis=0), np.sqrt(np.maximum(variance * (units - 1) / units, floor**2))


def _draws(rates: Sequence[Rate], draws: int, seed: int) -> Iterator[np.ndarray]:
    """How often each unit is picked, [draws, units], a few draws at a time."""
    rng, units = np.random.default_rng(seed), len(rates[0].words)
    for done in range(0, draws, step := max(1, _COUNTS // units)):
        size = min(step, draws - done)
        if units > _MANY_UNITS:  # the same distribution, several times sooner
            counts = np.stack([np.bincount(rng.integers(units, size=units), minlength=units) for _ in range(size)])
        else:
            counts = rng.multinomial(units, np.full(units, 1 / units), size=size)
        # A draw that holds a single unit has no standard error.
        yield counts[np.all([((counts > 0) & (rate.words > 0)).sum(axis=1) > 1 for rate in rates], axis=0)].astype(
            float
        )


def _detectable(critical: np.ndarray, freedom: float) -> np.ndarray:
    """How many measured standard errors a true value needs to pass `critical` with the wanted power.

    The measured error is itself uncertain (a noncentral t, approximated) and more often too small than too large.
    """
    true_errors = critical + ndtri(POWER) * np.sqrt(1 + critical**2 / (2 * freedom))
    return true_errors * np.sqrt(freedom / chdtri(freedom, 0.5))


def estimate(rates: Sequence[Rate], draws: int, seed: int) -> list[Estimate]:
    """For each column, the sum of the rates with its 95 % interval.

    One rate is a WER or, with errors subtracted between two systems, a paired difference. Two rates, the second with
    its errors negated, contrast two kinds of speech. A column's result does not depend on the other columns.
    """
    columns = rates[0].errors.shape[1]
    used = np.any([(rate.words > 0) | rate.errors.any(axis=1) for rate in rates], axis=0)
    rates = [Rate(rate.errors[used].astype(float), rate.words[used].astype(float)) for rate in rates]
    fewest = min(np.count_nonzero(rate.words) for rate in rates)
    if fewest == 0:
        return [Estimate(np.nan)] * columns
    if fewest == 1:
        values = np.sum([rate.errors.sum(axis=0) / rate.words.sum() for rate in rates], axis=0)
        return [Estimate(100 * value) for value in values.tolist()]

    units = int(used.sum())
    # Where a few units hold most of the words, there are in effect fewer of them (Kish's effective size).
    freedom = max(1.0, min(rate.words.sum() ** 2 / (rate.words**2).sum() for rate in rates) - 1)
    student = stdtrit(freedom, 1 - ALPHA / 2)
    estimates = []
    step = max(1, _BLOCK // draws)
    for start in range(0, columns, step):
        block = [Rate(rate.errors[:, start : start + step], rate.words) for rate in rates]
        (value,), (error,) = _resample(block, np.ones((1, units)))
        drawn_value, drawn_error = np.concatenate([_resample(block, one) for one in _draws(block, draws, seed)], axis=1)
        rank = int(np.ceil((1 - ALPHA) * len(drawn_value))) - 1
        drawn_t = np.abs(drawn_value - value) / np.maximum(drawn_error, _LEAST_ERROR * error)
        t = np.abs(value) / error
        p = np.maximum((drawn_t >= t).mean(axis=0), 2 * stdtr(freedom, -t))
        critical = np.maximum(np.partition(drawn_t, rank, axis=0)[rank], student)
        half, detectable = critical * error, _detectable(critical, freedom) * error
        table = np.stack([100 * value, 100 * (value - half), 100 * (value + half), p, 100 * detectable])
        estimates += [Estimate(*column) for column in table.T.tolist()]
    return estimates
