"""Lhotse manifests: recordings with supervisions, or cuts; of distant microphones, and of headsets."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from farfield.corpus.manifests import UNLABELLED
from farfield.corpus.own.inventory import Reason
from farfield.corpus.own.lhotse_audio import converted, files_of, renumbered
from farfield.corpus.own.lhotse_items import noting_faults, read_items
from farfield.corpus.own.lhotse_names import CLOSE, Manifest, choose
from farfield.corpus.own.listing import LEAST_SHARE, ArrayFile, Entry, Headset, Listing
from farfield.corpus.own.parts import part_in
from farfield.corpus.tables import parse_span
from farfield.errors import InputError
from farfield.settings import parse_settings

_EDGE = 0.01  # seconds by which rounding may put a supervision outside its cut


class _Custom(BaseModel, coerce_numbers_to_str=True):
    """A supervision's `custom` field, as our exports write it."""

    label: str | None = Field(None, alias="class")
    overlap: bool = False
    overlap_share: float | None = Field(None, ge=0, le=1)
    site: str = ""
    head_annotated: bool = False
    version: Any = None
    pooled: bool = False


class _Supervision(BaseModel, coerce_numbers_to_str=True, from_attributes=True):
    """A supervision whose fields are checked, which Lhotse's class does not do."""

    id: str
    start: float
    duration: float
    text: str
    channel: int | list[int]
    speaker: str | None
    custom: _Custom | None


class _Reader:
    """Fills a listing from the manifests of one kind of microphone."""

    def __init__(self, listing: Listing, worn: bool) -> None:
        self.listing, self._worn = listing, worn
        self.channels: dict[tuple[str, str], int] = {}  # the first of each recording's speakers
        self._added: dict[str, Any] = {}
        self._in_cuts: set[tuple[str, str | None, float]] = set()

    def _add_recording(self, name: str, recording: Any, wanted: list[int], folder: Path, where: str) -> None:
        if self._added.get(name) != recording:
            self._added[name], files = recording, []
            with noting_faults(self.listing.problems, where, "recordings"):
                files = files_of(recording, wanted, folder, where, self.listing)
                if not self._worn and len(wanted) < sum(len(source.channels) for source in recording.sources):
                    files = renumbered(files)
            self.listing.add_array(name, files)

    def _add_supervision(self, item: Any, meeting: str, offset: float, part: str | None, where: str) -> None:
        one = parse_settings(_Supervision, item, where)
        speaker, custom = one.speaker or meeting, one.custom or _Custom.model_validate({})
        channel = one.channel if isinstance(one.channel, int) else min(one.channel, default=0)
        self.channels[meeting, speaker] = min(channel, self.channels.get((meeting, speaker), channel))
        share = custom.overlap_share if custom.overlap_share != 0 else LEAST_SHARE * custom.overlap
        pooled = custom.pooled or not (custom.version and custom.label)  # only our exports say otherwise
        labels = (custom.label or UNLABELLED, share, custom.site, custom.head_annotated, pooled)
        start = offset + one.start
        start, end = parse_span(0 if -_EDGE < start < 0 else round(start, 8), start + one.duration, where)
        self.listing.entries.append(Entry(where, one.id, meeting, speaker, start, end, one.text, part, *labels))

    def _add_mixture(self, cut: Any, manifest: Manifest, where: str) -> None:
        """Add a mixed cut as a recording of its own. The noise in it has no transcripts."""
        meeting = str(cut.id)
        path = converted(cut, manifest.path.parent, where, self.listing)
        self.listing.add_array(meeting, [ArrayFile(where, path, (0,) if self._worn else 0)])
        for one in (one for one in cut.supervisions if one.text is not None):
            if one.start < -_EDGE or one.end > cut.duration + _EDGE:
                self.listing.left_out.append(f"{where}: {one.id}, of which the cut holds only a part")
            else:
                named = replace(one, id=one.id if one.id == cut.id else f"{one.id}-{cut.id}", channel=0)
                self._add_supervision(named, meeting, 0, manifest.part, where)

    def _add_cut(self, cut: Any, manifest: Manifest, where: str) -> None:
        if hasattr(cut, "tracks"):
            return self._add_mixture(cut, manifest, where)
        if not cut.has_recording:
            raise InputError(f"{where}: the cut has no recording, and features are not read")
        recording, wanted = cut.recording, [cut.channel] if isinstance(cut.channel, int) else list(cut.channel)
        meeting = str(recording.id)
        if self._worn or set(wanted) == set(recording.channel_ids):
            wanted = recording.channel_ids
        else:
            meeting += f"-ch{'_'.join(map(str, wanted))}"
        self._add_recording(meeting, recording, wanted, manifest.path.parent, where)
        for one in cut.supervisions:
            # Overlapping cuts each hold the supervisions of both.
            if (key := (one.id, part_in(manifest.part or ""), round(cut.start + one.start, 3))) not in self._in_cuts:
                self._in_cuts.add(key)
                self._add_supervision(one, meeting, cut.start, manifest.part, where)
        return None

    def _read_transcripts(self, manifest: Manifest) -> None:
        listing, items = self.listing, list(read_items(manifest, self.listing.problems))
        spoken = [item.supervisions if manifest.content == "cuts" else [item] for _, item in items]
        if all(one.text is None for own in spoken for one in own):
            listing.inventory.explain(manifest.path, Reason("has no transcripts"))
            return
        listing.texts.append(manifest.path)
        for (where, item), own in zip(items, spoken, strict=True):
            with noting_faults(listing.problems, where, manifest.content):
                if manifest.content == "supervisions":
                    self._add_supervision(item, str(item.recording_id), 0, manifest.part, where)
                elif own:
                    self._add_cut(item, manifest, where)
        if silent := sum(not own for own in spoken):
            listing.left_out.append(f"{manifest.path}: {silent:,} cut(s) without supervisions")

    def read(self, manifests: list[Manifest]) -> None:
        listing = self.listing
        for manifest in (one for one in manifests if one.content != "recordings"):
            self._read_transcripts(manifest)
        needed = {entry.meeting: entry.where for entry in reversed(listing.entries)}
        for manifest in (one for one in manifests if one.content == "recordings"):
            items = list(read_items(manifest, listing.problems))
            if unused := [str(one.id) for _, one in items if str(one.id) not in needed]:
                listing.inventory.explain(manifest.path, Reason("recordings that no transcript names"))
            if len(unused) < len(items):
                listing.texts.append(manifest.path)
                listing.left_out += [f"{manifest.path}: recording {name} has no transcript" for name in unused]
            for where, one in items:
                if str(one.id) in needed:
                    self._add_recording(str(one.id), one, one.channel_ids, manifest.path.parent, where)
        for meeting in sorted(needed.keys() - listing.arrays.keys()):
            listing.problems.append(f"{needed[meeting]}: recording {meeting} is in no manifest of recordings")


