"""A user's corpus of any kind, checked against its audio. The importer and the validator both start here."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.audio.geometry import ArrayGeometry
from farfield.audio.reader import MAX_CHANNELS, AudioFile, inspect_file
from farfield.corpus.layout import annotations_inside, find_audio, side_files
from farfield.corpus.manifests import ALL, KEPT_FOR_TOTAL, Recording, Segment, Source, by_meeting
from farfield.corpus.own import kaldi, lhotse, stm
from farfield.corpus.own.listing import EVAL, ArrayFile, Entry, Headset, Listing
from farfield.corpus.spans import Spans
from farfield.corpus.tables import Problems
from farfield.errors import InputError

MAX_SEGMENT_SECONDS = 600
END_TOLERANCE = 0.5  # seconds that a segment may run past its audio, as in Kaldi
_LEAST_WITH_HEADSETS = 0.9  # of the meetings; an experiment that uses headsets drops the others
_FOLDER_NAME = re.compile(r"[^./\s\x00-\x1f][^/\s\x00-\x1f]*")
_UNPRINTABLE = re.compile(r"(?!\s)[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_MAX_NAME_BYTES = 150


def reader_of(folder: Path) -> ModuleType | None:
    """The module that reads this folder; None for AMI's layout."""
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder; give the one that holds the corpus")
    if annotations_inside(folder) and find_audio(folder):
        return None
    if found := next((module for module in (kaldi, lhotse, stm) if module.find(folder)), None):
        return found
    if annotations_inside(folder) or find_audio(folder):
        return None
    raise InputError(
        f"{folder}: no corpus found here or in its train, dev and test folders; expected Kaldi's wav.scp, Lhotse's "
        "*supervisions*.jsonl.gz or *cuts*.jsonl.gz, *.stm files, or AMI's <id>/audio/<id>.Array1-01.wav"
    )


@dataclass
class OwnCorpus:
    texts: list[Path]
    problems: Problems
    audio: dict[Path, AudioFile] = field(default_factory=dict)
    arrays: dict[str, Recording] = field(default_factory=dict)
    headsets: dict[str, Recording] = field(default_factory=dict)  # of the meetings in which everyone wears one
    without_headset: dict[str, str] = field(default_factory=dict)  # the other meetings, each with such a speaker
    segments: list[Segment] = field(default_factory=list)
    parts: dict[str, str] = field(default_factory=dict)  # by segment id, as far as the corpus states them

    @property
    def has_headsets(self) -> bool:
        return len(self.headsets) >= _LEAST_WITH_HEADSETS * (len(self.headsets) + len(self.without_headset))

    @property
    def seconds(self) -> float:
        return sum(max(one.end for one in own) for own in by_meeting(self.segments).values()) / SAMPLE_RATE

    def check_geometry(self, array: ArrayGeometry, name: str) -> None:
        channels = max((recording.channels[-1] + 1 for recording in self.arrays.values()), default=None)
        if channels and len(array.positions) != channels:
            raise InputError(
                f"{name}: has {len(array.positions)} positions, but the recordings have {channels} channels"
            )

    def _inspect(self, listed: ArrayFile | Headset) -> AudioFile | None:
        if listed.path not in self.audio:
            with self.problems.noting(listed.where):
                self.audio[listed.path] = inspect_file(listed.path)
        return self.audio.get(listed.path)

    def _recording(self, meeting: str, sources: list[Source], where: str) -> Recording:
        files = [self.audio[source.path] for source in sources]
        recording = Recording(
            meeting, tuple(sorted(sources, key=lambda one: one.channels)), files[0].rate, max(f.frames for f in files)
        )
        for source, file in zip(sources, files, strict=True):
            if file.num_channels < len(source.channels):
                raise InputError(f"{where}: {file.path} has {file.num_channels} channel(s), not {len(source.channels)}")
            if file.rate != recording.sample_rate:
                raise InputError(f"{where}: {file.path} is at {file.rate} Hz, but {files[0].path} at {files[0].rate}")
        if len(set(channels := recording.channels)) < len(channels):
            raise InputError(f"{where}: two files of {meeting} give channel {max(channels, key=channels.count) + 1}")
        if channels[-1] >= MAX_CHANNELS:
            raise InputError(f"{where}: {meeting} has a channel {channels[-1] + 1}; the limit is {MAX_CHANNELS}")
        return recording

    def add_array(self, meeting: str, files: list[ArrayFile]) -> None:
        sources = []
        for listed in files:
            if file := self._inspect(listed):
                if isinstance(channels := listed.channels, int):
                    # Among files of one microphone each, a stereo one counts by its first channel.
                    width = 1 if len(files) > 1 and file.num_channels == 2 else file.num_channels
                    channels = tuple(range(channels, channels + width))
                sources.append(Source(file.path, channels))
        if files and len(sources) == len(files):
            with self.problems.noting():
                self.arrays[meeting] = self._recording(meeting, sources, files[0].where)

    def add_headsets(self, meeting: str, worn: dict[str, Headset | None]) -> dict[str, int]:
        """Returns each speaker's channel."""
        usable = {speaker: one for speaker, one in sorted(worn.items()) if one and self._inspect(one)}
        if len(usable) < len(worn):
            self.without_headset[meeting] = min(worn.keys() - usable.keys())
            return {}
        channels: dict[Path, tuple[int, ...]] = {}
        for path in dict.fromkeys(one.path for one in usable.values()):
            first, width = (
                sum(map(len, channels.values())),
                1 + max(o.column for o in usable.values() if o.path == path),
            )
            channels[path] = tuple(range(first, first + width))
        with self.problems.noting():
            sources = [Source(*item) for item in channels.items()]
            self.headsets[meeting] = self._recording(meeting, sources, next(iter(usable.values())).where)
        return {speaker: channels[one.path][one.column] for speaker, one in usable.items()}


