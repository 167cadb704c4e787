"""Estimating, mixing and pruning n-gram models."""

from collections.abc import Sequence

import numpy as np

from farfield.lang.ngram import ABSENT, START, Floats, Ids, Level, NgramModel

FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)


def _discounts(counts: Ids) -> Floats:
    """Chen and Goodman's discounts for counts of 0, 1, 2 and 3 or more."""
    n = np.bincount(np.minimum(counts, 5), minlength=6)[1:5]
    k = np.arange(1, 4)
    if n.all():
        estimate = k - (k + 1) * n[0] / (n[0] + 2 * n[1]) * n[1:] / n[:-1]
        if (estimate > 0).all():
            return np.array([0.0, *estimate])
    # Small or repetitive texts lack the spread of counts that the estimate needs.
    return np.array([0.0, *FALLBACK_DISCOUNTS])


def kneser_ney(text: Ids, size: int, order: int) -> NgramModel:
    """Interpolated, modified Kneser-Ney smoothing of a stream from `join_sentences`, over `size` word ids."""
    keys, counts = [np.arange(size)], [np.bincount(text, minlength=size)]
    suffixes = [np.zeros(size, np.int64)]
    ending_here = text
    for n in range(1, order):
        places = 1 + np.flatnonzero((ending_here[:-1] != ABSENT) & (text[1:] != START))
        unique, index, count = np.unique(
            size * ending_here[places - 1] + text[places], return_inverse=True, return_counts=True
        )
        suffix = np.empty(len(unique), np.int64)
        suffix[index] = ending_here[places]
        # A shorter n-gram counts the different words before it, unless it opens a sentence.
        predecessors = np.bincount(suffix, minlength=len(keys[n - 1]))
        counts[n - 1] = np.where(predecessors > 0, predecessors, counts[n - 1])
        keys.append(unique)
        counts.append(count)
        suffixes.append(suffix)
        ending_here = np.full(len(text), ABSENT)
        ending_here[places] = index
    counts[0][START] = 0

    levels: list[Level] = []
    below = np.array([1.0 / (size - 1)])
    for key, count, suffix in zip(keys, counts, suffixes, strict=True):
        history = key // size
        discount = _discounts(count)[np.minimum(count, 3)]
        total = np.bincount(history, count, len(below))
        backoff = np.divide(np.bincount(history, discount, len(below)), total, out=np.ones(len(below)), where=total > 0)
        below = (count - discount) / total[history] + backoff[history] * below[suffix]
        if levels:
            levels[-1].backoff = backoff
        levels.append(Level(key, below, np.ones(len(key))))
    levels[0].probability[START] = 0.0
    return NgramModel(levels)


def tune_weights(probabilities: Floats) -> Floats:
    """The mixture weights that make held-out words likeliest, by EM. `probabilities` is [models, words]."""
    weights = np.full(len(probabilities), 1.0 / len(probabilities))
    for _ in range(500):
        shares = weights[:, None] * probabilities
        previous, weights = weights, (shares / shares.sum(axis=0)).mean(axis=1)
        if np.abs(weights - previous).max() < 1e-6:
            break
    return weights


def interpolate(models: Sequence[NgramModel], weights: Floats) -> NgramModel:
    """One back-off model that lists every n-gram of `models`, each with its probability under their mixture."""
    mixed = NgramModel([])
    for n in range(models[0].order):
        grams = np.concatenate([model.grams(n) for model in models])
        keys = mixed.size * mixed.find(grams[:, :-1]) + grams[:, -1] if n else grams[:, 0]
        keys, first = np.unique(keys, return_index=True)
        probability = np.zeros(len(keys))
        for model, weight in zip(models, weights, strict=True):
            probability += weight * model.score(grams[first])
        mixed.levels.append(Level(keys, probability, np.ones(len(keys))))
    mixed.normalise()
    return mixed


def prune(model: NgramModel, threshold: float) -> NgramModel:
    """Drop each n-gram whose loss alone raises the model's own perplexity by less than `threshold` (Stolcke, 1998)."""
    keep = [np.ones(len(level.keys), bool) for level in model.levels]
    for n in range(model.order - 1, 0, -1):
        history, listed = model.levels[n].keys // model.size, np.maximum(model.levels[n].probability, 1e-99)
        shorter = np.maximum(model.score(model.grams(n)[:, 1:]), 1e-99)
        here, below = (mass[history] for mass in model.unlisted_mass(n))
        new_backoff = (here + listed) / (below + shorter)
        gain = listed * np.log(new_backoff * shorter / listed) + here * np.log(new_backoff * below / here)
        keep[n] = np.expm1(-model.joint(n - 1)[history] * gain) >= threshold
        if n + 1 < model.order:
            keep[n][model.levels[n + 1].keys[keep[n + 1]] // model.size] = True

    levels = []
    renumbered = np.zeros(1, np.int64)
    for level, kept in zip(model.levels, keep, strict=True):
        history, word = np.divmod(level.keys[kept], model.size)
        levels.append(Level(model.size * renumbered[history] + word, level.probability[kept], np.ones(len(word))))
        renumbered = np.cumsum(kept) - 1
    pruned = NgramModel(levels)
    pruned.normalise()
    return pruned
