"""Maximum-likelihood linear transforms (Gales, 1998): the sums and the solvers behind CMLLR, MLLR and MLLT.

With diagonal Gaussians all three maximise, over rows w_i of a matrix W = [A b],

    count * log|det A| + sum_i (w_i . k_i - w_i G_i w_i / 2),

MLLR without the first term and MLLT without k and b.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

_FRAMES_AT_ONCE = 256  # their packed outer products stay in the second-level cache
_ROW_SWEEPS = 20
_PRIOR_FRAMES = 20.0  # the pull toward no change, which also makes every G_i invertible


@njit(cache=True, nogil=True, fastmath=True)
def _pack_outer(columns: np.ndarray) -> np.ndarray:
    size, count = columns.shape
    packed, row = np.empty((size * (size + 1) // 2, count), columns.dtype), 0
    for i in range(size):
        for j in range(i, size):
            for t in range(count):
                packed[row, t] = columns[i, t] * columns[j, t]
            row += 1
    return packed


def weighted_scatter(weights: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """`sum_t weights[t, i] * outer(vectors[t], vectors[t])` for each i: [D, E, E] from [T, D] and [T, E]."""
    size = vectors.shape[1]
    upper = np.triu_indices(size)
    packed = np.zeros((len(upper[0]), weights.shape[1]))
    for begin in range(0, len(vectors), _FRAMES_AT_ONCE):
        piece = slice(begin, begin + _FRAMES_AT_ONCE)
        packed += _pack_outer(np.ascontiguousarray(vectors[piece].T)) @ weights[piece]
    scatter = np.empty((weights.shape[1], size, size))
    scatter[:, upper[0], upper[1]] = scatter[:, upper[1], upper[0]] = packed.T
    return scatter


@dataclass(frozen=True)
class RowStatistics:
    """Statistics of a block-diagonal transform with blocks of B rows. Row i sees its block's inputs, and then a 1."""

    count: float
    quadratic: np.ndarray  # G, [D, B + 1, B + 1]
    linear: np.ndarray  # k, [D, B + 1]

    def __add__(self, other: RowStatistics) -> RowStatistics:
        return RowStatistics(self.count + other.count, self.quadratic + other.quadratic, self.linear + other.linear)


def row_statistics(
    count: float, precisions: np.ndarray, targets: np.ndarray, inputs: np.ndarray, blocks: int
) -> RowStatistics:
    """The sums `G_i` of `precisions_i * x x'` and `k_i` of `targets_i * x`, for x = [inputs, 1]. All are [T, D]."""
    quadratic, linear = [], []
    for precision, target, values in zip(*(np.hsplit(a, blocks) for a in (precisions, targets, inputs)), strict=True):
        extended = np.column_stack([values, np.ones(len(values), values.dtype)])
        quadratic.append(weighted_scatter(precision, extended))
        linear.append(target.T.astype(np.float64) @ extended)
    return RowStatistics(count, np.concatenate(quadratic), np.concatenate(linear))


@njit(cache=True, nogil=True, fastmath=True)
def _sweep_rows(count: float, inverses: np.ndarray, linear: np.ndarray, matrix: np.ndarray, sweeps: int) -> None:
    """From `matrix` = [I 0], set each row in turn to its optimum, keeping A's inverse by rank-one updates."""
    size, width = matrix.shape
    cofactors = matrix[:, :size].copy()  # row i is column i of A's inverse
    along, row = np.empty(width), np.empty(width)
    for step in range(sweeps * size):
        i = step % size
        e1 = e2 = 0.0
        for a in range(width):
            toward, fixed = 0.0, 0.0
            for b in range(size):
                toward += inverses[i, a, b] * cofactors[i, b]
            for b in range(width):
                fixed += inverses[i, a, b] * linear[i, b]
            along[a], row[a] = toward, fixed
        for b in range(size):
            e1 += cofactors[i, b] * along[b]
            e2 += cofactors[i, b] * row[b]
        # Of the quadratic's two roots, the one with e2's sign has the higher likelihood.
        root = np.sqrt(e2 * e2 + 4 * e1 * count)
        alpha = ((root if e2 >= 0 else -root) - e2) / (2 * e1)
        for a in range(width):
            matrix[i, a] = row[a] + alpha * along[a]
        for b in range(size):
            cofactors[i, b] /= alpha * e1 + e2
        for j in range(size):
            if j != i:
                overlap = 0.0
                for b in range(size):
                    overlap += matrix[i, b] * cofactors[j, b]
                for b in range(size):
                    cofactors[j, b] -= overlap * cofactors[i, b]


def maximise_with_determinant(count: float, quadratic: np.ndarray, linear: np.ndarray) -> np.ndarray:
    matrix = np.eye(*linear.shape)
    _sweep_rows(count, np.linalg.inv(quadratic), linear, matrix, _ROW_SWEEPS)
    return matrix


def solve(statistics: RowStatistics, constrained: bool, diagonal: bool = False) -> np.ndarray:
    """The transform [A b] as [D, D + 1]. It is never less likely than the identity."""
    dimension, block = len(statistics.linear), statistics.linear.shape[1] - 1
    size = 1 if diagonal else block
    transform = np.zeros((dimension, dimension + 1))
    for begin in range(0, dimension, size):
        rows = np.arange(begin, begin + size)
        inputs = np.append(rows % block, block)
        quadratic = statistics.quadratic[np.ix_(rows, inputs, inputs)]
        prior = np.einsum("ijj->ij", quadratic) * _PRIOR_FRAMES / statistics.count + 1e-6
        quadratic = quadratic + prior[:, :, None] * np.eye(size + 1)
        linear = statistics.linear[np.ix_(rows, inputs)] + prior * np.eye(size, size + 1)
        transform[np.ix_(rows, np.append(rows, dimension))] = (
            maximise_with_determinant(statistics.count, quadratic, np.ascontiguousarray(linear))
            if constrained
            else np.linalg.solve(quadratic, linear[:, :, None])[:, :, 0]
        )
    return transform
