"""From a graph of phones to a graph of HMM states: the H and C of HCLG, for training and decoding alike.

Likelihoods sit on nodes and self-loops are implied, so a graph depends on the tree but not on the rest of a model.
Triphones that leave the same place and begin with the same pdfs share those nodes, with costs pushed to the front,
and equal endings are shared too. That stands in for determinising and minimising.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from farfield.gmm.tree import STATES
from farfield.lang.phone_graph import EPSILON, POSITIONS, SILENCE, PhoneGraph

END = 0  # the node that every complete path reaches
JUNCTION = -1  # the pdf of a node that emits nothing
ARC = np.dtype([("target", np.int32), ("cost", np.float32), ("word", np.int32), ("pdf", np.int32)])
_NODE = np.dtype([("first", np.int64), ("count", np.int32), ("pdf", np.int32), ("label", np.int32)])
_NOTHING = -1
_PDF_BITS = 20


class StateGraph(NamedTuple):
    """Node n has arcs `first[n]:first[n + 1]`. An arc repeats its target's pdf, to save the search a look-up.

    A negative pdf marks a junction, and is lower than that of every junction which leads to it.
    """

    first: np.ndarray
    arcs: np.ndarray
    pdf: np.ndarray
    label: np.ndarray  # see `farfield.gmm.tree`
    starts: np.ndarray

    def save(self, path: Path) -> None:
        np.savez(path, **self._asdict())

    @classmethod
    def load(cls, path: Path) -> StateGraph:
        with np.load(path) as stored:
            return cls(*(stored[name] for name in cls._fields))


class Topology(NamedTuple):
    """A tree, and for each marked phone the first left phone that gives the same pdfs as each other one."""

    tree: np.ndarray
    left_class: np.ndarray  # [marked phones, phones]


def topology(tree: np.ndarray) -> Topology:
    left_class = np.empty((tree.shape[1], len(tree)), np.int32)
    for marked, row in enumerate(left_class):
        first_with: dict[bytes, int] = {}
        row[:] = [first_with.setdefault(pdfs.tobytes(), left) for left, pdfs in enumerate(tree[:, marked])]
    return Topology(tree, left_class)


@njit(cache=True)
def _with_room(array: np.ndarray, size: int) -> np.ndarray:
    if size <= len(array):
        return array
    larger = np.empty(2 * size, array.dtype)
    for index in range(len(array)):
        larger[index] = array[index]
    return larger


@njit(cache=True, inline="always")
def _set_arc(arcs: np.ndarray, index: int, target: int, cost: float, word: int) -> None:
    arcs[index].target, arcs[index].cost, arcs[index].word = target, cost, word


@njit(cache=True, inline="always")
def _set_node(nodes: np.ndarray, index: int, first: int, count: int, pdf: int, label: int) -> None:
    nodes[index].first, nodes[index].count, nodes[index].pdf, nodes[index].label = first, count, pdf, label


@njit(cache=True, inline="always")
def _mix(digest: np.uint64, value: int) -> np.uint64:
    mixed = (digest ^ np.uint64(value)) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)


@njit(cache=True, nogil=True)
def _add_context(phones: PhoneGraph, starts: np.ndarray, hmm: Topology) -> tuple[np.ndarray, np.ndarray]:
    """Expand every triphone. Junction i + 1 is start i.

    A junction stands for a state of the phone graph, the phone that was read last (which still awaits its right
    neighbour) and that phone's left neighbour.
    """
    first, label, word, cost, target, final = phones[:6]
    tree, left_class = hmm
    marked_count, phone_count = left_class.shape
    widest = 1
    for index in range(len(final)):
        widest = max(widest, first[index + 1] - first[index] + 1)
    branches, keys = np.empty(widest, ARC), np.empty(widest, np.int64)
    nodes, arcs = np.empty(len(starts) + 1, _NODE), np.empty(0, ARC)
    _set_node(nodes, END, 0, 0, JUNCTION, -1)
    pending: list[Any] = [(i + 1, starts[i], np.int64(SILENCE), np.int64(_NOTHING)) for i in range(len(starts))]
    known: dict[Any, Any] = {
        np.int64(-1): np.int64(END)
    }  # junctions under keys from 0, emitting nodes under negative digests
    node_count, arc_count = len(nodes), 0

    while pending:
        junction, state, left, centre = pending.pop()
        nodes = _with_room(nodes, node_count + (STATES + 1) * widest)
        arcs = _with_room(arcs, arc_count + (STATES + 1) * widest)
        size = 0
        for arc in range(first[state], first[state + 1] + (final[state] < np.inf)):
            ends = arc == first[state + 1]
            phone = SILENCE * POSITIONS if ends else label[arc]
            goal = np.int64(END)
            if not ends:
                next_left, next_centre = left, centre
                if phone != EPSILON:
                    next_left, next_centre = left_class[phone, max(centre, 0) // POSITIONS], phone
                name = (np.int64(target[arc]) * phone_count + next_left) * (marked_count + 1) + next_centre + 1
                goal = known.setdefault(name, node_count)
                if goal == node_count:
                    pending.append((goal, np.int64(target[arc]), np.int64(next_left), np.int64(next_centre)))
                    node_count += 1
            key = -1  # no phone is completed on this branch
            if phone != EPSILON and centre != _NOTHING:
                key = 0
                for position in range(STATES):
                    key = key << _PDF_BITS | tree[left, centre, phone // POSITIONS, position]
            place = size
            while place > 0 and keys[place - 1] > key:
                keys[place], branches[place] = keys[place - 1], branches[place - 1]
                place -= 1
            keys[place] = key
            _set_arc(branches, place, goal, final[state] if ends else cost[arc], 0 if ends else word[arc])
            size += 1

        # From the last state to the first, each run of branches with equal pdfs so far becomes one node.
        for position in range(STATES - 1, -1, -1):
            begin = kept = 0
            while begin < size:
                key, end = keys[begin], begin + 1
                if key >= 0:
                    cheapest = branches[begin].cost
                    while end < size and keys[end] == key:
                        cheapest = min(cheapest, branches[end].cost)
                        end += 1
                    pdf, node_label = key & (1 << _PDF_BITS) - 1, centre * STATES + position
                    digest = _mix(_mix(np.uint64(1), pdf), node_label)
                    for index in range(begin, end):
                        branch = branches[index]
                        _set_arc(arcs, arc_count + index - begin, branch.target, branch.cost - cheapest, branch.word)
                        digest = _mix(_mix(digest, branch.target), branch.word)
                        digest = _mix(digest, np.int64(1024 * (branch.cost - cheapest) + 0.5))
                    node = known.setdefault(-2 - np.int64(digest >> np.uint64(2)), node_count)
                    if node == node_count:
                        _set_node(nodes, node, arc_count, end - begin, pdf, node_label)
                        node_count, arc_count = node_count + 1, arc_count + end - begin
                    _set_arc(branches, kept, node, cheapest, 0)
                    keys[kept] = key >> _PDF_BITS
                begin, kept = end, kept + 1
            size = kept
        _set_node(nodes, junction, arc_count, size, JUNCTION, -1)
        for index in range(size):
            arcs[arc_count + index] = branches[index]
        arc_count += size
    return nodes[:node_count], arcs[:arc_count]


@njit(cache=True, nogil=True)
def _bypass_junctions(nodes: np.ndarray, arcs: np.ndarray, start_count: int, most_arcs: int) -> StateGraph:
    """Lead arcs past junctions that have one entry or at most `most_arcs` exits, and number nodes depth first."""
    entries, has_word = np.zeros(len(nodes), np.int32), np.zeros(len(nodes), np.bool_)
    for node in range(len(nodes)):
        for arc in arcs[nodes[node].first : nodes[node].first + nodes[node].count]:
            entries[arc.target] += 1
            has_word[node] |= arc.word != 0
    number = np.zeros(len(nodes), np.int32)  # END is 0 already, and 0 otherwise means not reached yet
    first = np.zeros(len(nodes) + 1, np.int64)
    pdf, label = np.empty(len(nodes), np.int32), np.empty(len(nodes), np.int32)
    pdf[END], label[END] = JUNCTION, -1
    kept, node_count, arc_count = np.empty(len(arcs), ARC), 1, 0
    to_visit: list[Any] = list(range(start_count, 0, -1))
    to_follow: list[Any] = [(0, 0.0, 0)]
    to_follow.clear()
    while to_visit:
        node = to_visit.pop()
        if node == END or number[node]:
            continue
        number[node], pdf[node_count], label[node_count] = node_count, nodes[node].pdf, nodes[node].label
        to_follow.append((node, 0.0, 0))
        while to_follow:
            via, cost, word = to_follow.pop()
            kept = _with_room(kept, arc_count + nodes[via].count)
            for arc in arcs[nodes[via].first : nodes[via].first + nodes[via].count]:
                goal, total, label_so_far = np.int64(arc.target), cost + arc.cost, word + arc.word
                cheap = entries[goal] == 1 or nodes[goal].count <= most_arcs
                if goal != END and nodes[goal].pdf == JUNCTION and cheap and not (label_so_far and has_word[goal]):
                    to_follow.append((goal, total, label_so_far))
                else:
                    _set_arc(kept, arc_count, goal, total, label_so_far)
                    arc_count += 1
                    to_visit.append(goal)
        node_count += 1
        first[node_count] = arc_count

    for arc in kept[:arc_count]:
        arc.target = number[arc.target]
    changed = True
    while changed:
        changed = False
        for node in range(node_count):
            for index in range(first[node], first[node + 1] if pdf[node] < 0 else 0):
                if pdf[node] <= pdf[kept[index].target] < 0:
                    pdf[kept[index].target], changed = pdf[node] - 1, True
    for arc in kept[:arc_count]:
        arc.pdf = pdf[arc.target]
    starts = number[1 : start_count + 1].copy()
    return StateGraph(first[: node_count + 1], kept[:arc_count], pdf[:node_count], label[:node_count], starts)


def expand(phones: PhoneGraph, starts: np.ndarray, hmm: Topology, bypass: int) -> StateGraph:
    """The HMM states of `phones`, entered at each of `starts`. Junctions with up to `bypass` exits are bypassed."""
    nodes, arcs = _add_context(phones, starts.astype(np.int64), hmm)
    return _bypass_junctions(nodes, arcs, len(starts), bypass)
