"""Aligning very long transcripts, 64 reference words to a machine word (Myers, 1999), in little memory."""

from collections.abc import Sequence

import numpy as np
from numba import njit

_BITS, _BLOCKS = 64, 32
_STRIPE = _BITS * _BLOCKS  # reference words in one compiled call, during which Ctrl-C has to wait


@njit(cache=True, nogil=True)
def _sweep(said: np.ndarray, guessed: np.ndarray, steps: np.ndarray, matches: np.ndarray, rises: np.ndarray) -> None:
    """Take `steps`, the differences along a row of the table of distances, down by the words `said`.

    `rises` [blocks, guessed, 2] gets a bit for each cell that is one more than the cell on its left, and above it.
    """
    one = np.uint64(1)
    for block in range((len(said) + _BITS - 1) // _BITS):
        words = said[block * _BITS : (block + 1) * _BITS]
        for bit in range(len(words)):
            matches[words[bit]] |= one << np.uint64(bit)
        pv, mv, last = ~np.uint64(0), np.uint64(0), np.uint64(len(words) - 1)
        for j in range(len(guessed)):
            eq, plus, minus = matches[guessed[j]], np.uint64(steps[j] > 0), np.uint64(steps[j] < 0)
            xv, eq = eq | mv, eq | minus
            xh = (((eq & pv) + pv) ^ pv) | eq
            ph, mh = mv | ~(xh | pv), pv & xh
            steps[j] = np.int8((ph >> last) & one) - np.int8((mh >> last) & one)
            rises[block, j, 0] = ph
            ph, mh = (ph << one) | plus, (mh << one) | minus
            pv, mv = mh | ~(xv | ph), ph & xv
            rises[block, j, 1] = pv
        for word in words:
            matches[word] = 0


def align_long(reference: Sequence[str], hypothesis: Sequence[str]) -> list[tuple[str, str]]:
    """The alignment that Kaldi's `compute-wer` counts: from the end, a tie goes to an insertion, then a deletion."""
    numbers: dict[str, int] = {}
    said, guessed = (
        np.array([numbers.setdefault(w, len(numbers)) for w in words]) for words in (reference, hypothesis)
    )
    matches, rises = np.zeros(len(numbers), np.uint64), np.empty((_BLOCKS, len(guessed), 2), np.uint64)
    # Only the row above each stripe is kept. The way back computes the stripe again.
    steps, rows = np.ones(len(guessed), np.int8), {}
    for top in range(0, len(said), _STRIPE):
        rows[top] = steps.copy()
        _sweep(said[top : top + _STRIPE], guessed, steps, matches, rises)
    i, j, pairs = len(said), len(guessed), []
    for top, steps in reversed(rows.items()):
        _sweep(said[top:i], guessed[:j], steps, matches, rises)
        while i > top:
            block, bit = divmod(i - 1 - top, _BITS)
            inserted, deleted = (mask >> bit & 1 for mask in rises[block, j - 1].tolist()) if j else (0, 1)
            deleted = deleted and not inserted
            pairs.append(("" if inserted else reference[i - 1], "" if deleted else hypothesis[j - 1]))
            i, j = i - (not inserted), j - (not deleted)
    return [("", word) for word in hypothesis[:j]] + pairs[::-1]
