"""Whether a corpus really is AMI, which alone may stand beside the paper's figures.

AMI publishes no checksums of its audio, so the evidence is that the annotations list AMI's own meetings, and that the
recordings are loud when those annotations say that someone speaks.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xxhash
from scipy import fft, ndimage

from farfield.audio import SAMPLE_RATE
from farfield.audio.reader import open_columns
from farfield.corpus.annotations import read_meetings
from farfield.corpus.archive import Archive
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
from farfield.simulate.records import TIMELINE_FILE

_AMI_MEETINGS = "de4fd6f563f0e27c"  # of the meetings, lengths and speakers in release 1.6.2
_FRAME = SAMPLE_RATE // 10
_FRAMES = 6000  # of each meeting
_TREND_FRAMES, _TOLERATED_FRAMES = 100, 5


def _lists_amis_meetings(annotations: Path) -> bool:
    with Archive(annotations) as archive:
        meetings = read_meetings(archive).values()
    facts = sorted((one.id, one.seconds, sorted(speaker.name for speaker in one.speakers)) for one in meetings)
    return xxhash.xxh64_hexdigest(repr(facts).encode()) == _AMI_MEETINGS


def follows_annotations(samples: np.ndarray, segments: Sequence[Segment]) -> bool:
    """Whether, of all shifts in time, the segments fit the loudness best where they are."""
    frames = np.diff(samples[: len(samples) // _FRAME * _FRAME].reshape(-1, _FRAME))  # without rumble
    level, speaking = np.log(np.square(frames).mean(axis=1) + 1e-12), np.zeros(len(frames))
    for segment in segments:
        speaking[segment.start // _FRAME : segment.end // _FRAME] = 1
    if len(frames) < _TREND_FRAMES or not np.ptp(level) or not np.ptp(speaking):
        return False
    measured, annotated = (fft.rfft(one - ndimage.uniform_filter1d(one, _TREND_FRAMES)) for one in (level, speaking))
    shift = int(fft.irfft(measured * annotated.conj(), len(frames)).argmax())
    return min(shift, len(frames) - shift) <= _TOLERATED_FRAMES


def _sounds_as_annotated(recording: Recording, segments: list[Segment], headsets: bool) -> bool:
    channel = segments[0].headset if headsets else recording.channels[0]
    audio = open_columns({channel: recording.locations[channel]})
    own = [one for one in segments if one.headset == channel or not headsets]
    return follows_annotations(audio.read(0, min(audio.num_samples, _FRAMES * _FRAME))[0], own)


def doubt_about_ami(prepared_dir: Path, annotations: Path) -> str | None:
    """Why a corpus in AMI's layout is not taken for AMI; None if it is."""
    if not _lists_amis_meetings(annotations):
        return "its annotations do not list AMI's meetings and speakers"
    arrays = read_recordings(prepared_dir / ARRAYS)
    recordings = arrays or read_recordings(prepared_dir / HEADSETS)
    if any((one.sources[0].path.parents[1] / TIMELINE_FILE).exists() for one in recordings.values()):
        return "its audio was made by the simulator"
    segments = by_meeting(read_segments(prepared_dir / SUPERVISIONS))
    fitting = sum(_sounds_as_annotated(one, segments[name], not arrays) for name, one in recordings.items())
    if 2 * fitting <= len(recordings):  # not all need to, as some of AMI's own have dropouts
        return f"the audio follows AMI's annotations in only {fitting} of {len(recordings)} meetings"
    return None
