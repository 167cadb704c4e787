"""Sources in known directions, for the tests of localisation. Delays come from distances, not from the product."""

import numpy as np
from array_scenes import RATE, delayed

from farfield.audio.geometry import load_array
from farfield.audio.signal import ArraySignal
from farfield.localize.scan import scan
from farfield.localize.tracks import follow, strongest_points

CIRCLE, SQUARE = (np.array(load_array(name).positions) for name in ("ami", "respeaker"))


def voice(seconds, seed=0):
    """Noise in syllables of uneven length and level, without a pause."""
    rng, length = np.random.default_rng(seed), round(seconds * RATE)
    knots = rng.uniform(0.5, 1, length // 1000 + 3)
    knots[::2] = 0
    envelope = np.interp(np.arange(length), np.cumsum(rng.uniform(1000, 2000, len(knots))) - 2000, knots)
    return 0.05 * rng.normal(size=length) * envelope**2


def heard(source, positions, azimuth, elevation=0, metres=20):
    """[channels, samples]"""
    a, e = np.radians([azimuth, elevation])
    place = positions.mean(axis=0) + metres * np.array([np.cos(a) * np.cos(e), np.sin(a) * np.cos(e), np.sin(e)])
    return delayed(source, (np.linalg.norm(place - positions, axis=1) - metres) / 343 * RATE)


def walking(source, positions, start, end):
    """From the azimuth `start` to `end`, in cross-faded pieces of 50 ms."""
    out = np.zeros((len(positions), len(source)))
    for first in range(0, len(source) - 1599, 800):
        azimuth = start + (end - start) * (first + 800) / len(source)
        out[:, first : first + 1600] += heard(source[first : first + 1600] * np.hanning(1600), positions, azimuth)
    return out


def locate(samples, positions):
    """The points of all tracks, and their track numbers."""
    return strongest_points(follow(scan(ArraySignal(samples), positions, "scene")))


def apart(azimuths, truth):
    return np.abs(np.angle(np.exp(1j * np.radians(azimuths - truth)), deg=True))
