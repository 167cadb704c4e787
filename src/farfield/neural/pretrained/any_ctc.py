"""Any of transformers' CTC models, run by that library."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from farfield.choices import Device
from farfield.lang.subwords import Units
from farfield.neural.pretrained.audio import calibration_sound, model_inputs
from farfield.neural.pretrained.checkpoint import load_network, load_processors, read_config, reading
from farfield.neural.pretrained.linear import replace_linears, uncalled_linears
from farfield.training.devices import choose_device

_PROBE = 12_800  # samples: a multiple of every usual frame shift


class FrameGrid(NamedTuple):
    shift: int  # in samples
    lead: int  # the samples that the model seems to add to its input; negative if it loses some

    def frames(self, samples: int) -> int:
        return (samples + self.lead) // self.shift


@torch.inference_mode()
def _count_frames(network: Any, extractor: Any, samples: int) -> int:
    """By trial, as each architecture states its subsampling in another way."""
    inputs = model_inputs(extractor, np.zeros(samples, np.float32))
    if "attention_mask" in inputs:  # Parakeet's features end on a frame of padding
        inputs = {name: values[:, : inputs["attention_mask"].sum()] for name, values in inputs.items()}
    return network(**inputs).logits.shape[1]


def measure_shift(network: Any, extractor: Any) -> int:
    short, long = (_count_frames(network, extractor, length - 1) for length in (_PROBE, 2 * _PROBE))
    return round(_PROBE / (long - short))


def measure_grid(network: Any, extractor: Any) -> FrameGrid:
    shift, frames = measure_shift(network, extractor), partial(_count_frames, network, extractor)
    one_more = frames(_PROBE) + 1
    shortest = bisect_left(range(_PROBE + shift), one_more, _PROBE, key=frames)
    return FrameGrid(shift, one_more * shift - shortest)


def units_of(folder: Path, tokenizer: Any) -> Units:
    config = read_config(folder)
    with reading(folder):
        return Units.of_tokenizer(tokenizer, config["vocab_size"], config["pad_token_id"])


class AnyCtc:
    def __init__(self, folder: Path, precision: str, device: Device) -> None:
        self._device = choose_device(device)
        self._extractor, tokenizer = load_processors(folder)
        self._network = load_network(folder)
        with uncalled_linears(self._network) as spared:
            self.frame_shift = measure_shift(self._network, self._extractor)
        replace_linears(self._network.to(self._device), precision, spared)
        self.units = units_of(folder, tokenizer)
        if precision == "int8":
            self([calibration_sound()])

    @torch.inference_mode()
    def __call__(self, batch: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Each utterance's logits. They are heard one at a time, as padding changes what some models hear."""
        inputs = (model_inputs(self._extractor, samples).to(self._device) for samples in batch)
        return [self._network(**one).logits[0].cpu().numpy() for one in inputs]
