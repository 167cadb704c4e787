"""Viterbi beam search through a state graph.

A path costs its graph weights, a penalty for each word, and its acoustic and transition costs over the LM weight.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from farfield.gmm.likelihood import BLOCK, Observations, load_block, new_block, score_pdfs
from farfield.gmm.mixtures import Packed
from farfield.gmm.state_graph import END, JUNCTION, StateGraph

# `trace` leads back through the words so far; `word` is one just passed, which gets a trace if the token survives.
_TOKEN = np.dtype([("node", np.int32), ("cost", np.float32), ("trace", np.int32), ("word", np.int32)])
_BINS = 64
_BEAM_SLACK = 0.5  # lets a beam that `max_active` narrowed widen again


class Weights(NamedTuple):
    lm_weight: float
    insertion_penalty: float


@njit(cache=True)
def _select(tokens: np.ndarray, count: int, beam: float, max_active: int, order: np.ndarray) -> tuple[int, float]:
    """List in `order` the tokens within the beam, narrowed to about `max_active`, with the best one first."""
    best = 0
    for index in range(count):
        best = index if tokens[index].cost < tokens[best].cost else best
    least = tokens[best].cost
    if count > max_active:
        histogram, scale = np.zeros(_BINS + 1, np.int64), np.float32(_BINS / beam)
        for index in range(count):
            histogram[np.uint32(min((tokens[index].cost - least) * scale, np.float32(_BINS)))] += 1
        bins, kept = 1, histogram[0]
        while bins < _BINS and kept < max_active:
            bins, kept = bins + 1, kept + histogram[bins]
        beam *= bins / _BINS
    order[0], size, cutoff = best, 1, np.float32(least + beam)
    for index in range(count):
        order[np.uint64(size)] = index
        size += (tokens[index].cost < cutoff) & (index != best)
    return size, beam


@njit(cache=True, inline="always")
def _relax(
    tokens: np.ndarray, low: int, count: int, slot: np.ndarray, node: int, cost: float, trace: int, word: int
) -> int:
    """Put a token on `node` unless `tokens[low:count]` has a better one there. Returns the new count.

    A slot is trusted only if its token names the node, so slots are never cleared.
    """
    place = np.int64(slot[np.uint32(node)])
    if not (low <= place < count and tokens[np.uint64(place)].node == node):
        place = slot[np.uint32(node)] = count
        count += 1
    elif cost >= tokens[np.uint64(place)].cost:
        return count
    token = tokens[np.uint64(place)]
    token.node, token.cost, token.trace, token.word = node, cost, trace, word
    return count


@njit(cache=True)
def _advance(
    graph: StateGraph,
    tokens: np.ndarray,
    count: int,
    order: np.ndarray,
    size: int,
    beam: float,
    next_beam: float,
    costs: np.ndarray,
    penalty: float,
    slot: np.ndarray,
    traces: np.ndarray,
    trace_count: int,
    successors: np.ndarray,
) -> tuple[int, int, int]:
    """Pass `tokens[order[:size]]` over one frame into `successors`. `costs[pdf]` is for staying, then for entering.

    Junctions on the way are appended to `tokens`, and expanded in the order that their pdfs give.
    Returns the counts of tokens, successors and traces.
    """
    first, arcs, node_pdf = graph.first, graph.arcs, graph.pdf
    emitting, successor_count = count, 0
    cutoff, next_cutoff = np.float32(tokens[order[0]].cost + beam), np.float32(np.inf)
    width, word_cost = np.float32(next_beam), np.float32(penalty)
    level = deepest = 0
    while True:
        for position in range(size):
            token = tokens[np.uint32(order[np.uint64(position)])]
            node, cost, trace = np.uint32(token.node), token.cost, token.trace
            if token.word:
                traces[trace_count, 0], traces[trace_count, 1] = token.word, trace
                trace, trace_count = np.int32(trace_count), trace_count + 1
                token.trace, token.word = trace, 0
            pdf = node_pdf[node]
            total = cost + costs[np.uint32(pdf), 0] if pdf >= 0 else np.float32(np.inf)
            if total < next_cutoff:
                next_cutoff = min(next_cutoff, total + width)
                successor_count = _relax(successors, 0, successor_count, slot, token.node, total, trace, 0)
            for index in range(first[node], first[node + np.uint32(1)]):
                arc = arcs[np.uint64(index)]
                total = cost + arc.cost + (word_cost if arc.word else np.float32(0))
                if arc.pdf >= 0:
                    total += costs[np.uint32(arc.pdf), 1]
                    if total < next_cutoff:
                        next_cutoff = min(next_cutoff, total + width)
                        successor_count = _relax(
                            successors, 0, successor_count, slot, arc.target, total, trace, arc.word
                        )
                elif total < cutoff:
                    count = _relax(tokens, emitting, count, slot, arc.target, total, trace, arc.word)
                    deepest = min(deepest, arc.pdf)
        if level == deepest:
            return count, successor_count, trace_count
        level, size = level + JUNCTION, 0
        for index in range(emitting, count):
            order[size] = index
            size += node_pdf[np.uint32(tokens[index].node)] == level


@njit(cache=True, nogil=True)
def search(
    graph: StateGraph,
    model: Packed,
    observations: Observations,
    offsets: np.ndarray,
    weights: Weights,
    beam: float,
    max_active: int,
) -> list[list[int]]:
    """The best words of each segment that `offsets` bound; the best unfinished path's where none ends."""
    nodes, pdfs = len(graph.pdf), len(model.log_stay)
    # Sized for the worst case, but only the pages in use take memory.
    tokens, successors = np.empty(nodes + 1, _TOKEN), np.empty(nodes + 1, _TOKEN)
    order, slot = np.empty(nodes + 2, np.int32), np.empty(nodes, np.int32)
    traces = np.empty((4 * nodes, 2), np.int32)
    block, costs = new_block(model, observations.speech.shape[1]), np.zeros((pdfs, 2), np.float32)
    scale = np.float32(-1 / weights.lm_weight)
    results = []
    for segment in range(len(offsets) - 1):
        begin, end = offsets[segment], offsets[segment + 1]
        count, trace_count, best = _relax(tokens, 0, 0, slot, graph.starts[0], 0.0, -1, 0), 0, 0
        for t in range(end - begin + 1):
            last = t == end - begin  # one more step, through junctions only, reaches the end
            if t % BLOCK == 0 and not last:
                load_block(observations, begin + t, end, block)
                score_pdfs(model, 0, pdfs, observations.silence_bonus, block)
            if trace_count + nodes > len(traces):
                traces = np.concatenate((traces, traces))
            size, narrowed = _select(tokens, count, beam, max_active, order)
            best = order[0]
            least = tokens[best].cost  # taken off each frame, so that costs stay small enough for float32
            for pdf in range(pdfs):
                score = -np.float32(np.inf) if last else block.scores[np.uint64(pdf * BLOCK + t % BLOCK)]
                costs[pdf, 0] = scale * (score + model.log_stay[pdf]) - least
                costs[pdf, 1] = scale * (score + model.log_leave[pdf]) - least
            reach, next_beam = np.inf if last or t == 0 else narrowed, min(beam, narrowed + _BEAM_SLACK)
            count, successor_count, trace_count = _advance(
                graph, tokens, count, order, size, reach, next_beam, costs, weights.insertion_penalty,
                slot, traces, trace_count, successors,
            )  # fmt: skip
            if successor_count == 0:
                break
            tokens, successors, count = successors, tokens, successor_count
        for index in range(count):
            best = index if tokens[index].node == END else best
        words, trace = [np.int64(0)][:0], tokens[best].trace
        while trace >= 0:
            words.append(np.int64(traces[trace, 0]))
            trace = traces[trace, 1]
        results.append(words[::-1])
    return results
