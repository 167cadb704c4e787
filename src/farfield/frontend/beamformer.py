"""What the beamformers that steer by estimated delays share: calibrate, track, then filter and sum."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from farfield.audio.signal import Signal
from farfield.audio.stft import hann
from farfield.errors import InputError
from farfield.frontend.block import Block, Context
from farfield.frontend.calibration import Calibration, calibrate
from farfield.frontend.delays import STEP, DelayTrack, step_times, track_delays
from farfield.frontend.enhanced import DELAYS, FORMAT_VERSION
from farfield.frontend.wiener import WienerFiltered
from farfield.jobs.threads import ordered_map

_FADE = 512  # between the filters of neighbouring steps
_BATCH = 64  # steps read at once
_WEIGHT_STEPS = 41  # a channel's weight follows its agreement over ten seconds


@dataclass(frozen=True)
class Filters:
    """What to do in each step. A talker who keeps still has one beam for many steps, whose response is made once."""

    beams: np.ndarray  # [steps, ...]: all that a step's response depends on
    respond: Callable[[np.ndarray], np.ndarray]  # some beams -> frequency responses [beams, channels, bins]


def frame_size(max_lag: int) -> int:
    """A step, its fades, and room for the filters to reach either way."""
    return STEP + (1024 if max_lag <= 192 else 2048)


def advances(delays: np.ndarray, size: int, gains: np.ndarray | float = 1.0) -> np.ndarray:
    """The responses that undo delays [..., channels], times `gains`: complex64 [..., channels, bins]."""
    # As a product of a coarse and a fine ramp, which needs a fortieth of the sines.
    bins, turn = size // 2 + 1, (2j * np.pi / size * delays[..., None]).astype(np.complex64)
    coarse = np.exp(turn * np.arange(0, bins, 64, dtype=np.float32)) * np.asarray(gains, np.float32)[..., None]
    fine = np.exp(turn * np.arange(64, dtype=np.float32))
    return (coarse[..., None] * fine[..., None, :]).reshape(*delays.shape, -1)[..., :bins]


def channel_weights(track: DelayTrack) -> np.ndarray:
    """Weights [steps, channels] from 0 to 1: 1 for a channel that agrees with the others about as well as most do."""
    window = np.hanning(_WEIGHT_STEPS + 2)[1:-1]

    def smooth(values: np.ndarray) -> np.ndarray:
        return np.apply_along_axis(np.convolve, 0, values, window)[_WEIGHT_STEPS // 2 :][: len(values)]

    # Measured only while a channel is live, so that it is trusted again straight after a dropout.
    best = smooth(track.agreement.max(axis=1, keepdims=True) * track.live)
    quality = np.maximum(smooth(track.agreement), 0) / np.maximum(best, 1e-12)
    weights = (np.square(np.minimum(quality / 0.7, 1)) + 1e-3) * track.live
    return np.round(weights / np.maximum(weights.max(axis=1, keepdims=True), 1e-12) * 32) / 32


def filter_and_sum(audio: Signal, filters: Filters, size: int) -> Iterator[np.ndarray]:
    """Apply each step's filters and sum the channels, fading from one step's output to the next."""
    steps, margin = -(-audio.num_samples // STEP), (size - STEP) // 2
    rise = hann(2 * _FADE)[:_FADE]

    def process(first: int) -> np.ndarray:
        """The output [steps, STEP + _FADE], from half a fade before each step."""
        last = min(first + _BATCH, steps)
        frames = sliding_window_view(audio.read(first * STEP - margin, last * STEP + margin), size, axis=1)[:, ::STEP]
        beams, which = np.unique(filters.beams[first:last], axis=0, return_inverse=True)
        responses = filters.respond(beams)
        summed = np.empty((last - first, size // 2 + 1), np.complex64)
        for step, beam in enumerate(which.ravel()):
            spectra = scipy.fft.rfft(frames[:, step])
            spectra *= responses[beam]
            spectra.sum(axis=0, out=summed[step])
        return scipy.fft.irfft(summed)[:, margin - _FADE // 2 : _FADE // 2 - margin]

    position, tail = -_FADE // 2, None
    for outputs in ordered_map(process, range(0, steps, _BATCH)):
        heads = outputs[:, :_FADE]
        tails = np.vstack([heads[0] if tail is None else tail, outputs[:-1, STEP:]])
        heads[:] = tails + rise * (heads - tails)
        piece, tail = outputs[:, :STEP].ravel(), outputs[-1, STEP:]
        yield piece[max(-position, 0) : audio.num_samples - position]
        position += len(piece)
    if tail is not None and position < audio.num_samples:
        yield tail[: audio.num_samples - position]


def save_delays(context: Context, delays: np.ndarray, calibration: Calibration) -> None:
    """Keep `delays` [steps, channels] for `read_delays`."""
    context.save(
        DELAYS,
        version=np.array(FORMAT_VERSION),
        times=step_times(len(delays)),
        delays=delays,
        reference=np.array(calibration.order[0]),
        gains=calibration.gains,
    )


class SteeredBeamformer(Block):
    """A beamformer that follows the dominant talker. Its output is in step with the reference channel."""

    wiener: bool = False
    n_best: int = Field(4, ge=1, le=16)
    switch_cost: float = Field(0.005, ge=0)

    @abstractmethod
    def filters(self, audio: Signal, calibration: Calibration, track: DelayTrack, context: Context) -> Filters:
        """The responses to apply, on the bins of `frame_size(calibration.max_lag)`."""

    def process(self, audio: Signal, context: Context) -> Iterable[np.ndarray]:
        if audio.num_channels < 2:
            raise InputError(f"{context.name}: a beamformer needs two or more channels, but was given one")
        calibration = calibrate(audio, context.positions, context.name)
        # The phase transform would undo the Wiener filter's gains, so the delays come from the audio as it is.
        track = track_delays(audio, calibration, self.n_best, self.switch_cost)
        save_delays(context, track.delays, calibration)
        filters = self.filters(audio, calibration, track, context)
        source = WienerFiltered(audio, calibration.noise) if self.wiener else audio
        return filter_and_sum(source, filters, frame_size(calibration.max_lag))
