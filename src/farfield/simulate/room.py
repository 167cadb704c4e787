"""Room acoustics: low-order images for each pose of a directional talker, and a statistical tail for the rest.

Pressure is 1 at 1 m in front of the mouth.
"""

from functools import cache
from itertools import product

import numpy as np
from scipy import fft

from farfield.audio import SAMPLE_RATE
from farfield.audio.geometry import SPEED_OF_SOUND, diffuse_coherence
from farfield.corpus.ami import ARRAY_SIZE
from farfield.simulate.records import Room

ARRAY_RADIUS = 0.1
IMAGE_ORDER = 2
HOP = 512  # samples between poses
EARLY_FFT = 4 * HOP  # a window of two hops, and a response of two
LEAD = 48  # early responses start this much before time zero, for the ringing of delays and of the directivity
_HALF_TAPS = 12
_FRACTIONS = 256
_REACH = (EARLY_FFT // 2 - 2 * LEAD) / SAMPLE_RATE * SPEED_OF_SOUND  # metres; longer paths belong to the tail
# How much quieter speech is behind the head than ahead of it: round figures typical of measured talkers.
_REAR_LOSS_DB = {0: 0.0, 125: 2.0, 250: 4.0, 500: 5.5, 1000: 7.5, 2000: 12.0, 4000: 18.0, 8000: 24.0}


def array_positions(room: Room) -> np.ndarray:
    """The positions (8, 3). Microphone k lies 45k degrees counter-clockwise from +x."""
    angles = 2 * np.pi * np.arange(ARRAY_SIZE) / ARRAY_SIZE
    return room.array_centre + ARRAY_RADIUS * np.stack([np.cos(angles), np.sin(angles), 0 * angles], axis=1)


def rear_loss(frequencies: np.ndarray) -> np.ndarray:
    """b(f) in the talker's gain 1 - b(f) (1 - cos angle) / 2: from omnidirectional at 0 to a cardioid at 1."""
    return 1 - 10 ** (-np.interp(frequencies, list(_REAR_LOSS_DB), list(_REAR_LOSS_DB.values())) / 20)


def radiated_power(frequencies: np.ndarray) -> np.ndarray:
    """The talker's squared gain, averaged over all directions."""
    loss = rear_loss(frequencies)
    return 1 - loss + loss**2 / 3


def diffuse_mixing(microphones: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Matrices (bins, mics, mics) that give independent signals the coherence of a spherically isotropic field."""
    coherence = diffuse_coherence(microphones, frequencies)
    return np.linalg.cholesky(coherence + 1e-6 * np.eye(len(microphones))).astype(np.float32)


@cache
def _delay_filters() -> np.ndarray:
    """Windowed sincs (fractions, taps) whose first tap lies `_HALF_TAPS - 1` samples before the whole delay."""
    offsets = np.arange(1 - _HALF_TAPS, _HALF_TAPS + 1) - (np.arange(_FRACTIONS)[:, None] + 0.5) / _FRACTIONS
    return (np.sinc(offsets) * np.cos(np.pi * offsets / (2 * _HALF_TAPS)) ** 2).astype(np.float32)


@cache
def _image_cells(order: int) -> np.ndarray:
    """How many rooms away each image lies along each axis: (images, 3)."""
    return np.array([cell for cell in product(range(-order, order + 1), repeat=3) if np.abs(cell).sum() <= order])


class Acoustics:
    """A room whose walls absorb just enough for its images to decay in the room's RT60, not counting the air."""

    def __init__(self, room: Room) -> None:
        self.size = np.array(room.size)
        self.tail_length = round(room.rt60 * SAMPLE_RATE)
        # Walls met per metre, along directions spread evenly over an octant.
        height, angle = np.meshgrid(*[(np.arange(24) + 0.5) / 24] * 2)
        flat = np.sqrt(1 - height**2)
        directions = np.stack([flat * np.cos(angle * np.pi / 2), flat * np.sin(angle * np.pi / 2), height], axis=-1)
        self._wall_rates = directions.reshape(-1, 3) @ (1 / self.size)
        # The decay depends only on path length times loss per wall, so one curve gives the loss for any RT60.
        paths = np.linspace(0, 20 / self._wall_rates.mean(), 400)
        remaining = (np.exp(-paths[:, None] * self._wall_rates) / self._wall_rates).mean(axis=1)
        at_5_db, at_35_db = np.interp([5, 35], -10 * np.log10(remaining / remaining[0]), paths)
        self.reflectance = float(np.exp(-2 * (at_35_db - at_5_db) / (SPEED_OF_SOUND * room.rt60)))  # of energy

    def tail_energy(self, order: int) -> np.ndarray:
        """The expected energy (samples,) from an omnidirectional source of the images that `early` leaves out."""
        coarse = np.arange(0, self.tail_length + 16, 16)
        paths = coarse[:, None] / SAMPLE_RATE * SPEED_OF_SOUND
        walls = paths * self._wall_rates
        left_out = np.where(paths > _REACH, 1, np.clip(walls - order, 0, 1))
        density = 4 * np.pi * SPEED_OF_SOUND / (SAMPLE_RATE * self.size.prod())
        energy = density * (left_out * self.reflectance**walls).mean(axis=1)
        return np.interp(np.arange(self.tail_length), coarse, energy)

    def tails(self, microphones: np.ndarray, order: int, count: int, rng: np.random.Generator) -> np.ndarray:
        """Independent late responses (count, mics, samples) to a talker, from time zero."""
        size = fft.next_fast_len(self.tail_length, real=True)
        frequencies = fft.rfftfreq(size, 1 / SAMPLE_RATE)
        white = fft.rfft(rng.standard_normal((count, len(microphones), size), dtype=np.float32))
        spectra = np.einsum("fmn,cnf->cmf", diffuse_mixing(microphones, frequencies), white, order="C")
        kilometres = np.arange(self.tail_length) / SAMPLE_RATE * SPEED_OF_SOUND / 1000
        tails = np.zeros((count, len(microphones), self.tail_length), np.float32)
        for khz in range(0, 9, 2):
            band = np.maximum(1 - np.abs(frequencies / 1000 - khz) / 2, 0) * np.sqrt(radiated_power(frequencies))
            air = 10 ** (-(3.2 + 1.6 * khz**2) * kilometres / 20)  # dB/km at 20 degrees C and 50 % humidity
            tails += fft.irfft(spectra * band.astype(np.float32), size)[..., : self.tail_length] * air
        return tails * np.sqrt(self.tail_energy(order), dtype=np.float32)

    def early(self, mouths: np.ndarray, facing: np.ndarray, microphones: np.ndarray, order: int) -> np.ndarray:
        """The spectra (poses, mics, bins) of the images up to `order`, late by LEAD samples.

        mouths and facing (unit vectors) are (poses, 3); microphones is (poses or 1, mics, 3).
        """
        cells = _image_cells(order)
        mirrored = cells % 2 == 1
        images = cells * self.size + np.where(mirrored, self.size - mouths[:, None], mouths[:, None])
        rays = microphones[:, :, None] - images[:, None]  # (poses, mics, images, 3)
        paths = np.maximum(np.sqrt(np.einsum("pmix,pmix->pmi", rays, rays)), 0.01)
        cosines = np.einsum("pmix,pix->pmi", rays, np.where(mirrored, -facing[:, None], facing[:, None])) / paths
        gains = (paths <= _REACH) * np.sqrt(self.reflectance) ** np.abs(cells).sum(axis=1) / paths
        delays = np.minimum(paths, _REACH) * (SAMPLE_RATE / SPEED_OF_SOUND) + LEAD
        whole, fraction = np.divmod((delays * _FRACTIONS).astype(np.intp), _FRACTIONS)

        # The gain is linear in b(f), so two responses serve all frequencies: that of the 1, and that of b's factor.
        responses = np.zeros((2, *paths.shape[:2], EARLY_FFT), np.float32)
        rows = EARLY_FFT * np.arange(paths[..., 0].size).reshape(*paths.shape[:2], 1)
        places = ((rows + whole)[..., None] + np.arange(1 - _HALF_TAPS, _HALF_TAPS + 1)).ravel()
        filters = _delay_filters()[fraction]
        for response, weights in zip(responses, (gains, gains * (cosines - 1) / 2), strict=True):
            np.add.at(response.reshape(-1), places, (weights.astype(np.float32)[..., None] * filters).ravel())
        omnidirectional, rearward = fft.rfft(responses)
        rearward *= rear_loss(fft.rfftfreq(EARLY_FFT, 1 / SAMPLE_RATE)).astype(np.complex64)
        rearward += omnidirectional
        return rearward

    def fan_response(self, fan: np.ndarray, microphones: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
        """The spectra (mics, size // 2 + 1) of the whole response to a source that faces upward."""
        early = fft.irfft(self.early(fan[None], np.array([[0.0, 0.0, 1.0]]), microphones[None], IMAGE_ORDER)[0])
        return fft.rfft(early, size) + fft.rfft(self.tails(microphones, IMAGE_ORDER, 1, rng)[0], size)

    def propagate(
        self, signal: np.ndarray, mouths: np.ndarray, facing: np.ndarray, microphones: np.ndarray, order: int
    ) -> np.ndarray:
        """The early sound (mics, (hops + 4) * HOP) of `hops * HOP` samples, from HOP + LEAD samples before them.

        There is a pose at every hop's edge, `hops + 1` in all, and the signal fades from each into the next.
        microphones is (poses, mics, 3).
        """
        frames = np.lib.stride_tricks.sliding_window_view(np.pad(signal, HOP), 2 * HOP)[::HOP]
        sounding = np.flatnonzero(frames.any(axis=1))
        poses = np.hstack([mouths, facing, microphones.reshape(len(mouths), -1)])[sounding]
        changed = np.r_[True, (poses[1:] != poses[:-1]).any(axis=1)]
        new = sounding[changed]
        spectra = self.early(mouths[new], facing[new], microphones[new], order)[np.cumsum(changed) - 1]
        window = np.sin(np.pi * np.arange(2 * HOP, dtype=np.float32) / (2 * HOP)) ** 2
        spectra *= fft.rfft(frames[sounding] * window, EARLY_FFT)[:, None]
        sounds = np.zeros((microphones.shape[1], (len(frames) + 3) * HOP), np.float32)
        for frame, sound in zip(sounding, fft.irfft(spectra), strict=True):
            sounds[:, frame * HOP : frame * HOP + EARLY_FFT] += sound
        return sounds