def _name(text: str) -> str:
    """One field of a Kaldi table."""
    return "_".join(unicodedata.normalize("NFC", text).split()) or "_"


def _segment(entry: Entry, recording: Recording, headset: int) -> Segment:
    length = recording.num_samples / recording.sample_rate
    end = length if entry.end is None else entry.end
    if entry.start >= length or end > length + END_TOLERANCE:
        raise InputError(
            f"{entry.where}: {entry.meeting} lasts {length:.2f} s, but {entry.id} is at {entry.start:g}-{end:g} s"
        )
    first, last = (
        to_samples(entry.start),
        min(to_samples(end), recording.num_samples * SAMPLE_RATE // recording.sample_rate),
    )
    if not 0 < last - first <= MAX_SEGMENT_SECONDS * SAMPLE_RATE:
        raise InputError(
            f"{entry.where}: {entry.id} lasts {end - entry.start:g} s; "
            f"a segment has one sample to {MAX_SEGMENT_SECONDS} s"
        )
    return Segment(
        id=_name(entry.id),
        meeting=entry.meeting,
        speaker=_name(entry.speaker),
        start=first,
        end=last,
        text=" ".join(unicodedata.normalize("NFC", entry.text).split()),
        headset=headset,
        movement=_name(entry.label),
        site=entry.site,
        head_annotated=entry.head_annotated,
        pooled=entry.pooled,
    )


def _with_overlap(segments: list[Segment], given: dict[str, float | None]) -> list[Segment]:
    """One meeting's segments, with the share of each in which someone else speaks."""
    others = {
        speaker: Spans((one.start, one.end) for one in segments if one.speaker != speaker)
        for speaker in {one.speaker for one in segments}
    }
    marked = []
    for one in segments:
        if (share := given[one.id]) is None:
            share = others[one.speaker].shared(one.start, one.end) / (one.end - one.start)
        marked.append(replace(one, overlap=share > 0, overlap_share=round(share, 4)))
    return marked


def _check(listing: Listing) -> OwnCorpus:
    corpus = OwnCorpus(listing.texts, problems := listing.problems)
    for meeting, files in sorted(listing.arrays.items()):
        corpus.add_array(meeting, files)
    meetings, places, shares = defaultdict(list), dict[str, str](), dict[str, float | None]()
    for entry in listing.entries:
        if (name := _name(entry.id)) in places:
            problems.append(f"{entry.where}: {entry.id} is listed twice; it is already at {places[name]}")
            continue
        if found := _UNPRINTABLE.search(" ".join((entry.id, entry.speaker, entry.label, entry.text))):
            problems.append(f"{entry.where}: utterance {entry.id!r} holds the control character {found[0]!r}")
        if entry.label == ALL:
            problems.append(f"{entry.where}: {KEPT_FOR_TOTAL}")
        places[name], shares[name] = entry.where, entry.overlap_share
        meetings[entry.meeting].append(entry)
    evaluation = "dev" if any(entry.part == "test" for entry in listing.entries) else "test"
    for meeting, entries in sorted(meetings.items()):
        if not _FOLDER_NAME.fullmatch(meeting) or len(meeting.encode(errors="replace")) > _MAX_NAME_BYTES:
            problems.append(
                f"{entries[0].where}: the recording id {meeting!r} must be fit to name a folder: "
                f"no '/' or space, no '.' in front, and {_MAX_NAME_BYTES} bytes at most"
            )
        worn = {entry.speaker: listing.headsets.get((meeting, entry.speaker)) for entry in entries}
        channels = corpus.add_headsets(meeting, worn)
        recording = (corpus.arrays if listing.arrays else corpus.headsets).get(meeting)
        for entry in entries:
            with problems.noting():
                if recording:
                    corpus.segments.append(segment := _segment(entry, recording, channels.get(entry.speaker, 0)))
                    if entry.part:
                        corpus.parts[segment.id] = evaluation if entry.part == EVAL else entry.part
    corpus.arrays = {name: recording for name, recording in corpus.arrays.items() if name in meetings}
    corpus.segments = [one for own in by_meeting(corpus.segments).values() for one in _with_overlap(own, shares)]
    return corpus


def read_corpus(folder: Path) -> OwnCorpus:
    """Read the text files and the headers of the audio. Faults are listed in `problems`, and not raised."""
    if not (reader := reader_of(folder)):
        raise InputError(f"{folder}: is in AMI's layout; prepare it with local/prepare_ami.py")
    corpus = _check(reader.read(folder.resolve()))
    corpus.texts += side_files(folder)
    if not (corpus.segments or corpus.problems):
        corpus.problems.append(f"{folder}: has no utterance with audio")
    return corpus
