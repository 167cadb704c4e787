"""From audio files to a CSV of directions and its picture."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from farfield.audio.array_check import check_array
from farfield.audio.geometry import ArrayGeometry
from farfield.audio.reader import open_audio
from farfield.audio.signal import Signal
from farfield.errors import InputError
from farfield.files import atomic_file
from farfield.localize.picture import MapPicture
from farfield.localize.scan import check_width, scan
from farfield.localize.sides import assumed_side
from farfield.localize.tracks import STEP, MapSteps, SourceTrack, follow, pieces_of, strongest_points

if TYPE_CHECKING:
    from farfield.localize.network import Localiser

_SAME_PLACE = 0.002  # metres

log = logging.getLogger(__name__)


def network_scan(audio: Signal, localiser: "Localiser") -> Iterator[MapSteps]:
    """Like `scan`: in each step, the network's mean probability that somebody speaks from each azimuth."""
    hop = min(localiser.span, STEP // 2)
    margin = (localiser.span - hop) // 2
    for first, last in pieces_of(audio.num_samples):
        _, probabilities, nobody = localiser.map(audio.read(first * STEP - margin, last * STEP + margin), hop)
        mass = (probabilities * (1 - nobody[:, None])).reshape(last - first, STEP // hop, -1).mean(axis=1)
        yield MapSteps(mass, np.zeros_like(mass))


def _load_network(model: Path, positions: np.ndarray | None, num_channels: int) -> "Localiser":
    from farfield.localize.network import Localiser

    localiser = Localiser.load(model)
    if localiser.num_channels != num_channels:
        raise InputError(f"{model}: takes {localiser.num_channels} channels, but the audio has {num_channels}")
    if positions is not None and localiser.positions is not None:
        offsets = positions - localiser.positions
        if (worst := np.linalg.norm(offsets - offsets.mean(axis=0), axis=1).max()) > _SAME_PLACE:
            raise InputError(
                f"{model}: trained for another array, with microphones up to {100 * worst:.1f} cm from these; "
                "train one for this array, or leave out --model"
            )
    return localiser


def _write_csv(path: Path, points: SourceTrack, numbers: np.ndarray | None) -> None:
    columns = [points.times, points.azimuths.round(1) % 360, points.probabilities]
    header, row = "time,azimuth_deg,probability", "%.2f,%.1f,%.3f"
    if numbers is not None:
        columns, header, row = [*columns, numbers], header + ",track", row + ",%d"
    with atomic_file(path) as temporary:
        np.savetxt(temporary, np.transpose(columns), row, header=header, comments="")


def localize_files(
    audio_paths: Sequence[Path],
    out: Path,
    array: ArrayGeometry | None,
    model: Path | None = None,
    sources: int | None = None,
    track_numbers: bool = False,
) -> None:
    """Write the CSV `out`, with at most `sources` rows a time, and beside it a PNG. Without `model`, by SRP-PHAT."""
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise InputError(f"{out}: the output is a file whose name ends in .csv")
    files = open_audio(audio_paths)
    name, positions = str(files.paths[0]), None
    if array is not None:
        array.check_channels(files.num_channels, name)
        positions = np.array(array.positions)
    if model is not None:
        localiser = _load_network(model, positions, files.num_channels)
        if array is None and localiser.positions is not None:
            array = ArrayGeometry(positions=localiser.positions.tolist())
        audio = check_array(files, name, array, steers=True)
        pieces = network_scan(audio, localiser)
    elif array is None or positions is None:
        raise InputError("SRP-PHAT needs the microphones' positions; name an array file (--array)")
    else:
        check_width(positions, name)
        if side := assumed_side(positions, array.facing):
            log.log(logging.INFO if array.facing else logging.WARNING, "%s", side)
        audio = check_array(files, name, array, steers=True)
        pieces = scan(audio, positions, name, array.facing)
    picture = MapPicture(audio.num_samples)
    points, indices = strongest_points(follow(map(picture.add, pieces)), sources)
    heard, numbers = np.unique(indices, return_inverse=True)
    _write_csv(out, points, numbers + 1 if track_numbers else None)
    picture.save(out.with_suffix(".png"), points, numbers, f"{files.paths[0].name}: {model or 'SRP-PHAT'}")
    log.info("%d track(s) in %s and %s", len(heard), out, out.with_suffix(".png"))
