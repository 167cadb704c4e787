"""Training localisers on scenes that are made as they are needed."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from farfield.localize.designs import NUM_AZIMUTHS, CovarianceDesign, GccDesign
from farfield.localize.nets import GccNet, Net, build_net
from farfield.localize.network import Localiser
from farfield.scenes.mixing import Scenes, is_active, noise_gains, noise_spans
from farfield.scenes.settings import Lessons
from farfield.training.loop import fit

_NOBODY = -1  # in place of an azimuth's class
_NOISE_ALONE = 0.04  # of the examples, besides the talker's own pauses
_SPARE = 1.6  # spans drawn for each that is kept, where pauses are left out
_CALIBRATION_SAMPLES = 400_000


class _Task:
    """Networks that share their features learn side by side from the same batches. Each has its own gradient."""

    def __init__(self, scenes: Scenes, lessons: Lessons, net: Net) -> None:
        self._scenes, self._lessons, self._net = scenes, lessons, net
        self._gains = noise_gains(lessons.snrs)

    def batches(self, rng: np.random.Generator) -> Sequence[None]:
        return [None] * math.ceil(self._lessons.examples / self._lessons.batch / self._lessons.training.epochs)

    def size(self, batch: None) -> float:
        return 1

    def _examples(self, count: int, in_rooms: bool, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        scenes, span = self._scenes, self._net.design.span
        draw = scenes.talks_in_rooms if in_rooms else scenes.talks
        if isinstance(self._net, GccNet):  # it has no output for a pause
            talks = draw(round(_SPARE * count), span, rng)
            kept = np.argsort(~is_active(talks.dry), kind="stable")[:count]
            audio, classes = talks.audio[kept], talks.classes[kept]
        else:
            talks = draw(count, span, rng)
            absent = rng.random(count) < _NOISE_ALONE
            audio, classes = talks.audio, np.where(is_active(talks.dry) & ~absent, talks.classes, _NOBODY)
            audio[absent] = 0
        fields = (scenes.babble, scenes.hum) if in_rooms else (scenes.babble,)
        for field, part in zip(fields, np.array_split(audio, len(fields)), strict=True):
            noise = noise_spans(field, len(part), span, rng)
            noise *= rng.choice(self._gains, (len(part), 1, 1))
            part += noise
        return self._net.features(audio), classes

    def load(self, batch: None, rng: np.random.Generator) -> list[np.ndarray]:
        reverberant = round(self._lessons.reverberant * self._lessons.batch)
        counts = {True: reverberant, False: self._lessons.batch - reverberant}
        parts = [self._examples(count, in_rooms, rng) for in_rooms, count in counts.items() if count]
        return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]

    def loss(self, nets: nn.ModuleList, arrays: Sequence[Tensor]) -> tuple[Tensor, float]:
        inputs, classes = arrays
        losses = []
        for net in nets:
            azimuths, nobody = net(inputs).float().tensor_split([NUM_AZIMUTHS], dim=1)
            silent = (classes == _NOBODY).float()[:, None].expand_as(nobody)
            losses.append(functional.cross_entropy(azimuths, classes, ignore_index=_NOBODY, reduction="sum"))
            losses.append(functional.binary_cross_entropy_with_logits(nobody, silent, reduction="sum"))
        return torch.stack(losses).sum(), len(classes)


def train_nets(
    scenes: Scenes, designs: Iterable[GccDesign | CovarianceDesign], lessons: Lessons, out_dir: Path
) -> list[Net]:
    """The designs must have the same features. The curves go to `out_dir`."""
    torch.manual_seed(lessons.training.seed)
    nets = [build_net(design, scenes.talker.num_channels) for design in designs]
    span, rng = nets[0].design.span, np.random.default_rng(lessons.training.seed)
    noise = noise_spans(scenes.babble, _CALIBRATION_SAMPLES // span, span, rng)
    for net in nets:
        if isinstance(net, GccNet):
            net.calibrate(noise)
        else:
            azimuths, elevations = np.meshgrid(Localiser.azimuths, net.design.elevations)
            net.calibrate(noise, scenes.talker.nearest(azimuths.ravel(), elevations.ravel()))
    fit(nn.ModuleList(nets), _Task(scenes, lessons, nets[0]), lessons.training, out_dir)
    return nets
