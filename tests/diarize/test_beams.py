"""The beamformer that makes a piece's sound."""

import numpy as np

from farfield.audio.stft import stft
from farfield.diarize.beams import separated
from farfield.diarize.places import BINS
from farfield.diarize.segmentation import HOP


def test_a_louder_talker_is_removed_and_one_microphones_colouring_is_not_kept():
    rng, times = np.random.default_rng(0), np.arange(96 * HOP)
    wanted = rng.normal(size=len(times)) * (times < 64 * HOP)
    other = 3 * rng.normal(size=len(times)) * (times >= 32 * HOP)
    channels = np.array([np.roll(wanted, a) + np.roll(other, b) for a, b in [(0, 9), (3, 0), (8, 2), (1, 7)]])
    channels[0] -= 0.7 * wanted
    spectrum = stft(channels, 2 * HOP, HOP).transpose(2, 0, 1)
    own, theirs = (np.abs(stft(source, 2 * HOP, HOP).T) ** 2 for source in (wanted, other))
    frames_mask = own.mean(0) / (own.mean(0) + theirs.mean(0))
    found = separated(spectrum, np.tile(frames_mask, (len(own[BINS]), 1)))[: len(times)]
    gain = found @ wanted / (wanted @ wanted)
    assert abs(gain / np.sqrt(0.3**2 + 3) - 1) < 0.1  # the root of the power in all channels
    assert np.var(found - gain * wanted) < 0.1 * np.var(gain * wanted)
