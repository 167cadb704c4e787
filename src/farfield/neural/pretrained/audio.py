"""A front-end's output as a pretrained model hears it."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.corpus.manifests import Segment
from farfield.errors import InputError
from farfield.frontend.enhanced import CorpusAudio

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
        return ((segment, samples) for segment in segments if (samples := self.read(segment)) is not None)


def model_inputs(extractor: Any, samples: np.ndarray, **options: Any) -> Any:
    """What a checkpoint's feature extractor makes of one utterance: tensors by name, each a batch of one."""
    peak = float(np.abs(samples).max()) or 1.0
    samples = np.pad(samples * np.float32(np.clip(peak, *_PEAKS) / peak), (0, max(_SHORTEST - len(samples), 0)))
    return extractor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt", **options)
