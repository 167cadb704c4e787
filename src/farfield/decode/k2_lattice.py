"""What is read from a lattice: its best sentences, its fewest errors, and Kaldi's text for it."""

import heapq
from typing import NamedTuple

import numpy as np
from numba import njit

from farfield.decode.search import Weights


class Lattice(NamedTuple):
    """Arcs in order of source, each to a higher state. State 0 starts, and the highest ends. Costs are unweighted."""

    source: np.ndarray
    target: np.ndarray
    unit: np.ndarray  # one a frame; -1 on the arcs into the last state
    word: np.ndarray  # 0 for none
    lm: np.ndarray
    acoustic: np.ndarray


class Sentence(NamedTuple):
    words: list[int]
    lm: float
    acoustic: float

    def cost(self, weights: Weights) -> float:
        return self.lm + self.acoustic / weights.lm_weight + weights.insertion_penalty * len(self.words)


@njit(cache=True, nogil=True)
def _best_paths(lattice: Lattice, cost: np.ndarray, first: np.ndarray, count: int) -> tuple[list, list]:
    """A* with exact costs to the end. A state is left once for each of its `count` best word histories.

    Returns the paths' (history, LM cost, acoustic cost), and each history's (last word, history before it).
    """
    end, targets, words = len(first) - 2, lattice.target.astype(np.int64), lattice.word.astype(np.int64)
    to_end, visits = np.full(end + 1, np.inf), np.zeros(end + 1, np.int64)
    to_end[end] = 0.0
    for arc in range(len(cost) - 1, -1, -1):
        to_end[lattice.source[arc]] = min(to_end[lattice.source[arc]], cost[arc] + to_end[lattice.target[arc]])
    histories, numbers, seen = [(0, 0)], {-1: 0}, {-1: 0}
    queue, found = [(to_end[0], 0, 0, 0.0, 0.0)], [(0, 0.0, 0.0)][:0]
    while queue and len(found) < count:
        total, state, history, lm, acoustic = heapq.heappop(queue)
        if visits[state] == count or (history << 32 | state) in seen:
            continue
        seen[history << 32 | state] = 0
        visits[state] += 1
        if state == end:
            found.append((history, lm, acoustic))
        for arc in range(first[state], first[state + 1]):
            target, word, longer = targets[arc], words[arc], history
            if to_end[target] == np.inf:
                continue
            if word:
                longer = numbers.setdefault(history << 32 | word, len(histories))
                if longer == len(histories):
                    histories.append((word, history))
            onward = total - to_end[state] + cost[arc] + to_end[target]
            heapq.heappush(queue, (onward, target, longer, lm + lattice.lm[arc], acoustic + lattice.acoustic[arc]))
    return found, histories


def _first_arcs(lattice: Lattice) -> np.ndarray:
    return np.searchsorted(lattice.source, np.arange(lattice.target.max(initial=0) + 2))


def best_sentences(lattice: Lattice, weights: Weights, count: int) -> list[Sentence]:
    """Exactly the `count` best different word sequences, best first, each with the costs of its best path."""
    cost = lattice.lm + lattice.acoustic / weights.lm_weight + weights.insertion_penalty * (lattice.word != 0)
    found, histories = _best_paths(lattice, cost, _first_arcs(lattice), count)
    sentences = []
    for history, lm, acoustic in found:
        words = []
        while history:
            word, history = histories[history]
            words.append(word)
        sentences.append(Sentence(words[::-1], lm, acoustic))
    return sentences


@njit(cache=True, nogil=True)
def _fewest_errors(lattice: Lattice, first: np.ndarray, reference: np.ndarray) -> int:
    errors = np.full((len(first) - 1, len(reference) + 1), 1 << 30, np.int32)  # by state, and words of the reference
    errors[0, 0] = 0
    for state in range(len(errors)):
        here = errors[state]
        for said in range(len(reference)):
            here[said + 1] = min(here[said + 1], here[said] + 1)
        for arc in range(first[state], first[state + 1]):
            there, word = errors[lattice.target[arc]], lattice.word[arc]
            for said in range(len(here)):
                there[said] = min(there[said], here[said] + (word != 0))
                if word and said:
                    there[said] = min(there[said], here[said - 1] + (word != reference[said - 1]))
    return errors[-1, -1]


def oracle_errors(lattice: Lattice, reference: list[int]) -> int:
    """The word errors of the path that is nearest to `reference`."""
    return _fewest_errors(lattice, _first_arcs(lattice), np.array(reference, np.int64))


def kaldi_text(name: str, lattice: Lattice) -> str:
    """An entry of a Kaldi text archive of lattices. Input labels are units plus one."""
    arcs = zip(*(column.tolist() for column in lattice), strict=True)
    lines = (f"{a}\t{b}\t{unit + 1}\t{word}\t{lm:.4f},{acoustic:.4f}\n" for a, b, unit, word, lm, acoustic in arcs)
    return f"{name} \n{''.join(lines)}{lattice.target.max(initial=0)}\n\n"
