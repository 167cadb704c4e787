"""Viterbi beam search through a state graph, on the scores of any acoustic model.

A path costs its graph weights, a penalty for each word, and its acoustic and transition costs over the LM weight.
While it is in a pdf, its cost also holds that pdf's prospects (see `look_ahead`), which it gives back on leaving.
Whether a token lives is too random to predict, so the loops do not branch on it: they write every token and advance
their count only past those that live.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from farfield.decode.look_ahead import LookAhead, with_prospects
from farfield.decode.settings import DecodeSettings
from farfield.gmm.state_graph import END, JUNCTION, StateGraph

# `trace` leads back through the words so far; `word` is one just passed, which gets a trace if the token survives.
_TOKEN = np.dtype([("node", np.uint32), ("cost", np.float32), ("trace", np.int32), ("word", np.int32)])
_BINS = 64
_BEAM_SLACK = 0.5  # lets a beam that `max_active` narrowed widen again
_NEVER = np.float32(np.inf)
_RESET = np.array([-np.inf, np.inf], np.float32)


class Weights(NamedTuple):
    lm_weight: float
    insertion_penalty: float


@njit(cache=True, inline="always")
def _put(tokens: np.ndarray, index: Any, node: Any, cost: Any, trace: Any, word: Any) -> None:
    token = tokens[np.uint64(index)]
    token.node, token.cost, token.trace, token.word = node, cost, trace, word


@njit(cache=True)
def _narrow(tokens: np.ndarray, least: float, beam: float, max_active: int) -> float:
    """The widest beam, up to `beam`, that holds about `max_active` tokens."""
    if len(tokens) <= max_active:
        return beam
    histogram, scale = np.zeros(_BINS + 1, np.int64), np.float32(_BINS / beam)
    for index in range(0, len(tokens), 3):
        histogram[np.uint32(min(max(tokens[index].cost - least, np.float32(0)) * scale, np.float32(_BINS)))] += 3
    bins, kept = 1, histogram[0]
    while bins < _BINS and kept < max_active:
        bins, kept = bins + 1, kept + histogram[bins]
    return beam * bins / _BINS


@njit(cache=True)
def _merge(
    tokens: np.ndarray, cutoff: float, cheapest: np.ndarray, traces: np.ndarray, trace_count: int, merged: np.ndarray
) -> tuple[int, int]:
    """Keep each node's best token under `cutoff`. Returns the counts of `merged` and of `traces`.

    `cheapest` is infinite for every node before and after.
    """
    within = count = 0
    for index in range(len(tokens)):
        node, cost = tokens[index].node, tokens[index].cost
        _put(merged, within, node, cost, tokens[index].trace, tokens[index].word)
        within += cost < cutoff
    for index in range(within):
        node = merged[index].node
        cheapest[node] = min(cheapest[node], merged[index].cost)
    for index in range(within):
        node, cost, trace, word = merged[index].node, merged[index].cost, merged[index].trace, merged[index].word
        wins = cheapest[node] == cost
        # A winner's node becomes infinite again and a loser's stays as it is.
        cheapest[node] = max(cheapest[node], _RESET[np.uint8(wins)])
        traces[np.uint64(trace_count), 0], traces[np.uint64(trace_count), 1] = word, trace
        _put(merged, count, node, cost, trace + (word != 0) * (trace_count - trace), 0)
        trace_count += wins & (word != 0)
        count += wins
    return count, trace_count


class _Frontier(NamedTuple):
    """How far the next frame's tokens and this frame's junction tokens have been written, and the best cost so far."""

    successors: int
    junctions: int
    least: np.float32


@njit(cache=True, inline="always")
def _follow(
    arc: Any,
    token: Any,
    costs: np.ndarray,
    limits: tuple[np.float32, np.float32, np.float32],
    successors: np.ndarray,
    junctions: np.ndarray,
    frontier: _Frontier,
) -> _Frontier:
    penalty, cutoff, beam = limits
    cost = token.cost + arc.cost + penalty * np.float32(arc.word != 0)
    entered = cost + costs[np.uint32(max(arc.pdf, JUNCTION) + 1), 1]  # row 0 is infinite, for junctions
    _put(successors, frontier.successors, arc.target, entered, token.trace, arc.word)
    _put(junctions, frontier.junctions, arc.target, cost, token.trace, arc.word)
    return _Frontier(
        frontier.successors + (entered < frontier.least + beam),
        frontier.junctions + ((arc.pdf < 0) & (cost < cutoff)),
        min(frontier.least, entered),
    )


@njit(cache=True, error_model="numpy")
def _expand(
    graph: StateGraph,
    tokens: np.ndarray,
    costs: np.ndarray,
    limits: tuple[np.float32, np.float32, np.float32],
    forks: np.ndarray,
    successors: np.ndarray,
    junctions: np.ndarray,
    frontier: _Frontier,
) -> _Frontier:
    """Follow the self-loop and the arcs of each token. `costs[pdf + 1]` is for staying, entering and leaving."""
    first, arcs, node_pdf = graph.first, graph.arcs, graph.pdf
    fork_count = 0
    for index in range(len(tokens)):
        token = tokens[index]
        row = np.uint32(max(node_pdf[token.node], JUNCTION) + 1)
        token.cost += costs[row, 2]
        stayed = token.cost + costs[row, 0]
        _put(successors, frontier.successors, token.node, stayed, token.trace, 0)
        lives = stayed < frontier.least + limits[2]
        frontier = _Frontier(frontier.successors + lives, frontier.junctions, min(frontier.least, stayed))
        begin, end = first[token.node], first[token.node + np.uint32(1)]
        if begin < end:
            frontier = _follow(arcs[np.uint64(begin)], token, costs, limits, successors, junctions, frontier)
        forks[np.uint64(fork_count)] = index
        fork_count += end - begin > 1
    for index in range(fork_count):
        token = tokens[forks[index]]
        for arc in range(first[token.node] + 1, first[token.node + np.uint32(1)]):
            frontier = _follow(arcs[np.uint64(arc)], token, costs, limits, successors, junctions, frontier)
    return frontier


@njit(cache=True)
def _take_level(junctions: np.ndarray, node_pdf: np.ndarray, level: int, taken: np.ndarray) -> tuple[int, int]:
    """Move the tokens of one level to `taken`. Returns the counts of those and of the ones left."""
    count = left = 0
    for index in range(len(junctions)):
        token = junctions[index]
        node, cost, trace, word = token.node, token.cost, token.trace, token.word
        _put(taken, count, node, cost, trace, word)
        _put(junctions, left, node, cost, trace, word)
        count += node_pdf[node] == level
        left += node_pdf[node] != level
    return count, left


class _Memory(NamedTuple):
    """Sized for the worst case, but only the pages in use take memory."""

    successors: np.ndarray
    junctions: np.ndarray
    tokens: np.ndarray
    forks: np.ndarray
    cheapest: np.ndarray


class _Progress(NamedTuple):
    """How far one search has come in one segment."""

    alive: np.ndarray  # the tokens that enter the next frame
    least: np.float32
    traces: np.ndarray  # rows of (word, the trace before it)
    trace_count: int
    best: int  # the trace of the best path, once no token is left


@njit(cache=True, nogil=True)
def _advance(
    graph: StateGraph,
    memory: _Memory,
    progress: _Progress,
    scores: np.ndarray,
    prospects: np.ndarray,
    transitions: np.ndarray,
    weights: Weights,
    beam: float,
    max_active: int,
) -> _Progress:
    """Go through the frames of `scores`. Without any, take the last step, through junctions only, to the end."""
    successors, junctions, tokens, forks, cheapest = memory
    alive, least, traces, trace_count, best = progress
    for index in range(len(alive)):
        _put(successors, index, alive[index].node, alive[index].cost, alive[index].trace, alive[index].word)
    frontier, last = _Frontier(len(alive), 0, least), len(scores) == 0
    costs, scale = np.full((len(transitions) + 1, 3), _NEVER), np.float32(-1 / weights.lm_weight)
    costs[:, 2] = 0
    for t in range(len(scores) + last):
        least = frontier.least
        for pdf in range(0 if last else len(transitions)):
            # Taking off the best cost keeps all of them small enough for float32.
            score = scores[t, pdf] + prospects[t + 1, pdf]
            costs[pdf + 1, 0] = scale * (score + transitions[pdf, 0]) - least
            costs[pdf + 1, 1] = scale * (score + transitions[pdf, 1]) - least
            costs[pdf + 1, 2] = -scale * prospects[t, pdf]
        while trace_count + len(cheapest) >= len(traces):
            grown = np.empty((2 * len(traces), 2), np.int32)
            for index in range(trace_count):
                grown[index, 0], grown[index, 1] = traces[index, 0], traces[index, 1]
            traces = grown

        narrowed = _narrow(successors[: frontier.successors], least, beam, max_active)
        starting = frontier.successors == 1 and successors[0].node == graph.starts[0]
        cutoff = _NEVER if last or starting else np.float32(least + narrowed)
        limits = np.float32(weights.insertion_penalty), cutoff, np.float32(min(beam, narrowed + _BEAM_SLACK))
        arrived, frontier, level = successors[: frontier.successors], _Frontier(0, 0, _NEVER), 0
        while True:
            count, trace_count = _merge(arrived, cutoff, cheapest, traces, trace_count, tokens)
            frontier = _expand(graph, tokens[:count], costs, limits, forks, successors, junctions, frontier)
            for token in tokens[: count if frontier.successors == 0 else 0]:
                if token.node == END or (level == 0 and token.cost == least):
                    best = token.trace
            if frontier.junctions == 0:
                break
            level += JUNCTION
            count, left = _take_level(junctions[: frontier.junctions], graph.pdf, level, tokens)
            arrived, frontier = tokens[:count], _Frontier(frontier.successors, left, frontier.least)
    return _Progress(successors[: frontier.successors].copy(), frontier.least, traces, trace_count, best)


def _words_of(progress: _Progress) -> list[int]:
    words, trace = [], progress.best
    while trace >= 0:
        word, trace = progress.traces[trace].tolist()
        words.append(word)
    return words[::-1]


def search(
    graph: StateGraph,
    segments: Iterable[Iterable[np.ndarray]],
    transitions: np.ndarray,
    trials: Sequence[Weights],
    settings: DecodeSettings,
    look_ahead: LookAhead | None = None,
) -> list[list[list[int]]]:
    """For each of `trials`, the best words of each segment; the best unfinished path's where none ends.

    A segment is its log-scores [frames, pdfs] in pieces of any length, so `[matrix]` will do. All trials share them.
    `transitions` [pdfs, 2] are the log-probabilities of staying in a pdf and of leaving it: zeros for CTC.
    `look_ahead` changes only which paths are pruned.
    """
    nodes, transitions = len(graph.pdf), np.ascontiguousarray(transitions, np.float32)
    room = nodes + len(graph.arcs) + 1
    successors, junctions, tokens = (np.empty(room, _TOKEN) for _ in range(3))
    memory = _Memory(successors, junctions, tokens, np.empty(nodes + 1, np.uint32), np.full(nodes, _NEVER))
    start = np.array([(graph.starts[0], 0.0, -1, 0)], _TOKEN)
    each = [_Progress(start, np.float32(0), np.empty((2 * nodes, 2), np.int32), 0, -1) for _ in trials]
    found: list[list[list[int]]] = [[] for _ in trials]
    nothing = np.empty((0, len(transitions)), np.float32)

    def checked(scores: np.ndarray) -> np.ndarray:
        scores = np.require(scores, np.float32, ["C", "W"])
        if scores.shape[1] != len(transitions):
            raise ValueError(f"scores of {scores.shape[1]} pdfs, but transitions of {len(transitions)}")
        return scores

    def advance(scores: np.ndarray, prospects: np.ndarray) -> None:
        for index, trial in enumerate(trials):
            weights, progress = Weights(*map(float, trial)), each[index]._replace(least=np.float32(each[index].least))
            limits = settings.beam, settings.max_active
            each[index] = _advance(graph, memory, progress, scores, prospects, transitions, weights, *limits)

    for pieces in segments:
        for scores, prospects in with_prospects(look_ahead, map(checked, filter(len, pieces)), transitions):
            advance(scores, prospects)
        advance(nothing, nothing)
        for index, progress in enumerate(each):
            found[index].append(_words_of(progress))
            each[index] = _Progress(start, np.float32(0), progress.traces, 0, -1)
    return found
