"""Choosing the LM weight and the insertion penalty by their errors on dev."""

import logging
from collections.abc import Callable
from functools import cache

import numpy as np

from farfield.decode.search import Weights
from farfield.decode.settings import DecodeSettings

logger = logging.getLogger(__name__)

_USUAL_WEIGHT, _USUAL_DIMENSION = 13.0, 39
_WEIGHT_FACTOR, _PENALTY_STEP, _MOST_STEPS = 1.35, 1.5, 3


def _lowest_point(errors_at: Callable[[int], int]) -> float:
    """Walk downhill from 0 in whole steps, then take the bottom of the parabola through the best step's neighbours.

    Errors on a small dev part are rough at fine steps; wide steps and a parabola need few decodes and ignore that.
    """
    best = 0
    while True:
        below, here, above = (errors_at(best + step) for step in (-1, 0, 1))
        if here <= min(below, above):
            curvature = below - 2 * here + above
            return best + (below - above) / (2 * curvature) if curvature else best
        best += -1 if below < above else 1
        if abs(best) == _MOST_STEPS:
            return best


def tune(count_errors: Callable[[Weights], int], settings: DecodeSettings, dimension: int) -> Weights:
    """First the weight, then the penalty. What `settings` fix is kept."""

    @cache
    def errors(lm_weight: float, penalty: float) -> int:
        count = count_errors(Weights(lm_weight, penalty))
        logger.info("LM weight %.1f, insertion penalty %.1f: %d errors on dev", lm_weight, penalty, count)
        return count

    def weight_at(step: float) -> float:
        # Likelihoods grow with the dimension, and the weight has to follow.
        usual = _USUAL_WEIGHT * dimension / _USUAL_DIMENSION
        return settings.lm_weight or float(np.round(usual * _WEIGHT_FACTOR**step, 1))

    penalty = settings.insertion_penalty
    best = 0.0 if settings.lm_weight else _lowest_point(lambda step: errors(weight_at(step), penalty or 0.0))
    if penalty is None:
        tried = weight_at(round(best))  # its decode without a penalty is known already
        penalty = round(_PENALTY_STEP * _lowest_point(lambda step: errors(tried, _PENALTY_STEP * step)), 1)
    return Weights(weight_at(best), float(penalty))
