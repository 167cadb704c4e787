"""`farfield.Localizer`: from a recording to its talkers' directions, their CSV file and its picture."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from farfield.audio.array_check import check_array
from farfield.audio.geometry import ArrayGeometry, ArrayInput, load_array
from farfield.audio.inputs import Audio, AudioInput, PathInput, as_path, read_audio
from farfield.audio.signal import Signal
from farfield.errors import InputError
from farfield.files import atomic_file, protect
from farfield.jobs.threads import checked_threads, using_threads
from farfield.localize.picture import MapPicture
from farfield.localize.scan import check_width, scan
from farfield.localize.sides import assumed_side
from farfield.localize.tracks import STEP, MapSteps, follow, pieces_of, strongest_points

if TYPE_CHECKING:
    from farfield.localize.network import Localiser

_SAME_PLACE = 0.002  # metres

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Directions:
    """A row for each active source every 0.1 s, by time and then strongest first. Each field is [rows]."""

    times: np.ndarray  # the middle of the step, in seconds
    azimuths: np.ndarray  # 0 to 360 degrees, counter-clockwise from the array's +x axis
    probabilities: np.ndarray  # 0.1 to 1
    tracks: np.ndarray  # from 1, in order of birth

    def __len__(self) -> int:
        return len(self.times)


def network_scan(audio: Signal, localiser: Localiser) -> Iterator[MapSteps]:
    """Like `scan`: in each step, the network's mean probability that somebody speaks from each azimuth."""
    hop = min(localiser.span, STEP // 2)
    margin = (localiser.span - hop) // 2
    for first, last in pieces_of(audio.num_samples):
        _, probabilities, nobody = localiser.map(audio.read(first * STEP - margin, last * STEP + margin), hop)
        mass = (probabilities * (1 - nobody[:, None])).reshape(last - first, STEP // hop, -1).mean(axis=1)
        yield MapSteps(mass, np.zeros_like(mass))


def _load_network(model: Path, array: ArrayGeometry | None) -> Localiser:
    from farfield.localize.network import Localiser

    localiser = Localiser.load(model)
    if array is not None and len(array.positions) != localiser.num_channels:
        raise InputError(f"{model}: takes {localiser.num_channels} channels, but the array has {len(array.positions)}")
    if array is not None and localiser.positions is not None:
        offsets = np.array(array.positions) - localiser.positions
        if (worst := np.linalg.norm(offsets - offsets.mean(axis=0), axis=1).max()) > _SAME_PLACE:
            raise InputError(
                f"{model}: trained for another array, with microphones up to {100 * worst:.1f} cm from these; "
                "train one for this array, or leave out --model"
            )
    return localiser


def _write_csv(path: Path, found: Directions, with_tracks: bool) -> None:
    columns = [found.times, found.azimuths.round(1) % 360, found.probabilities]
    header, row = "time,azimuth_deg,probability", "%.2f,%.1f,%.3f"
    if with_tracks:
        columns, header, row = [*columns, found.tracks], header + ",track", row + ",%d"
    with atomic_file(path) as temporary:
        np.savetxt(temporary, np.transpose(columns), row, header=header, comments="")


class Localizer:
    """Finds the direction of each talker over time. It takes the options of `farfield localize`.

    SRP-PHAT needs `array`. A trained network, `model`, takes its place and is loaded here.
    """

    def __init__(
        self,
        array: ArrayInput | None = None,
        *,
        model: PathInput | None = None,
        sources: int | None = None,
        tracks: bool = False,
        nj: int | None = None,
    ) -> None:
        if sources is not None and not (isinstance(sources, Integral) and sources >= 1):
            raise InputError(f"sources is the most to keep at each time, 1 or more, not {sources!r}")
        self.array = None if array is None else load_array(array)
        self._model, self._sources, self._with_tracks, self._nj = model, sources, tracks, checked_threads(nj)
        self._network = None
        if model is not None:
            with using_threads(self._nj):
                self._network = _load_network(as_path(model), self.array)
            if self.array is None and self._network.positions is not None:
                self.array = load_array(self._network.positions)
        elif self.array is None:
            raise InputError("SRP-PHAT needs the microphones' positions; name an array file (--array)")
        else:
            positions = np.array(self.array.positions)
            check_width(positions, "array")
            if side := assumed_side(positions, self.array.facing):
                log.log(logging.INFO if self.array.facing else logging.WARNING, "%s", side)

    def __call__(self, audio: AudioInput, sample_rate: float | None = None) -> Directions:
        """Localise in samples [channels, samples], files, or a Lhotse recording or cut."""
        with using_threads(self._nj):
            return self._directions(self._scan(read_audio(audio, sample_rate)))

    def write(self, audio: AudioInput, sample_rate: float | None = None, *, out: PathInput) -> Directions:
        """Localise, and write the CSV file `out` and beside it a PNG."""
        path = as_path(out)
        if path.suffix.lower() != ".csv" or path.is_dir():
            raise InputError(f"{path}: the output is a file whose name ends in .csv")
        with using_threads(self._nj):
            given = read_audio(audio, sample_rate)
            protect(given.paths, path)
            picture = MapPicture(given.signal.num_samples)
            found = self._directions(map(picture.add, self._scan(given)))
        _write_csv(path, found, self._with_tracks)
        title = f"{given.paths[0].name if given.paths else given.name}: {self._model or 'SRP-PHAT'}"
        picture.save(path.with_suffix(".png"), found.times, found.azimuths, found.tracks - 1, title)
        log.info("%d track(s) in %s and %s", found.tracks.max(initial=0), path, path.with_suffix(".png"))
        return found

    def _scan(self, given: Audio) -> Iterator[MapSteps]:
        channels = given.signal.num_channels
        if self._network is not None and self._network.num_channels != channels:
            raise InputError(
                f"{self._model}: takes {self._network.num_channels} channels, but the audio has {channels}"
            )
        if self.array is not None:
            self.array.check_channels(channels, given.name)
        signal = check_array(given.signal, given.name, self.array, steers=True)
        if self._network is not None:
            return network_scan(signal, self._network)
        assert self.array is not None
        return scan(signal, np.array(self.array.positions), given.name, self.array.facing)

    def _directions(self, pieces: Iterator[MapSteps]) -> Directions:
        points, indices = strongest_points(follow(pieces), self._sources)
        numbers = np.unique(indices, return_inverse=True)[1] + 1
        return Directions(points.times, points.azimuths % 360, points.probabilities, numbers)
