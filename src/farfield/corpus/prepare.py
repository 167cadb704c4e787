"""A corpus in AMI's layout, real or simulated, turned into manifests and an account of its faults."""

import logging
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from farfield.corpus import ami
from farfield.corpus.annotations import AnnotatedMeeting, read_meetings, read_tracks
from farfield.corpus.archive import MEETINGS, Archive
from farfield.corpus.faults import Faults
from farfield.corpus.layout import MeetingFiles, find_annotations, find_audio, keep_geometry, read_simulation
from farfield.corpus.manifests import (
    ARRAYS,
    HEADSETS,
    PARTS,
    SUPERVISIONS,
    Recording,
    Segment,
    Speakers,
    with_speakers,
    write_recordings,
    write_segments,
)
from farfield.corpus.pieces import meeting_pieces
from farfield.corpus.recordings import MeetingAudio, UnusableMeeting
from farfield.corpus.summary import SUMMARY, SUMMARY_VERSION, describe_classes, describe_origin
from farfield.errors import InputError
from farfield.files import write_record
from farfield.settings import Settings

logger = logging.getLogger(__name__)

NO_AUDIO = "no audio in the corpus folder"


class PrepareSettings(Settings):
    # Classes from annotated head gestures alone; speech where nobody could see the head is then unlabelled.
    strict_head_gestures: bool = False
    # Keep meetings with more than four speakers, or with no array, out of NE, OE, NR and OR, as the paper does.
    paper_meetings: bool = True
    # What the experiment needs. A meeting that lacks any of it is dropped for all systems alike.
    array_channels: tuple[Annotated[int, Field(ge=0, lt=ami.ARRAY_SIZE)], ...] = tuple(range(ami.ARRAY_SIZE))
    headsets: bool = True
    speakers: Speakers = "auto"


def _open_audio(
    meeting: AnnotatedMeeting, files: MeetingFiles | None, settings: PrepareSettings, faults: Faults
) -> MeetingAudio:
    if files is None:
        raise UnusableMeeting(NO_AUDIO)
    headsets = sorted({speaker.headset for speaker in meeting.speakers}) if settings.headsets else []
    lacking = [ami.array_name(channel) for channel in settings.array_channels if channel not in files.array]
    lacking += [ami.headset_name(channel) for channel in headsets if channel not in files.headset]
    if lacking:
        faults.count("missing file", meeting.id, len(lacking))
        raise UnusableMeeting(f"lacks {', '.join(lacking)}")
    return MeetingAudio(meeting.id, files, settings.array_channels, headsets, faults)


def _prepare(corpus_dir: Path | None, annotations: Path, settings: PrepareSettings, out_dir: Path) -> dict[str, Any]:
    faults = Faults()
    pieces: list[Segment] = []
    arrays: list[Recording] = []
    headsets: list[Recording] = []
    dropped: dict[str, str] = {}
    outside_paper: dict[str, str] = {}
    with Archive(annotations) as archive:
        meetings = read_meetings(archive)
        simulation = read_simulation(corpus_dir, archive)
        simulated = simulation is not None
        without_array = frozenset() if simulated else ami.WITHOUT_ARRAY
        files = find_audio(corpus_dir) if corpus_dir else {}
        for name in files.keys() - meetings.keys():
            dropped[name] = f"not in {MEETINGS}"
        for name, meeting in meetings.items():
            try:
                if name in without_array and settings.array_channels and not (name in files and files[name].array):
                    faults.count("no array recording", name)
                    raise UnusableMeeting("AMI has no array recording of it")
                audio = _open_audio(meeting, files.get(name), settings, faults) if corpus_dir else None
            except UnusableMeeting as reason:
                dropped[name] = str(reason)
                continue
            site, tracks = ami.site_of(name, simulated), read_tracks(archive, meeting, faults)
            own = meeting_pieces(name, site, tracks, settings.strict_head_gestures, faults)
            if audio:
                own = [fitted for piece in own if (fitted := audio.fit(piece))]
            if not own:
                dropped[name] = "no transcribed speech"
                continue
            pieces += own
            if audio and audio.array:
                arrays.append(audio.recording(audio.array))
            if audio and audio.headset:
                headsets.append(audio.recording(audio.headset))
            if settings.paper_meetings and (len(meeting.speakers) > 4 or name in without_array):
                outside_paper[name] = "no array" if name in without_array else "more than four speakers"
    dropped = dict(sorted(dropped.items()))
    notable = [f"{name}: {reason}" for name, reason in dropped.items() if reason != NO_AUDIO]
    if not pieces:
        causes = (
            "; ".join(notable[:3]) if files or not corpus_dir else "expected <id>/audio/<id>.Array1-01.wav and the like"
        )
        raise InputError(f"{corpus_dir or annotations}: has no usable meeting ({causes})")
    for line in notable:
        logger.warning("dropped meeting %s", line)

    kept = meetings.keys() - dropped.keys()
    official = simulation.official if simulation else ami.official_partition(kept)
    summary = {
        **describe_origin(simulation),
        "meetings": len(kept),
        "segments": len(pieces),
        **describe_classes(pieces),
        "official": {part: sorted(kept.intersection(official.get(part, ()))) for part in PARTS},
        "outside_paper_sets": outside_paper,
        "dropped_meetings": dropped,
        **faults.summary(),
    }
    if corpus_dir:
        keep_geometry(corpus_dir, simulation, out_dir)
        write_recordings(out_dir / ARRAYS, arrays)
        write_recordings(out_dir / HEADSETS, headsets)
    write_segments(out_dir / SUPERVISIONS, with_speakers(pieces, settings.speakers))
    write_record(out_dir / SUMMARY, SUMMARY_VERSION, summary)
    return summary


def prepare_corpus(
    corpus_dir: Path, annotations: Path | None, settings: PrepareSettings, out_dir: Path
) -> dict[str, Any]:
    """Write the three manifests and `summary.json`, whose content is also returned."""
    return _prepare(corpus_dir, find_annotations(corpus_dir, annotations), settings, out_dir)


def prepare_annotations(annotations: Path, settings: PrepareSettings, out_dir: Path) -> dict[str, Any]:
    """`prepare_corpus` without audio: supervisions and a summary, which are enough to draw the sets."""
    return _prepare(None, annotations, settings, out_dir)
