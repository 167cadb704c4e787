"""Where an array's microphones are."""

import numpy as np
from pydantic import Field

from farfield.settings import Settings, find_conf, load_settings

SPEED_OF_SOUND = 343.0  # m/s


class ArrayGeometry(Settings):
    """An array file: [x, y, z] in metres for each channel, in order."""

    positions: tuple[tuple[float, float, float], ...] = Field(min_length=1)


def load_array(name_or_file: str) -> ArrayGeometry:
    """A YAML file, or a name in `conf/array`."""
    return load_settings(ArrayGeometry, find_conf("array", name_or_file))


def distances(positions: np.ndarray) -> np.ndarray:
    """[microphones, 3] -> [microphones, microphones], in metres."""
    return np.linalg.norm(positions[:, None] - positions[None], axis=-1)
