"""Measured responses: a folder of the database of Kayser et al. (2009), or a SOFA file."""

import math
import re
from pathlib import Path
from typing import Any, Literal

import numpy as np
from scipy import fft

from farfield.audio import SAMPLE_RATE
from farfield.audio.geometry import unit_vectors
from farfield.audio.reader import inspect_file
from farfield.errors import InputError
from farfield.localize.designs import AZIMUTH_STEP
from farfield.localize.peaks import wrap
from farfield.scenes.responses import TALKER_DISTANCE, Responses

Environment = Literal["anechoic", "office_I"]
_KAYSER: dict[Environment, tuple[int, range]] = {  # the distance in cm, and the azimuths
    "anechoic": (80, range(-180, 180, 5)),
    "office_I": (100, range(-90, 95, 5)),
}
_BEHIND_THE_EAR = 6  # a file's last channels
_MAX_SECONDS = 2.0


def _kayser_files(folder: Path, environment: Environment) -> dict[int, Path]:
    """The files by the database's azimuth, which is positive to the right."""
    stem = f"{environment}_distcm_{_KAYSER[environment][0]}_el_0_az_"
    pattern = re.compile(rf"{stem}(-?\d+)\.(wav|mat)", re.IGNORECASE)
    files = {int(match[1]): path for path in sorted(folder.rglob("*")) if (match := pattern.fullmatch(path.name))}
    for azimuth in _KAYSER[environment][1]:
        if azimuth not in files and not (environment == "anechoic" and azimuth > 0):
            raise InputError(f"{folder}: has no {stem}{azimuth}.wav or .mat of the Kayser database in or below it")
    return files


def _read_kayser_file(path: Path) -> tuple[np.ndarray, int]:
    """The responses [channels, taps], and their rate."""
    if path.suffix.lower() == ".wav":
        file = inspect_file(path)
        rate, taps = file.rate, np.multiply(*file.read_frames(0, file.frames), dtype=float).T
    else:
        from scipy.io import loadmat

        try:
            content = loadmat(path)
            rate, taps = int(content["fs"].item()), content["data"].astype(float)
        except Exception as error:  # scipy's reader has no common base for its errors
            raise InputError(f"{path}: not a MATLAB file with 'data' and 'fs' ({error})") from None
    if taps.shape[1] not in (_BEHIND_THE_EAR, _BEHIND_THE_EAR + 2):
        raise InputError(f"{path}: has {taps.shape[1]} channel(s); the database's files have 6 or 8")
    return taps.T[-_BEHIND_THE_EAR:], rate


def _read_kayser(folder: Path, environment: Environment) -> Responses:
    files, azimuths = _kayser_files(folder, environment), _KAYSER[environment][1]
    impulses, formats = [], set()
    for azimuth in azimuths:
        # The MATLAB files hold only the left side; the right is its mirror image, as in the WAV files.
        path, swap = (files[azimuth], 0) if azimuth in files else (files[-azimuth], 1)
        taps, rate = _read_kayser_file(path)
        formats.add((taps.shape, rate))
        if len(formats) > 1:
            raise InputError(f"{path}: differs in length or rate from the other responses")
        impulses.append(taps[np.arange(_BEHIND_THE_EAR) ^ swap])
    return _resampled(folder, f"Kayser et al., {environment}", np.array(impulses), rate, 0, -np.array(azimuths) % 360)


def _cartesian(file: Any, name: str, default: tuple[int, int, int]) -> np.ndarray:
    """A SOFA position or direction as [1 or measurements, 3]."""
    if name not in file:
        return np.array([default], float)
    values = np.array(file[name], float).reshape(-1, 3)
    if "spherical" in str(file[name].attrs.get("Type")).lower():
        return unit_vectors(values[:, 0], values[:, 1]) * values[:, 2:]
    return values


