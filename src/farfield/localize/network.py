"""A trained network as it is stored, and the probability map that it makes of a recording."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from farfield.audio import SAMPLE_RATE
from farfield.audio.signal import ArraySignal, Signal
from farfield.errors import InputError
from farfield.files import read_record, write_record
from farfield.localize.designs import AZIMUTH_STEP, NUM_AZIMUTHS, Design
from farfield.localize.nets import Net, build_net
from farfield.settings import Settings, parse_settings
from farfield.training.devices import choose_device, mixed_precision

FORMAT_VERSION = 1
_DESCRIPTION, _WEIGHTS = "localiser.json", "weights.safetensors"
_FRAMES_AT_ONCE = 48  # so that their misfits stay in the cache


class Description(Settings):
    design: Design
    channels: int = Field(ge=2)
    positions: tuple[tuple[float, float, float], ...] | None = None  # none for microphones on a head


class ProbabilityMap(NamedTuple):
    times: np.ndarray  # [frames]: the middle of the audio that each frame saw, in seconds
    probabilities: np.ndarray  # [frames, azimuths]: where the talker is if there is one, so each row adds up to 1
    nobody: np.ndarray  # [frames]: the probability that nobody speaks


class Localiser:
    sample_rate = SAMPLE_RATE
    azimuths = np.arange(NUM_AZIMUTHS, dtype=float) * AZIMUTH_STEP  # degrees, counter-clockwise from +x

    def __init__(self, description: Description, net: Net) -> None:
        self.description, self.net = description, net.eval()
        self.num_channels = description.channels
        self.positions = None if description.positions is None else np.array(description.positions)
        self.span = description.design.span  # samples that a frame sees
        self._device = choose_device("cpu")

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / _DESCRIPTION
        if not path.is_file():
            raise InputError(f"{folder}: not a localiser, as it has no {_DESCRIPTION}; see steps/train_localizer.py")
        description = parse_settings(Description, read_record(path, FORMAT_VERSION), path)
        net = build_net(description.design, description.channels)
        try:
            net.load_state_dict(load_file(folder / _WEIGHTS))
        except (OSError, SafetensorError, RuntimeError) as error:
            raise InputError(f"{folder / _WEIGHTS}: missing, damaged or of another network ({error})") from None
        return cls(description, net)

    def save(self, folder: Path) -> None:
        write_record(folder / _DESCRIPTION, FORMAT_VERSION, self.description.model_dump(mode="json"))
        (folder / _WEIGHTS).write_bytes(save(self.net.state_dict()))

    def classify(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What `net.features` gave -> probabilities of the azimuths [count, azimuths], and of "nobody" [count].

        A network without that output always takes somebody to speak.
        """
        with torch.inference_mode(), mixed_precision(self._device):
            logits = self.net(torch.from_numpy(features)).float()
        return logits[:, :NUM_AZIMUTHS].softmax(dim=1).numpy(), logits[:, NUM_AZIMUTHS:].sigmoid().sum(dim=1).numpy()

    def chunks(self, signal: Signal, hop: int) -> Iterator[ProbabilityMap]:
        """The map in consecutive pieces. Frame t sees the `span` samples from `t * hop`, and no others."""
        if signal.num_channels != self.num_channels:
            raise InputError(f"the network takes {self.num_channels} channels, but the audio has {signal.num_channels}")
        frames = max(signal.num_samples - self.span, 0) // hop + 1
        for first in range(0, frames, _FRAMES_AT_ONCE):
            starts = hop * np.arange(first, min(first + _FRAMES_AT_ONCE, frames))
            samples = signal.read(starts[0], starts[-1] + self.span)
            spans = sliding_window_view(samples, self.span, axis=1)[:, ::hop].swapaxes(0, 1)
            probabilities, nobody = self.classify(self.net.features(spans))
            silent = ~spans.any(axis=(1, 2))
            probabilities[silent], nobody[silent] = 1 / NUM_AZIMUTHS, 1
            yield ProbabilityMap((starts + self.span / 2) / SAMPLE_RATE, probabilities, nobody)

    def map(self, audio: Signal | np.ndarray, hop: int | None = None) -> ProbabilityMap:
        """The map of a recording or of [channels, samples]. By default, frames overlap by half."""
        signal = audio if isinstance(audio, Signal) else ArraySignal(audio)
        return ProbabilityMap(*map(np.concatenate, zip(*self.chunks(signal, hop or self.span // 2), strict=True)))
