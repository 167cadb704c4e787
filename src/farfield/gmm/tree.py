"""Tying the states of cross-word triphones with phonetic decision trees.

A tree is kept as its table of answers: `tree[left phone, marked phone, right phone, state]` is a pdf. A marked
phone is `POSITIONS * phone + position in the word`. An alignment gives each frame the label
`STATES * marked phone + state`, or -1, and so serves any tree.
"""

import heapq
from typing import NamedTuple

import numpy as np

from farfield.gmm.mixtures import Statistics
from farfield.lang.phone_graph import POSITIONS, SILENCE, SPOKEN_NOISE

STATES = 3
SILENCE_PDFS = STATES  # silence is phone 0, and is never split
NON_SPEECH_PDFS = STATES * (SPOKEN_NOISE + 1)
_LEAST_FRAMES_A_LEAF = 50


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


def _fit(sums: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """The log-likelihood, less a constant, of one Gaussian on each row of `[count, total, squares]`."""
    count = np.maximum(sums[..., :1], 1e-10)
    means, powers = np.split(sums[..., 1:] / count, 2, axis=-1)
    return -0.5 * count[..., 0] * np.log(np.maximum(powers - means**2, floor)).sum(-1)


def _phone_classes(sums: np.ndarray, floor: np.ndarray) -> list[np.ndarray]:
    """Every set of phones formed while merging the two most alike, from `sums` [phones, 1 + 2 * dimension]."""
    members = np.eye(len(sums), dtype=bool)
    classes = list(members)
    while len(members) > 2:
        pooled = members @ sums
        alone = _fit(pooled, floor)
        loss = alone[:, None] + alone - _fit(pooled[:, None] + pooled, floor)
        # Ranked by the loss for each frame of the pair, or rare phones would merge first whatever their sound.
        count = np.maximum(pooled[:, 0], 1)
        loss *= 1 / count[:, None] + 1 / count
        np.fill_diagonal(loss, np.inf)
        pair = list(np.unravel_index(loss.argmin(), loss.shape))
        classes.append(members[pair[0]] | members[pair[1]])
        members = np.vstack([np.delete(members, pair, 0), classes[-1]])
    return classes


class _Leaf(NamedTuple):
    phone: int
    state: int
    rows: np.ndarray  # its seen contexts
    allowed: np.ndarray  # [3, values]: the left phones, positions and right phones that lead here


def build_tree(seen: np.ndarray, statistics: Statistics, phones: int, leaves: int) -> np.ndarray:
    """Split greedily, by gain in likelihood, until there are `leaves` pdfs or too few frames.

    `seen` holds the flat tree indices that occur in training, and `statistics` a row for each. Each state of each
    phone is a root. Questions ask for the position in the word, or for classes of phones found by clustering.
    """
    tree = monophone_tree(phones)
    left, marked, right, state = np.unravel_index(seen, tree.shape)
    phone, values = marked // POSITIONS, np.stack([left, marked % POSITIONS, right])
    sums = np.column_stack([statistics.count, statistics.total, statistics.squares])
    floor = statistics.variance_floor()
    root = phone * STATES + state
    root_sums = np.zeros((phones * STATES, sums.shape[1]))
    np.add.at(root_sums, root, sums)

    width = max(phones, POSITIONS)
    classes = np.unique([found for s in range(STATES) for found in _phone_classes(root_sums[s::STATES], floor)], axis=0)
    classes = np.pad(classes, ((0, 0), (0, width - phones)))
    position_sets = (np.arange(1, 2 ** (POSITIONS - 1))[:, None] >> np.arange(width).clip(max=POSITIONS)) % 2 == 1
    questions = np.vstack([classes, position_sets, classes])
    topic = np.repeat([0, 1, 2], [len(classes), len(position_sets), len(classes)])
    answers = questions[np.arange(len(questions)), values[topic].T]  # [contexts, questions]
    # Of questions that split the seen contexts alike, the broader class is the better guess for unseen ones.
    tie_break = 1e-4 * questions.sum(1)

    done: list[_Leaf] = []
    candidates: list[tuple[float, int, int]] = []

    def consider(leaf: _Leaf, pdf: int) -> None:
        done[pdf : pdf + 1] = [leaf]
        if leaf.phone <= SPOKEN_NOISE:
            return
        asked, rows = answers[leaf.rows], sums[leaf.rows]
        everything, agreeing = rows.sum(0), rows[:, 0] @ asked
        usable = np.flatnonzero(np.minimum(agreeing, everything[0] - agreeing) >= _LEAST_FRAMES_A_LEAF)
        if len(usable):
            yes = asked[:, usable].T @ rows
            gain = _fit(yes, floor) + _fit(everything - yes, floor) - _fit(everything, floor) + tie_break[usable]
            heapq.heappush(candidates, (-gain.max(), pdf, usable[gain.argmax()]))

    for pdf in range(phones * STATES):
        consider(_Leaf(pdf // STATES, pdf % STATES, np.flatnonzero(root == pdf), np.ones((3, width), bool)), pdf)
    while candidates and len(done) < leaves:
        _, pdf, question = heapq.heappop(candidates)
        parent = done[pdf]
        for answer, number in ((True, pdf), (False, len(done))):
            allowed = parent.allowed.copy()
            allowed[topic[question]] &= questions[question] == answer
            rows = parent.rows[answers[parent.rows, question] == answer]
            consider(parent._replace(rows=rows, allowed=allowed), number)

    for pdf, leaf in enumerate(sorted(done, key=lambda leaf: (leaf.phone, leaf.state))):
        lefts, positions, rights = leaf.allowed
        centres = leaf.phone * POSITIONS + np.flatnonzero(positions[:POSITIONS])
        tree[..., leaf.state][np.ix_(lefts[:phones], centres, rights[:phones])] = pdf
    return tree
