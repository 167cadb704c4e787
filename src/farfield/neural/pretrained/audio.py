"""A front-end's output as a pretrained model hears it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.choices import Device
from farfield.corpus.manifests import Segment
from farfield.errors import InputError
from farfield.frontend.enhanced import CorpusAudio
from farfield.jobs.gpus import kernel_device
from farfield.jobs.threads import ordered_map
from farfield.neural.pretrained.writer import with_audio

_BATCH_SAMPLES = {"cpu": 30 * SAMPLE_RATE, "cuda": 600 * SAMPLE_RATE}  # a CPU gains no more from larger ones
_SHORTEST = SAMPLE_RATE // 10  # a shorter input has no variance to be normalised by, or no frame at all
_PEAKS = (0.1, 1.0)  # quieter audio sinks under the floor that the models add before their logarithm


class SegmentAudio:
    """Reads segments from their meetings' folders. Threads may share it."""

    def __init__(self, enhanced: Mapping[str, Path]) -> None:
        self._folders, self._audio = enhanced, CorpusAudio(enhanced)

    def read(self, segment: Segment) -> np.ndarray | None:
        """float32 [samples], or None if the front-end has none."""
        if (streams := self._audio.read(segment)) is None:
            return None
        if len(streams) > 1:
            raise InputError(
                f"{self._folders[segment.meeting]}: has {len(streams)} streams, but a pretrained model hears one; "
                "choose a front-end that ends in a beamformer or picks one channel"
            )
        return streams[0]

    def usable(self, segments: Iterable[Segment]) -> Iterator[tuple[Segment, np.ndarray]]:
        return with_audio(segments, self.read)


def audible(samples: np.ndarray) -> np.ndarray:
    """An utterance at a level and of a length that the models can take."""
    peak = float(np.abs(samples).max()) or 1.0
    return np.pad(samples * np.float32(np.clip(peak, *_PEAKS) / peak), (0, max(_SHORTEST - len(samples), 0)))


def model_inputs(extractor: Any, samples: np.ndarray, **options: Any) -> Any:
    """What a checkpoint's feature extractor makes of one utterance: tensors by name, each a batch of one."""
    return extractor(audible(samples), sampling_rate=SAMPLE_RATE, return_tensors="pt", **options)


def calibration_sound() -> np.ndarray:
    """Four seconds of noise whose spectrum changes as fast as that of speech. It calibrates as well as speech does."""
    rng = np.random.default_rng(0)
    bands = np.linspace(0, 9, 641) ** 0.5 * 3  # the low ones are narrower
    envelopes = np.exp([np.interp(bands, np.arange(10), 1.5 * rng.normal(size=10)) for _ in range(50)])
    return np.fft.irfft(envelopes * np.fft.rfft(rng.normal(size=(50, 1280)))).ravel().astype(np.float32)


def _batches[Key](utterances: Iterable[tuple[Key, np.ndarray]], samples: int) -> Iterator[list[tuple[Key, np.ndarray]]]:
    batch, size = [], 0
    for utterance in utterances:
        batch.append(utterance)
        if (size := size + len(utterance[1])) >= samples:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def in_batches[Key, Result](
    run: Callable[[list[tuple[Key, np.ndarray]]], list[Result]],
    utterances: Iterable[tuple[Key, np.ndarray]],
    device: Device,
) -> Iterator[Result]:
    """What `run` gives for each utterance, in order. A batch has one thread, so their number changes nothing."""
    device_type = "cuda" if kernel_device(device) else "cpu"
    batches = _batches(utterances, _BATCH_SAMPLES[device_type])
    for results in (ordered_map if device_type == "cpu" else map)(run, batches):
        yield from results
