"""The block that beamforms toward whoever speaks, with no annotation and no geometry."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from pydantic import Field

from farfield.audio.signal import Signal
from farfield.frontend.block import Block, Context
from farfield.frontend.channel_selection import best_channels
from farfield.frontend.kernels.mask_beamformer import unguided_beamformers
from farfield.frontend.spectral import MAX_CHANNELS, Spectral, warn_of_one_channel
from farfield.jobs.gpus import kernel_device


class MaskMvdr(Spectral, Block):
    """MVDR from the speech and noise masks of an unguided cACGMM."""

    uses_gpu = True

    block_seconds: float = Field(15, ge=1)  # each block has its own mixture model and noise covariance
    update_seconds: float = Field(1, ge=0.25)  # each beamformer serves this long, and sees as much again on each side
    iterations: int = Field(10, ge=1, le=100)

    def process(self, audio: Signal, context: Context) -> Iterator[np.ndarray]:
        warn_of_one_channel(audio, context)
        audio = best_channels(audio, MAX_CHANNELS, context.name)
        blocks = pairwise(self.block_edges(audio, self.block_seconds, context))
        return self.synthesise((self._beamform(audio, *block, context) for block in blocks), audio.num_samples)

    def _beamform(self, audio: Signal, start: int, stop: int, context: Context) -> np.ndarray:
        step = min(self.frames_in(self.update_seconds), stop - start)
        spectrum = self.analyse(audio, start - step, stop + step)
        steps = [(first, min(first + step, stop - start + step)) for first in range(step, stop - start + step, step)]
        spans = [(first - step, last + step) for first, last in steps]
        beamformers = unguided_beamformers(spectrum, spans, self.iterations, kernel_device(context.device))
        pieces = []
        for index, (first, last) in enumerate(steps):
            # Changing the reference would shift the signal in time, so it is the first channel that hears anything.
            power = beamformers.target_power[index].sum(0)
            typical = np.median(power[power >= 1e-6 * power.max()])
            reference = int(np.argmax(power >= 0.01 * typical))
            pieces.append(beamformers.apply(index, spectrum[..., first:last], reference, normalise=True))
        return np.concatenate(pieces, -1)[:, None]
