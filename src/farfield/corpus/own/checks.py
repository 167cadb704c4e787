"""A user's corpus of any kind, checked against its audio. The importer and the validator both start here."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.audio.reader import AudioFile
from farfield.corpus.layout import annotations_inside, find_audio, side_files
from farfield.corpus.manifests import ALL, KEPT_FOR_TOTAL, Recording, Segment, by_meeting
from farfield.corpus.own import kaldi, kaldi_folders, lhotse, lhotse_names, stm
from farfield.corpus.own.arrays import Assembler
from farfield.corpus.own.conversion import Conversion, by_shard, convert_audio
from farfield.corpus.own.inventory import Inventory, level
from farfield.corpus.own.listing import NOWHERE, Entry, Listing
from farfield.corpus.own.parts import roles
from farfield.corpus.spans import Spans, shared_by_several
from farfield.corpus.tables import Problems
from farfield.corpus.wording import tidy
from farfield.errors import InputError

MAX_SEGMENT_SECONDS = 600
END_TOLERANCE = 0.5  # seconds that a segment may run past its audio, as in Kaldi
_FOLDER_NAME = re.compile(r"[^./\s\x00-\x1f][^/\s\x00-\x1f]*")
_UNPRINTABLE = re.compile(r"(?!\s)[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_MAX_NAME_BYTES = 150
_FORMATS = ((kaldi_folders.find, kaldi.fill), (lhotse_names.find, lhotse.fill), (stm.find, stm.fill))


def has_amis_layout(folder: Path) -> bool:
    """Whether a folder is laid out as AMI. With only half of that layout, transcripts of another kind decide."""
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder; give the one that holds the corpus")
    halves = [annotations_inside(folder), find_audio(folder)]
    if all(halves) or not any(halves):
        return all(halves)
    inventory = Inventory(folder)
    return not any(find(inventory) for find, _ in _FORMATS)


@dataclass
class OwnCorpus:
    arrays: dict[str, Recording] = field(default_factory=dict)
    headsets: dict[str, Recording] = field(default_factory=dict)  # of the meetings in which everyone wears one
    without_headset: dict[str, str] = field(default_factory=dict)  # the other meetings, each with such a speaker
    segments: list[Segment] = field(default_factory=list)
    parts: dict[str, str] = field(default_factory=dict)  # by segment id, as far as the corpus states them
    tests: dict[str, list[str]] = field(default_factory=dict)  # the ids in each test part
    left_out: list[str] = field(default_factory=list)  # speech or transcripts that are not used, with the reasons
    ignored: list[str] = field(default_factory=list)  # the other files that are not used
    # The rest is not stored in a survey.
    problems: Problems = field(default_factory=Problems)
    conversions: list[Conversion] = field(default_factory=list)
    pending: int = 0  # conversions that are not made yet, and whose audio is therefore unchecked
    audio: dict[Path, AudioFile] = field(default_factory=dict)
    watched: list[str] = field(default_factory=list)  # the files and folders that all this was found from

    @property
    def several_tests(self) -> dict[str, list[str]]:
        return self.tests if len(self.tests) > 1 else {}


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
    """One meeting's segments, with the share of each in which someone else speaks. A laugh is not speech."""
    turns = defaultdict(list)
    for one in segments:
        if len(segments) > 1 and (not one.text or tidy(one.text)):
            turns[one.speaker].append((one.start, one.end))
    several, marked = shared_by_several(map(Spans, turns.values())), []
    for one in segments:
        if (share := given[one.id]) is None:
            share = several.shared(one.start, one.end) / (one.end - one.start)
        marked.append(replace(one, overlap=True, overlap_share=round(share, 4)) if share else one)
    return marked


def _sound_entries(listing: Listing) -> dict[str, list[Entry]]:
    """The entries without faults, by meeting."""
    problems, meetings, places = listing.problems, defaultdict(list), dict[str, str]()
    for entry in listing.entries:
        if (name := _name(entry.id)) in places:
            problems.append(f"{entry.where}: {entry.id} is listed twice; it is already at {places[name]}")
            continue
        if found := _UNPRINTABLE.search(" ".join((entry.id, entry.speaker, entry.label, entry.text))):
            problems.append(f"{entry.where}: utterance {entry.id!r} holds the control character {found[0]!r}")
        if entry.label == ALL:
            problems.append(f"{entry.where}: {KEPT_FOR_TOTAL}")
        places[name] = entry.where
        meetings[entry.meeting].append(entry)
    for meeting, entries in meetings.items():
        if not _FOLDER_NAME.fullmatch(meeting) or len(meeting.encode(errors="replace")) > _MAX_NAME_BYTES:
            problems.append(
                f"{entries[0].where}: the recording id {meeting!r} must be fit to name a folder: "
                f"no '/' or space, no '.' in front, and {_MAX_NAME_BYTES} bytes at most"
            )
    return dict(sorted(meetings.items()))


