"""Choosing the LM weight and the insertion penalty by their errors on dev."""

import logging
from collections.abc import Callable, Iterable, Sequence

import kaldialign
import numpy as np

from farfield.corpus.manifests import Segment
from farfield.decode.search import Weights
from farfield.decode.settings import DecodeSettings
from farfield.errors import InputError

logger = logging.getLogger(__name__)

_WEIGHT_FACTOR, _PENALTY_STEP, _MOST_STEPS = 1.35, 1.5, 3


def _lowest_point(errors_at: Callable[[Sequence[int]], list[int]]) -> float:
    """Walk downhill from 0 in whole steps, then take the bottom of the parabola through the best step's neighbours.

    Errors on a small dev part are rough at fine steps; wide steps and a parabola need few decodes and ignore that.
    """
    best = 0
    while True:
        below, here, above = errors_at([best - 1, best, best + 1])
        if here <= min(below, above):
            curvature = below - 2 * here + above
            return best + (below - above) / (2 * curvature) if curvature else best
        best += -1 if below < above else 1
        if abs(best) == _MOST_STEPS:
            return best


def spread_sample(segments: Sequence[Segment], words: int) -> set[str]:
    """The ids of segments with about so many words, drawn from all speakers alike."""
    order = np.random.default_rng(0).permutation(len(segments))
    before = np.cumsum([0, *(len(segments[index].words) for index in order)])[:-1]
    return {segments[index].id for index in order[before < words]}


def count_word_errors(references: Iterable[list[str]], hypotheses: Iterable[list[str]]) -> int:
    pairs = zip(references, hypotheses, strict=True)
    return sum(kaldialign.edit_distance(said, words)["total"] for said, words in pairs if said)


def tune(
    count_errors: Callable[[list[Weights]], Sequence[int]] | None, settings: DecodeSettings, usual_weight: float
) -> Weights:
    """First the weight, from `usual_weight`, then the penalty. What `settings` fix is kept.

    `count_errors` decodes dev with several weights at once, so that they share the acoustic scores; None if no dev.
    """
    known: dict[Weights, int] = {}

    def errors(trials: list[Weights]) -> list[int]:
        if not count_errors:
            raise InputError("give dev data to tune on, or both the LM weight and the insertion penalty")
        if new := [trial for trial in trials if trial not in known]:
            for trial, count in zip(new, count_errors(new), strict=True):
                known[trial] = count
                logger.info("LM weight %.3g, insertion penalty %.1f: %d errors on dev", *trial, count)
        return [known[trial] for trial in trials]

    def weight_at(step: float) -> float:
        return settings.lm_weight or float(np.round(usual_weight * _WEIGHT_FACTOR**step, 1 + (usual_weight < 5)))

    best, penalty = 0.0, settings.insertion_penalty
    if not settings.lm_weight:
        best = _lowest_point(lambda steps: errors([Weights(weight_at(step), penalty or 0.0) for step in steps]))
    if penalty is None:
        tried = weight_at(round(best))  # its decode without a penalty is known already
        lowest = _lowest_point(lambda steps: errors([Weights(tried, _PENALTY_STEP * step) for step in steps]))
        penalty = round(_PENALTY_STEP * lowest, 1)
    return Weights(weight_at(best), float(penalty))
