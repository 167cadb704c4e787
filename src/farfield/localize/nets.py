"""The networks. Each turns spans of audio into features, and those into logits for the azimuths."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from farfield.localize import features
from farfield.localize.designs import NUM_AZIMUTHS, CovarianceDesign, GccDesign


class _HalfDropout(nn.Module):
    """Drops each unit with probability 0.5. It draws eight units' fates at once, as drawing is most of the cost."""

    def forward(self, units: Tensor) -> Tensor:
        if not self.training:
            return units
        draws = torch.empty(units.numel() // 8 + 1, dtype=torch.int64, device=units.device).random_()
        return units * (draws.view(torch.uint8)[: units.numel()].view(units.shape) & 2).to(units.dtype)


class GccNet(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, design: GccDesign) -> None:
        super().__init__()
        self.design = design
        sizes = [len(design.pairs) * features.LAGS, *design.hidden]
        self.register_buffer("mean", torch.zeros(sizes[0]))
        self.register_buffer("scale", torch.ones(sizes[0]))
        self.hidden = nn.Sequential()
        for inputs, outputs in pairwise(sizes):
            self.hidden.extend([nn.Linear(inputs, outputs), nn.ReLU(inplace=True), _HalfDropout()])
        self.output = nn.Linear(sizes[-1], NUM_AZIMUTHS)

    def calibrate(self, noise: np.ndarray) -> None:
        """Give each input zero mean and unit variance on spans of diffuse noise."""
        inputs = torch.from_numpy(self.features(noise))
        self.mean, self.scale = inputs.mean(dim=0), 1 / inputs.std(dim=0).clamp(min=1e-3)

    def features(self, spans: np.ndarray) -> np.ndarray:
        return features.gcc_features(spans, self.design.pairs)

    def forward(self, inputs: Tensor) -> Tensor:
        """[count, pairs * lags] -> [count, azimuths]."""
        return self.output(self.hidden((inputs - self.mean) * self.scale))


class CovarianceNet(nn.Module):
    """A small network judges from the bands' levels how far to trust each; a larger one reads the trusted bands."""

    whitening: Tensor

    def __init__(self, design: CovarianceDesign, channels: int) -> None:
        super().__init__()
        self.design = design
        bands, beams, width = features.num_bands(design.span), min(channels, features.MAX_BEAMS), design.width
        self.register_buffer("whitening", torch.zeros(bands, beams, channels, 2))
        self.judge = nn.Sequential(nn.Linear(2 * bands, width // 2), nn.SiLU())
        self.trust = nn.Linear(width // 2, bands)
        self.read = nn.Linear(beams**2 * bands, width)
        self.context = nn.Linear(width // 2, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.SiLU(), nn.Linear(2 * width, width))
            for _ in range(design.blocks)
        )
        self.output = nn.Linear(width, NUM_AZIMUTHS + 1)

    def calibrate(self, noise: np.ndarray) -> None:
        """Whiten the diffuse noise of which these are spans."""
        self.whitening = torch.view_as_real(torch.from_numpy(features.whiteners(noise))).contiguous()

    def features(self, spans: np.ndarray) -> np.ndarray:
        return features.covariance_features(spans, torch.view_as_complex(self.whitening.cpu()).numpy())

    def forward(self, inputs: Tensor) -> Tensor:
        """[count, beams ** 2 + 2, bands] -> [count, azimuths + 1]; the last is the logit of "nobody speaks"."""
        judged = self.judge(torch.cat([4 * inputs[:, -2] - 2, inputs[:, -1] / 2], dim=1))
        trusted = inputs[:, :-2].to(judged.dtype) * (4 * self.trust(judged).sigmoid())[:, None]
        state = self.read(trusted.flatten(1)) + self.context(judged)
        for block in self.blocks:
            state = state + block(state)
        return self.output(state)


Net = GccNet | CovarianceNet


def build_net(design: GccDesign | CovarianceDesign, channels: int) -> Net:
    return GccNet(design) if isinstance(design, GccDesign) else CovarianceNet(design, channels)
