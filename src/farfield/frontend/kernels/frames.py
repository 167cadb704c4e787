"""A batch of frequency bins on a device, and the few operations whose cost grows with the number of frames.

WPE and the mixture model are written once on top of these, with small matrices handled by `xp` (numpy or torch).
"""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

Array = Any  # a numpy array or a torch tensor, as the frames' `xp` has it

MAX_SHIFT = 64  # frames that a filter may reach back
TINY = 1e-30
_WELL_RESOLVED = 1e-4  # of the largest eigenvalue of a covariance that was summed in single precision


class Frames(Protocol):
    """Frames y: complex (F bins, D channels, T frames), zero before 0. Matrices are complex128, weights float32."""

    xp: ClassVar[Any]

    def asarray(self, values: np.ndarray) -> Array: ...

    def to_numpy(self, values: Array) -> np.ndarray: ...

    def store(self, out: np.ndarray) -> None:
        """Write the last `out.shape[-1]` frames into `out`."""

    def cut(self, start: int, stop: int, step: int = 1) -> Self: ...

    def gather(self, times: Array) -> Array:
        """Each bin's frames at its own `times`, from -MAX_SHIFT up, in double precision: (F, N) -> (F, N, D)."""

    def power(self) -> Array:
        """|y|^2 summed over channels: (F, T)."""

    def covariances(self, weights: Array) -> Array:
        """The sum over t of weights[k, t] y y^H: (F, K, T) -> (F, K, D, D)."""

    def stacked_covariance(self, weights: Array, shifts: Sequence[int]) -> Array:
        """The same for y(t - shift) stacked over S rising shifts: (F, T) -> (F, S D, S D)."""

    def filter(self, matrix: Array, shifts: Sequence[int] = (0,)) -> Self:
        """`matrix` (F, D, S D) times the stacked frames."""

    def invert(self, matrices: Array) -> tuple[Array, Array]:
        """The inverses of positive definite matrices (F, K, D, D), and the logarithms of their determinants."""

    def posteriors(self, precisions: Array, rank: Array, allowed: Array) -> tuple[Array, Array]:
        """With q = y^H precisions[k] y: p, proportional to allowed[k, t] q^-rank, and p / q. Both (F, K, T).

        A frame of zeros belongs to no class.
        """


def trace(matrices: Array) -> Array:
    return matrices.diagonal(0, -2, -1).real.sum(-1)


def loaded(xp: Any, matrices: Array, share: float) -> Array:
    """Hermitian matrices made invertible, in place, by adding `share` of their mean eigenvalue to the diagonal."""
    diagonal = xp.einsum("...ii->...i", matrices)
    diagonal += share * diagonal.real.mean(-1)[..., None] + TINY
    return matrices


class Whitened(NamedTuple):
    z: Frames  # uncorrelated channels of equal power
    colour: Array  # (F, D, D), with y = colour z
    whitener: Array  # (F, D, D), with z = whitener y
    live: Array  # (F, D): which of z are not empty


def whiten(y: Frames, weights: Array) -> Whitened:
    """By the covariance of the frames, which have `weights` (F, T) in it.

    Closely spaced microphones are so alike at low frequencies that single precision loses their differences; after
    whitening it does not. A first pass goes as far as its own rounding allows, which in most bins is all the way. In
    a second, the directions that a dead or duplicated channel leaves empty stand out, and are set to zero.
    """
    xp = y.xp
    values, vectors = xp.linalg.eigh(y.covariances(weights[:, None])[:, 0])
    scale = (values.clip(min=0) + 1e-6 * values[:, -1:] + TINY)[:, None] ** 0.5
    colour, whitener = vectors * scale, (vectors / scale).conj().mT
    rough = y.filter(whitener)
    if (resolved := values > _WELL_RESOLVED * values[:, -1:] + TINY).all():
        return Whitened(rough, colour, whitener, resolved)
    values, vectors = xp.linalg.eigh(rough.covariances(weights[:, None])[:, 0])
    live = values > 1e-5
    kept, scale = vectors * live[:, None], values.clip(min=1e-5)[:, None] ** 0.5
    finer = (kept / scale).conj().mT
    return Whitened(rough.filter(finer), colour @ (kept * scale), finer @ whitener, live)


def inverse_power(xp: Any, power: Array) -> Array:
    """1 / power (F, T), floored 100 dB below each bin's peak, and zero for a frame of zeros."""
    return (power > 0) / xp.maximum(power, 1e-10 * xp.amax(power, -1)[:, None] + TINY)
