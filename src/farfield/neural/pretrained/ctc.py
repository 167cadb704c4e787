"""Running a pretrained CTC model."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy.special import log_softmax

from farfield.choices import Device
from farfield.corpus.manifests import read_segments
from farfield.neural.emissions import write_emissions
from farfield.neural.pretrained import parakeet
from farfield.neural.pretrained.audio import SegmentAudio, in_batches
from farfield.neural.pretrained.checkpoint import locate, read_config
from farfield.neural.pretrained.precision import choose_precision
from farfield.neural.pretrained.settings import PretrainedSettings

logger = logging.getLogger(__name__)


class CtcModel:
    """Any of transformers' CTC models. Parakeet takes a faster path than that library's."""

    def __init__(self, folder: Path, precision: str = "auto", device: Device = "auto") -> None:
        self._device, self.precision = device, choose_precision(precision, device)
        if parakeet.is_supported(folder, read_config(folder)):
            self._network: parakeet.Parakeet | AnyCtc = parakeet.Parakeet(folder, self.precision, device)
        else:
            from farfield.neural.pretrained.any_ctc import AnyCtc

            self._network = AnyCtc(folder, self.precision, device)
        self.units, self.frame_shift = self._network.units, self._network.frame_shift

    def _run[Key](self, batch: Sequence[tuple[Key, np.ndarray]]) -> list[tuple[Key, np.ndarray]]:
        logits = self._network([samples for _, samples in batch])
        return [(key, log_softmax(one, axis=1)) for (key, _), one in zip(batch, logits, strict=True)]

    def log_probs[Key](self, utterances: Iterable[tuple[Key, np.ndarray]]) -> Iterator[tuple[Key, np.ndarray]]:
        """Each utterance's [frames, units], in order."""
        return in_batches(self._run, utterances, self._device)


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
