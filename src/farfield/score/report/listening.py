"""What the front-ends did to the sound: short clips to play in the report, and delay tracks."""

import base64
import io
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from farfield.audio import SAMPLE_RATE
from farfield.corpus.manifests import Segment
from farfield.errors import InputError
from farfield.frontend.enhanced import EnhancedAudio, read_delays
from farfield.score.counting.alignment import Alignment
from farfield.score.report.document import Figure
from farfield.score.report.figures import plot_delays
from farfield.score.statistics.comparisons import HEADSET, best_by_frontend
from farfield.score.statistics.scored import Row, ScoredSet
from farfield.score.study import Study

CLIPS = 3
MAX_CLIP_SECONDS = 8
DELAY_SECONDS = 180
_AUDIBLE_OVERLAP = 0.25  # of a segment's time

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Take:
    """A segment through one front-end."""

    row: Row
    alignment: Alignment
    errors: int
    failed: bool
    mp3: str  # base64; empty where the front-end gave no audio


@dataclass(frozen=True)
class Audition:
    set: str
    segment: Segment
    takes: list[Take]


def _clip(folder: Path, segment: Segment) -> str:
    """A clip as MP3, since every browser plays it and, unlike Ogg, equal samples give equal bytes."""
    try:
        samples = EnhancedAudio(folder).read(segment)
    except InputError as error:  # audio that was deleted after decoding must not cost the scores
        log.warning("The report has no clip of %s: %s", segment.id, error)
        return ""
    if samples is None or not samples.size:
        return ""
    clip = samples[0, : MAX_CLIP_SECONDS * SAMPLE_RATE]
    encoded = io.BytesIO()
    soundfile.write(encoded, 0.8 * clip / max(np.abs(clip).max(), 1e-6), SAMPLE_RATE, format="MP3")
    return base64.b64encode(encoded.getvalue()).decode()


def _rows_with_audio(scored: ScoredSet) -> list[int]:
    """The best row of each front-end that kept its audio."""
    return list(best_by_frontend(scored, [i for i, row in enumerate(scored.rows) if row.system.enhanced]).values())


def _telling_segments(scored: ScoredSet, rows: Sequence[int]) -> list[int]:
    """Short segments on which the distant front-ends differ most. Overlapped ones come first, and one that is not."""
    distant = [i for i in rows if scored.rows[i].system.frontend != HEADSET] or rows
    errors = scored.errors[:, distant]
    with_audio = np.array([sum(s.meeting in scored.rows[i].system.enhanced for i in rows) for s in scored.segments])
    too_long = scored.column("seconds") > MAX_CLIP_SECONDS
    overlapped = scored.column("overlap")
    barely = overlapped & (scored.column("overlap_share") < _AUDIBLE_OVERLAP)
    failed = scored.failed[:, rows].any(axis=1)
    # The last key decides first.
    order = np.lexsort((-errors.sum(axis=1), -np.ptp(errors, axis=1), too_long, barely, failed, -with_audio)).tolist()
    mixed, alone = [i for i in order if overlapped[i]], [i for i in order if not overlapped[i]]
    return [*mixed[: CLIPS - 1], *alone, *mixed[CLIPS - 1 :]][:CLIPS]


def _audition(scored: ScoredSet, index: int, rows: Sequence[int]) -> Audition:
    segment, takes = scored.segments[index], []
    for i in rows:
        row = scored.rows[i]
        folder = row.system.enhanced.get(segment.meeting)
        mp3 = _clip(folder, segment) if folder else ""
        takes.append(Take(row, scored.alignment(i, index), int(scored.errors[index, i]), row.texts[index] is None, mp3))
    return Audition(scored.name, segment, takes)


def examples(sets: Sequence[ScoredSet]) -> list[Audition]:
    """A few segments of each set, each through all its front-ends so that they can be compared by ear."""
    rows = [_rows_with_audio(scored) for scored in sets]
    least = 2 if any(len(own) > 1 for own in rows) else 1  # beside a comparison, a lone front-end adds nothing
    found = [
        _audition(scored, index, own)
        for scored, own in zip(sets, rows, strict=True)
        if len(own) >= least
        for index in _telling_segments(scored, own)
    ]
    return sorted(found, key=lambda audition: not audition.segment.overlap)


def delay_figures(study: Study, sets: Sequence[ScoredSet]) -> list[Figure]:
    """For each front-end that estimates delays, a few minutes from the first test segment on."""
    figures: dict[str, Figure] = {}
    for scored in sets:
        for system in (scored.rows[i].system for i in _rows_with_audio(scored)):
            if system.frontend in figures:
                continue
            kept = (segment for segment in scored.segments if segment.meeting in system.enhanced)
            first = min(kept, key=lambda segment: (segment.meeting, segment.start), default=None)
            if first is None or (tracks := read_delays(system.enhanced[first.meeting])) is None:
                continue
            times, delays = tracks
            start = first.start / SAMPLE_RATE
            if (shown := (times >= start) & (times <= start + DELAY_SECONDS)).any():
                title = f"{system.frontend}, {first.meeting}, {study.origin}"
                figures[system.frontend] = Figure(title, "", plot_delays(times[shown], delays[shown], title))
    return list(figures.values())
