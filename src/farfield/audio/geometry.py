"""Where an array's microphones are."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from farfield.errors import InputError
from farfield.settings import Settings, find_conf, load_settings, parse_settings

SPEED_OF_SOUND = 343.0  # m/s
MAX_LAG = 480  # samples between the microphones of an array: 30 ms, or 10 m


class ArrayGeometry(Settings):
    """An array file: [x, y, z] in metres for each channel, in order."""

    positions: tuple[tuple[float, float, float], ...] = Field(min_length=1)
    facing: tuple[float, float, float] | None = None  # towards the talkers, for an array with two like sides

    def check_channels(self, count: int, name: str) -> None:
        """Refuse the recording `name` unless it has a channel for each position."""
        if len(self.positions) != count:
            raise InputError(f"{name}: has {count} channel(s), but the array has {len(self.positions)} positions")

    def positions_of(self, channels: Sequence[int], name: str) -> np.ndarray:
        """The positions [channels, 3] of some channels of the recording `name`, counted from 0."""
        if (needed := max(channels) + 1) > len(self.positions):
            raise InputError(f"{name}: has a channel {needed}, but the array has {len(self.positions)} positions")
        return np.array(self.positions)[list(channels)]


type ArrayInput = ArrayGeometry | str | os.PathLike[str] | Sequence[Sequence[float]] | ArrayLike


def load_array(array: ArrayInput) -> ArrayGeometry:
    """A YAML file, a name in `conf/array`, or positions in metres: [microphones, 3], or [microphones, 2] if level."""
    if isinstance(array, ArrayGeometry):
        return array
    if isinstance(array, str | os.PathLike):
        return load_settings(ArrayGeometry, find_conf("array", str(Path(array).expanduser())))
    if isinstance(array, dict):
        return parse_settings(ArrayGeometry, array, "array")
    try:
        positions = np.array(array.tolist() if hasattr(array, "tolist") else array, float)
    except TypeError, ValueError:
        positions = np.zeros(0)
    if positions.ndim == 2 and positions.shape[1] > 3:  # a column for each microphone, as in pyroomacoustics
        positions = positions.T
    if positions.ndim != 2 or positions.shape[1] not in (2, 3):
        raise InputError(f"an array is a name, a YAML file, or [x, y, z] for each microphone, not {array!r:.200}")
    positions = np.pad(positions, [(0, 0), (0, 3 - positions.shape[1])])
    return parse_settings(ArrayGeometry, {"positions": positions.tolist()}, "array")


def distances(positions: np.ndarray) -> np.ndarray:
    """Distances between microphones: [microphones, 3] -> [microphones, microphones], in metres."""
    return np.linalg.norm(positions[:, None] - positions[None], axis=-1)


def unit_vectors(azimuths: np.ndarray | float, elevations: np.ndarray | float) -> np.ndarray:
    """Degrees [...], counter-clockwise from +x and up towards +z -> [..., 3]."""
    return unit_vectors_of_radians(np.radians(azimuths), np.radians(elevations))


def unit_vectors_of_radians(azimuths: np.ndarray, elevations: np.ndarray) -> np.ndarray:
    flat, up = np.cos(elevations), np.sin(elevations)
    return np.stack(np.broadcast_arrays(flat * np.cos(azimuths), flat * np.sin(azimuths), up), axis=-1)


def diffuse_coherence(positions: np.ndarray, hertz: np.ndarray) -> np.ndarray:
    """The coherence [frequencies, microphones, microphones] of sound that comes equally from all directions."""
    return np.sinc(2 * hertz[:, None, None] * distances(positions) / SPEED_OF_SOUND)
