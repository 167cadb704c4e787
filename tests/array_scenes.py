"""Sources with known delays, for the tests of audio and front-ends."""

import numpy as np
import soundfile
from scipy.signal import resample_poly
from separation_scenes import RATE, babble

DELAYS = np.array([0, 2, 5, 7, 8, 6, 3, 1.0])


def delayed(source, delays):
    """[channels, samples]: `source` after each delay, which may be fractional."""
    size = 2 * len(source)
    ramps = np.exp(-2j * np.pi * np.outer(delays, np.fft.rfftfreq(size)))
    return np.fft.irfft(np.fft.rfft(source, size) * ramps)[:, : len(source)]


def by_own_clock(channel, start, drift):
    """As a device records it that starts at the sample `start` and takes `1 + drift` samples for each."""
    times = start + np.arange(len(channel)) / (1 + drift)
    return np.interp(8 * times, np.arange(8 * len(channel)), resample_poly(channel, 8, 1), 0, 0)


def talker(seconds, seed=0):
    """Bursts of noise below 3 kHz, which every tested sample rate can carry."""
    spectrum = np.fft.rfft(babble(np.random.default_rng(seed), round(seconds * RATE)))
    return np.fft.irfft(spectrum * (np.linspace(0, RATE / 2, len(spectrum)) < 3000))


def with_noise(clean, snr_db, seed=1):
    noise = np.random.default_rng(seed).normal(size=clean.shape)
    return (clean + noise * clean.std() * 10 ** (-snr_db / 20)).astype(np.float32)


def snr(found, images):
    """In dB, against whichever channel of `images` fits best: a beamformer chooses its own reference."""
    errors = np.sum((found - images) ** 2, axis=-1) / np.sum(images**2, axis=-1)
    return -10 * np.log10(errors.min() + 1e-30)


def write_channels(folder, samples, rate=RATE, ending="wav", subtype="PCM_16"):
    paths = [folder / f"ch{row + 1}.{ending}" for row in range(len(samples))]
    for path, channel in zip(paths, samples, strict=True):
        soundfile.write(path, channel, rate, subtype)
    return paths
