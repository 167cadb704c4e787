"""The sets and their meetings, which must be made before later stages can be planned."""

from collections.abc import Container, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from farfield.audio import SAMPLE_RATE
from farfield.corpus import ami
from farfield.corpus.manifests import (
    ARRAYS,
    HEADSETS,
    SUPERVISIONS,
    Recording,
    Segment,
    by_meeting,
    read_recordings,
    read_segments,
)
from farfield.corpus.sets import SetSettings
from farfield.corpus.summary import SUMMARY, SUMMARY_VERSION
from farfield.errors import InputError
from farfield.experiment import steps
from farfield.experiment.preparation import ALL_MEETINGS, Preparation
from farfield.files import read_record
from farfield.frontend.shards import group_recordings, is_shard
from farfield.jobs.job import Bulk, Job
from farfield.jobs.outputs import STAMP, remove_output
from farfield.jobs.scheduler import Scheduler
from farfield.score.study import Rooms

BYTES_A_SECOND = 2 * SAMPLE_RATE
_FILES_A_MEETING = ami.ARRAY_SIZE + 4


@dataclass(frozen=True)
class Meeting:
    array: Recording | None
    headset: Recording | None
    segments: list[Segment]
    seconds: float


def _without_labels(segment: Segment) -> Segment:
    """What audio and features depend on, so that correcting a word redoes neither."""
    return Segment(segment.id, segment.meeting, segment.speaker, segment.start, segment.end, "", segment.headset)


class Data:
    def __init__(self, preparation: Preparation, settings: SetSettings, work_dir: Path, scheduler: Scheduler) -> None:
        self.preparation, self.source = preparation, preparation.source
        self._settings, self.folder, self._scheduler = settings, work_dir / "data", scheduler
        self._swept: set[Path] = set()
        self._parts: dict[tuple[str, str], list[Segment]] = {}

    @cached_property
    def sets(self) -> Job:
        prepared = self.preparation.prepared.output
        job = steps.MAKE_SETS(prepared, self._settings, out_dir=self.folder / "sets")
        return self._scheduler.add(job.needing(only={prepared: (SUMMARY, SUPERVISIONS)}))

    @cached_property
    def is_known(self) -> bool:
        return self._scheduler.makes([self.sets])

    @property
    def awaited(self) -> tuple[Path, ...]:
        """In a dry run, what a meeting's job waits for while its files are unknown."""
        return () if self.is_known else (self.preparation.prepared.output,)

    @cached_property
    def rooms(self) -> Rooms:
        """Where the audio was simulated; empty if it was not."""
        if self.source.simulation:
            return "measured" if self.source.sources.responses else "computed"
        summary = read_record(self.preparation.prepared.output / SUMMARY, SUMMARY_VERSION) if self.is_known else {}
        return summary.get("rooms", "computed") if summary.get("simulated") else ""

    @cached_property
    def _drawn(self) -> dict[str, Any]:
        return dict(read_record(self.sets.output / SUMMARY, SUMMARY_VERSION)["sets"])

    def is_empty(self, name: str, part: str) -> bool:
        return self.is_known and not self._drawn[name][part]["segments"]

    def manifest(self, name: str, part: str) -> Path:
        """Asking for a part that is empty is an error; having one is not."""
        if self.is_empty(name, part):
            notes = "".join(f"; {note}" for note in self._drawn[name]["notes"])
            raise InputError(
                f"a system needs the {part} part of {name}, and {self.source.corpus_dir} has nothing in it{notes}"
            )
        return self.sets.output / name / f"{part}.jsonl.gz"

    def part(self, name: str, part: str) -> list[Segment]:
        if self.is_known and (name, part) not in self._parts:
            self._parts[name, part] = read_segments(self.manifest(name, part))
        return self._parts.get((name, part), [])

    def meetings_in(self, name: str, part: str) -> list[str]:
        return sorted({segment.meeting for segment in self.part(name, part)}) if self.is_known else [ALL_MEETINGS]

    @cached_property
    def meetings(self) -> dict[str, Meeting]:
        if not self.is_known and (corpus := self.source.own):
            return {ALL_MEETINGS: Meeting(None, None, [], corpus.seconds)}
        if not self.is_known:
            return {
                ALL_MEETINGS: Meeting(
                    None, None, [], self.preparation.estimated_bytes / BYTES_A_SECOND / _FILES_A_MEETING
                )
            }
        arrays, headsets = (read_recordings(self.preparation.prepared.output / name) for name in (ARRAYS, HEADSETS))
        return {
            name: Meeting(arrays.get(name), headsets.get(name), own, max(one.end for one in own) / SAMPLE_RATE)
            for name, own in by_meeting(map(_without_labels, read_segments(self.supervisions))).items()
        }

    @cached_property
    def groups(self) -> dict[str, list[str]]:
        """The meetings of each job that goes through recordings: one alone, under its own name, or a shard."""
        if not self.is_known:
            return {ALL_MEETINGS: [ALL_MEETINGS]}
        return group_recordings(recording for one in self.meetings.values() if (recording := one.array or one.headset))

    @cached_property
    def group_of(self) -> dict[str, str]:
        return {meeting: name for name, members in self.groups.items() for meeting in members}

    def place(self, folder: Path, group: str) -> Path:
        """A group's output in `folder`. What an earlier grouping left there goes, or it would pass for current."""
        for path in () if self._scheduler.dry_run or folder in self._swept else folder.glob("[!.]*"):
            regrouped = is_shard(path.name) or path.name in self.group_of
            if regrouped and path.name not in self.groups and (path / STAMP).exists():
                remove_output(path)
        self._swept.add(folder)
        return folder / group

    def groups_in(self, name: str, part: str) -> list[str]:
        return list(dict.fromkeys(self.group_of[meeting] for meeting in self.meetings_in(name, part)))

    def segments_of(self, meetings: Iterable[str], only: Container[str] | None = None) -> list[Segment]:
        """Without their labels, and with `only`, those that it has the ids of."""
        every = (segment for meeting in meetings for segment in self.meetings[meeting].segments)
        return Bulk(segment for segment in every if only is None or segment.id in only)

    @property
    def supervisions(self) -> Path:
        return self.preparation.prepared.output / SUPERVISIONS
