"""The hybrid's network: a residual time-delay network that works at a third of the frame rate."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from farfield.neural.channels import ChannelInput
from farfield.neural.settings import HybridSettings

STRIDE = 3


def _normalised(hidden: Tensor) -> Tensor:
    return functional.layer_norm(hidden, hidden.shape[-1:])


class Tdnn(nn.Module):
    """Its convolutions are matrix products on spliced frames, which a CPU does fastest."""

    log_prior: Tensor

    def __init__(self, settings: HybridSettings, channels: int | None, dimension: int, pdfs: int) -> None:
        super().__init__()
        width, self.dilations = settings.width, settings.dilations
        assert width
        self.input = ChannelInput(channels, dimension, STRIDE, width)
        self.layers = nn.ModuleList(nn.Linear(3 * width, width) for _ in self.dilations)
        self.upsample = nn.Linear(width, STRIDE * (width // 2))
        self.output = nn.Linear(width // 2, pdfs)
        self.register_buffer("log_prior", torch.zeros(pdfs))

    def encode(self, frames: Tensor) -> Tensor:
        """[batch, time, channels, dimension] to the output layer's input, [batch, time, width / 2]."""
        hidden = self.input(frames)
        for layer, reach in zip(self.layers, self.dilations, strict=True):
            centre = _normalised(hidden)
            padded = functional.pad(centre, (0, 0, reach, reach))
            spliced = torch.cat([padded[:, : -2 * reach], centre, padded[:, 2 * reach :]], -1)
            hidden = hidden + torch.relu(layer(spliced))
        return self.upsample(_normalised(hidden)).unflatten(-1, (STRIDE, -1)).flatten(1, 2)[:, : frames.shape[1]]

    def forward(self, frames: Tensor) -> Tensor:
        """Logits: [batch, time, pdfs]."""
        return self.output(self.encode(frames))
