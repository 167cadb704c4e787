"""A mixture of complex angular central Gaussians (Ito et al. 2016), guided by activity (Boeddeker et al. 2018)."""

from dataclasses import dataclass

import numpy as np

from farfield.frontend.kernels.frames import TINY, Array, Frames, Whitened, inverse_power, loaded, trace, whiten


@dataclass(frozen=True)
class Mixture:
    """A model for each bin, fitted to its whitened frames z."""

    whitened: Whitened
    precisions: Array  # (F, K, D, D), scaled so that a class's probability is proportional to (z^H P z)^-rank
    rank: Array  # (F,)

    def masks(self, start: int, stop: int) -> tuple[Frames, Array]:
        """The frames from `start` to `stop`, and each class's share of them (F, K, T) with no class ruled out."""
        z = self.whitened.z.cut(start, stop)
        allowed = z.asarray(np.ones((self.precisions.shape[1], stop - start), bool))
        return z, z.posteriors(self.precisions, self.rank, allowed)[0]


def class_precisions(z: Frames, weights: Array, live: Array, log_prior: Array = 0) -> Array:
    """The M-step, for whitened frames with the channels `live` (F, D) and weights (F, K, T); see `Mixture`."""
    xp = z.xp
    B = loaded(xp, z.covariances(weights), 1e-5)
    size, diagonal = trace(B), xp.einsum("...ii->...i", B)
    diagonal += size[..., None] * ~live[:, None]
    precisions, log_determinant = z.invert(B)
    log_determinant -= live.shape[1] * xp.log(size)  # as if the trace were 1
    precisions *= (size * xp.exp((log_determinant - log_prior) / live.sum(-1).clip(min=1)[:, None]))[..., None, None]
    return precisions


def fit_mixture(y: Frames, guide: np.ndarray, iterations: int, stride: int = 1) -> Mixture:
    """Run EM on every `stride`th frame, from the class weights `guide` (K, T).

    A class stays out of the frames where its weight is zero, and every frame needs a class. The model ignores each
    frame's length, so the frames are not normalised.
    """
    xp, power = y.xp, y.power()
    unit = inverse_power(xp, power)
    whitened = whiten(y, unit)
    z = whitened.z.cut(0, guide.shape[1], stride) if stride > 1 else whitened.z
    guide, power, unit = guide[:, ::stride], power[:, ::stride], unit[:, ::stride]
    rank = whitened.live.sum(-1).clip(min=1)
    allowed = y.asarray(guide > 0)
    posteriors = y.asarray((guide / guide.sum(0)).astype(np.float32)) * (power > 0)[:, None]
    weights = posteriors * unit[:, None]
    for iteration in range(1, iterations + 1):
        mass = posteriors.sum(-1) + 1e-10
        precisions = class_precisions(z, weights, whitened.live, xp.log(mass / (mass.sum(-1)[:, None] + TINY)))
        if iteration < iterations:
            posteriors, weights = z.posteriors(precisions, rank, allowed)
    return Mixture(whitened, precisions, rank)


def fit_guided(y: Frames, activity: np.ndarray, iterations: int, stride: int) -> Mixture:
    """With a class for each row of `activity` (K, T), and a last one for noise."""
    return fit_mixture(y, np.vstack([activity, np.ones(activity.shape[1])]), iterations, stride)
