"""Lhotse manifests, read and written without importing lhotse and torch.

A prepared corpus is a folder of three manifests: `array.jsonl.gz` and `headset.jsonl.gz` (recordings, one a
meeting, under the meeting's id) and `supervisions.jsonl.gz`. A set is a folder of three supervision manifests,
`train`, `dev` and `test`.
"""

import gzip
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.corpus.tables import stream_lines
from farfield.errors import InputError
from farfield.files import atomic_file

FORMAT_VERSION = 1
CLASSES = ("sit_H-", "sit_H+", "stand_H-", "stand_H+")
UNLABELLED = "unlabelled"
ALL = "all"
KEPT_FOR_TOTAL = f"the class name '{ALL}' is kept for the total; rename that class"
PARTS = ("train", "dev", "test")
ARRAYS, HEADSETS, SUPERVISIONS = "array.jsonl.gz", "headset.jsonl.gz", "supervisions.jsonl.gz"
# What is normalised and adapted to as one speaker: a name in the whole corpus, or a name in one recording.
Speakers = Literal["auto", "corpus", "recording"]


@dataclass(frozen=True, slots=True)
class Source:
    """An audio file, and the recording's channel number for each of its columns that is used."""

    path: Path
    channels: tuple[int, ...]
    columns: tuple[int, ...] = ()  # that hold those channels; none are listed if they are the file's first, in order

    @property
    def column_of(self) -> dict[int, int]:
        return dict(zip(self.channels, self.columns or range(len(self.channels)), strict=True))


@dataclass(frozen=True, slots=True)
class Recording:
    """The array or the headsets of one meeting. The rate and the length are the files' own."""

    id: str
    sources: tuple[Source, ...]
    sample_rate: int
    num_samples: int

    @property
    def channels(self) -> list[int]:
        return sorted(channel for source in self.sources for channel in source.channels)

    @property
    def locations(self) -> dict[int, tuple[Path, int]]:
        """Each channel's file and column, for `open_columns`."""
        return {channel: (one.path, column) for one in self.sources for channel, column in one.column_of.items()}


@dataclass(frozen=True, slots=True)
class Segment:
    """One speaker's stretch of words. Times are samples at 16 kHz."""

    id: str
    meeting: str
    speaker: str  # the same person has the same name in every meeting
    start: int
    end: int
    text: str  # normalised words, separated by single spaces
    headset: int = 0
    movement: str = UNLABELLED
    overlap: bool = False
    overlap_share: float = 0.0  # of the segment's time, during which someone else speaks
    site: str = ""
    head_annotated: bool = False  # whether anyone looked for this speaker's head gestures
    pooled: bool = False  # whether the speaker is normalised and adapted to as one in all meetings

    @property
    def words(self) -> list[str]:
        return self.text.split()

    @property
    def seconds(self) -> float:
        return (self.end - self.start) / SAMPLE_RATE


def with_speakers(segments: list[Segment], speakers: Speakers) -> list[Segment]:
    """`auto` leaves them as the corpus's layout has them."""
    return segments if speakers == "auto" else [replace(one, pooled=speakers == "corpus") for one in segments]


def order_classes(names: Iterable[str]) -> list[str]:
    """The paper's classes in its order, then users' own, then `unlabelled`."""
    present = set(names)
    known = [name for name in CLASSES if name in present]
    return known + sorted(present - set(CLASSES), key=lambda name: (name == UNLABELLED, name))


def segment_id(speaker: str, meeting: str, start: float, end: float) -> str:
    """From seconds. The speaker comes first, as Kaldi wants it."""
    return f"{speaker}-{meeting}-{round(start * 1000):07d}-{round(end * 1000):07d}"


def _read_lines(path: Path) -> Iterator[dict[str, Any]]:
    try:
        yield from (json.loads(line) for _, line in stream_lines(path))
    except ValueError as error:
        raise InputError(f"{path}: not a readable Lhotse manifest ({error})") from None


def write_manifest(path: Path, items: Iterable[dict[str, Any]]) -> None:
    text = "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in items)
    with atomic_file(path) as temporary:
        # Without a time in the header, equal content gives equal bytes and so equal stamps.
        temporary.write_bytes(gzip.compress(text.encode(), compresslevel=3, mtime=0))


def as_supervision(segment: Segment) -> dict[str, Any]:
    return {
        "id": segment.id,
        "recording_id": segment.meeting,
        "start": segment.start / SAMPLE_RATE,
        "duration": segment.seconds,
        "channel": segment.headset,
        "text": segment.text,
        "speaker": segment.speaker,
        "custom": {
            "class": segment.movement,
            "overlap": segment.overlap,
            "overlap_share": segment.overlap_share,
            "site": segment.site,
            "head_annotated": segment.head_annotated,
            **({"pooled": True} if segment.pooled else {}),
            "version": FORMAT_VERSION,
        },
    }


def write_segments(path: Path, segments: Iterable[Segment]) -> None:
    write_manifest(path, map(as_supervision, segments))


def read_segments(path: Path) -> list[Segment]:
    segments = []
    for item in _read_lines(path):
        custom = item.get("custom") or {}
        if custom.get("version", FORMAT_VERSION) != FORMAT_VERSION:
            raise InputError(f"{path}: format version {custom['version']}, but this farfield reads {FORMAT_VERSION}")
        try:
            start, channel = to_samples(item["start"]), item.get("channel", 0)
            segments.append(
                Segment(
                    id=item["id"],
                    meeting=item["recording_id"],
                    speaker=item.get("speaker") or item["recording_id"],
                    start=start,
                    end=start + to_samples(item["duration"]),
                    text=item.get("text") or "",
                    headset=channel if isinstance(channel, int) else channel[0],
                    movement=custom.get("class", UNLABELLED),
                    overlap=custom.get("overlap", False),
                    overlap_share=custom.get("overlap_share", 0.0),
                    site=custom.get("site", ""),
                    head_annotated=custom.get("head_annotated", False),
                    pooled=custom.get("pooled", False),
                )
            )
        except KeyError as key:
            raise InputError(f"{path}: not a manifest of supervisions; an entry lacks {key}") from None
    return segments


def write_recordings(path: Path, recordings: Iterable[Recording]) -> None:
    write_manifest(
        path,
        (
            {
                "id": recording.id,
                "sources": [
                    {"type": "file", "channels": list(source.channels), "source": str(source.path)}
                    for source in recording.sources
                ],
                "sampling_rate": recording.sample_rate,
                "num_samples": recording.num_samples,
                "duration": recording.num_samples / recording.sample_rate,
                "channel_ids": recording.channels,
            }
            for recording in recordings
        ),
    )


def read_recordings(path: Path) -> dict[str, Recording]:
    recordings = {}
    for item in _read_lines(path):
        try:
            if kinds := {source["type"] for source in item["sources"]} - {"file"}:
                raise InputError(f"{path}: {item['id']} has a '{kinds.pop()}' source; only files are read")
            sources = tuple(Source(Path(source["source"]), tuple(source["channels"])) for source in item["sources"])
            recordings[item["id"]] = Recording(item["id"], sources, item["sampling_rate"], item["num_samples"])
        except KeyError as key:
            raise InputError(f"{path}: not a manifest of recordings; an entry lacks {key}") from None
    return recordings


def by_meeting(segments: Iterable[Segment]) -> dict[str, list[Segment]]:
    """Segments grouped by meeting, each group in order of time."""
    groups: dict[str, list[Segment]] = {}
    for segment in sorted(segments, key=lambda segment: (segment.meeting, segment.start, segment.id)):
        groups.setdefault(segment.meeting, []).append(segment)
    return groups