def _read_sofa(path: Path) -> Responses:
    """For each azimuth of the grid, the nearest measurement at ear height, if one is within half a step."""
    import h5py

    try:
        with h5py.File(path) as file:
            data, rate = file["Data.IR"], float(np.ravel(file["Data.SamplingRate"])[0])
            if data.ndim != 3 or "SourcePosition" not in file:
                raise InputError(f"{path}: needs SourcePosition, and Data.IR as [measurements, receivers, taps]")
            rays = _cartesian(file, "SourcePosition", (1, 0, 0)) - _cartesian(file, "ListenerPosition", (0, 0, 0))
            view = _cartesian(file, "ListenerView", (1, 0, 0))
            azimuths = np.degrees(np.arctan2(rays[:, 1], rays[:, 0]) - np.arctan2(view[:, 1], view[:, 0]))
            delays = np.broadcast_to(file.get("Data.Delay", 0), data.shape[:2])
            grid, rows = _nearest_level(np.broadcast_to(azimuths, len(data)), np.broadcast_to(rays, (len(data), 3)))
            if len(grid) < 2 or data.shape[1] < 2:
                raise InputError(f"{path}: needs two or more receivers, and two or more azimuths at ear height")
            return _resampled(path, path.name, np.array([data[row] for row in rows]), rate, delays[rows], grid)
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"{path}: not a SOFA file of impulse responses ({error})") from None


def _nearest_level(azimuths: np.ndarray, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The azimuths of the grid that were measured, and the measurement for each."""
    distances = np.linalg.norm(rays, axis=1)
    heights = np.abs(np.degrees(np.arctan2(rays[:, 2], np.hypot(rays[:, 0], rays[:, 1]))))
    grid = np.arange(0, 360, AZIMUTH_STEP)
    offsets = wrap(azimuths - grid[:, None]).round(3)
    usable = (heights <= AZIMUTH_STEP) & (offsets >= -AZIMUTH_STEP / 2) & (offsets < AZIMUTH_STEP / 2)
    misses = np.where(usable, np.hypot(offsets, heights) + np.abs(distances - TALKER_DISTANCE), np.inf)
    return grid[usable.any(axis=1)], misses.argmin(axis=1)[usable.any(axis=1)]


def _resampled(
    source: Path, name: str, impulses: np.ndarray, rate: float, delays: np.ndarray | int, azimuths: np.ndarray
) -> Responses:
    """Responses from impulses [azimuths, channels, taps], late by `delays` [azimuths, channels] samples."""
    if not rate >= SAMPLE_RATE:
        raise InputError(f"{source}: has a rate of {rate:g} Hz; responses need {SAMPLE_RATE} Hz or more")
    if not (np.isfinite(impulses).all() and impulses.any(axis=-1).all()):
        raise InputError(f"{source}: a response is silent, or holds values that are not numbers")
    if (length := (impulses.shape[-1] + np.max(delays)) / rate) > _MAX_SECONDS:
        raise InputError(f"{source}: responses last {length:.1f} s; the limit is {_MAX_SECONDS:g} s")
    seconds = math.ceil(50 * length + 1) / 50  # a whole number of samples at every usual rate
    hertz = fft.rfftfreq(round(seconds * SAMPLE_RATE), 1 / SAMPLE_RATE)
    spectra = fft.rfft(impulses, round(seconds * rate))[..., : len(hertz)]
    spectra = spectra * np.exp(-2j * np.pi * hertz * np.asarray(delays)[..., None] / rate)
    return Responses.from_spectra(name, spectra[None], azimuths, np.zeros(1))


def response_files(source: Path, environment: Environment) -> list[Path]:
    return sorted(_kayser_files(source, environment).values()) if source.is_dir() else [source]


def read_responses(source: Path, environment: Environment) -> Responses:
    """Read a SOFA file, or from a folder the Kayser database's set that `environment` names."""
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    return _read_kayser(source, environment) if source.is_dir() else _read_sofa(source)
