"""Reading words off CTC output with no language model."""

import numpy as np

from farfield.decode.hypotheses import Word
from farfield.lang.subwords import Units


def timed_word(text: str, first_frame: int, last_frame: int, frame_shift: int, start: int, end: int) -> Word:
    """A word in the samples from `start` to `end`. A model may pad its input, so its last frames can lie past `end`."""
    begin = max(start, min(start + first_frame * frame_shift, end - 1))
    return Word(text, begin, min(start + (last_frame + 1) * frame_shift, end))


def greedy_words(log_probs: np.ndarray, units: Units, frame_shift: int, start: int, end: int) -> list[Word]:
    """The words spelt by each frame's best unit. `log_probs` is [frames, units], for the samples `start` to `end`."""
    best = log_probs.argmax(1)
    edges = np.flatnonzero(np.diff(best, prepend=-1, append=-1)).tolist()  # of the runs of one unit
    return [
        timed_word(text, edges[first], edges[last + 1] - 1, frame_shift, start, end)
        for text, first, last in units.join(best[edges[:-1]].tolist())
    ]
