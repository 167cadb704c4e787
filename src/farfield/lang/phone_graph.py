"""The lexicon composed with the language model, as flat arrays, and the meaning of its labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# A label is POSITIONS * phone + its position in the word.
POSITIONS = 4
BEGIN, INSIDE, END, SINGLE = range(POSITIONS)
EPSILON = -1

SILENCE = 0
SPOKEN_NOISE = 1  # stands for a word with no pronunciation
SPECIAL_PHONES = ("SIL", "SPN")


class PhoneGraph(NamedTuple):
    """A transducer from phone labels to words with no epsilon cycle. Costs are negative natural logarithms."""

    first: NDArray[np.int32]  # [states + 1]; state s has the arcs first[s]:first[s + 1]
    label: NDArray[np.int32]  # [arcs]
    word: NDArray[np.int32]  # [arcs]; 0 for none
    cost: NDArray[np.float32]  # [arcs]
    target: NDArray[np.int32]  # [arcs]
    final: NDArray[np.float32]  # [states]; inf where a state is not final
    start: int


def mark_positions(pronunciation: Sequence[int]) -> list[int]:
    """The labels of one word's phones. `mark_positions([SILENCE])` is the silence between words."""
    if len(pronunciation) == 1:
        return [POSITIONS * pronunciation[0] + SINGLE]
    positions = [BEGIN, *[INSIDE] * (len(pronunciation) - 2), END]
    return [POSITIONS * phone + position for phone, position in zip(pronunciation, positions, strict=True)]
