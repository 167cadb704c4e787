"""A speaker's mean and deviation over speech alone.

Over all frames they follow the share of pauses and the noise in them, as much as the voice and the channel.
"""

import numpy as np

_QUIET, _LOUD = 10, 95  # percentiles of the level
_SPEECH_FROM = 0.4  # of the way between those


def speech_moments(frames: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Moments [2, dimension] of the frames whose `level`, on any logarithmic scale, is nearer to the loud ones'."""
    quiet, loud = np.percentile(level, [_QUIET, _LOUD])
    speech = frames[level >= min(quiet + _SPEECH_FROM * (loud - quiet), level.max())]
    return np.array([speech.mean(0, dtype=float), speech.std(0, dtype=float)], np.float32)
