"""Forced alignment of frames with known words.

A Viterbi search with a beam, which scores the mixtures a block of frames at a time.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numba import njit

from farfield.gmm.likelihood import BLOCK, BlockMemory, Observations, load_block, new_block, score_pdfs
from farfield.gmm.mixtures import Mixtures, Packed
from farfield.gmm.state_graph import END, StateGraph, Topology, expand
from farfield.gmm.tree import STATES, phone_starts
from farfield.lang.folder import Lang
from farfield.lang.phone_graph import POSITIONS, SILENCE, SPOKEN_NOISE, PhoneGraph, mark_positions
from farfield.lang.usage import EDGE, AlignedWord

_BEAM_A_DIMENSION = 4.0  # nats; likelihoods spread in proportion to the dimension
_RETRY_FACTOR = 10.0
_PAUSE = mark_positions((SILENCE,))[0]
_WORD_BEGINNINGS = (mark_positions((0, 0))[0], _PAUSE)


class Transcripts(NamedTuple):
    """What may be said in each of several segments: any pronunciation of each word, and pauses between words."""

    graph: PhoneGraph
    starts: np.ndarray
    plain: list[np.ndarray]  # each segment's marked phones, by first pronunciations


@cache
def _word_arcs(pronunciations: tuple[tuple[int, ...], ...]) -> tuple[np.ndarray, np.ndarray]:
    """Rows of (source, label, target) from state 0, through an optional pause at state 1, to the last state."""
    last = 2 + sum(len(phones) - 1 for phones in pronunciations)
    arcs, free = [(0, _PAUSE, 1)], 2
    for phones in pronunciations:
        labels, path = mark_positions(phones), [*range(free, free + len(phones) - 1), last]
        arcs += [(0, labels[0], path[0]), *zip([1, *path], labels, path, strict=False)]
        free += len(phones) - 1
    return np.array(sorted(arcs)), np.array(mark_positions(pronunciations[0]))


def compile_transcripts(texts: Iterable[Sequence[str]], lang: Lang) -> Transcripts:
    """A word that the lexicon lacks is taken as spoken noise."""
    pieces, bases, starts, finals, plain, state = [], [], [], [], [], 0
    for words in texts:
        starts.append(state)
        spoken = [_word_arcs(tuple(lang.pronunciations.get(word, [(SPOKEN_NOISE,)]))) for word in words]
        for arcs, _ in spoken:
            pieces.append(arcs)
            bases.append(state)
            state += int(arcs[-1, 0]) + 1
        pieces.append(np.array([(0, _PAUSE, 1)]))
        bases.append(state)
        finals += [state, state + 1]
        state += 2
        plain.append(np.concatenate([[_PAUSE], *(labels for _, labels in spoken), [_PAUSE]]))
    source, label, target = np.concatenate(pieces).T
    base = np.repeat(bases, [len(piece) for piece in pieces])
    final = np.full(state, np.inf, np.float32)
    final[finals] = 0
    graph = PhoneGraph(
        first=np.searchsorted(source + base, np.arange(state + 1)).astype(np.int32),
        label=label.astype(np.int32),
        word=np.zeros(len(label), np.int32),
        cost=np.zeros(len(label), np.float32),
        target=(target + base).astype(np.int32),
        final=final,
        start=0,
    )
    return Transcripts(graph, np.array(starts), plain)


def equal_alignment(transcripts: Transcripts, offsets: np.ndarray) -> np.ndarray:
    """The flat start: each segment's frames shared equally among its states."""
    labels = np.full(offsets[-1], -1, np.int16)
    for phones, begin, end in zip(transcripts.plain, offsets, offsets[1:], strict=False):
        states = (phones[:, None] * STATES + np.arange(STATES)).ravel()
        if len(states) <= end - begin:
            labels[begin:end] = states[np.arange(end - begin) * len(states) // (end - begin)]
    return labels


@njit(cache=True, nogil=True)
def _viterbi(
    graph: StateGraph,
    start: int,
    model: Packed,
    observations: Observations,
    begin: int,
    beam: float,
    block: BlockMemory,
    tokens: np.ndarray,
    slot: np.ndarray,
    labels: np.ndarray,
) -> int:
    """Fill `labels` for the frames from `begin`. Returns 1 if done, 0 if no path was left, -1 if `tokens` is full.

    `tokens` holds rows of (node, previous token) for all frames. A pdf is scored only in blocks where it is alive.
    """
    first, arcs, node_pdf, node_label, _ = graph
    scores, log_stay, log_leave = block.scores, model.log_stay, model.log_leave
    scored = np.zeros(len(log_stay), np.int64)
    score, next_score = np.empty(len(slot), np.float32), np.empty(len(slot), np.float32)
    tokens[0, 0], score[0] = start, 0
    low, high, best = 0, 1, np.float32(0)
    for t in range(len(labels)):
        if t % BLOCK == 0:
            load_block(observations, begin + t, begin + len(labels), block)
        size = high
        for token in range(low, high):
            so_far, node = score[token - low] - best, tokens[token, 0]
            if so_far < -beam:
                continue
            if size + first[node + 1] - first[node] + 1 > len(tokens):
                return -1
            for index in range(first[node], first[node + 1] + 1):
                stays = index == first[node + 1]
                goal, pdf = (node, node_pdf[node]) if stays else (arcs[index].target, arcs[index].pdf)
                if pdf < 0:
                    continue
                # A state's exit is paid on entering it: every visit has one of each.
                reached = so_far + (log_stay[pdf] if stays else log_leave[pdf])
                place = slot[goal]
                if not (high <= place < size and tokens[place, 0] == goal):
                    slot[goal], tokens[size, 0], tokens[size, 1], next_score[size - high] = size, goal, token, reached
                    size += 1
                elif reached > next_score[place - high]:
                    tokens[place, 1], next_score[place - high] = token, reached
        low, high, best = high, size, np.float32(-np.inf)
        for token in range(low, high):
            pdf = node_pdf[tokens[token, 0]]
            if len(observations.given):
                scores[pdf * BLOCK + t % BLOCK] = observations.given[begin + t, pdf]
            elif scored[pdf] != t // BLOCK + 1:
                scored[pdf] = t // BLOCK + 1
                score_pdfs(model, pdf, pdf + 1, observations.silence_bonus, block)
            score[token - low] = next_score[token - low] + scores[pdf * BLOCK + t % BLOCK]
            best = max(best, score[token - low])

    last, best = -1, np.float32(-np.inf)
    for token in range(low, high):
        for index in range(first[tokens[token, 0]], first[tokens[token, 0] + 1]):
            if arcs[index].target == END and score[token - low] > best:
                last, best = token, score[token - low]
    if last < 0:
        return 0
    for t in range(len(labels) - 1, -1, -1):
        labels[t], last = node_label[tokens[last, 0]], tokens[last, 1]
    return 1


def align(
    transcripts: Transcripts, offsets: np.ndarray, observations: Observations, mixtures: Mixtures, hmm: Topology
) -> np.ndarray:
    """A label for every frame of the segments that `offsets` bound; -1 throughout one too short for its words."""
    graph = expand(transcripts.graph, transcripts.starts, hmm, bypass=np.iinfo(np.int32).max)
    model, beam = mixtures.packed, _BEAM_A_DIMENSION * mixtures.dimension
    block = new_block(model, mixtures.dimension)
    labels = np.full(offsets[-1], -1, np.int16)
    tokens, slot = np.empty((1 << 18, 2), np.int32), np.zeros(len(graph.pdf), np.int32)
    for start, begin, end in zip(graph.starts.tolist(), offsets.tolist(), offsets[1:].tolist(), strict=False):
        for width in (beam, beam * _RETRY_FACTOR):
            out = labels[begin:end]
            while (outcome := _viterbi(graph, start, model, observations, begin, width, block, tokens, slot, out)) < 0:
                tokens = np.empty((4 * len(tokens), 2), np.int32)
            if outcome:
                break
    return labels


def word_spans(labels: np.ndarray) -> list[tuple[int, int]]:
    """The first frame and the one past the last of each word, in one aligned segment."""
    marked = labels // STATES
    edges = np.flatnonzero(phone_starts(labels) & np.isin(marked % POSITIONS, _WORD_BEGINNINGS)).tolist()
    spans = zip(edges, [*edges[1:], len(labels)], strict=False)
    return [(begin, end) for begin, end in spans if marked[begin] != _PAUSE]


def as_spoken(words: Sequence[str], labels: np.ndarray) -> list[AlignedWord]:
    """The pronunciations and pauses in one aligned segment, after an `EDGE`."""
    said: list[list[int]] = [[]]
    paused = [False]
    for marked in (labels[phone_starts(labels)] // STATES).tolist():
        if marked == _PAUSE:
            paused[-1] = True
        elif marked % POSITIONS in _WORD_BEGINNINGS:
            said.append([marked // POSITIONS])
            paused.append(False)
        else:
            said[-1].append(marked // POSITIONS)
    return list(map(AlignedWord, ["", *words], [EDGE, *map(tuple, said[1:])], paused, strict=False))
