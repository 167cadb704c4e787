"""Batches of items of like length, which waste little on padding."""

import numpy as np

_JITTER = 0.05  # of a length, so that an item has other neighbours in each epoch


def length_buckets(lengths: np.ndarray, budget: float, rng: np.random.Generator) -> list[np.ndarray]:
    """Every index once, in shuffled batches whose padded size is within `budget`. A longer item is a batch alone."""
    order = np.argsort(lengths * rng.uniform(1 - _JITTER, 1 + _JITTER, len(lengths)))
    starts, longest = [0], 0
    for position, length in enumerate(lengths[order].tolist()):
        longest = max(longest, length)
        if position > starts[-1] and longest * (position - starts[-1] + 1) > budget:
            starts.append(position)
            longest = length
    batches = np.split(order, starts[1:])
    return [batches[index] for index in rng.permutation(len(batches))]
