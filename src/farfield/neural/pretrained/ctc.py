"""Running a pretrained CTC model."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from farfield.choices import Device
from farfield.corpus.manifests import read_segments
from farfield.lang.subwords import Units
from farfield.neural.emissions import write_emissions
from farfield.neural.pretrained import parakeet
from farfield.neural.pretrained.audio import SegmentAudio, calibration_sound, in_batches, model_inputs
from farfield.neural.pretrained.checkpoint import load_network, load_processors, locate, read_config, reading
from farfield.neural.pretrained.linear import choose_precision, replace_linears, uncalled_linears
from farfield.neural.pretrained.settings import PretrainedSettings
from farfield.training.devices import choose_device

logger = logging.getLogger(__name__)

_PROBE = 12_800  # samples: a multiple of every usual frame shift


class FrameGrid(NamedTuple):
    shift: int  # in samples
    spare: int  # frames that the model gives beyond one for each whole shift; negative if it loses some

    def frames(self, samples: int) -> int:
        """The model gives this many, or one more."""
        return samples // self.shift + self.spare


@torch.inference_mode()
def measure_grid(network: Any, extractor: Any) -> FrameGrid:
    """By trial, as each architecture states its subsampling in another way."""
    inputs = (model_inputs(extractor, np.zeros(length - 1, np.float32)) for length in (_PROBE, 2 * _PROBE))
    short, long = (network(**one).logits.shape[1] for one in inputs)
    return FrameGrid(round(_PROBE / (long - short)), 2 * short - long)


def units_of(folder: Path, tokenizer: Any) -> Units:
    config = read_config(folder)
    with reading(folder):
        return Units.of_tokenizer(tokenizer, config["vocab_size"], config["pad_token_id"])


class CtcModel:
    """Any of transformers' CTC models. Parakeet takes a faster path than that library's."""

    def __init__(self, folder: Path, precision: str = "auto", device: Device = "auto") -> None:
        self._device = choose_device(device)
        self.precision = choose_precision(precision, self._device)
        self._extractor, tokenizer = load_processors(folder)
        if parakeet.is_supported(folder, config := read_config(folder)):
            with reading(folder):
                self._network = parakeet.Parakeet(folder, config, self.precision, self._device)
            self.frame_shift = parakeet.SUBSAMPLING * self._extractor.hop_length
        else:
            self._network = load_network(folder)
            with uncalled_linears(self._network) as spared:
                self.frame_shift = measure_grid(self._network, self._extractor).shift
            replace_linears(self._network.to(self._device), self.precision, spared)
        self.units = units_of(folder, tokenizer)
        if self.precision == "int8":
            self._run([(None, calibration_sound())])

    @torch.inference_mode()
    def _run[Key](self, batch: Sequence[tuple[Key, np.ndarray]]) -> list[tuple[Key, np.ndarray]]:
        inputs = [model_inputs(self._extractor, samples).to(self._device) for _, samples in batch]
        if isinstance(self._network, parakeet.Parakeet):
            logits = self._network([one.input_features[one.attention_mask.bool()] for one in inputs])
        else:  # one at a time, as padding changes what some models hear
            logits = [self._network(**one).logits[0] for one in inputs]
        return [(key, one.log_softmax(-1).cpu().numpy()) for (key, _), one in zip(batch, logits, strict=True)]

    def log_probs[Key](self, utterances: Iterable[tuple[Key, np.ndarray]]) -> Iterator[tuple[Key, np.ndarray]]:
        """Each utterance's [frames, units], in order."""
        return in_batches(self._run, utterances, self._device.type)


def emit(
    manifest: Path,
    enhanced: Mapping[str, Path],
    settings: PretrainedSettings,
    tuned_dir: Path | None,
    device: Device,
    out_dir: Path,
) -> None:
    """Store the model's output for each segment. `tuned_dir`, from `fine_tune`, takes the checkpoint's place."""
    segments, audio = read_segments(manifest), SegmentAudio(enhanced)
    model = CtcModel(locate(str(tuned_dir or settings.checkpoint), "ctc"), settings.precision, device)
    logger.info("%d segments through %s in %s", len(segments), tuned_dir or settings.checkpoint, model.precision)
    utterances = ((segment.id, samples) for segment, samples in audio.usable(segments))
    write_emissions(model.log_probs(utterances), manifest, model.units, model.frame_shift, out_dir)
