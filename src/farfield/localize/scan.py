"""A recording's map over azimuth and time from SRP-PHAT, for any array.

Each frame in which a sound starts votes for the peak of its own SRP-PHAT. Two talkers seldom start a sound in the same
frame, so the votes tell apart sources whose lobes merge in a mean of maps, and side lobes get none.
"""

from collections.abc import Iterator

import numpy as np

from farfield.audio.gcc import onset_share
from farfield.audio.geometry import distances, unit_vectors
from farfield.audio.signal import Signal
from farfield.audio.stft import frame_spectra
from farfield.errors import InputError
from farfield.jobs.threads import ordered_map
from farfield.localize.peaks import wrap
from farfield.localize.sides import LEVEL, Facing, dimensions, mirror_line, tilted_normal
from farfield.localize.srp import SPEECH_BAND, SrpPhat, plane_wave_delays
from farfield.localize.tracks import STEP, MapSteps, pieces_of

MIN_WIDTH, MAX_WIDTH = 0.005, 4.0  # metres between the farthest microphones
_HOP = STEP // 4
_GRID, _MAP_SIZE = 4, 180  # degrees between the directions searched; azimuths in the map
_UPWARD = (20, 30, 40, 50, 60, 70)  # elevations; nearer the horizon, a flat array's delays hardly change
_FULL_BAND_WIDTH = 0.3  # metres; a wider array uses a lower band, or its peaks would fall between the directions
_LEAST_BINS = 3  # that must rise for a frame to vote
_CHANCE = 3.0  # standard deviations that the highest of the directions reaches in noise
_SURE = 0.5  # the contrast that earns a whole vote
_STEADY = 0.25  # the contrast that a sound which never changes must pass: a fan across the room does not


def _elevations(positions: np.ndarray) -> np.ndarray:
    """The elevations that the array can tell apart."""
    if dimensions(positions)[0] == 1:
        return np.zeros(1)
    if tilted_normal(positions) is not None:
        return np.arange(-80.0, 81, 10)
    return np.arange(-60.0, 71, 10) if np.ptp(positions[:, 2]) > LEVEL else np.array([0.0, *_UPWARD])


class _Scanner:
    def __init__(self, audio: Signal, positions: np.ndarray, facing: Facing) -> None:
        width = distances(positions).max()
        self._audio, self._size = audio, 512 if width < 1 else 1024
        self._line, self._elevations = mirror_line(positions, facing), _elevations(positions)
        self._azimuths = np.arange(0, 360, _GRID) + (self._line or 0)
        delays = plane_wave_delays(positions, self._azimuths, self._elevations[:, None])
        normal = tilted_normal(positions, facing)
        rays = unit_vectors(self._azimuths, self._elevations[:, None])
        self._hidden = None if normal is None else rays @ normal < 0
        top = np.clip(SPEECH_BAND[1] * _FULL_BAND_WIDTH / width, 1000, SPEECH_BAND[1])
        self._srp = SrpPhat(delays, self._size, band=(SPEECH_BAND[0], top))

    def _weights(self, power: np.ndarray) -> tuple[np.ndarray, float]:
        """Weights [frames, band's bins] from the power [channels, 1 + frames, bins], and the contrast a vote needs."""
        band = self._srp.band
        # Channels count by their noise, so that one which only hisses cannot hide the others' onsets.
        floors = np.quantile(power[..., band].sum(axis=-1), 0.1, axis=1) + 1e-3 * power.sum(axis=-1).mean(axis=1)
        power = np.tensordot(1 / (floors + 1e-30), power, 1)
        levels = power[:, band].sum(axis=1)
        noise = power[levels <= np.quantile(levels, 0.1)].mean(axis=0)
        weights = onset_share(power, 5 * noise)[:, band]
        if (weights.sum(axis=1) > 2 * _LEAST_BINS).sum() > 2:
            return weights, 0.0
        return onset_share(power, 0.0)[:, band], _STEADY

    def _votes(self, spectra: np.ndarray, weights: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        """Each peak's azimuth, elevation and contrast (1 at most): [channels, frames, bins] -> [3, frames]."""
        maps = self._srp(spectra[:, :, None], weights[:, None])
        frames = np.arange(len(maps))
        searched = maps if self._hidden is None else np.where(self._hidden, -np.inf, maps)
        ring, best = np.unravel_index(searched.reshape(len(maps), -1).argmax(axis=1), maps.shape[1:])
        ideal = weights.mean(axis=1) * pairs / (len(spectra) * (len(spectra) - 1) / 2)
        rings = maps[frames, ring] / ideal[:, None]
        before, peak, after = (rings[frames, (best + offset) % len(self._azimuths)] for offset in (-1, 0, 1))
        # Beside a hidden direction the peak need not be the highest of the three.
        bend = np.maximum(2 * peak - before - after, np.abs(after - before))
        azimuths = self._azimuths[best] + _GRID * (after - before) / (2 * bend + 1e-9)
        if self._line is not None:
            azimuths = self._line + np.abs(wrap(azimuths - self._line))
        # Sound from all sides lifts the whole of a small array's map, so a peak counts from its ring's mean.
        floor = rings.mean(axis=1)
        chance = _CHANCE * np.linalg.norm(weights, axis=1) / weights.sum(axis=1) / np.sqrt(2 * pairs)
        return np.stack([azimuths, self._elevations[ring], (peak - floor - chance) / np.maximum(1 - floor, 0.05)])

    def __call__(self, steps: tuple[int, int]) -> MapSteps:
        first, last = steps
        margin = (self._size - _HOP) // 2
        samples = self._audio.read(first * STEP - _HOP - margin, last * STEP + margin)
        spectra = frame_spectra(samples, self._size, _HOP)
        power = np.square(np.abs(spectra))
        weights, least = self._weights(power)
        live = power[:, 1:].any(axis=-1).sum(axis=0)
        voters = np.flatnonzero((weights.sum(axis=1) > _LEAST_BINS) & (live > 1))
        mass, lift = np.zeros((2, last - first, _MAP_SIZE), np.float32)
        for start in range(0, len(voters), self._srp.frames_at_once):
            frames = voters[start : start + self._srp.frames_at_once]
            pairs = live[frames] * (live[frames] - 1) / 2
            azimuths, elevations, contrast = self._votes(spectra[:, frames + 1], weights[frames], pairs)
            votes = np.clip((contrast - least) / _SURE, 0, 1)
            below, share = np.divmod(azimuths * _MAP_SIZE / 360, 1)
            for column, part in ((below, 1 - share), (below + 1, share)):
                cells = frames * _HOP // STEP, column.astype(int) % _MAP_SIZE
                np.add.at(mass, cells, votes * part)
                np.add.at(lift, cells, votes * part * elevations)
        return MapSteps(mass, lift / (mass + 1e-30))


def check_width(positions: np.ndarray, name: str) -> None:
    if (width := distances(positions[:, :2]).max()) < MIN_WIDTH or distances(positions).max() > MAX_WIDTH:
        raise InputError(
            f"{name}: finding a direction needs microphones {MIN_WIDTH:g} to {MAX_WIDTH:g} m apart, and seen from "
            f"above the array is {width:.3g} m wide; its positions are [x, y, z] in metres"
        )


def scan(audio: Signal, positions: np.ndarray, name: str, facing: Facing = None) -> Iterator[MapSteps]:
    """The map of a whole recording, in consecutive pieces. `name` is the recording's, for messages."""
    check_width(positions, name)
    return ordered_map(_Scanner(audio, positions, facing), pieces_of(audio.num_samples))
