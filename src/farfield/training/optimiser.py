"""AdamW and Muon, with their state in named tensors.

torch's optimiser classes load its compiler, which takes longer than a small model takes to train.
"""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from farfield.training.devices import mixed_precision
from farfield.training.settings import TrainingSettings

_BETAS, _EPSILON = (0.9, 0.98), 1e-8
_MOMENTUM, _QUINTIC, _ITERATIONS = 0.9, (3.4445, -4.775, 2.0315), 5
_ADAM_RMS = 0.2  # Muon's updates are scaled to the size of Adam's, so that one learning rate serves both


def orthogonalise(matrix: Tensor) -> Tensor:
    """Bring every singular value near to 1, by Newton-Schulz iterations."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    first, third, fifth = _QUINTIC
    matrix = matrix / (matrix.norm() + _EPSILON)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=third, alpha=fifth), matrix, beta=first)
    return matrix


class Optimiser:
    """Muon takes the hidden matrices, and leaves to Adam the vectors and the layer that is named `output`."""

    def __init__(self, parameters: Mapping[str, Tensor], settings: TrainingSettings) -> None:
        self.parameters, self.settings = parameters, settings
        self.state = {f"mean.{name}": torch.zeros_like(weight) for name, weight in parameters.items()}
        for name, weight in parameters.items():
            if settings.optimiser == "adam" or weight.ndim < 2 or name.startswith("output."):
                self.state[f"square.{name}"] = torch.zeros_like(weight)
                self.state[f"steps.{name}"] = torch.zeros((), device=weight.device)

    @torch.no_grad()
    def step(self, gradients: Mapping[str, Tensor], rate: float) -> None:
        for name, weight in self.parameters.items():
            if weight.ndim > 1 and self.settings.weight_decay:
                weight.mul_(1 - rate * self.settings.weight_decay)
            if f"square.{name}" not in self.state:
                mean = self.state[f"mean.{name}"].lerp_(gradients[name], 1 - _MOMENTUM)
                with mixed_precision(weight.device, self.settings.precision):
                    update = orthogonalise(gradients[name].lerp(mean, _MOMENTUM).flatten(1))
                weight.add_(update.reshape(weight.shape), alpha=-rate * _ADAM_RMS * max(update.shape) ** 0.5)
        names = [name for name in self.parameters if f"square.{name}" in self.state]
        means, squares, steps = ([self.state[f"{kind}.{n}"] for n in names] for kind in ("mean", "square", "steps"))
        weights, slopes = [self.parameters[name] for name in names], [gradients[name] for name in names]
        adamw(
            weights, slopes, means, squares, [], steps, fused=True, amsgrad=False, maximize=False,
            beta1=_BETAS[0], beta2=_BETAS[1], lr=rate, weight_decay=0.0, eps=_EPSILON,
        )  # fmt: skip
