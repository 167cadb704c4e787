"""A folder of measured room responses: its rooms, its array, and the seats that they give."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import fft

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.audio.geometry import SPEED_OF_SOUND, ArrayGeometry, load_array
from farfield.audio.reader import AUDIO_ENDINGS, inspect_file
from farfield.corpus.ami import ARRAY_SIZE
from farfield.corpus.archive import SIMULATION
from farfield.corpus.layout import ARRAY_FILE
from farfield.errors import InputError
from farfield.files import read_record
from farfield.settings import parse_settings
from farfield.simulate.records import MeasuredArray, Seat
from farfield.simulate.room import ARRAY_RADIUS, LEAD

MAX_SECONDS = 20
DIRECT = 40  # samples of direct sound on either side of its arrival
_UPSAMPLING = 16
_APART = 1.5  # samples by which the delays of two directions differ; 45 degrees on AMI's array make 3.6
_MOST_DECAY_RATIO = 2.0  # within a room
_ROOM = re.compile(r".*?room(?:[-_ ]?(?:\d+|[a-z](?![a-z])))?", re.IGNORECASE)


def arrivals(response: np.ndarray) -> np.ndarray:
    """Where the direct sound begins in a response (channels, samples). A reflection may be louder than it."""
    magnitudes = np.abs(response)
    return (magnitudes >= 0.3 * magnitudes.max(axis=1, keepdims=True)).argmax(axis=1)


def read_response(seat: Seat) -> np.ndarray:
    """A response (channels, samples) of unit mean energy, whose first sound is moved to LEAD samples in."""
    file = inspect_file(seat.path)
    response = file.read(0, file.num_samples)[list(seat.channels)]
    if not (sounding := response.any(axis=1)).all():
        raise InputError(f"{seat.path}: channel {seat.channels[sounding.argmin()] + 1} is silent")
    response = np.pad(response, [(0, 0), (LEAD, LEAD)])[:, arrivals(response).min() :]
    return response / np.sqrt(np.square(response).sum(axis=1).mean())


@dataclass(frozen=True)
class _Position:
    seat: Seat
    delays: np.ndarray  # of the direct sound at each channel, in samples from their mean
    decay: float  # seconds in which the reverberation falls by 15 dB

    def turned(self, steps: int) -> _Position:
        channels = tuple(np.roll(self.seat.channels, steps).tolist())
        return _Position(Seat(path=self.seat.path, channels=channels), np.roll(self.delays, steps), self.decay)


def _measure(seat: Seat) -> _Position:
    response = read_response(seat)
    energy = np.square(response, dtype=float).sum(axis=0)
    # Even a far seat in a hall has this much early sound; noise, speech and sweeps do not.
    if energy[: LEAD + to_samples(0.1)].sum() < 0.25 * energy.sum():
        raise InputError(f"{seat.path}: does not die away, so it is no impulse response; keep other audio elsewhere")
    first = arrivals(response)
    direct = fft.rfft([row[at - 8 : at + 16] for row, at in zip(response, first, strict=True)], 64)
    lags = fft.fftshift(fft.irfft(direct * direct[0].conj(), 64 * _UPSAMPLING), axes=1).argmax(axis=1)
    delays = first + lags / _UPSAMPLING
    remaining = np.cumsum(energy[first.max() + to_samples(0.02) :][::-1])
    decay = np.count_nonzero(remaining > 10**-1.5 * remaining.max(initial=0)) / SAMPLE_RATE
    return _Position(seat, delays - delays.mean(), decay)


def _circle_radii(positions: list[_Position]) -> np.ndarray | None:
    """If the channels go evenly round a circle, its radius as each position sees it: less from above."""
    delays = np.array([position.delays for position in positions])
    count = delays.shape[1]
    if count < 4:  # any three delays fit a circle
        return None
    # Round a circle, a plane wave's delays are one period of a sinusoid.
    period = fft.rfft(delays) * (np.arange(count // 2 + 1) == 1)
    amplitudes, misfit = 2 * np.abs(period[:, 1]) / count, np.abs(delays - fft.irfft(period, count)).max(axis=1)
    return amplitudes * SPEED_OF_SOUND / SAMPLE_RATE if (misfit < 0.2 * amplitudes).mean() >= 0.75 else None


def _channels(paths: list[Path]) -> tuple[int, tuple[int, ...]]:
    """How many channels the files have, and those that are used."""
    files = [inspect_file(path) for path in paths]
    count = files[0].num_channels
    for file in files:
        if file.num_channels == 1:
            raise InputError(f"{file.path}: has one channel; give a file a position, with a channel a microphone")
        if file.num_channels != count:
            raise InputError(
                f"{file.path}: has {file.num_channels} channels and {paths[0].name} has {count}; give one array's"
            )
        if file.rate < SAMPLE_RATE:
            raise InputError(f"{file.path}: at {file.rate} Hz it would muffle speech; {SAMPLE_RATE} or more is needed")
        if file.num_samples > to_samples(MAX_SECONDS):
            raise InputError(f"{file.path}: lasts over {MAX_SECONDS} s, too long for an impulse response")
    used = min(count, ARRAY_SIZE)
    return count, tuple(index * count // used for index in range(used))


def _audio_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder of responses")
    visible = (path for path in folder.rglob("*") if not any(part[0] == "." for part in path.relative_to(folder).parts))
    if not (paths := sorted(path for path in visible if path.suffix.lower() in AUDIO_ENDINGS)):
        raise InputError(f"{folder}: has no responses; expected a WAV or FLAC file for each position of a talker")
    return paths


def response_files(folder: Path) -> list[Path]:
    return _audio_files(folder.resolve()) + list(folder.resolve().glob(ARRAY_FILE))


class MeasuredRooms:
    def __init__(self, folder: Path) -> None:
        self._folder = folder = folder.resolve()
        paths = _audio_files(folder)
        count, self._channels = _channels(paths)
        positions = [_measure(Seat(path=path, channels=self._channels)) for path in paths]
        radii = _circle_radii(positions)
        self._turns = 1 if radii is None else len(self._channels)
        self.array = self._array(count, radii)
        self._rooms: dict[Path, list[_Position]] = {}
        for position in positions:
            named = _ROOM.match(position.seat.path.stem)
            self._rooms.setdefault(position.seat.path.parent / (named[0].lower() if named else ""), []).append(position)
        for members in self._rooms.values():
            dry, live = (extreme(members, key=lambda position: position.decay) for extreme in (min, max))
            if live.decay > _MOST_DECAY_RATIO * dry.decay + 0.02:
                raise InputError(
                    f"{live.seat.path}: rings far longer than {dry.seat.path.name}, so they are not of one room; "
                    "give each room a folder of its own"
                )

    def _array(self, count: int, radii: np.ndarray | None) -> MeasuredArray:
        size = len(self._channels)
        if (path := self._folder / ARRAY_FILE).is_file():
            geometry = load_array(str(path))
            geometry.check_channels(count, f"each response beside {path}")
            used = tuple(geometry.positions[channel] for channel in self._channels)
            return MeasuredArray(size=size, geometry=ArrayGeometry(positions=used))
        is_amis = radii is not None and size == ARRAY_SIZE and abs(np.median(radii) / ARRAY_RADIUS - 1) < 0.1
        return MeasuredArray(size=size, geometry=load_array("ami") if is_amis else None)

    def describe(self) -> str:
        turned = "a circle, turned to make more seats" if self._turns > 1 else "not a circle, so used as measured"
        channels = " ".join(str(channel + 1) for channel in self._channels)
        files = sum(map(len, self._rooms.values()))
        return f"{self._folder}: {files} responses in {len(self._rooms)} room(s); channels {channels}, {turned}"

    def seats(self, meeting: int, talkers: int, rng: np.random.Generator) -> list[Seat]:
        """Random seats, apart in direction and of other files if possible. Meetings take the rooms in turn."""
        name = sorted(self._rooms)[meeting % len(self._rooms)]
        free = [position.turned(steps) for position in self._rooms[name] for steps in range(self._turns)]
        if len(free) < talkers:
            raise InputError(
                f"{name}: this room's responses give {len(free)} seat(s), and a meeting has {talkers} talkers; "
                "add responses, or lower talkers_per_meeting"
            )
        free = [free[index] for index in rng.permutation(len(free))]
        taken: list[_Position] = []

        def merit(index: int) -> tuple[float, bool]:
            gaps = (np.abs(free[index].delays - other.delays).max() for other in taken)
            return min([_APART, *gaps]), all(free[index].seat.path != other.seat.path for other in taken)

        for _ in range(talkers):
            taken.append(free.pop(max(range(len(free)), key=merit)))
        return [position.seat for position in taken]


def measured_array(responses: Path | None, corpus_dir: Path | None) -> MeasuredArray | None:
    """The array of the responses, or of a corpus that was simulated through some."""
    if responses:
        return MeasuredRooms(responses).array
    if corpus_dir and (path := corpus_dir / "annotations" / SIMULATION).is_file():
        array = read_record(path, 1).get("array")
        return parse_settings(MeasuredArray, array, path) if array else None
    return None
