"""The networks. Each turns spans of audio into features, and those into logits for the azimuths."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from farfield.localize import features
from farfield.localize.designs import NUM_AZIMUTHS, CovarianceDesign, GccDesign

_VIEWS = 4
_CUES = 3  # of a band: its level, how far it is from one source, and its best misfit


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
        """Scores of azimuths: [count, pairs * lags] -> [count, azimuths]."""
        return self.output(self.hidden((inputs - self.mean) * self.scale))


class CovarianceNet(nn.Module):
    """Compares each band's covariance with those of lone sources, and learns what the misfits are worth.

    A first network judges from all bands how noisy each one is, and how far to trust it in each of a few views. A
    view is the trusted sum of the bands' log misfits. A second network makes the logits from the views.
    """

    whitening: Tensor
    lone_sources: Tensor

    def __init__(self, design: CovarianceDesign, channels: int) -> None:
        super().__init__()
        self.design = design
        bands, beams, width = features.num_bands(design.span), min(channels, features.MAX_BEAMS), design.width
        self._perfect_fit = 1 - 1 / beams
        self.register_buffer("whitening", torch.zeros(bands, beams, channels, 2))
        self.register_buffer("lone_sources", torch.zeros(bands, beams**2, len(design.elevations) * NUM_AZIMUTHS))
        self.judge = _layers(_CUES * bands, width)
        self.from_all_bands = nn.Linear(width, (_VIEWS + 1) * bands)
        self.from_own_band = nn.Parameter(torch.randn(_VIEWS + 1, _CUES) / 2)
        self.decide = _layers(_VIEWS * NUM_AZIMUTHS + width, width)
        self.output = nn.Linear(width, NUM_AZIMUTHS + 1)

    def calibrate(self, noise: np.ndarray, impulses: np.ndarray) -> None:
        """Calibrate on spans of diffuse noise, and lone sources' responses [elevations * azimuths, channels, taps]."""
        whitening = features.whiteners(noise)
        self.whitening = torch.view_as_real(torch.from_numpy(whitening)).contiguous()
        covariances = features.lone_source_covariances(impulses, whitening, self.design.span)
        self.lone_sources = torch.from_numpy(covariances.T.copy())

    def features(self, spans: np.ndarray) -> np.ndarray:
        return features.covariance_features(spans, torch.view_as_complex(self.whitening.cpu()).numpy())

    def forward(self, inputs: Tensor) -> Tensor:
        """Scores: [count, beams ** 2 + 2, bands] -> [count, azimuths + 1]; the last is the logit of "nobody speaks"."""
        exact = torch.autocast(inputs.device.type, enabled=False)  # neighbouring azimuths differ by little
        with exact:
            fits = inputs[:, :-2].permute(2, 0, 1).contiguous() @ self.lone_sources
            misfits = fits.neg_().add_(self._perfect_fit).clamp_(min=0).transpose(0, 1).contiguous()
        impurity = self._perfect_fit + 0.01 - inputs[:, -2].square()
        cues = torch.stack([inputs[:, -1] / 3, impurity.log() + 2, (misfits.amin(dim=2) + 0.01).log() + 2], dim=1)
        judged = self.judge(cues.flatten(1))
        verdicts = self.from_all_bands(judged).view(len(inputs), _VIEWS + 1, -1).float()
        with exact:
            verdicts = verdicts + self.from_own_band @ cues
            noise, trust = (verdicts[:, 0] - 2).sigmoid() + 1e-3, functional.softplus(verdicts[:, 1:]) / -4
            views = trust @ (misfits + noise[..., None]).log_()
            views = views.unflatten(2, (-1, NUM_AZIMUTHS)).logsumexp(dim=2).log_softmax(dim=2)
        logits = self.output(self.decide(torch.cat([(views / 4).exp().flatten(1), judged], dim=1)))
        return logits + functional.pad(views.mean(dim=1), (0, 1))


def _layers(inputs: int, width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU())


Net = GccNet | CovarianceNet


def build_net(design: GccDesign | CovarianceDesign, channels: int) -> Net:
    return GccNet(design) if isinstance(design, GccDesign) else CovarianceNet(design, channels)
