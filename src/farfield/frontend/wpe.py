"""The block that removes late reverberation from every channel."""

import logging
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from pydantic import Field

from farfield.audio import SAMPLE_RATE
from farfield.audio.signal import Signal
from farfield.frontend.block import Block, Context
from farfield.frontend.kernels.wpe import Band, affordable_taps, banded_wpe
from farfield.frontend.spectral import MAX_CHANNELS, Spectral
from farfield.jobs.gpus import kernel_device

log = logging.getLogger(__name__)


class WpeSettings(Spectral):
    taps: int = Field(10, ge=0, le=48)  # past frames that predict the reverberation; 0 turns WPE off
    delay: int = Field(2, ge=1, le=16)  # frames between the latest of them and the present one
    wpe_iterations: int = Field(3, ge=1, le=100)

    def dereverberate(self, audio: Signal, start: int, stop: int, context: Context) -> np.ndarray:
        """Frames `start` to `stop` of the recording's STFT, after a filter estimated from them."""
        history = self.delay + self.taps - 1
        spectrum = self.analyse(audio, start - history, stop)
        if (taps := affordable_taps(spectrum[..., history:], self.taps)) < self.taps and spectrum.any():
            seconds = [frame * self.hop / SAMPLE_RATE for frame in (start, stop)]
            message = "%s: too little sound from %.0f to %.0f s for WPE's %d taps; using %d"
            log.warning(message, context.name, *seconds, self.taps, taps)
        return banded_wpe(spectrum, self.bands(taps), self.delay, history, kernel_device(context.device))

    def bands(self, taps: int) -> list[Band]:
        return [Band(slice(None), [taps] * self.wpe_iterations)]


class Wpe(WpeSettings, Block):
    """WPE with one filter for each block. A recording no longer than a block is processed offline, as a whole."""

    gives = "streams"
    uses_gpu = True

    block_seconds: float = Field(60, ge=1)

    def process(self, audio: Signal, context: Context) -> Iterator[np.ndarray]:
        groups = np.array_split(np.arange(audio.num_channels), -(-audio.num_channels // MAX_CHANNELS))
        if len(groups) == 1:
            return self._process_together(audio, context)
        log.info("%s: dereverberating %d channels in %d groups", context.name, audio.num_channels, len(groups))
        pieces = [self._process_together(audio.select(rows.tolist()), context) for rows in groups]
        return map(np.concatenate, zip(*pieces, strict=True))

    def _process_together(self, audio: Signal, context: Context) -> Iterator[np.ndarray]:
        blocks = pairwise(self.block_edges(audio, self.block_seconds, context))
        return self.synthesise((self.dereverberate(audio, *block, context) for block in blocks), audio.num_samples)