def _add_meeting(corpus: OwnCorpus, meeting: str, entries: list[Entry], listing: Listing, assembler: Assembler) -> None:
    seconds = max(entry.end or entry.start + 1 for entry in entries)
    if recording := assembler.array(meeting, seconds):
        corpus.arrays[meeting] = recording
    speakers, channels = sorted({entry.speaker for entry in entries}), dict[str, int]()
    worn = {
        speaker: listing.headsets[meeting, speaker] for speaker in speakers if (meeting, speaker) in listing.headsets
    }
    if len(worn) == len(speakers) and (found := assembler.headsets(meeting, worn, seconds)):
        corpus.headsets[meeting], channels = found
        recording = recording if listing.arrays else corpus.headsets[meeting]
    else:
        lacking = corpus.without_headset[meeting] = next((one for one in speakers if one not in worn), speakers[0])
        if worn or not listing.arrays:
            listing.left_out.append(f"the headsets of {meeting}: {lacking} has none")
    segments = []
    for entry in entries if recording else ():
        with listing.problems.noting():
            assert recording
            segments.append(_segment(entry, recording, channels.get(entry.speaker, 0)))
    shares = {_name(entry.id): entry.overlap_share for entry in entries}
    corpus.segments += _with_overlap(by_meeting(segments).get(meeting, []), shares)


def _check(listing: Listing) -> OwnCorpus:
    corpus, assembler = OwnCorpus(problems=listing.problems), Assembler(listing)
    meetings = _sound_entries(listing)
    for meeting, entries in meetings.items():
        _add_meeting(corpus, meeting, entries, listing, assembler)
    for meeting, files in sorted(listing.arrays.items()):
        if meeting not in meetings and assembler.array(meeting, 0):
            listing.left_out.append(f"{files[0].where}: recording {meeting} has no transcript")
    named = {_name(entry.id): entry.part for entries in meetings.values() for entry in entries if entry.part}
    role, tests = roles(set(named.values())), defaultdict(list)
    for one in corpus.segments:
        if part := named.get(one.id):
            corpus.parts[one.id] = role[part]
            if role[part] == "test":
                tests[part].append(one.id)
    corpus.tests = dict(sorted(tests.items()))
    corpus.audio, corpus.pending = assembler.audio, len(assembler.pending)
    return corpus


def read_corpus(folder: Path, run_commands: bool = False, converted_dir: Path = NOWHERE) -> OwnCorpus:
    """Read the text files and the headers of the audio. Faults are listed in `problems`, and not raised."""
    if has_amis_layout(folder):
        raise InputError(f"{folder}: is in AMI's layout; prepare it with local/prepare_ami.py")
    listing = Listing(inventory := Inventory(folder), run_commands, converted_dir)
    depths = {fill: min(map(level, names)) for find, fill in _FORMATS if (names := find(inventory))}
    if not depths:
        raise InputError(
            f"{folder}: no corpus found in this folder; expected Kaldi's wav.scp, Lhotse's *supervisions*.jsonl.gz "
            "or *cuts*.jsonl.gz, *.stm files, or AMI's <id>/audio/<id>.Array1-01.wav"
        )
    min(depths, key=depths.__getitem__)(listing)
    corpus = _check(listing)
    corpus.conversions = list(listing.conversions.values())
    texts = [*listing.texts, *side_files(folder)]
    converted = [path for one in corpus.conversions for path in one.reads]
    listed = [one.path for files in listing.arrays.values() for one in files]
    listed += [one.path for one in listing.headsets.values()]
    left_out, corpus.ignored = inventory.account([*texts, *converted, *listed])
    corpus.left_out = left_out + listing.left_out
    inside = (f"{inventory.folder}/{name}" for name in inventory.files)
    others = map(str, (*inventory.folders, *converted, *listing.conversions))
    corpus.watched = sorted({*inside, *others, *listing.located})
    if not (corpus.segments or corpus.problems):
        corpus.problems.append("; ".join([f"{folder}: has no utterance with audio", *corpus.left_out[:3]]))
    return corpus


def read_converted(folder: Path, run_commands: bool, converted_dir: Path) -> OwnCorpus:
    """`read_corpus`, after writing any audio that has to be converted."""
    corpus = read_corpus(folder, run_commands, converted_dir)
    if corpus.problems or not corpus.conversions:
        return corpus
    for shard, conversions in by_shard(corpus.conversions).items():
        convert_audio(conversions, converted_dir / shard)
    return read_corpus(folder, run_commands, converted_dir)
