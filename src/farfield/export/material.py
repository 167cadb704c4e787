"""What an export holds, whatever its format."""

import logging
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from urllib.parse import quote

import numpy as np
import xxhash

from farfield.audio import SAMPLE_RATE
from farfield.audio.file import AudioFile, inspect_file
from farfield.audio.writer import write_wav
from farfield.corpus.archive import SIMULATION
from farfield.corpus.layout import ARRAY_FILE
from farfield.corpus.manifests import (
    ARRAYS,
    HEADSETS,
    PARTS,
    SUPERVISIONS,
    Recording,
    Segment,
    Source,
    by_meeting,
    read_recordings,
    read_segments,
)
from farfield.corpus.summary import SUMMARY, SUMMARY_VERSION
from farfield.decode.hypotheses import Word, read_hypotheses
from farfield.errors import InputError
from farfield.features.store import StoredFeatures
from farfield.files import protect, read_record, write_record
from farfield.frontend.enhanced import CorpusAudio, meeting_folders
from farfield.jobs.outputs import atomic_dir
from farfield.settings import find_conf

logger = logging.getLogger(__name__)

_FEATURE_INDEX = "features.json"


@dataclass(frozen=True)
class Exported:
    """The content of one folder. It is written at `folder`, and paths that are stored in it begin with `final`."""

    folder: Path
    final: Path
    segments: list[Segment]
    arrays: dict[str, Recording]  # of these segments' meetings; the headsets, in a corpus that has nothing else
    headsets: dict[str, Recording]
    features: dict[str, StoredFeatures] | None  # by segment id
    hypotheses: dict[str, list[Word]] | None  # of every segment

    @cached_property
    def inspect(self) -> Callable[[Path], AudioFile]:
        """`inspect_file`, which remembers the files of the recording at hand."""
        return lru_cache(maxsize=64)(inspect_file)

    def frames(self) -> Iterator[tuple[Segment, np.ndarray | None]]:
        """Each segment's [frames, dimension]; None where it has none."""
        for segment in self.segments:
            stored = (self.features or {}).get(segment.id)
            yield segment, stored.read([segment]) if stored else None


def file_name(name: str) -> str:
    """Any id as the stem of a file of its own, also where letter case is ignored."""
    return f"{quote(name, safe='')[:150].lstrip('.')}.{xxhash.xxh32_hexdigest(name.encode())}"


def _stored_features(folder: Path) -> dict[str, StoredFeatures]:
    indexes = [*folder.glob(_FEATURE_INDEX), *sorted(folder.glob(f"meetings/[!.]*/{_FEATURE_INDEX}"))]
    if not indexes:
        raise InputError(f"{folder}: holds no features; give a folder such as exp/sdm/plp or exp/sdm/plp/NE.test")
    stores = [StoredFeatures(index.parent) for index in indexes]
    return {name: stored for stored in stores for name in stored.spans}


def _with_enhanced_audio(part: Exported, enhanced_dir: Path) -> Exported:
    """Each segment becomes a recording. One that failed is silence, so that a test set does not shrink."""
    segments, recordings, hypotheses, failed = [], {}, {}, 0
    audio = CorpusAudio(meeting_folders(enhanced_dir))
    for own in by_meeting(part.segments).values():
        for segment in own:
            length, path = segment.end - segment.start, f"wav/{file_name(segment.id)}.wav"
            if (samples := audio.read(segment)) is None:
                samples, failed = np.zeros((1, length), np.float32), failed + 1
            write_wav(part.folder / path, [samples])
            source = Source(part.final / path, tuple(range(len(samples))))
            recordings[segment.id] = Recording(segment.id, (source,), SAMPLE_RATE, length)
            segments.append(replace(segment, meeting=segment.id, start=0, end=length, headset=0))
            words = (part.hypotheses or {}).get(segment.id, [])
            hypotheses[segment.id] = [
                Word(one.text, one.start - segment.start, one.end - segment.start) for one in words
            ]
    if failed:
        logger.warning("%s: %d segments failed in the front-end and are silent", part.final, failed)
    return replace(part, segments=segments, arrays=recordings, headsets={}, hypotheses=part.hypotheses and hypotheses)


def _manifests(prepared_dir: Path, chosen: Path | None) -> dict[str, list[Segment]]:
    """The segments of each folder to be written, by its name within the export."""
    paths = {"": chosen or prepared_dir / SUPERVISIONS}
    if chosen and chosen.is_dir():
        paths = {part: chosen / f"{part}.jsonl.gz" for part in PARTS}
    found = {name: segments for name, path in paths.items() if (segments := read_segments(path))}
    if not found:
        raise InputError(f"{chosen or prepared_dir}: has no segments")
    return found


def export(
    write: Callable[[Exported], None],
    prepared_dir: Path,
    out_dir: Path,
    chosen: Path | None = None,
    enhanced_dir: Path | None = None,
    features_dir: Path | None = None,
    decode_dir: Path | None = None,
) -> None:
    """Export a prepared corpus, or a set folder or manifest that is `chosen` from it, through a format's `write`."""
    summary, out_dir = read_record(prepared_dir / SUMMARY, SUMMARY_VERSION), out_dir.resolve()
    arrays, headsets = (read_recordings(prepared_dir / name) for name in (ARRAYS, HEADSETS))
    audio = [source.path for one in (*arrays.values(), *headsets.values()) for source in one.sources]
    protect((prepared_dir, chosen, enhanced_dir, features_dir, decode_dir, *audio), out_dir)
    manifests = _manifests(prepared_dir, chosen)
    features = _stored_features(features_dir) if features_dir else None
    hypotheses = read_hypotheses(decode_dir) if decode_dir else {}
    if decode_dir and not any(one.id in hypotheses for segments in manifests.values() for one in segments):
        raise InputError(f"{decode_dir}: has none of the segments of {chosen or prepared_dir}")
    with atomic_dir(out_dir) as temporary:
        for name, segments in manifests.items():
            meetings = sorted({segment.meeting for segment in segments})
            if missing := set(meetings) - (arrays or headsets).keys():
                raise InputError(f"{prepared_dir}: has no audio of meeting {min(missing)}")
            if features is not None and (lacking := sum(one.id not in features for one in segments)):
                if lacking == len(segments):
                    raise InputError(f"{features_dir}: has features for no segment of {name or chosen or prepared_dir}")
                logger.warning("%s: %d segments have no features", out_dir / name, lacking)
            decoded = sum(one.id in hypotheses for one in segments)
            if 0 < decoded < len(segments):
                raise InputError(f"{decode_dir}: covers only some of the segments; choose its own test set with --set")
            part = Exported(
                temporary / name,
                out_dir / name,
                segments,
                {meeting: (arrays or headsets)[meeting] for meeting in meetings},
                {meeting: headsets[meeting] for meeting in meetings if meeting in headsets},
                features,
                {one.id: hypotheses[one.id] or [] for one in segments} if decoded else None,
            )
            part.folder.mkdir(exist_ok=True)
            write(_with_enhanced_audio(part, enhanced_dir) if enhanced_dir else part)
        # Delay estimation uses the geometry where there is one, so equal results need it to travel.
        geometry = prepared_dir / ARRAY_FILE
        if not enhanced_dir and (geometry.is_file() or not summary.keys() & {"official_segments", "rooms"}):
            shutil.copyfile(geometry if geometry.is_file() else find_conf("array", "ami"), temporary / ARRAY_FILE)
        if summary["simulated"]:  # so that results from the export say "simulated" too
            write_record(
                temporary / SIMULATION, 1, {key: summary[key] for key in ("official", "rooms") if key in summary}
            )
