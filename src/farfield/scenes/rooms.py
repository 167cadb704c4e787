"""Random rooms for any set of responses: the six first reflections from their own directions, then a diffuse tail."""

import numpy as np

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.audio.geometry import SPEED_OF_SOUND, unit_vectors
from farfield.scenes.responses import Responses
from farfield.simulate.records import Room
from farfield.simulate.room import Acoustics

TAIL = to_samples(0.3)
_ROOMS = 48
_SIZES = (3.0, 3.0, 2.4), (10.0, 8.0, 4.0)  # metres
_RT60 = 0.15, 0.8
_DISTANCES = 0.6, 3.0
_ELEVATIONS = -10, 50  # degrees, of the talker
_WALL_MARGIN = 0.3
_ECHO_DB = -9, 1  # beside an omnidirectional talker's: most face the microphones, and some do not
_MISMATCH = 0.05  # the spread of a microphone's three taps, which is about 0.7 dB and 1.5 mm


class Rooms:
    def __init__(self, responses: Responses, diffuse: np.ndarray, rng: np.random.Generator) -> None:
        """`diffuse` [clips, channels, samples] is white noise of unit power from all round, as the channels hear it."""
        self._responses, self._diffuse = responses, diffuse
        self.taps = max(TAIL, responses.impulses.shape[-1])
        self._rooms = []
        for _ in range(_ROOMS):
            size = tuple(rng.uniform(*_SIZES))
            room = Acoustics(Room(size=size, rt60=rng.uniform(*_RT60), array_centre=(0, 0, 0), fan=(0, 0, 0)))
            self._rooms.append((room, np.sqrt(room.tail_energy(order=1), dtype=np.float32)))

    def draw(self, azimuth: float, rng: np.random.Generator) -> np.ndarray:
        """A room's response [channels, taps], whose direct sound has the time and level that it has without a room."""
        responses, (room, decay) = self._responses, self._rooms[rng.integers(len(self._rooms))]
        bearing = rng.uniform(0, 360)  # of the talker, in the room's own axes
        elevation = np.clip(rng.uniform(*_ELEVATIONS), responses.elevations[0], responses.elevations[-1])
        ray = unit_vectors(np.array(bearing), elevation) * rng.uniform(*_DISTANCES)
        free = room.size - 2 * _WALL_MARGIN
        ray /= max(1, *np.abs(ray) / free)
        listener = _WALL_MARGIN + np.maximum(-ray, 0) + rng.random(3) * (free - np.abs(ray))
        talker = listener + ray
        rays = ray + 2 * np.vstack([np.zeros(3), np.diag(-talker), np.diag(room.size - talker)])
        paths = np.linalg.norm(rays, axis=1)
        azimuths = np.degrees(np.arctan2(rays[:, 1], rays[:, 0])) - bearing + azimuth
        impulses = responses.nearest(azimuths, np.degrees(np.arcsin(rays[:, 2] / paths)))
        arrivals = np.round(paths * SAMPLE_RATE / SPEED_OF_SOUND).astype(int)

        echo = paths[0] * 10 ** (rng.uniform(*_ECHO_DB) / 20)
        gains = np.r_[1, echo * np.sqrt(room.reflectance) * rng.uniform(0.5, 1.3, 6) / paths[1:]]
        out = np.zeros((responses.num_channels, self.taps), np.float32)
        for impulse, start, gain in zip(impulses, arrivals - arrivals[0], gains, strict=True):
            out[:, start : start + impulse.shape[1]] += np.float32(gain) * impulse[:, : self.taps - start]
        envelope = np.float32(echo) * decay[arrivals[0] :][: self.taps - responses.delay][:TAIL]
        noise = self._diffuse[rng.integers(len(self._diffuse)), :, rng.integers(self._diffuse.shape[2] - TAIL) :]
        out[:, responses.delay : responses.delay + len(envelope)] += envelope * noise[:, : len(envelope)]

        early, own, late = (_MISMATCH * rng.standard_normal((3, len(out), 1))).astype(np.float32)
        out[:, 1:-1] += early * out[:, 2:] + own * out[:, 1:-1] + late * out[:, :-2]
        return out
