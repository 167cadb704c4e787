"""Who speaks when, as a Python caller holds it: an RTTM file, or turns in seconds."""

import math
import numbers
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from statistics import median
from typing import Any, Protocol

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.audio.inputs import Audio, PathInput, as_path
from farfield.corpus.manifests import Segment
from farfield.errors import InputError
from farfield.frontend.rttm import choose_recording, named_segments, read_rttm

_LONGEST_TURN = 20  # times the recording's length; longer ones were counted in samples or milliseconds


class Turn(Protocol):
    """Anything with these, in seconds, such as a Lhotse supervision."""

    @property
    def start(self) -> float: ...
    @property
    def end(self) -> float: ...
    @property
    def speaker(self) -> object: ...


type TurnsInput = PathInput | Iterable[tuple[float, float, object] | Mapping[str, Any] | Turn]


def _from_rttm(path: Path, audio: Audio, recording: str | None) -> list[Segment]:
    recordings, starts = read_rttm(path), dict(audio.lhotse_starts)
    recording = recording or next((name for name in starts if name in recordings), None)
    named = [Path(f"{name}.wav") for name in list(starts)[-1:]] or audio.paths
    name = choose_recording(path, list(recordings), named, recording)
    if not starts:
        return recordings[name]
    # A cut is a part of its recording, whose times the file has unless it names the cut itself.
    first = starts.get(name, max(starts.values()))
    last = first + audio.signal.num_samples
    inside = [turn for turn in recordings[name] if turn.end > first and turn.start < last]
    return named_segments((name, max(turn.start - first, 0), turn.end - first, turn.speaker) for turn in inside)


def _fields(turn: Any) -> tuple[Any, ...]:
    """Start, end and speaker; fewer or more if it is no turn."""
    if isinstance(turn, Segment):
        return turn.start / SAMPLE_RATE, turn.end / SAMPLE_RATE, turn.speaker
    if isinstance(turn, Mapping):  # SegLST has the longer keys
        return turn.get("start", turn.get("start_time")), turn.get("end", turn.get("end_time")), turn.get("speaker")
    if hasattr(turn, "start"):
        return turn.start, getattr(turn, "end", None), getattr(turn, "speaker", None)
    fields = tuple(turn.tolist() if hasattr(turn, "tolist") else turn) if isinstance(turn, Iterable) else ()
    return (*fields[1:], fields[0]) if fields and isinstance(fields[0], str) else fields


def _in_samples(turn: Any, place: int) -> tuple[int, int, str]:
    fields, where = _fields(turn), f"turns[{place}]"
    if len(fields) != 3 or not all(isinstance(time, numbers.Real) and math.isfinite(time) for time in fields[:2]):
        raise InputError(f"{where}: expected (start, end, speaker) with times in seconds, not {turn!r:.200}")
    start, end, speaker = fields
    if end < start:
        raise InputError(f"{where}: ends at {end:g} s, before its start at {start:g} s; give the end, not the duration")
    if speaker is None or not (name := " ".join(str(speaker).split())):
        raise InputError(f"{where}: has no speaker")
    return max(to_samples(float(start)), 0), max(to_samples(float(end)), 0), name


def _from_seconds(turns: Any, audio: Audio, recording: str | None) -> list[Segment]:
    if not isinstance(turns, Iterable) or isinstance(turns, Mapping | bytes):
        raise InputError(f"turns are an RTTM file or a list of (start, end, speaker), not a {type(turns).__name__}")
    listed = list(turns)
    if len(meetings := {str(turn.recording_id) for turn in listed if hasattr(turn, "recording_id")}) > 1:
        wanted = recording or next((name for name, _ in audio.lhotse_starts if name in meetings), audio.id)
        if wanted in meetings:  # or else they are those of a mixed cut
            listed = [turn for turn in listed if turn.recording_id == wanted]
        elif recording or len(audio.lhotse_starts) != 1:
            raise InputError(f"the turns are of {len(meetings)} recordings, and none is '{wanted}'; give `recording`")
    spans = [_in_samples(turn, place) for place, turn in enumerate(listed)]
    if not spans:
        raise InputError("the list of turns is empty")
    if (usual := median(end - start for start, end, _ in spans)) > _LONGEST_TURN * audio.signal.num_samples:
        raise InputError(
            f"turns of {usual / SAMPLE_RATE:g} s do not fit {audio.seconds:.1f} s of audio; their times are seconds"
        )
    return named_segments((recording or audio.id, *span) for span in spans)


def given_turns(turns: TurnsInput | None, audio: Audio, recording: str | None = None) -> list[Segment]:
    """The turns of `audio` in order of time, counted in samples from its start; empty only if `turns` is None.

    `recording` is its name in an RTTM file, if the audio's own name does not tell.
    """
    if turns is None:
        return []
    if isinstance(turns, str | os.PathLike):
        segments, origin = _from_rttm(as_path(turns), audio, recording), f"{turns}"
    else:
        segments, origin = _from_seconds(turns, audio, recording), "turns"
    if not any(turn.start < min(turn.end, audio.signal.num_samples) for turn in segments):
        raise InputError(f"{origin}: none of its segments lies in the {audio.seconds:.1f} s of audio")
    return segments
