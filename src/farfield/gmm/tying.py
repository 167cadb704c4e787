"""Growing the phonetic decision trees that tie the states of cross-word triphones.

A split is judged on frames that its Gaussians were not fitted to, as a rule those of other speakers. Judged on its own
frames, a tree goes on to tell apart the few speakers who said a rare context.
"""

import heapq
from typing import NamedTuple

import numpy as np

from farfield.gmm.mixtures import Statistics
from farfield.gmm.tree import STATES, monophone_tree
from farfield.lang.phone_graph import POSITIONS, SPOKEN_NOISE

FOLDS = 4
_LEAST_FRAMES_A_LEAF = 50
_LEAST_GAIN_A_DIMENSION = 1.0  # nats; the best of many questions gains this much by chance
_PARENT_FRAMES = 5.0  # a child's Gaussian leans on its parent's by this much


def _fit(sums: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """The log-likelihood, less a constant, of one Gaussian on each row of `[count, total, squares]`."""
    count = np.maximum(sums[..., :1], 1e-10)
    means, powers = np.split(sums[..., 1:] / count, 2, axis=-1)
    return -0.5 * count[..., 0] * np.log(np.maximum(powers - means**2, floor)).sum(-1)


def _held_out_fit(folds: np.ndarray, parent: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """The same summed over `folds` [FOLDS, ..., row], each scored by the Gaussian of all the others."""
    others, leaning = (sums.sum(0) - sums for sums in (folds, parent))
    others += _PARENT_FRAMES * leaning / np.maximum(leaning[..., :1], 1e-10)
    means, powers = np.split(others[..., 1:] / np.maximum(others[..., :1], 1e-10), 2, axis=-1)
    variances = np.maximum(powers - means**2, floor)
    count, (total, squares) = folds[..., :1], np.split(folds[..., 1:], 2, axis=-1)
    scatter = squares - means * (2 * total - count * means)
    return -0.5 * (count * np.log(variances) + scatter / variances).sum((0, -1))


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
    """Split greedily, by gain in held-out likelihood, until that ends or there are `leaves` pdfs.

    `seen` holds each `FOLDS * flat tree index + fold` that occurs in training, and `statistics` a row for each. Each
    state of each phone is a root. Questions ask for the position in the word, or for classes of phones found by
    clustering.
    """
    tree = monophone_tree(phones)
    left, marked, right, state, fold = np.unravel_index(seen, (*tree.shape, FOLDS))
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
        counts = sums[leaf.rows, 0]
        agreeing = counts @ answers[leaf.rows]
        usable = np.flatnonzero(np.minimum(agreeing, counts.sum() - agreeing) >= _LEAST_FRAMES_A_LEAF)
        if not len(usable):
            return
        by_fold = [leaf.rows[fold[leaf.rows] == number] for number in range(FOLDS)]
        both = np.array([sums[rows].sum(0, keepdims=True) for rows in by_fold])
        yes = np.array([answers[rows][:, usable].T @ sums[rows] for rows in by_fold])
        gain = _held_out_fit(yes, both, floor) + _held_out_fit(both - yes, both, floor) + tie_break[usable]
        if (best := gain.max() - _held_out_fit(both, both, floor).item()) > _LEAST_GAIN_A_DIMENSION * len(floor):
            heapq.heappush(candidates, (-best, pdf, usable[gain.argmax()]))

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
