"""`Frames` as torch tensors, for the GPU."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np
import torch

from farfield.frontend.kernels.frames import TINY

SUM_FRAMES = 512  # longer sums go on in double precision

_first_call = threading.Lock()


@cache
def _load_linear_algebra(device: str) -> None:
    """Torch loads its CUDA solvers at their first call, and fails if a second thread calls one meanwhile."""
    torch.linalg.eigh(torch.eye(2, device=device))


def _weighted_outer(y: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    pieces = zip(y.split(SUM_FRAMES, -1), weights.split(SUM_FRAMES, -1), strict=True)
    total = (
        torch.stack([(piece * weight[..., None, :]) @ piece.mH for piece, weight in pieces]).to(torch.complex128).sum(0)
    )
    return (total + total.mH) / 2


@dataclass(frozen=True)
class TorchFrames:
    y: torch.Tensor
    xp: ClassVar[Any] = torch

    @classmethod
    def join(cls, spectra: Sequence[np.ndarray], device: str) -> TorchFrames:
        with _first_call:
            _load_linear_algebra(device)
        return cls(torch.cat([torch.tensor(part, dtype=torch.complex64, device=device) for part in spectra], -1))

    def asarray(self, values: np.ndarray) -> torch.Tensor:
        return torch.tensor(values, device=self.y.device)

    def to_numpy(self, values: torch.Tensor) -> np.ndarray:
        return values.numpy(force=True)

    def store(self, out: np.ndarray) -> None:
        out[:] = self.to_numpy(self.y[..., self.y.shape[-1] - out.shape[-1] :])

    def cut(self, start: int, stop: int, step: int = 1) -> TorchFrames:
        return TorchFrames(self.y[..., start:stop:step])

    def gather(self, times: torch.Tensor) -> torch.Tensor:
        return (self.y.take_along_dim(times.clip(min=0)[:, None], 2).mT * (times >= 0)[..., None]).to(torch.complex128)

    def power(self) -> torch.Tensor:
        return (self.y.real**2 + self.y.imag**2).sum(1)

    def _stack(self, shifts: Sequence[int]) -> torch.Tensor:
        padded, frames = torch.nn.functional.pad(self.y, (shifts[-1], 0)), self.y.shape[-1]
        return torch.cat([padded.narrow(-1, shifts[-1] - shift, frames) for shift in shifts], 1)

    def covariances(self, weights: torch.Tensor) -> torch.Tensor:
        return _weighted_outer(self.y[:, None], weights)

    def stacked_covariance(self, weights: torch.Tensor, shifts: Sequence[int]) -> torch.Tensor:
        return _weighted_outer(self._stack(shifts), weights)

    def filter(self, matrix: torch.Tensor, shifts: Sequence[int] = (0,)) -> TorchFrames:
        return TorchFrames(matrix.to(torch.complex64) @ self._stack(shifts))

    def invert(self, matrices: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return torch.linalg.inv(matrices), torch.linalg.slogdet(matrices)[1]

    def posteriors(
        self, precisions: torch.Tensor, rank: torch.Tensor, allowed: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        products = (precisions.to(torch.complex64).flatten(1, 2) @ self.y).unflatten(1, precisions.shape[1:3])
        forms = (self.y.conj()[:, None] * products).real.sum(2).clip(min=TINY)
        scores = (-rank[:, None, None] * forms.log()).masked_fill(~allowed, -torch.inf)
        posteriors = scores.softmax(1) * (forms.masked_fill(~allowed, torch.inf).amin(1, keepdim=True) > 2 * TINY)
        return posteriors, posteriors / forms
