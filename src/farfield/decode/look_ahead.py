"""How well the next few frames suit each pdf, so that the search can drop a path before its own scores condemn it.

A backward Viterbi pass runs through a small model that knows which states of which phones may follow a pdf in the
graph, and nothing of words. Its result only ranks paths for pruning, and is no part of any path's final cost.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from numba import njit

from farfield.gmm.state_graph import StateGraph
from farfield.gmm.tree import STATES
from farfield.lang.phone_graph import POSITIONS

_FRAMES = 12  # of the next piece that a piece's last frame looks at
_DISCOUNT = np.float32(0.9)  # for each frame further on, since the small model allows more than the graph does


class LookAhead(NamedTuple):
    """Pdf p is for the phone state `states[p]`, which those in `next_states[first[p]:first[p + 1]]` may follow."""

    states: np.ndarray
    first: np.ndarray
    next_states: np.ndarray


def look_ahead_of(graph: StateGraph, pdfs: int) -> LookAhead:
    emits = graph.pdf >= 0
    states = np.zeros(pdfs, np.uint32)
    states[graph.pdf[emits]] = graph.label[emits] // (STATES * POSITIONS) * STATES + graph.label[emits] % STATES
    # A row for each pdf and then one for each junction.
    rows = np.where(emits, graph.pdf, pdfs + np.cumsum(~emits) - 1)
    sources, targets = np.repeat(rows, np.diff(graph.first)), rows[graph.arcs["target"]]
    direct = targets < pdfs
    follows = np.zeros((pdfs + np.count_nonzero(~emits), states.max() + 1), bool)
    follows[sources[direct], states[targets[direct]]] = True
    for level in range(graph.pdf.min(), 0):  # a junction leads only to lower ones
        into = graph.arcs["pdf"] == level
        np.logical_or.at(follows, sources[into], follows[targets[into]])
    first = np.r_[0, np.cumsum(follows[:pdfs].sum(axis=1))]
    return LookAhead(states, first.astype(np.uint32), np.nonzero(follows[:pdfs])[1].astype(np.uint32))


@njit(cache=True, nogil=True, fastmath={"nnan", "nsz"})
def _prospects(model: LookAhead, scores: np.ndarray, transitions: np.ndarray) -> np.ndarray:
    """For each frame and pdf, the best score of the frames after it, less that of the best pdf."""
    states, first, next_states = model
    prospects = np.zeros_like(scores)
    entering, staying = np.empty(states.max() + 1, np.float32), np.empty(len(states), np.float32)
    for t in range(len(scores) - 1, 0, -1):
        entering[:], best = -1e30, np.float32(-1e30)
        for pdf in range(len(states)):
            onward = scores[t, pdf] + prospects[t, pdf]
            staying[pdf] = onward + transitions[pdf, 0]
            entering[states[pdf]] = max(entering[states[pdf]], onward + transitions[pdf, 1])
        for pdf in range(len(states)):
            own = staying[pdf]
            for index in range(first[pdf], first[pdf + 1]):
                own = max(own, entering[next_states[np.uint64(index)]])
            staying[pdf], best = own, max(best, own)
        for pdf in range(len(states)):
            prospects[t - 1, pdf] = _DISCOUNT * (staying[pdf] - best)
    return prospects


def with_prospects(
    model: LookAhead | None, pieces: Iterable[np.ndarray], transitions: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each piece of a segment's scores, and the prospects [1 + frames, pdfs] after the frame before it and its own."""
    before = np.zeros((1, len(transitions)), np.float32)
    for scores, following in pairwise(chain(pieces, [before[:0]])):
        if model is None:
            own = np.zeros_like(scores)
        else:
            own = _prospects(model, np.vstack([scores, following[:_FRAMES]]), transitions)[: len(scores)]
        yield scores, np.vstack([before, own])
        before = own[-1:]
