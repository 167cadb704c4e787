"""Lhotse manifests, under the names that its recipes give them: `ami-mdm_supervisions_train.jsonl.gz`."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, Field

from farfield.corpus.manifests import UNLABELLED
from farfield.corpus.own.listing import (
    LEAST_SHARE,
    ArrayFile,
    Entry,
    Headset,
    Listing,
    locate,
    part_named,
    with_part_folders,
)
from farfield.corpus.tables import parse_span, stream_lines
from farfield.errors import InputError
from farfield.settings import parse_settings

_CONTENTS = ("recordings", "supervisions", "cuts")
# Microphones by the words for them in file names. Of the distant ones, the first that a corpus has is its array.
_ARRAY, _SINGLE, _MIXED, _CLOSE = range(4)
_MICROPHONES = {"mix": _MIXED, "bf": _MIXED, "sdm": _SINGLE, "ihm": _CLOSE, "near": _CLOSE}


class _Manifest(NamedTuple):
    path: Path
    content: str
    microphones: int
    part: str | None


class _Source(BaseModel):
    type: str
    channels: list[int] = Field(min_length=1)
    source: str


class _Recording(BaseModel):
    id: str
    sources: list[_Source] = Field(min_length=1)
    channel_ids: list[int] | None = None
    transforms: list[dict[str, Any]] | None = None


class _Custom(BaseModel, coerce_numbers_to_str=True):
    label: str | None = Field(None, alias="class")
    overlap: bool = False
    overlap_share: float | None = Field(None, ge=0, le=1)
    site: str = ""
    head_annotated: bool = False
    version: Any = None
    pooled: bool = False


class _Supervision(BaseModel, coerce_numbers_to_str=True):
    id: str
    recording_id: str
    start: float
    duration: float
    text: str
    channel: int | list[int] = 0
    speaker: str | None = None
    custom: _Custom | None = None


class _Cut(BaseModel):
    start: float
    recording: _Recording
    supervisions: list[_Supervision] = []


Item = TypeVar("Item", bound=BaseModel)


def find(folder: Path) -> list[_Manifest]:
    """The manifests of a corpus; none if there are no transcripts. Cuts count only where there are no supervisions."""
    found = []
    for place, part in with_part_folders(folder).items():
        for path in sorted(place.glob("[!.]*")):
            if named := re.fullmatch(r"(.+)\.jsonl(\.gz)?", path.name.lower()):
                words = re.split(r"[._-]", named[1])
                microphones = next((kind for word, kind in _MICROPHONES.items() if word in words), _ARRAY)
                if content := next((word for word in words if word in _CONTENTS), None):
                    found.append(_Manifest(path, content, microphones, part_named(words) or part))
    if any(one.content == "supervisions" for one in found):
        return [one for one in found if one.content != "cuts"]
    return [one for one in found if one.content == "cuts"]


def _items(path: Path, model: type[Item], listing: Listing) -> Iterator[tuple[str, Item]]:
    with listing.problems.noting():
        for number, line in stream_lines(path):
            where = f"{path}:{number}"
            try:
                yield where, parse_settings(model, json.loads(line), where)
            except (ValueError, RecursionError) as error:
                listing.problems.append(f"{where}: not JSON ({error})")
            except InputError as error:
                listing.problems.extend(str(error).split("\n"))


def _files(recording: _Recording, folder: Path, where: str) -> list[ArrayFile]:
    if changes := {str(one.get("name")) for one in recording.transforms or ()} - {"Resample"}:
        raise InputError(f"{where}: {recording.id} has the transform {min(changes)}; give the unchanged recordings")
    files = []
    for source in recording.sources:
        if source.type != "file":
            raise InputError(f"{where}: has a '{source.type}' source; only files are read, and commands are never run")
        used = [channel for channel in source.channels if channel in (recording.channel_ids or source.channels)]
        if used != source.channels[: len(used)] or min(source.channels) < 0:
            raise InputError(
                f"{where}: channel_ids may leave out only the last channels of a file, and none is negative"
            )
        if used:
            files.append(ArrayFile(where, locate(source.source, folder, where), tuple(used)))
    if not files:
        raise InputError(f"{where}: none of the channel_ids has a source")
    return files


def _read_manifests(manifests: list[_Manifest], listing: Listing) -> dict[tuple[str, str], int]:
    """Fill `listing`, and return the first channel of each recording's speakers."""
    channels: dict[tuple[str, str], int] = {}
    seen: dict[str, _Recording] = {}
    in_cuts = set()

    def add_recording(manifest: _Manifest, where: str, recording: _Recording) -> None:
        if seen.get(recording.id) != recording:
            seen[recording.id], files = recording, []
            with listing.problems.noting():
                files = _files(recording, manifest.path.parent, where)
            listing.add_array(recording.id, files)

    def add_supervision(manifest: _Manifest, where: str, one: _Supervision, offset: float = 0) -> None:
        speaker, custom = one.speaker or one.recording_id, one.custom or _Custom.model_validate({})
        channel = one.channel if isinstance(one.channel, int) else min(one.channel, default=0)
        channels[one.recording_id, speaker] = min(channel, channels.get((one.recording_id, speaker), channel))
        share = custom.overlap_share if custom.overlap_share != 0 else LEAST_SHARE * custom.overlap
        pooled = custom.pooled or not (custom.version and custom.label)  # only our exports say otherwise
        labels = (custom.label or UNLABELLED, share, custom.site, custom.head_annotated, pooled)
        with listing.problems.noting():
            start, end = parse_span(round(offset + one.start, 8), offset + one.start + one.duration, where)
            listing.entries.append(
                Entry(where, one.id, one.recording_id, speaker, start, end, one.text, manifest.part, *labels)
            )

    for manifest in manifests:
        if manifest.content == "recordings":
            for where, recording in _items(manifest.path, _Recording, listing):
                add_recording(manifest, where, recording)
        elif manifest.content == "supervisions":
            for where, supervision in _items(manifest.path, _Supervision, listing):
                add_supervision(manifest, where, supervision)
        else:
            for where, cut in _items(manifest.path, _Cut, listing):
                add_recording(manifest, where, cut.recording)
                for supervision in cut.supervisions:
                    # Overlapping cuts each hold the supervisions of both.
                    key = (supervision.id, manifest.part, round(cut.start + supervision.start, 3))
                    if key not in in_cuts:
                        in_cuts.add(key)
                        add_supervision(manifest, where, supervision, cut.start)
    for meeting, where in {entry.meeting: entry.where for entry in reversed(listing.entries)}.items():
        if meeting not in listing.arrays:
            listing.problems.append(f"{where}: recording {meeting} is in no manifest of recordings")
    return channels


def _meeting_of(recording: str, listing: Listing) -> str:
    """AliMeeting has a recording for each headset, whose id goes on from the meeting's."""
    starts = [recording, *reversed([recording[: found.start()] for found in re.finditer(r"[._-]", recording)])]
    return next((start for start in starts if start in listing.arrays), recording)


def read(folder: Path) -> Listing:
    manifests = find(folder)
    best = min(one.microphones for one in manifests)
    distant = [one for one in manifests if one.microphones == best != _CLOSE]
    close = [one for one in manifests if one.microphones == _CLOSE]
    listing = Listing([one.path for one in distant + close])
    worn = Listing(problems=listing.problems)
    _read_manifests(distant, listing)
    for (recording, speaker), channel in _read_manifests(close, worn).items():
        for where, path, channels in worn.arrays.get(recording, ()):
            if isinstance(channels, tuple) and channel in channels:
                listing.headsets[_meeting_of(recording, listing), speaker] = Headset(
                    where, path, channels.index(channel)
                )
    if not distant:
        listing.entries = worn.entries
    return listing
