"""Back-off n-gram models as sorted arrays, so that every query answers for many n-grams at once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int64]
Floats = NDArray[np.float64]

# Every vocabulary begins with these three.
MARKERS = ("<s>", "</s>", "<unk>")
START, STOP, UNKNOWN = range(3)
ABSENT = -1


@dataclass
class Level:
    """The n-grams of one length, in order of key.

    A key is `size * history + word`, where `history` is the index in the level below of all words but the last.
    The first level lists every word, so there a word's index is its id.
    """

    keys: Ids
    probability: Floats
    backoff: Floats  # the weight of the shorter history, where this n-gram is the history


def locate(keys: Ids, wanted: Ids) -> Ids:
    """The index of each of `wanted` in the sorted `keys`, or ABSENT."""
    if not len(keys):
        return np.full(len(wanted), ABSENT)
    index = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[index] == wanted, index, ABSENT)


@dataclass
class NgramModel:
    """`levels[n]` holds the n-grams with a history of n words. Every history is itself listed."""

    levels: list[Level]

    @property
    def size(self) -> int:
        return len(self.levels[0].keys)

    @property
    def order(self) -> int:
        return len(self.levels)

    def grams(self, n: int) -> Ids:
        """The words of each n-gram of `levels[n]`: [n-grams, n + 1]."""
        history, word = np.divmod(self.levels[n].keys, self.size)
        return np.column_stack([self.grams(n - 1)[history], word]) if n else word[:, None]

    def find(self, grams: Ids) -> Ids:
        """The index of each row of `grams` in its level, or ABSENT. A row may be padded with ABSENT on the left."""
        index = grams[:, 0]
        for n in range(1, grams.shape[1]):
            index = locate(self.levels[n].keys, self.size * index + np.maximum(grams[:, n], 0))
        return index

    def advance(self, histories: Ids, words: Ids) -> tuple[Floats, Ids]:
        """Each word's probability, and the histories that follow it.

        Column n of `histories` is the index in `levels[n]` of the last n + 1 words, or ABSENT.
        """
        probability = self.levels[0].probability[words]
        following = np.full((len(words), histories.shape[1] + 1), ABSENT)
        following[:, 0] = words
        for n, history in enumerate(histories.T, start=1):
            rows = np.flatnonzero(history != ABSENT)
            probability[rows] *= self.levels[n - 1].backoff[history[rows]]
            following[rows, n] = index = locate(self.levels[n].keys, self.size * history[rows] + words[rows])
            probability[rows[index != ABSENT]] = self.levels[n].probability[index[index != ABSENT]]
        return probability, following[:, :-1]

    def score(self, grams: Ids) -> Floats:
        """The probability of each row's last word after the words before it."""
        histories = np.empty((len(grams), grams.shape[1] - 1), np.int64)
        for n in range(histories.shape[1]):
            histories[:, n] = self.find(grams[:, -n - 2 : -1])
        return self.advance(histories, grams[:, -1])[0]

    def joint(self, n: int) -> Floats:
        """How likely each n-gram of `levels[n]` is at any one place in a text."""
        level = self.levels[n]
        if n:
            return self.joint(n - 1)[level.keys // self.size] * level.probability
        # A sentence starts as often as one stops.
        return level.probability[np.where(level.keys == START, STOP, level.keys)]

    def unlisted_mass(self, n: int) -> tuple[Floats, Floats]:
        """For each history of `levels[n]`, the probability of the words not listed: after it, and after its suffix."""
        level, count = self.levels[n], len(self.levels[n - 1].keys)
        history = level.keys // self.size
        here = 1.0 - np.bincount(history, level.probability, count)
        below = 1.0 - np.bincount(history, self.score(self.grams(n)[:, 1:]), count)
        return np.maximum(here, 1e-12), np.maximum(below, 1e-12)

    def normalise(self) -> None:
        """Set the back-off weights so that the probabilities after each history sum to one."""
        for n in range(1, self.order):
            here, below = self.unlisted_mass(n)
            self.levels[n - 1].backoff = here / below


def join_sentences(sentences: Iterable[Sequence[int]]) -> Ids:
    """One stream of ids, with each sentence between START and STOP."""
    return np.fromiter(chain.from_iterable((START, *sentence, STOP) for sentence in sentences), np.int64)


def predictions(text: Ids, order: int) -> Ids:
    """Each word and STOP of a stream, after its history within the sentence: [predictions, order]."""
    position = np.arange(len(text))
    sentence_start = np.maximum.accumulate(np.where(text == START, position, 0))
    window = position[:, None] + np.arange(1 - order, 1)
    return np.where(window >= sentence_start[:, None], text[np.maximum(window, 0)], ABSENT)[text != START]
