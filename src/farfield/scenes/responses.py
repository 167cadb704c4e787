"""Impulse responses from the directions round a set of microphones, and the two kinds that are computed."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from scipy import fft

from farfield.audio import SAMPLE_RATE
from farfield.audio.geometry import SPEED_OF_SOUND, unit_vectors
from farfield.files import read_record, write_record
from farfield.localize.designs import AZIMUTH_STEP, NUM_AZIMUTHS
from farfield.localize.peaks import wrap

FORMAT_VERSION = 1
HEAD_RADIUS, TALKER_DISTANCE = 0.0875, 0.8  # metres
BEHIND_THE_EAR = (100, -100, 105, -105, 110, -110)  # degrees: front, centre and rear, 7.6 mm apart, left then right
_ARRAY_DISTANCE = 2.0
_LEAD = 48  # samples before time zero, for sound that comes early and for the ringing of the band limit
_TAPS = 256
_ROLL_OFF = 800  # Hz below 8 kHz
_NEGLIGIBLE = 1e-6  # of the energy


@dataclass(frozen=True)
class Responses:
    name: str
    impulses: np.ndarray  # float32 [elevations, azimuths, channels, taps] at 16 kHz
    azimuths: np.ndarray  # degrees, counter-clockwise from +x, which for a head is ahead
    elevations: np.ndarray

    @classmethod
    def from_spectra(cls, name: str, spectra: np.ndarray, azimuths: np.ndarray, elevations: np.ndarray) -> Self:
        """Responses from `spectra`, which has bins from 0 to 8 kHz in place of taps."""
        hertz = np.linspace(0, SAMPLE_RATE / 2, spectra.shape[-1])
        band_limit = np.sin(np.pi / 2 * np.minimum((hertz[-1] - hertz) / _ROLL_OFF, 1)) ** 2
        impulses = fft.irfft(spectra * band_limit * np.exp(-2j * np.pi * hertz * _LEAD / SAMPLE_RATE))
        energy = np.cumsum(np.square(impulses).sum(axis=(0, 1, 2)))
        taps = np.searchsorted(energy, (1 - _NEGLIGIBLE) * energy[-1]) + 1
        return cls(name, impulses[..., :taps].astype(np.float32), np.asarray(azimuths), np.asarray(elevations))

    @property
    def num_channels(self) -> int:
        return self.impulses.shape[2]

    @property
    def classes(self) -> np.ndarray:
        """The network output that stands for each azimuth."""
        return np.round(self.azimuths / AZIMUTH_STEP).astype(np.intp) % NUM_AZIMUTHS

    @cached_property
    def delay(self) -> int:
        """Samples until the direct sound, typically."""
        return int(np.median(np.square(self.impulses).sum(axis=2).argmax(axis=-1)))

    def nearest(self, azimuths: np.ndarray, elevations: np.ndarray) -> np.ndarray:
        """The nearest responses: degrees [count] -> [count, channels, taps]."""
        rings = np.abs(elevations[:, None] - self.elevations).argmin(axis=1)
        return self.impulses[rings, np.abs(wrap(azimuths[:, None] - self.azimuths)).argmin(axis=1)]

    def select(self, channels: tuple[int, ...]) -> Self:
        return replace(self, impulses=self.impulses[:, :, list(channels)])

    def save(self, folder: Path) -> None:
        np.save(folder / "impulses.npy", self.impulses)
        directions = {"azimuths": self.azimuths.tolist(), "elevations": self.elevations.tolist()}
        write_record(folder / "responses.json", FORMAT_VERSION, {"name": self.name, **directions})

    @classmethod
    def load(cls, folder: Path) -> Self:
        record = read_record(folder / "responses.json", FORMAT_VERSION)
        directions = np.array(record["azimuths"]), np.array(record["elevations"])
        return cls(record["name"], np.load(folder / "impulses.npy"), *directions)


def sphere_pressure(cosines: np.ndarray, hertz: np.ndarray, distance: float) -> np.ndarray:
    """The pressure [..., frequencies] on a rigid sphere, over that at its centre were it not there.

    `cosines` [...] are of the angle between the point on the sphere and a point source. This is Rayleigh's series.
    """
    from scipy.special import eval_legendre, spherical_jn, spherical_yn

    wavenumbers = 2 * np.pi * np.maximum(hertz, 1) / SPEED_OF_SOUND
    orders = np.arange(int(wavenumbers.max() * HEAD_RADIUS) + 20)[:, None]

    def outgoing(radius: float, derivative: bool) -> np.ndarray:
        argument = wavenumbers * radius
        return spherical_jn(orders, argument, derivative) - 1j * spherical_yn(orders, argument, derivative)

    terms = (2 * orders + 1) * outgoing(distance, False) / outgoing(HEAD_RADIUS, True)
    series = eval_legendre(orders[:, 0], cosines[..., None]) @ terms
    return -series * distance * np.exp(1j * wavenumbers * distance) / (wavenumbers * HEAD_RADIUS**2)


def sphere_responses() -> Responses:
    """A rigid-sphere head with three microphones behind each ear."""
    azimuths = np.arange(0, 360, AZIMUTH_STEP)
    cosines = np.cos(np.radians(azimuths[:, None] - BEHIND_THE_EAR))
    spectra = sphere_pressure(cosines, fft.rfftfreq(_TAPS, 1 / SAMPLE_RATE), TALKER_DISTANCE)
    return Responses.from_spectra("a computed rigid sphere", spectra[None], azimuths, np.zeros(1))


def free_field_responses(positions: np.ndarray) -> Responses:
    """Microphones [channels, 3] in the open, with three azimuths to each of the network's outputs."""
    azimuths, elevations = np.arange(0, 360, AZIMUTH_STEP / 3), np.arange(-75, 76, 7.5)
    sources = _ARRAY_DISTANCE * unit_vectors(azimuths, elevations[:, None])
    paths = np.linalg.norm(sources[:, :, None] - (positions - positions.mean(axis=0)), axis=-1)[..., None]
    phases = 2 * np.pi * fft.rfftfreq(_TAPS // 2, 1 / SAMPLE_RATE) * (_ARRAY_DISTANCE - paths) / SPEED_OF_SOUND
    return Responses.from_spectra("free field", np.exp(1j * phases) * (_ARRAY_DISTANCE / paths), azimuths, elevations)
