"""What the blocks that work bin by bin share: a recording's STFT, read and inverted a range of frames at a time."""

import logging
from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from farfield.audio import to_samples
from farfield.audio.signal import Signal
from farfield.audio.stft import frame_spectra, istft, num_frames
from farfield.errors import InputError
from farfield.frontend.block import Context
from farfield.jobs.threads import ordered_map
from farfield.settings import Settings

MAX_CHANNELS = 32  # that are processed together
MAX_SPECTRUM_MB = 500  # of a block of frames; up to three are held at once
_TRANSFORM_FRAMES = 64  # transformed and transposed within the cache

log = logging.getLogger(__name__)


class Spectral(Settings):
    """The STFT's settings. Spectra are complex64 (bins, channels, frames)."""

    frame_size: int = Field(1024, ge=64, le=4096)
    hop: int = Field(256, ge=16)

    @model_validator(mode="after")
    def _check_hop(self) -> Self:
        if self.frame_size % (2 * self.hop):
            raise ValueError(f"frame_size ({self.frame_size}) must be an even multiple of hop ({self.hop})")
        return self

    def frames_in(self, seconds: float) -> int:
        return max(1, to_samples(seconds) // self.hop)

    def block_edges(self, audio: Signal, seconds: float, context: Context) -> list[int]:
        """The frames that divide the recording into equal blocks of `seconds` at most; refuses what would not fit."""
        total = num_frames(audio.num_samples, self.frame_size, self.hop)
        count = -(-total // (self.frames_in(seconds) + self.frame_size // self.hop))
        if (size := 4e-6 * self.frame_size * audio.num_channels * total / count) > MAX_SPECTRUM_MB:
            raise InputError(
                f"{context.name}: blocks of {seconds:g} s of {audio.num_channels} channels take {size:.0f} MB each, "
                f"but the limit is {MAX_SPECTRUM_MB} MB; use shorter blocks or fewer channels"
            )
        return [total * index // count for index in range(count + 1)]

    def analyse(self, audio: Signal, start: int, stop: int) -> np.ndarray:
        """Frames `start` to `stop` of the recording's STFT; those before 0 are silent."""
        size, hop = self.frame_size, self.hop
        samples = audio.read((start + 1) * hop - size, stop * hop)
        out = np.empty((size // 2 + 1, audio.num_channels, stop - start), np.complex64)

        def transform(first: int) -> None:
            last = first + _TRANSFORM_FRAMES
            spectra = frame_spectra(samples[:, first * hop : (last - 1) * hop + size], size, hop)
            out[..., first:last] = spectra.transpose(2, 0, 1)

        list(ordered_map(transform, range(0, stop - start, _TRANSFORM_FRAMES)))
        return out

    def synthesise(self, spectra: Iterable[np.ndarray], num_samples: int) -> Iterator[np.ndarray]:
        """Consecutive ranges of frames, from frame 0, as consecutive pieces [channels, samples]."""
        shared = self.frame_size // self.hop - 1

        def invert(parts: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
            frames = np.concatenate([part.T for part in parts])
            return istft(frames, max(len(frames) - shared, 0) * self.hop, self.hop), frames[-shared:].T.copy()

        carried = [np.empty((self.frame_size // 2 + 1, 0), np.complex64)] * MAX_CHANNELS
        for spectrum in spectra:
            rows, ends = zip(*ordered_map(invert, zip(carried, spectrum.swapaxes(0, 1), strict=False)), strict=True)
            carried, piece = list(ends), np.stack(rows)[:, :num_samples]
            del spectrum, rows  # before the next ones are made
            num_samples -= piece.shape[1]
            yield piece


def warn_of_one_channel(audio: Signal, context: Context) -> None:
    if audio.num_channels == 1:
        log.warning("%s: one channel cannot be beamformed, so no talker or noise is suppressed", context.name)
