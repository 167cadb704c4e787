"""Spans of audio in which one talker stands in an isotropic field of 72 others."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from farfield.audio import SAMPLE_RATE
from farfield.audio.stft import frame_spectra
from farfield.localize.designs import NUM_AZIMUTHS
from farfield.scenes.responses import Responses
from farfield.scenes.rooms import Rooms
from farfield.scenes.settings import Snr

_ACTIVE_POWER = 0.01  # 20 dB below an utterance's mean
_CLIP = 7200  # samples of a field that have the same 72 sources
_CLIPS_AT_ONCE = 8
_NOISE_CLIPS = 24
_MOST_SPANS = 16  # from one convolution


def is_active(dry: np.ndarray) -> np.ndarray:
    """Whether the talker is within 20 dB of the utterance's mean level: [..., samples] -> [...]."""
    return np.square(dry).mean(axis=-1) >= _ACTIVE_POWER


def noise_gains(snrs: Sequence[Snr]) -> np.ndarray:
    return np.array([0 if snr == "clean" else 10 ** (-snr / 20) for snr in snrs], np.float32)


@dataclass(frozen=True)
class Talks:
    """Spans of one talker each."""

    audio: np.ndarray  # [count, channels, span]
    dry: np.ndarray  # [count, span]: what the talker said, in step with the direct sound
    classes: np.ndarray  # [count]


