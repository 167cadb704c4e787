"""The jobs that test systems. Every system hears the same blocks of 100 ms, each alone."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.audio.gcc import band_bins, channel_pairs, gcc_phat
from farfield.audio.stft import frame_spectra
from farfield.hearing_aid.scores import Condition, write_confusions
from farfield.hearing_aid.settings import SRP, Trial
from farfield.jobs.threads import ordered_map
from farfield.localize.designs import FRAME, NUM_AZIMUTHS, SHIFT, GccDesign
from farfield.localize.srp import SPEECH_BAND, SrpPhat
from farfield.scenes.mixing import Scenes, is_active, noise_gains, noise_spans
from farfield.scenes.responses import Responses
from farfield.scenes.speech import load_speech

BLOCK = to_samples(0.1)
_BLOCKS_AT_ONCE = 50
_SEED = 2019
_MAX_DELAY, _UPSAMPLE = to_samples(0.002), 32

# From blocks [count, channels, BLOCK] to each system's name, its milliseconds and its estimated classes:
# [count, frames] at 10 ms, and [count, 1] at 100 ms.
Estimator = Callable[[np.ndarray], Iterator[tuple[str, int, np.ndarray]]]


@dataclass(frozen=True)
class Listening:
    """Where the test's sound comes from. The noise always comes through the anechoic responses."""

    speech_dir: Path
    anechoic_dir: Path
    talker_dir: Path
    channels: tuple[int, ...]
    trial: Trial


def _spans(blocks: np.ndarray, span: int) -> np.ndarray:
    """The 19 frames of a block, or the block itself: [..., BLOCK] -> [..., spans, span]."""
    return sliding_window_view(blocks, span, axis=-1)[..., ::SHIFT, :]


def _run_trial(listening: Listening, estimate: Estimator, out_dir: Path) -> None:
    trial, responses = listening.trial, Responses.load(listening.talker_dir)
    speech = load_speech(listening.speech_dir, trial.part)
    babble = Scenes(
        speech, Responses.load(listening.anechoic_dir), listening.channels, trial.field_seconds, _SEED
    ).babble
    scenes = Scenes(speech, responses, listening.channels, trial.field_seconds, _SEED)
    blocks = round(trial.seconds * SAMPLE_RATE / BLOCK)

    def listen(column: int) -> dict[Condition, np.ndarray]:
        rng = np.random.default_rng((_SEED, column))
        counts: dict[Condition, np.ndarray] = defaultdict(partial(np.zeros, NUM_AZIMUTHS, int))
        for first in range(0, blocks, _BLOCKS_AT_ONCE):
            talks = scenes.talks(min(_BLOCKS_AT_ONCE, blocks - first), BLOCK, rng, column)
            noise = noise_spans(babble, len(talks.dry), BLOCK, rng)
            active = {10: is_active(_spans(talks.dry, FRAME)), 100: is_active(_spans(talks.dry, BLOCK))}
            for snr, gain in zip(trial.snrs, noise_gains(trial.snrs), strict=True):
                for system, milliseconds, classes in estimate(talks.audio + gain * noise):
                    for frames, scored in (("active", classes[active[milliseconds]]), ("all", classes.ravel())):
                        counts[Condition(system, milliseconds, snr, frames)] += np.bincount(scored, None, NUM_AZIMUTHS)
        return counts

    confusions: dict[Condition, np.ndarray] = defaultdict(partial(np.zeros, (NUM_AZIMUTHS, NUM_AZIMUTHS), int))
    for true, counts in zip(responses.classes, ordered_map(listen, range(len(responses.azimuths))), strict=True):
        for condition, row in counts.items():
            confusions[condition][true] += row
    write_confusions(out_dir, confusions)


def evaluate_networks(listening: Listening, models_dir: Path, names: tuple[str, ...], out_dir: Path) -> None:
    """Test networks that share their features. The paper's reach 100 ms by averaging their probabilities."""
    from farfield.localize.network import Localiser

    localisers = {name: Localiser.load(models_dir / name) for name in names}
    first = localisers[names[0]]

    def estimate(blocks: np.ndarray) -> Iterator[tuple[str, int, np.ndarray]]:
        features = first.net.features(
            _spans(blocks, first.span).swapaxes(1, 2).reshape(-1, blocks.shape[1], first.span)
        )
        for name, localiser in localisers.items():
            maps = localiser.classify(features)[0].reshape(len(blocks), -1, NUM_AZIMUTHS)
            yield name, 1000 * first.span // SAMPLE_RATE, maps.argmax(axis=-1)
            if isinstance(first.net.design, GccDesign):
                yield name, 100, maps.mean(axis=1, keepdims=True).argmax(axis=-1)

    _run_trial(listening, estimate, out_dir)


def response_delays(responses: Responses) -> np.ndarray:
    """The seconds of delay [azimuths, channels] that best fit the GCC-PHAT peaks of all pairs of responses."""
    size = 2 * max(responses.impulses.shape[-1], FRAME)
    spectra = fft.rfft(responses.impulses[0], size).swapaxes(0, 1)[:, :, None]
    correlations = gcc_phat(spectra, _MAX_DELAY, _UPSAMPLE, band=band_bins(*SPEECH_BAND, SAMPLE_RATE, size))
    lags = np.zeros((responses.num_channels, responses.num_channels, len(responses.azimuths)))
    lags[channel_pairs(responses.num_channels)] = correlations.argmax(axis=-1) / _UPSAMPLE - _MAX_DELAY
    return (lags - lags.swapaxes(0, 1)).mean(axis=0).T / SAMPLE_RATE


def evaluate_srp(listening: Listening, out_dir: Path) -> None:
    """SRP-PHAT, steered by the anechoic responses' own delays, since sound does not pass through a head."""
    responses = Responses.load(listening.anechoic_dir).select(listening.channels)
    srp = SrpPhat(response_delays(responses), FRAME)

    def estimate(blocks: np.ndarray) -> Iterator[tuple[str, int, np.ndarray]]:
        maps = srp(frame_spectra(blocks.swapaxes(0, 1), FRAME, SHIFT)[..., None, :])
        yield SRP, 10, responses.classes[maps.argmax(axis=-1)]
        yield SRP, 100, responses.classes[maps.mean(axis=1, keepdims=True).argmax(axis=-1)]

    _run_trial(listening, estimate, out_dir)
