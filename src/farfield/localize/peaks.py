"""Sources as the peaks of a map over azimuths that are evenly spaced round a circle."""

import numpy as np


def wrap(degrees: np.ndarray | float) -> np.ndarray:
    """The same angles, from -180 up to 180. `abs(wrap(a - b))` is the angle between two azimuths."""
    return (np.asarray(degrees) + 180) % 360 - 180


def strongest_sources(maps: np.ndarray, count: int, separation: float = 0.0) -> np.ndarray:
    """The highest local maxima's indices, highest first, and -1 past the last: [..., azimuths] -> [..., count].

    A peak within `separation` degrees of a higher one that was chosen is passed over. A flat map has no peak.
    """
    size = maps.shape[-1]
    left = np.where((maps > np.roll(maps, 1, axis=-1)) & (maps >= np.roll(maps, -1, axis=-1)), maps, -np.inf)
    steps = np.arange(size)
    near = np.abs(wrap((steps[:, None] - steps) * 360 / size)) <= separation
    found = np.empty((*maps.shape[:-1], count), np.intp)
    for rank in range(count):
        best = left.argmax(axis=-1)
        found[..., rank] = np.where(left.max(axis=-1) > -np.inf, best, -1)
        left[near[best]] = -np.inf
    return found