class Scenes:
    """A talker and noise, which at a gain of 1 have the same long-term power, averaged over all the microphones.

    So the scenes of some of the `channels` are the same as those of all, heard with fewer microphones.
    """

    def __init__(
        self, speech: np.ndarray, responses: Responses, channels: tuple[int, ...], field_seconds: float, seed: int,
        most_hiss_db: float = -10,
    ) -> None:  # fmt: skip
        """`most_hiss_db` is the highest level of the microphones' own noise in `hum`, beside the room's."""
        self._speech, self._field_seconds, self._seed, self._most_hiss_db = speech, field_seconds, seed, most_hiss_db
        impulses = responses.impulses
        spectrum = np.square(np.abs(frame_spectra(speech[: 300 * SAMPLE_RATE], 512, 512))).mean(axis=0)
        size = max(impulses.shape[-1], 512)
        weights = np.interp(fft.rfftfreq(size), fft.rfftfreq(512), spectrum).astype(np.float32)
        powers = np.array([np.square(np.abs(fft.rfft(ring, size))).mean(axis=1) @ weights for ring in impulses])
        powers /= weights.sum()
        self.talker = replace(responses, impulses=impulses / np.sqrt(powers)[..., None, None]).select(channels)
        self._around = impulses[:, :, list(channels)] / np.sqrt(powers.mean())
        self._delay = responses.delay

    def _excerpts(self, shape: tuple[int, ...], samples: int, rng: np.random.Generator) -> np.ndarray:
        windows = sliding_window_view(self._speech, samples)
        return windows[rng.integers(len(windows), size=shape)].astype(np.float32)

    def _field(self, clips: int, sources: Callable[[int], np.ndarray], rng: np.random.Generator) -> np.ndarray:
        """A field [clips, channels, _CLIP]. `sources(samples)` gives [_CLIPS_AT_ONCE, NUM_AZIMUTHS, samples]."""
        rings, columns, _, taps = self._around.shape
        shares = np.cos(np.radians(self.talker.elevations))
        chosen = (
            rng.choice(rings, NUM_AZIMUTHS, p=shares / shares.sum()),
            np.arange(NUM_AZIMUTHS) * columns // NUM_AZIMUTHS,
        )
        size = fft.next_fast_len(_CLIP + taps, real=True)
        filters = fft.rfft(self._around[chosen] / math.sqrt(NUM_AZIMUTHS), size).transpose(2, 0, 1).copy()
        parts = []
        for _ in range(0, clips, _CLIPS_AT_ONCE):
            filtered = fft.rfft(sources(size)).transpose(2, 0, 1).copy() @ filters
            parts.append(fft.irfft(filtered.transpose(1, 2, 0), size)[..., -_CLIP:])
        return np.concatenate(parts)

    @cached_property
    def babble(self) -> np.ndarray:
        rng, clips = np.random.default_rng((self._seed, 1)), math.ceil(self._field_seconds * SAMPLE_RATE / _CLIP)
        return self._field(clips, lambda samples: self._excerpts((_CLIPS_AT_ONCE, NUM_AZIMUTHS), samples, rng), rng)

    @cached_property
    def _white(self) -> np.ndarray:
        rng, shape = np.random.default_rng((self._seed, 2)), (_CLIPS_AT_ONCE, NUM_AZIMUTHS)
        return self._field(_NOISE_CLIPS, lambda samples: rng.standard_normal((*shape, samples), np.float32), rng)

    @cached_property
    def hum(self) -> np.ndarray:
        """A quiet room: steady diffuse noise that falls with frequency, and the microphones' own."""
        rng, white = np.random.default_rng((self._seed, 3)), self._white
        slopes = rng.uniform(0.3, 1.2, (len(white), 1, 1))
        noise = fft.irfft(fft.rfft(white) * (100 + fft.rfftfreq(_CLIP, 1 / SAMPLE_RATE)) ** -slopes)
        noise /= noise.std(axis=(1, 2), keepdims=True)
        hiss = 10 ** (rng.uniform(-40, self._most_hiss_db, slopes.shape) / 20)
        return ((noise + hiss * rng.standard_normal(noise.shape)) / np.maximum(hiss, 1)).astype(np.float32)

    @cached_property
    def _rooms(self) -> Rooms:
        return Rooms(self.talker, self._white, np.random.default_rng((self._seed, 4)))

    def _talks(
        self, responses_for: Callable[[int], tuple[np.ndarray, np.ndarray]], taps: int, count: int, span: int,
        rng: np.random.Generator,
    ) -> Talks:  # fmt: skip
        # A long response costs more than the span does, so several spans share it.
        each = min(math.ceil(2 * taps / span), _MOST_SPANS)
        size = fft.next_fast_len(taps + span + (each - 1) * span // 2, real=True)
        impulses, columns = responses_for(math.ceil(count / each))
        dry = self._excerpts(columns.shape, size, rng)
        spectra = fft.rfft(impulses, size)
        spectra *= fft.rfft(dry)[:, None]
        windows = sliding_window_view(fft.irfft(spectra, size, overwrite_x=True), span, axis=-1)
        turns, rows = np.divmod(np.arange(count), len(dry))
        starts = size - span - turns * (span // 2)
        said = sliding_window_view(dry, span, axis=-1)[rows, starts - self._delay]
        return Talks(windows[rows, :, starts], said, self.talker.classes[columns[rows]])

    def talks(self, count: int, span: int, rng: np.random.Generator, column: int | None = None) -> Talks:
        """Spans through the plain responses at ear height, from random azimuths or from the one in `column`."""
        ring = self.talker.impulses[np.abs(self.talker.elevations).argmin()]

        def responses_for(talkers: int) -> tuple[np.ndarray, np.ndarray]:
            columns = np.resize(rng.permutation(len(ring)) if column is None else column, talkers)
            return ring[columns], columns

        return self._talks(responses_for, ring.shape[-1], count, span, rng)

    def talks_in_rooms(self, count: int, span: int, rng: np.random.Generator) -> Talks:
        def responses_for(talkers: int) -> tuple[np.ndarray, np.ndarray]:
            columns = rng.integers(len(self.talker.azimuths), size=talkers)
            return np.array([self._rooms.draw(azimuth, rng) for azimuth in self.talker.azimuths[columns]]), columns

        return self._talks(responses_for, self._rooms.taps, count, span, rng)


def noise_spans(field: np.ndarray, count: int, span: int, rng: np.random.Generator) -> np.ndarray:
    """Noise [count, channels, span] from random places in `Scenes.babble` or `Scenes.hum`."""
    windows = sliding_window_view(field, span, axis=-1)
    return windows[rng.integers(len(field), size=count), :, rng.integers(windows.shape[2], size=count)]
