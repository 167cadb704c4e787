"""Opening a Parakeet checkpoint. In int8 it is converted once, and then needs neither torch nor transformers."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from farfield.choices import Device
from farfield.converted import Converted, converted_once
from farfield.lang.subwords import Units
from farfield.neural.pretrained.audio import audible, calibration_sound
from farfield.neural.pretrained.checkpoint import files_in, load_processors, read_config, reading
from farfield.neural.pretrained.layers import CheckpointLayers, ConvertedLayers, Layers
from farfield.neural.pretrained.mel import MelFeatures
from farfield.neural.pretrained.parakeet_arrays import ArrayEncoder
from farfield.neural.pretrained.transducer_search import TransducerSearch
from farfield.vectors import WIDTH

logger = logging.getLogger(__name__)

_SUBSAMPLING = 8
_OUTPUT_LAYERS = {"parakeet_ctc": "ctc_head", "parakeet_rnnt": "encoder_projector", "parakeet_tdt": "encoder_projector"}
_ASSUMED = {
    "hidden_act": "silu",
    "subsampler_hidden_act": "relu",
    "subsampling_factor": _SUBSAMPLING,
    "subsampling_conv_kernel_size": 3,
    "subsampling_conv_stride": 2,
}
_WIDTHS = ("hidden_size", "intermediate_size", "subsampling_conv_channels")


def is_supported(folder: Path, config: dict[str, Any]) -> bool:
    """Whether a checkpoint has the layout that is written out here."""
    encoder = config.get("encoder_config") or {}
    usual = all(encoder.get(key, value) == value for key, value in _ASSUMED.items())
    usual &= all(encoder.get(key, 0) % WIDTH == 0 for key in _WIDTHS)
    return config.get("model_type") in _OUTPUT_LAYERS and usual and (folder / "model.safetensors").is_file()


def _is_transducer(config: dict[str, Any]) -> bool:
    return bool(config["model_type"] != "parakeet_ctc")


def _described(folder: Path, config: dict[str, Any]) -> Converted:
    """The features and the units, as transformers reads them."""
    extractor, tokenizer = load_processors(folder)
    blank = config["blank_token_id" if _is_transducer(config) else "pad_token_id"]
    units = Units.of_tokenizer(tokenizer, config["vocab_size"], blank)
    framing = extractor.hop_length, extractor.win_length, extractor.preemphasis or 0
    return Converted({"mel_filters": extractor.mel_filters.numpy()}, {"units": asdict(units), "framing": framing})


def _features(described: Converted) -> MelFeatures:
    return MelFeatures(described.arrays["mel_filters"], *described.notes["framing"])


def _array_encoder(layers: Layers, config: dict[str, Any]) -> ArrayEncoder:
    return ArrayEncoder(layers, config["encoder_config"], _OUTPUT_LAYERS[config["model_type"]])


def _convert(folder: Path, config: dict[str, Any]) -> Converted:
    logger.info("Converting %s to int8", folder)
    with reading(folder):
        described, layers = _described(folder, config), CheckpointLayers(folder, int8=True)
        _array_encoder(layers, config)([_features(described)(audible(calibration_sound()))])
        if _is_transducer(config):
            TransducerSearch(layers, config)
    return Converted(described.arrays | layers.arrays, described.notes)


class Parakeet:
    """`search` is a transducer's. It runs on the processor, in int8 if the encoder does and else in float32."""

    def __init__(self, folder: Path, precision: str, device: Device) -> None:
        config = read_config(folder)
        self._encoder: Callable[[Sequence[np.ndarray]], list[np.ndarray]]
        with reading(folder):
            if precision == "int8":
                described = converted_once(folder, files_in(folder), lambda: _convert(folder, config))
                layers: Layers = ConvertedLayers(described.arrays)
                self._encoder = _array_encoder(layers, config)
            else:
                from farfield.neural.pretrained.parakeet_torch import TorchEncoder

                described, layers = _described(folder, config), CheckpointLayers(folder, int8=False)
                output_layer = _OUTPUT_LAYERS[config["model_type"]]
                self._encoder = TorchEncoder(folder, config["encoder_config"], output_layer, precision, device)
            if _is_transducer(config):
                self.search = TransducerSearch(layers, config)
        self._features, self.units = _features(described), Units.of_record(described.notes["units"])
        self.frame_shift = _SUBSAMPLING * self._features.hop_length

    def __call__(self, batch: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Each utterance's samples to [frames, outputs]: logits, or a joint network's input."""
        return self._encoder([self._features(audible(samples)) for samples in batch])
