"""Word times for a decoded sentence. The graph emits words early or late, so they come from aligning it."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from farfield.decode.hypotheses import equal_spans
from farfield.lang.subwords import SPACE, Units


@njit(cache=True, nogil=True)
def _best_states(log_probs: np.ndarray, pauses: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each frame's state on the best path, or nothing if none fits. State 2i + 1 is label i; even ones are pauses."""
    frames, states = len(log_probs), 2 * len(labels) + 1
    best, moves = np.full(states, -np.inf), np.zeros((frames, states), np.int8)
    best[0] = 0.0
    for t in range(frames):
        for state in range(states - 1, -1, -1):
            index, move = state // 2, 0
            if state and best[state - 1] > best[state]:
                move = 1
            if state % 2 and index and labels[index] != labels[index - 1] and best[state - 2] > best[state - move]:
                move = 2
            best[state] = best[state - move] + (log_probs[t, labels[index]] if state % 2 else pauses[t])
            moves[t, state] = move
    state = states - 1 - (best[states - 2] > best[states - 1])
    path = np.empty(frames if best[state] > -np.inf else 0, np.int64)
    for t in range(len(path) - 1, -1, -1):
        path[t] = state
        state -= moves[t, state]
    return path


def word_frames(words: Sequence[str], log_probs: np.ndarray, units: Units) -> list[tuple[int, int]]:
    """The first and last frame of each word, all of which the units can spell. `log_probs` is [frames, units]."""
    if not words:
        return []
    # A bare SPACE belongs to no word, and may or may not be there: it is aligned as a pause.
    space = units.ids.get(SPACE, units.blank)
    spellings = [[unit for unit in units.spell(word) or () if unit != space] for word in words]
    pauses = log_probs[:, [units.blank, space, *units.ignored]].max(1)
    path = _best_states(log_probs, pauses, np.concatenate(spellings))
    if not len(path):  # the search was cut off in mid-word; the words then share the time equally
        return [(begin, max(begin, end - 1)) for begin, end in equal_spans(0, len(log_probs), len(words))]
    bounds = 2 * np.cumsum([0, *map(len, spellings)])
    first, after = np.searchsorted(path, bounds[:-1] + 1), np.searchsorted(path, bounds[1:])
    return list(zip(first.tolist(), (after - 1).tolist(), strict=True))
