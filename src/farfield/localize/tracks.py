"""Following the sources in a map over azimuth and time, as they start, move, pause, cross and end."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.localize.peaks import strongest_sources, wrap

STEP = SAMPLE_RATE // 10
_PIECE = 100  # steps at most
_MOST_PEAKS = 6  # in one step
_BLUR = 5.0  # degrees: the standard deviation of the kernel that gathers a source's evidence
_SEPARATION = 15.0  # degrees; nearer peaks are one source
_LEAST_PEAK = 0.1
_GATE, _GATE_GROWTH, _WIDEST_GATE = 15.0, 1.0, 22.0  # degrees from where a track is expected; more for each missed step
_LONGEST_PAUSE = 20  # steps that a track outlives its source
_BRIDGED = 6  # steps; through a shorter pause a source counts as active
_COASTING = 8  # steps for which a silent track keeps its speed
_CROSSING_SPEED = 1.0  # degrees a step
_LEAST_EVIDENCE = 1.5  # within a second; less is an echo or chance
_SMOOTHING = 2.0  # steps: the standard deviation of the window over a track's points


class MapSteps(NamedTuple):
    """Some steps of a map. Azimuths are evenly spaced, counter-clockwise from 0."""

    mass: np.ndarray  # [steps, azimuths]: a source that is surely heard has 1 or more round its azimuth
    elevations: np.ndarray  # [steps, azimuths], in degrees


@dataclass(frozen=True)
class SourceTrack:
    """One source at the steps where it is heard; all are [points]. Step t begins at sample `t * STEP`."""

    steps: np.ndarray
    azimuths: np.ndarray  # degrees, unwrapped: they run on past 180 and 360 as the source does
    elevations: np.ndarray
    evidence: np.ndarray

    @classmethod
    def of(cls, table: np.ndarray) -> SourceTrack:
        """A track from [4, points], with the fields as rows."""
        return cls(table[0].astype(int), *table[1:])

    @property
    def times(self) -> np.ndarray:
        """The middle of each step, in seconds."""
        return (self.steps + 0.5) * STEP / SAMPLE_RATE

    @property
    def probabilities(self) -> np.ndarray:
        return np.minimum(self.evidence, 1)

    def smoothed(self) -> SourceTrack:
        """The track as weighted means of nearby points, with short pauses filled in and faint points dropped."""
        places = self.steps - self.steps[0]
        reach = round(3 * _SMOOTHING)
        window = np.exp(-0.5 * np.square(np.arange(-reach, reach + 1) / _SMOOTHING))
        every = np.arange(places[-1] + 1)
        gaps = places[np.searchsorted(places, every)] - places[np.searchsorted(places, every, "right") - 1]
        active = every[gaps <= _BRIDGED]

        def spread(values: np.ndarray) -> np.ndarray:
            return np.convolve(np.bincount(places, values), window)[active + reach]

        total = spread(self.evidence)
        azimuths, elevations = (spread(self.evidence * angles) / total for angles in (self.azimuths, self.elevations))
        points = np.array([active + self.steps[0], azimuths, elevations, total / window.sum()])
        return SourceTrack.of(points[:, points[-1] >= _LEAST_PEAK])


def pieces_of(num_samples: int) -> Iterator[tuple[int, int]]:
    """The first step and the end of each of a recording's pieces, which are about equally long."""
    steps = -(-num_samples // STEP)
    return pairwise(np.linspace(0, steps, -(-steps // _PIECE) + 1).astype(int).tolist())


def blur(mass: np.ndarray) -> np.ndarray:
    """The evidence near each azimuth, [steps, azimuths] like `mass`."""
    grid = np.linspace(0, 360, mass.shape[1], endpoint=False)
    return mass @ np.exp(-0.5 * np.square(np.minimum(np.abs(wrap(grid[:, None] - grid)) / _BLUR, 8)))


def _detections(piece: MapSteps) -> Iterator[list[list[float]]]:
    """For each step, the azimuth, elevation and evidence of its peaks, strongest first."""
    size = piece.mass.shape[1]
    blurred = blur(piece.mass)
    peaks = strongest_sources(blurred, _MOST_PEAKS, _SEPARATION)
    reach = max(round(2 * _BLUR * size / 360), 1)
    offsets = np.arange(-reach, reach + 1)
    cells = np.arange(len(peaks))[:, None, None], (peaks[..., None] + offsets) % size
    mass = piece.mass[cells]
    evidence = mass.sum(axis=-1)
    shares = mass / (evidence[..., None] + 1e-30)
    elevations = (shares * piece.elevations[cells]).sum(axis=-1)
    points = np.stack([(peaks + shares @ offsets) * 360 / size, elevations, evidence], axis=-1)
    for found, kept in zip(points, (peaks >= 0) & (evidence > _LEAST_PEAK), strict=True):
        yield found[kept].tolist()


class _Follower:
    """A living track, with an alpha-beta filter that says where to expect it."""

    def __init__(self, step: int, azimuth: float, elevation: float, evidence: float) -> None:
        self.last, self._azimuth, self._speed, self.weight = step, azimuth, 0.0, evidence
        self._points = array("d", [step, azimuth, elevation, evidence])

    def _expected(self, step: int) -> float:
        return self._azimuth + self._speed * min(step - self.last, _COASTING)

    def miss(self, step: int, azimuth: float) -> float:
        """The distance from where the source is expected, as a share of what is allowed."""
        gate = min(_GATE + _GATE_GROWTH * max(step - self.last - 1, 0), _WIDEST_GATE)
        return abs(float(wrap(azimuth - self._expected(step)))) / gate

    def doubles(self, other: _Follower, step: int) -> bool:
        """Whether both have come to follow one source. Two that cross differ in speed."""
        return self.miss(step, other._expected(step)) < 0.5 and abs(self._speed - other._speed) < _CROSSING_SPEED

    def add(self, step: int, azimuth: float, elevation: float, evidence: float) -> None:
        expected, elapsed = self._expected(step), step - self.last
        error = float(wrap(azimuth - expected))
        self.weight = self.weight * 0.7**elapsed + evidence
        gain = evidence / self.weight
        if elapsed > _COASTING:
            self._speed = 0.0
        self._speed += 0.25 * gain * min(evidence, 1) * error / (elapsed + 1)
        self.last, self._azimuth = step, expected + gain * error
        self._points.extend([step, expected + error, elevation, evidence])

    def finish(self) -> Iterator[SourceTrack]:
        """The track, if it was ever heard well enough."""
        track = SourceTrack.of(np.array(self._points).reshape(-1, 4).T)
        totals = np.concatenate([[0], np.cumsum(track.evidence)])
        a_second_on = np.searchsorted(track.steps, track.steps + SAMPLE_RATE // STEP)
        if (totals[a_second_on] - totals[:-1]).max() >= _LEAST_EVIDENCE:
            yield track


def follow(pieces: Iterable[MapSteps]) -> list[SourceTrack]:
    """The tracks in consecutive pieces of a map, in order of birth. One piece is held at a time."""
    living: list[_Follower] = []
    tracks: list[SourceTrack] = []
    for step, found in enumerate(points for piece in pieces for points in _detections(piece)):
        tracks += [track for one in living if step - one.last > _LONGEST_PAUSE for track in one.finish()]
        living = [one for one in living if step - one.last <= _LONGEST_PAUSE]
        for point in found:
            # Of two tracks within reach the better established one wins, so that a stray point cannot steal a source.
            near = {one: miss + 0.5 / (1 + one.weight) for one in living if (miss := one.miss(step, point[0])) < 1}
            if not near:
                living.append(_Follower(step, *point))
            elif free := [one for one in near if one.last < step]:
                best = min(free, key=near.__getitem__)
                for one in free:
                    if one is not best and one.doubles(best, step):
                        living.remove(one)
                        tracks += one.finish()
                best.add(step, *point)
    tracks += [track for one in living for track in one.finish()]
    return sorted(tracks, key=lambda track: track.steps[0])


def strongest_points(tracks: Sequence[SourceTrack], most: int | None = None) -> tuple[SourceTrack, np.ndarray]:
    """The smoothed points of all tracks and the index of each one's track, by time and then by falling strength.

    Of each step, only the `most` strongest are kept, if that is given.
    """
    parts = [track.smoothed() for track in tracks]
    table = np.hstack([np.zeros((4, 0)), *map(astuple, parts)])
    steps, *_, evidence = table
    numbers = np.repeat(np.arange(len(parts)), [len(part.steps) for part in parts])
    order = np.lexsort([-evidence, steps])
    kept = order[np.arange(len(order)) - np.searchsorted(steps[order], steps[order]) < (most or len(tracks))]
    return SourceTrack.of(table[:, kept]), numbers[kept]
