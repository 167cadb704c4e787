"""A trained network's folder: `model.json`, `model.safetensors` and TensorBoard's curves."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from farfield.choices import Device, Norm
from farfield.corpus.manifests import Segment
from farfield.errors import InputError
from farfield.features.store import FeatureSet
from farfield.files import read_record, write_record
from farfield.neural.settings import NetworkSettings
from farfield.settings import parse_settings
from farfield.training.devices import choose_device, mixed_precision

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
_RECORD, _WEIGHTS = "model.json", "model.safetensors"


@dataclass
class TrainedModel:
    """A network with the description of its input. Threads may share it."""

    settings: NetworkSettings
    features: dict[str, Any]  # the settings of the static features
    streams: int
    dimension: int
    norm: Norm
    outputs: int

    settings_type: ClassVar[type[NetworkSettings]]
    network_type: ClassVar[Callable[..., nn.Module]]

    def __post_init__(self) -> None:
        torch.manual_seed(self.settings.training.seed)
        channels = None if self.settings.channels == "attend" else self.streams
        self.network = type(self).network_type(self.settings, channels, self.dimension, self.outputs)

    @classmethod
    def untrained(cls, settings: NetworkSettings, features: FeatureSet, norm: Norm, outputs: int) -> Self:
        return cls(settings, features.settings, features.streams, features.dimension, norm, outputs)

    def check_features(self, features: FeatureSet) -> None:
        if features.settings != self.features:
            raise InputError(
                f"{features.directory}: holds {features.settings}, but the model was trained on {self.features}"
            )
        if features.streams != self.streams and self.settings.channels == "concatenate":
            raise InputError(
                f"{features.directory}: has {features.streams} channel(s), but the model concatenates {self.streams}; "
                "only a model with 'channels: attend' takes any number"
            )

    def log_posteriors(self, frames: np.ndarray) -> np.ndarray:
        """Float32 [output frames, outputs], for one segment's normalised [frames, channels, dimension]."""
        device = next(self.network.parameters()).device
        with torch.no_grad(), mixed_precision(device, self.settings.training.precision):
            logits = self.network(torch.from_numpy(frames)[None].to(device))[0]
        return np.asarray(logits.float().log_softmax(-1).cpu())

    def save(self, directory: Path, training: Mapping[str, Any]) -> None:
        summary = {"parameters": sum(weight.numel() for weight in self.network.parameters()), **training}
        (directory / _WEIGHTS).write_bytes(save(self.network.state_dict()))  # `save_file` lets only the owner read
        settings = self.settings.model_dump(mode="json")
        shape = {name: getattr(self, name) for name in ("features", "streams", "dimension", "norm", "outputs")}
        content = {"method": settings["method"], "settings": settings, "shape": shape, "training": summary}
        write_record(directory / _RECORD, FORMAT_VERSION, content)
        logger.info(", ".join(f"{name.replace('_', ' ')}: {value}" for name, value in summary.items()))

    @classmethod
    def load(cls, directory: Path, device: Device = "auto") -> Self:
        record = read_record(directory / _RECORD, FORMAT_VERSION)
        if record.get("method") != (method := cls.settings_type.model_fields["method"].default):
            raise InputError(f"{directory}: is not a {method} model")
        model = cls(parse_settings(cls.settings_type, record["settings"], directory / _RECORD), **record["shape"])
        try:
            model.network.load_state_dict(load_file(directory / _WEIGHTS))
        except (SafetensorError, RuntimeError) as error:
            raise InputError(f"{directory / _WEIGHTS}: is damaged, or of another model ({error})") from None
        model.network.to(choose_device(device)).eval()
        return model


def hold_out(segments: Sequence[Segment], share: float) -> set[str]:
    """The ids of the segments that serve for validation and not for training."""
    chosen = np.random.default_rng(0).permutation(len(segments))[: int(share * len(segments))]
    return {segments[index].id for index in chosen}
