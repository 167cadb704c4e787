"""What the array and the headsets hear of the talkers' dry speech, one block after another."""

import numpy as np
from scipy import fft

from farfield.audio import SAMPLE_RATE
from farfield.corpus.ami import ARRAY_SIZE
from farfield.simulate.motion import HEADSET_DISTANCE, HeadTrack
from farfield.simulate.noise import Noise
from farfield.simulate.records import MeetingPlan
from farfield.simulate.room import (
    EARLY_FFT,
    HOP,
    IMAGE_ORDER,
    LEAD,
    Acoustics,
    array_positions,
    diffuse_mixing,
    radiated_power,
    rear_loss,
)

ARRAY_GAIN = 0.012  # of full scale, for a talker 1 m away
HEADSET_GAIN = 0.025 * HEADSET_DISTANCE
_SPEECH_CENTRE = np.array(450.0)  # Hz; about half of speech's power lies below
_TAIL_METRES = 0.2  # a talker who moves this far excites an unrelated tail


def block_sizes(response_length: int) -> tuple[int, int]:
    """The size of the transform for responses of this length, and the samples of a block."""
    spill = -(-max(response_length, EARLY_FFT) // HOP) * HOP
    size = 1 << (2 * spill - 1).bit_length()
    return size, size - spill


def channel_gains(microphones: int, talkers: int) -> np.ndarray:
    """Each channel's gain: (array + headsets + direct paths, 1)."""
    gains = np.array([ARRAY_GAIN, HEADSET_GAIN, ARRAY_GAIN], np.float32)
    return np.repeat(gains, [microphones, talkers, talkers])[:, None]


def take_block(pending: np.ndarray, block: int) -> np.ndarray:
    """Take the finished samples off the front of an overlap-add buffer."""
    finished = pending[:, :block].copy()
    pending[:, :-block] = pending[:, block:]
    pending[:, -block:] = 0
    return finished


class Mixer:
    LATENCY = HOP + LEAD

    def __init__(
        self, plan: MeetingPlan, tracks: list[HeadTrack], powers: np.ndarray, rng: np.random.Generator
    ) -> None:
        """tracks have a pose every HOP samples; powers (talkers, poses) is the dry speech's, which sets the noise's."""
        self._acoustics = acoustics = Acoustics(room := plan.computed_room)
        self._array, self._tracks = array_positions(room), tracks
        self._size, self.block = block_sizes(acoustics.tail_length)
        self._pose = 0
        self._pending = np.zeros((ARRAY_SIZE + 2 * len(tracks), self._size + self.LATENCY), np.float32)

        # Headsets get the direct path for each pose; all their reflections are in the tail.
        headsets = np.array([track[:1].headset[0] for track in tracks])
        count = 2 * len(tracks)
        tails = [acoustics.tails(self._array, IMAGE_ORDER, count, rng), acoustics.tails(headsets, 0, count, rng)]
        self._tails = fft.rfft(np.hstack(tails), self._size).reshape(len(tracks), 2, -1, self._size // 2 + 1)
        microphones = np.vstack([self._array, headsets])
        fan = acoustics.fan_response(np.array(room.fan), microphones, self._size, rng)
        field = diffuse_mixing(self._array, fft.rfftfreq(self._size, 1 / SAMPLE_RATE))
        self._noise = Noise(field, fan, self._size, self.block, rng)
        self._noise_gain = np.float32(np.sqrt(self._speech_power(powers)) * 10 ** (-plan.snr_db / 20))
        fading = self._noise.draw()[:, self.block :]  # to fill in while the first piece of noise rises
        self._pending[: len(fading), self.LATENCY : self.LATENCY + fading.shape[1]] = self._noise_gain * fading
        self._gains = channel_gains(ARRAY_SIZE, len(tracks))

    def _speech_power(self, powers: np.ndarray) -> float:
        """The expected power of reverberant speech at microphone 1, averaged over the time when anyone speaks."""
        reverberant = self._acoustics.tail_energy(0).sum() * radiated_power(_SPEECH_CENTRE)
        total = 0.0
        for track, power in zip(self._tracks, powers, strict=True):
            rays = self._array[0] - track.mouth
            distances = np.linalg.norm(rays, axis=1)
            gains = 1 - rear_loss(_SPEECH_CENTRE) * (1 - (rays * track.facing).sum(axis=1) / distances) / 2
            total += power @ ((gains / distances) ** 2 + reverberant)
        return total / max(1, int(powers.any(axis=0).sum()))

    def mix(self, dry: np.ndarray) -> np.ndarray:
        """Mix (talkers, block) into (array + headsets + direct paths, block), which lags by LATENCY samples."""
        hops, microphones = self.block // HOP, ARRAY_SIZE + len(dry)
        poses = np.minimum(self._pose + np.arange(hops + 1), len(self._tracks[0].mouth) - 1)
        tracks = [track[poses] for track in self._tracks]
        array = np.broadcast_to(self._array, (hops + 1, *self._array.shape))
        headsets_and_first = np.stack([*(track.headset for track in tracks), array[:, 0]], axis=1)
        early = self._pending[:, : self.block + EARLY_FFT]
        late = np.zeros(self._tails.shape[2:], np.complex64)
        for talker in np.flatnonzero(dry.any(axis=1)):
            signal, track = dry[talker], tracks[talker]
            early[:ARRAY_SIZE] += self._acoustics.propagate(signal, track.mouth, track.facing, array, IMAGE_ORDER)
            direct = self._acoustics.propagate(signal, track.mouth, track.facing, headsets_and_first, 0)
            early[ARRAY_SIZE:microphones] += direct[:-1]
            early[microphones + talker] += direct[-1]
            # A fixed tail would make moving talkers too easy to dereverberate, so the pose blends two at equal power.
            blend = np.pi / 2 * track.mouth.sum(axis=1) / _TAIL_METRES + track.azimuth
            blend = np.interp(np.arange(self.block) / HOP, np.arange(hops + 1), blend).astype(np.float32)
            for tail, weights in zip(self._tails[talker], (np.cos(blend), np.sin(blend)), strict=True):
                late += tail * fft.rfft(signal * weights, self._size)
        self._pending[:microphones, self.LATENCY :] += fft.irfft(late)
        self._pending[:microphones, self.LATENCY :] += self._noise_gain * self._noise.draw()
        self._pose += hops
        return take_block(self._pending, self.block) * self._gains
