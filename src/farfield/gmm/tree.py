"""Which pdf each state of each cross-word triphone has, and how alignments name the states.

A tree is kept as its table of answers: `tree[left phone, marked phone, right phone, state]` is a pdf. A marked
phone is `POSITIONS * phone + position in the word`. An alignment gives each frame the label
`STATES * marked phone + state`, or -1, and so serves any tree.
"""

import numpy as np

from farfield.lang.phone_graph import POSITIONS, SILENCE, SPOKEN_NOISE

STATES = 3
SILENCE_PDFS = STATES  # silence is phone 0, and is never split
NON_SPEECH_PDFS = STATES * (SPOKEN_NOISE + 1)


def monophone_tree(phones: int) -> np.ndarray:
    pdfs = STATES * (np.arange(phones * POSITIONS) // POSITIONS)[:, None, None] + np.arange(STATES)
    return np.ascontiguousarray(np.broadcast_to(pdfs, (phones, phones * POSITIONS, phones, STATES)), np.int32)


def phone_starts(labels: np.ndarray) -> np.ndarray:
    """Which frames begin a phone, or a stretch that is not aligned."""
    starts = np.ones(len(labels), bool)
    starts[1:] = (labels[1:] != labels[:-1]) & ((labels[1:] % STATES == 0) | (labels[1:] < 0))
    return starts


def contexts(labels: np.ndarray, offsets: np.ndarray, phones: int) -> np.ndarray:
    """Each frame's flat index into a tree, or -1. `offsets` bound the segments, around which is silence."""
    starts = phone_starts(labels)
    occurrence = np.cumsum(starts) - 1
    marked = np.maximum(labels[starts], 0).astype(np.int64) // STATES
    left, right = np.roll(marked // POSITIONS, 1), np.roll(marked // POSITIONS, -1)
    left[occurrence[offsets[:-1]]] = SILENCE
    right[occurrence[offsets[1:] - 1]] = SILENCE
    triphone = (left * phones * POSITIONS + marked) * phones + right
    return np.where(labels >= 0, triphone[occurrence] * STATES + labels % STATES, -1)


def look_up(table: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """`table` at flat indices, with -1 kept as -1."""
    return np.where(indices >= 0, table.reshape(-1)[indices], -1).astype(np.int32)


def roots(tree: np.ndarray) -> np.ndarray:
    """`STATES * phone + state` for each pdf. It never falls from one pdf to the next."""
    of_pdf = np.empty(tree.max() + 1, np.int64)
    of_pdf[tree] = STATES * (np.arange(tree.shape[1]) // POSITIONS)[:, None, None] + np.arange(STATES)
    return of_pdf
