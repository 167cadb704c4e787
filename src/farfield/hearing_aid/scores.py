"""Confusions between true and estimated azimuths as they are stored, and F1 from them."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from farfield.files import read_record, write_record
from farfield.localize.designs import AZIMUTH_STEP, NUM_AZIMUTHS
from farfield.localize.peaks import wrap
from farfield.scenes.settings import Snr

FORMAT_VERSION = 1
TOLERANCES = (2.5, 5, 10, 15)  # degrees either way


class Condition(NamedTuple):
    system: str
    milliseconds: int
    snr: Snr
    frames: str  # "active" or "all"


def f1_score(confusions: np.ndarray, tolerance: float) -> float:
    """F1 from counts [true, estimated]. Precision and recall are means over the azimuths that the test has."""
    azimuths = AZIMUTH_STEP * np.arange(NUM_AZIMUTHS)
    hits = confusions * (np.abs(wrap(azimuths[:, None] - azimuths)) <= tolerance)
    tested = confusions.any(axis=1)
    precision, recall = ((hits.sum(axis) / np.maximum(confusions.sum(axis), 1))[tested].mean() for axis in (0, 1))
    return float(2 * precision * recall / (precision + recall)) if hits.any() else 0.0


def write_confusions(folder: Path, confusions: Mapping[Condition, np.ndarray]) -> None:
    np.save(folder / "confusions.npy", np.array(list(confusions.values()), np.int32))
    write_record(folder / "conditions.json", FORMAT_VERSION, {"conditions": list(confusions)})


def read_confusions(folder: Path) -> dict[Condition, np.ndarray]:
    conditions = read_record(folder / "conditions.json", FORMAT_VERSION)["conditions"]
    return {Condition(*key): counts for key, counts in zip(conditions, np.load(folder / "confusions.npy"), strict=True)}
