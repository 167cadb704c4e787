"""Following the dominant talker's delays through a recording.

Each step of 256 ms gives a GCC-PHAT for every pair of channels. The n best peaks of one pair each grow into a full set
of delays that all pairs agree on, and a Viterbi search picks one set a step.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from farfield.audio import SAMPLE_RATE
from farfield.audio.gcc import channel_pairs, gcc_phat, onset_share
from farfield.audio.signal import Signal
from farfield.audio.stft import frame_spectra
from farfield.frontend.calibration import NOISE_FRAME, Calibration
from farfield.jobs.threads import ordered_map

STEP = 4096
UPSAMPLE = 4  # a 20 cm array spans only nine samples, so whole ones are too coarse
_BEAM = 8
_LEAST_WEIGHT = 0.001  # lets a steady source be found where nothing else sounds
_BATCH_VALUES = 2**21  # bounds the correlations held at once
_JUMP = 1.0  # samples; any larger change of delays costs the same, so that a new talker is as near as any other
_CACHED_VALUES = 2**17  # samples transformed at once, so that they stay in the processor's cache


@dataclass(frozen=True)
class DelayTrack:
    delays: np.ndarray  # [steps, channels]: samples by which each channel lags the reference
    agreement: np.ndarray  # [steps, channels]: a channel's correlation with the others at those delays
    live: np.ndarray  # [steps, channels]: False in digital silence and for a channel that is left out

    @property
    def times(self) -> np.ndarray:
        return step_times(len(self.delays))


def step_times(steps: int) -> np.ndarray:
    """The middle of each step, in seconds."""
    return (np.arange(steps) + 0.5) * STEP / SAMPLE_RATE


def live_steps(samples: np.ndarray) -> np.ndarray:
    """Which steps are not digital silence: [channels, samples] -> [steps, channels]."""
    steps = [samples[:, start : start + STEP] for start in range(0, samples.shape[1], STEP)]
    return np.array([(step != step[:, :1]).any(axis=1) for step in steps])


class _Correlator:
    """GCC-PHAT over the onsets of sounds, where the direct path has arrived and its echoes have not."""

    def __init__(self, audio: Signal, calibration: Calibration) -> None:
        self._audio, self._max_lag = audio, calibration.max_lag
        self._size = max(NOISE_FRAME, 1 << (8 * calibration.max_lag - 1).bit_length())
        # Many pairs of channels make up for fewer frames.
        self._hop = self._size if audio.num_channels > 4 and self._size == NOISE_FRAME else self._size // 2
        self._used = calibration.gains > 0
        self._power_gains = np.square(calibration.gains)
        frequencies = np.linspace(0, 1, self._size // 2 + 1)
        noise = self._power_gains @ calibration.noise * (self._size / NOISE_FRAME)
        self._audible = (5 * np.interp(frequencies, np.linspace(0, 1, len(noise)), noise)).astype(np.float32)
        self._emphasis = np.sqrt(2 * frequencies, dtype=np.float32)  # low frequencies hardly tell directions apart

    def _weights(self, spectra: np.ndarray) -> np.ndarray:
        """Each bin's weight: [channels, 1 + frames, bins] -> [frames, bins]."""
        squares = self._power_gains @ np.square(spectra.view(np.float32)).reshape(len(spectra), -1)
        power = (squares[::2] + squares[1::2]).reshape(spectra.shape[1:])
        return onset_share(power, self._audible) * self._emphasis + _LEAST_WEIGHT

    def __call__(self, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
        """For steps `first` up to `last`: correlations [steps, pairs, lags], and which channels are live."""
        size, hop, length = self._size, self._hop, (last - first) * STEP
        lead = hop + (size - hop) // 2  # one frame to compare the first with, and frames centred on their step
        samples = self._audio.read(first * STEP - lead, last * STEP + (size - hop) // 2)
        samples[~self._used] = 0
        correlations, stride = [], max(_CACHED_VALUES // (len(samples) * STEP), 1) * STEP
        for start in range(0, length, stride):
            spectra = frame_spectra(samples[:, start : start + stride + size], size, hop)
            shape = (-1, STEP // hop, spectra.shape[-1])
            by_step, weights = spectra[:, 1:].reshape(len(samples), *shape), self._weights(spectra).reshape(shape)
            correlations.append(gcc_phat(by_step, self._max_lag, UPSAMPLE, weights).swapaxes(0, 1))
        return np.concatenate(correlations), live_steps(samples[:, lead : lead + length])


def _by_channel(correlations: np.ndarray, num_channels: int) -> np.ndarray:
    """Correlations [steps, pairs, lags] as centred [steps, channels, channels, 2 * lags]; lags out of range are -1."""
    reach = correlations.shape[-1] // 2
    table = np.full((len(correlations), num_channels, num_channels, 4 * reach + 1), -1, np.float32)
    first, second = channel_pairs(num_channels)
    table[:, first, second, reach:-reach] = correlations
    table[:, second, first, reach:-reach] = correlations[..., ::-1]
    return table


def delay_candidates(correlations: np.ndarray, order: list[int], n_best: int) -> np.ndarray:
    """Sets of delays [steps, n_best, channels] in units of the lag grid, from correlations [steps, pairs, lags].

    Channels are placed one at a time where they agree best with those already placed, and then each once more.
    """
    steps, _, width = correlations.shape
    reach = width // 2
    shifted = sliding_window_view(_by_channel(correlations, len(order)), width, axis=-1)
    toward_zero = np.abs(np.arange(-reach, reach + 1, dtype=np.float32)) * np.float32(1e-9)  # decides in silence
    delays = np.zeros((steps, n_best, len(order)), np.intp)
    step = np.arange(steps)[:, None, None]

    def fit(channel: int, placed: list[int]) -> np.ndarray:
        return shifted[step, placed, channel, reach - delays[..., placed]].sum(axis=2) - toward_zero

    anchor = fit(order[1], order[:1])[:, 0]
    padded = np.pad(anchor, [(0, 0), (1, 1)], constant_values=-np.inf)
    peaks = np.where((anchor > padded[:, :-2]) & (anchor >= padded[:, 2:]), anchor, anchor - 2)
    delays[..., order[1]] = np.argsort(-peaks, axis=1, kind="stable")[:, np.arange(n_best) % width] - reach
    if len(order) > 2:
        for index in range(2, len(order)):
            delays[..., order[index]] = fit(order[index], order[:index]).argmax(axis=-1) - reach
        for channel in [*order[1:], order[0]]:
            delays[..., channel] = fit(channel, [other for other in order if other != channel]).argmax(axis=-1) - reach
    return delays - delays[..., order[:1]]


class _Viterbi:
    """A beam search whose states are the step's candidates and the survivors of earlier steps.

    Carrying survivors lets a path hold its delays through a pause, or through a step whose peaks all mislead.
    """

    def __init__(self, num_channels: int, switch_cost: float) -> None:
        self._first, self._second = channel_pairs(num_channels)
        self._pairs = np.arange(len(self._first))
        self._membership = np.eye(num_channels, dtype=np.float32)[[self._first, self._second]].sum(axis=0)
        self._switch_cost = switch_cost * (len(self._pairs) + 2)  # few pairs give noisier evidence
        self._states, self._scores = np.zeros((1, num_channels), np.intp), np.zeros(1)
        self._history: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []

    def advance(self, correlations: np.ndarray, candidates: np.ndarray) -> None:
        """Take one step's correlations [pairs, lags] and candidates [n, channels]."""
        states = np.concatenate([self._states, candidates])
        change = np.abs(states[:, None] - self._states).sum(axis=-1) * (1 / (_JUMP * UPSAMPLE * states.shape[1]))
        arrivals = self._scores - np.minimum(change, 1) * (self._switch_cost if self._history else 0)
        reach = correlations.shape[1] // 2
        lags = states[:, self._second] - states[:, self._first] + reach
        values = correlations[self._pairs, np.minimum(np.maximum(lags, 0), 2 * reach)]
        scores = arrivals.max(axis=1) + values.sum(axis=1)
        scores[len(self._states) :][(change[len(self._states) :] == 0).any(axis=1)] = -np.inf  # already a survivor
        kept = np.argsort(-scores, kind="stable")[:_BEAM]
        self._states, self._scores = states[kept], scores[kept]
        sources = arrivals.argmax(axis=1)[kept]
        self._history.append((sources.astype(np.int8), self._states.astype(np.int16), values[kept] @ self._membership))

    def best_path(self) -> tuple[np.ndarray, np.ndarray]:
        """Delays and agreement, both [steps, channels]."""
        state, delays, agreement = 0, [], []
        for sources, states, values in reversed(self._history):
            delays.append(states[state])
            agreement.append(values[state])
            state = sources[state]
        return np.array(delays[::-1], np.float32) / UPSAMPLE, np.array(agreement[::-1])


def track_delays(audio: Signal, calibration: Calibration, n_best: int, switch_cost: float) -> DelayTrack:
    """One pass over audio of two or more channels."""
    steps = -(-audio.num_samples // STEP)
    correlate = _Correlator(audio, calibration)
    batch = min(max(_BATCH_VALUES // (audio.num_channels**2 * 4 * calibration.max_lag * UPSAMPLE), 4), 64)

    def analyse(first: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        correlations, live = correlate(first - 1, min(first + batch, steps) + 1)
        smoothed = correlations[1:-1] + (correlations[:-2] + correlations[2:]) / 2
        return correlations[1:-1], delay_candidates(smoothed, calibration.order, n_best), live[1:-1]

    search, live = _Viterbi(audio.num_channels, switch_cost), []
    for correlations, candidates, batch_live in ordered_map(analyse, range(0, steps, batch)):
        for step in zip(correlations, candidates, strict=True):
            search.advance(*step)
        live.append(batch_live)
    return DelayTrack(*search.best_path(), np.concatenate(live))
