"""Likelihoods and the E step as torch operations, for a GPU. `likelihood.py` and `posteriors.py` are the CPU's."""

import numpy as np
import torch

from farfield.gmm.likelihood import Observations
from farfield.gmm.mixtures import Mixtures, Statistics
from farfield.gmm.posteriors import PRUNE
from farfield.gmm.tree import SILENCE_PDFS

VALUES_AT_ONCE = 2**26  # of the largest tensor


class TorchMixtures:
    """Every pdf is padded to the largest mixture, with Gaussians of no weight."""

    def __init__(self, mixtures: Mixtures, device: str) -> None:
        self._device, packed, sizes = device, mixtures.packed, np.diff(mixtures.first)
        self._real = np.arange(sizes.max()) < sizes[:, None]  # [pdfs, Gaussians of a pdf]
        rows = np.where(self._real, mixtures.first[:-1, None] + np.arange(sizes.max()), 0)
        constant = np.where(self._real, packed.constant[rows], np.float32(-np.inf))
        self._linear, self._constant = self._put(packed.linear[rows, : 2 * mixtures.dimension]), self._put(constant)

    def _put(self, values: np.ndarray) -> torch.Tensor:
        return torch.tensor(values, device=self._device)

    def _moments(self, frames: np.ndarray) -> torch.Tensor:
        values = self._put(frames)
        return torch.cat([values, values * values], 1)

    def _scores(self, frames: np.ndarray, pdfs: slice) -> torch.Tensor:
        linear, constant = self._linear[pdfs].flatten(0, 1).T, self._constant[pdfs]
        pieces = self._moments(frames).split(max(1, VALUES_AT_ONCE // constant.numel()))
        return torch.cat([((one @ linear).unflatten(1, constant.shape) + constant).logsumexp(2) for one in pieces])

    def scores(self, observations: Observations) -> np.ndarray:
        """Log-likelihoods: float32 [frames, pdfs]."""
        silence = self._scores(observations.silence, slice(SILENCE_PDFS)) + observations.silence_bonus
        return torch.cat([silence, self._scores(observations.speech, slice(SILENCE_PDFS, None))], 1).numpy(force=True)

    def new_sums(self, dimension: int) -> torch.Tensor:
        """Empty sums for `add`: each Gaussian's count, total and squares."""
        return torch.zeros((*self._real.shape, 1 + 2 * dimension), dtype=torch.float64, device=self._device)

    def add(self, sums: torch.Tensor, seen: np.ndarray, pdfs: np.ndarray, frames: np.ndarray) -> float:
        """Add `frames` to `sums`, weighed by the posteriors of `seen` within `pdfs`. Returns the log-likelihood."""
        aligned = pdfs >= 0
        inputs = self._moments(seen[aligned]), self._put(pdfs[aligned]).long(), self._moments(frames[aligned])
        step, log_likelihood = max(1, VALUES_AT_ONCE // sums[0].numel()), sums.new_zeros(())
        for moments, own, added in zip(*(one.split(step) for one in inputs), strict=True):
            scores = (self._linear[own] @ moments[..., None])[..., 0] + self._constant[own]
            scores = scores.masked_fill(scores <= scores.amax(1, keepdim=True) - PRUNE, -torch.inf)
            terms = scores.softmax(1)[..., None] * torch.nn.functional.pad(added, (1, 0), value=1)[:, None]
            sums.index_put_((own,), terms.double(), accumulate=True)  # on CUDA it adds in a fixed order
            log_likelihood += scores.logsumexp(1).sum()
        return float(log_likelihood)

    def statistics(self, sums: torch.Tensor) -> Statistics:
        values = sums.numpy(force=True)[self._real]
        return Statistics(values[:, 0], *np.hsplit(values[:, 1:], 2))
