"""A meeting's plan, which says what is to happen, and its timeline, which says when it did. Times are seconds."""

from pathlib import Path
from typing import Literal, NamedTuple, Self

from farfield.audio.geometry import ArrayGeometry
from farfield.files import read_record, write_record
from farfield.settings import Settings, parse_settings

FORMAT_VERSION = 1
TIMELINE_FILE = "timeline.json"
TRUTH_FILE = "truth.npz"
PUNCTUATION = frozenset(".,?!")

Point = tuple[float, float, float]
Part = Literal["train", "dev", "test"]


class Span(NamedTuple):
    """A word, or a type of movement or head gesture, with its times."""

    label: str
    start: float
    end: float


class Record(Settings):
    def write(self, path: Path) -> None:
        write_record(path, FORMAT_VERSION, self.model_dump(mode="json", exclude_defaults=True))

    @classmethod
    def read(cls, path: Path) -> Self:
        return parse_settings(cls, read_record(path, FORMAT_VERSION), path)


class Room(Settings):
    """A shoebox with a corner at the origin and the board on the wall at the far end of x."""

    size: Point
    rt60: float
    array_centre: Point
    fan: Point


class MeasuredArray(Settings):
    size: int
    geometry: ArrayGeometry | None


class Seat(Settings):
    """A measured response, and its channel for each microphone. Rotating a circle's channels turns the seat."""

    path: Path
    channels: tuple[int, ...]


class Voice(Settings):
    name: str
    warp: float  # multiplies pitch and formant frequencies
    tempo: float  # multiplies the speaking rate


class Talker(Settings):
    name: str
    agent: str  # AMI's letter for the talker in this meeting
    headset: int
    voice: Voice | None = None
    seat: Seat | None = None  # in a measured room
    # None where nobody annotated the talker. A generated meeting gets these once its timing is known.
    movement: list[Span] | None = None
    head: list[Span] | None = None


class AudioSpan(Settings):
    path: Path
    start: float
    end: float
    column: int = 0


class Utterance(Settings):
    talker: int = 0  # index among the meeting's talkers
    tokens: list[str]  # words and punctuation
    seconds: float  # measured for recorded speech, estimated for synthetic, wanted in a replay
    ipa: tuple[str, ...] = ()  # for each token of synthetic speech
    phone_counts: tuple[int, ...] = ()  # for each token of recorded speech
    excerpt: AudioSpan | None = None
    standing: bool = False
    moving: bool = False
    interrupts: bool = False  # starts before the utterance ahead of it ends
    start: float = 0.0  # in a replay
    segment: int = 0  # in a replay, the talker's segment that this phrase belongs to


class MeetingPlan(Record):
    id: str
    part: Part | None  # in the official partition
    seed: int
    room: Room | MeasuredArray
    snr_db: float
    overlap: float | None  # None in a replay, whose timing is given
    seated_distance: tuple[float, float]
    standing_distance: tuple[float, float]
    talkers: list[Talker]
    utterances: list[Utterance]

    @property
    def computed_room(self) -> Room:
        assert isinstance(self.room, Room)
        return self.room


class PlannedTurn(Settings):
    """What AMI calls a segment."""

    talker: int
    start: float
    end: float
    tokens: list[Span]


class Timeline(Record):
    id: str
    part: Part | None
    seconds: float
    talkers: list[Talker]
    turns: list[PlannedTurn]
    measured: MeasuredArray | None = None