def _shared_start(first: str, second: str) -> int:
    return next((at for at, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1]), len(first))


def _wearers(distant: list[Entry], worn: list[Entry]) -> dict[tuple[str, str], str]:
    """The headsets' recording for each speaker of each meeting.

    It has the meeting's id, or one that goes on from it (AliMeeting), or else most of the speaker's turns (NOTSOFAR-1).
    """
    by_id, by_turn = dict[tuple[str, str], str](), defaultdict(list)
    for one in worn:
        by_turn[one.speaker, round(one.start, 2), round(one.end or 0, 2)].append(one.meeting)
    recordings = sorted({(one.meeting, one.speaker) for one in worn})
    for name, speaker in recordings:
        by_id |= {(name[: mark.start()], speaker): name for mark in re.finditer(r"[._-]", name)}
    by_id |= {key: key[0] for key in recordings}
    found, votes = {}, defaultdict[tuple[str, str], Counter[str]](Counter)
    turns = Counter((one.meeting, one.speaker) for one in distant)
    for one in distant:
        if (key := (one.meeting, one.speaker)) in by_id:
            found[key] = by_id[key]
        else:
            votes[key].update(by_turn.get((one.speaker, round(one.start, 2), round(one.end or 0, 2)), ()))
    for key, counts in votes.items():
        fitting = {name: _shared_start(name, key[0]) for name in counts if 2 * counts[name] > turns[key]}
        if len(best := [name for name in fitting if fitting[name] == max(fitting.values())]) == 1:
            found[key] = best[0]
    return found


def fill(listing: Listing) -> None:
    manifests = choose(listing.inventory)
    _Reader(listing, worn=False).read([one for one in manifests if one.microphones != CLOSE])
    worn = _Reader(replace(listing, entries=[], arrays={}), worn=True)
    worn.read([one for one in manifests if one.microphones == CLOSE])
    listing.entries = listing.entries or worn.listing.entries
    matched = set()
    for (meeting, speaker), recording in _wearers(listing.entries, worn.listing.entries).items():
        matched.add((recording, speaker))
        for where, path, channels, columns in worn.listing.arrays.get(recording, ()):
            if isinstance(channels, tuple) and (channel := worn.channels[recording, speaker]) in channels:
                row = channels.index(channel)
                listing.headsets[meeting, speaker] = Headset(where, path, columns[row] if columns else row)
    for recording, speaker in sorted(worn.channels.keys() - matched):
        listing.left_out.append(f"the headset of {speaker} in {recording}: no distant recording has this speech")
