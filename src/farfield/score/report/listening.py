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
from farfield.score.statistics.comparisons import best_by_frontend
from farfield.score.statistics.scored import Row, ScoredSet
from farfield.score.study import Study

CLIPS = 3
MAX_CLIP_SECONDS = 8
DELAY_SECONDS = 180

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


def _frontends(sets: Sequence[ScoredSet]) -> list[tuple[ScoredSet, list[int]]]:
    """Each front-end that kept its audio, once: its best row in the first set that has it."""
    seen: set[str] = set()
    chosen = []
    for scored in sets:
        best = best_by_frontend(scored, [i for i, row in enumerate(scored.rows) if row.system.enhanced])
        if rows := [i for frontend, i in best.items() if frontend not in seen]:
            chosen.append((scored, rows))
        seen |= best.keys()
    return chosen


def examples(sets: Sequence[ScoredSet]) -> list[Audition]:
    """The short segments with the most errors, each through every front-end so that they can be compared by ear."""
    found = []
    for scored, rows in _frontends(sets):
        kept = [any(s.meeting in scored.rows[i].system.enhanced for i in rows) for s in scored.segments]
        too_long = scored.column("seconds") > MAX_CLIP_SECONDS
        order = np.lexsort((-scored.errors[:, rows].sum(axis=1), too_long, np.logical_not(kept)))
        for index in order[:CLIPS].tolist():
            segment, takes = scored.segments[index], []
            for i in rows:
                row = scored.rows[i]
                folder = row.system.enhanced.get(segment.meeting)
                mp3 = _clip(folder, segment) if folder else ""
                errors = int(scored.errors[index, i])
                takes.append(Take(row, scored.alignment(i, index), errors, row.texts[index] is None, mp3))
            found.append(Audition(scored.name, segment, takes))
    return found


def delay_figures(study: Study, sets: Sequence[ScoredSet]) -> list[Figure]:
    """For each front-end that estimates delays, a few minutes from the first test segment on."""
    figures = []
    for scored, rows in _frontends(sets):
        for system in (scored.rows[i].system for i in rows):
            kept = (segment for segment in scored.segments if segment.meeting in system.enhanced)
            first = min(kept, key=lambda segment: (segment.meeting, segment.start), default=None)
            if first is None or (tracks := read_delays(system.enhanced[first.meeting])) is None:
                continue
            times, delays = tracks
            start = first.start / SAMPLE_RATE
            if (shown := (times >= start) & (times <= start + DELAY_SECONDS)).any():
                title = f"{system.frontend}, {first.meeting}, {study.origin}"
                figures.append(Figure(title, "", plot_delays(times[shown], delays[shown], title)))
    return figures
