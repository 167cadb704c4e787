"""The Lhotse manifests that the steps exchange, read and written without importing lhotse and torch.

A prepared corpus is a folder of three manifests: `array.jsonl.gz` and `headset.jsonl.gz` (recordings, one a
meeting, under the meeting's id) and `supervisions.jsonl.gz`. A set is a folder of three supervision manifests,
`train`, `dev` and `test`. Other people's manifests come in through `own/`, which has Lhotse read them.
"""

import gzip
import itertools
import json
from collections.abc import Callable, Iterable, Iterator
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

    @classmethod
    def of(cls, path: Path, channels: Iterable[int], columns: Iterable[int] | None) -> Source:
        listed = tuple(columns or ())
        return cls(path, tuple(channels), () if listed == tuple(range(len(listed))) else listed)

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
    """The segments with their speakers pooled or not. `auto` leaves them as the corpus's layout has them."""
    return segments if speakers == "auto" else [replace(one, pooled=speakers == "corpus") for one in segments]


def order_classes(names: Iterable[str]) -> list[str]:
    """The paper's classes in its order, then users' own, then `unlabelled`."""
    present = set(names)
    known = [name for name in CLASSES if name in present]
    return known + sorted(present - set(CLASSES), key=lambda name: (name == UNLABELLED, name))


def segment_id(speaker: str, meeting: str, start: float, end: float) -> str:
    """A segment's id, from its times in seconds. The speaker comes first, as Kaldi wants it."""
    return f"{speaker}-{meeting}-{round(start * 1000):07d}-{round(end * 1000):07d}"


def _read_items[Item](path: Path, parse: Callable[[dict[str, Any]], Item], what: str) -> Iterator[Item]:
    for number, line in stream_lines(path):
        try:
            yield parse(json.loads(line))
        except InputError as error:
            raise InputError(f"{path}:{number}: {error}") from None
        except KeyError as key:
            raise InputError(f"{path}:{number}: not a manifest of {what}; an entry lacks {key}") from None
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"{path}:{number}: not a readable Lhotse manifest ({error})") from None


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


def parse_supervision(item: dict[str, Any]) -> Segment:
    custom, start, channel = item.get("custom") or {}, to_samples(item["start"]), item.get("channel", 0)
    if custom.get("version", FORMAT_VERSION) != FORMAT_VERSION:
        raise InputError(f"format version {custom['version']}, but this farfield reads {FORMAT_VERSION}")
    return Segment(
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


def read_segments(path: Path) -> list[Segment]:
    return list(_read_items(path, parse_supervision, "supervisions"))


def as_recording(recording: Recording) -> dict[str, Any]:
    """A column before a used one needs a number, and gets one that is not among the `channel_ids`."""
    channels, sources = recording.channels, []
    unused = itertools.count(channels[-1] + 1)
    for source in recording.sources:
        at = {column: channel for channel, column in source.column_of.items()}
        numbers = [at[column] if column in at else next(unused) for column in range(max(at) + 1)]
        sources.append({"type": "file", "channels": numbers, "source": str(source.path)})
    return {
        "id": recording.id,
        "sources": sources,
        "sampling_rate": recording.sample_rate,
        "num_samples": recording.num_samples,
        "duration": recording.num_samples / recording.sample_rate,
        "channel_ids": channels,
    }


def write_recordings(path: Path, recordings: Iterable[Recording]) -> None:
    write_manifest(path, map(as_recording, recordings))


def parse_recording(item: dict[str, Any]) -> Recording:
    if item.get("transforms") or any(source["type"] != "file" for source in item["sources"]):
        raise InputError(f"{item['id']} is not plain files; import its folder with local/prepare_corpus.py")
    sources = []
    for source in item["sources"]:
        used = item.get("channel_ids") or source["channels"]
        if at := {column: channel for column, channel in enumerate(source["channels"]) if channel in used}:
            sources.append(Source.of(Path(source["source"]), at.values(), at.keys()))
    return Recording(item["id"], tuple(sources), item["sampling_rate"], item["num_samples"])


def read_recordings(path: Path) -> dict[str, Recording]:
    return {recording.id: recording for recording in _read_items(path, parse_recording, "recordings")}


def by_meeting(segments: Iterable[Segment]) -> dict[str, list[Segment]]:
    """Segments grouped by meeting, each group in order of time."""
    groups: dict[str, list[Segment]] = {}
    for segment in sorted(segments, key=lambda segment: (segment.meeting, segment.start, segment.id)):
        groups.setdefault(segment.meeting, []).append(segment)
    return groups
