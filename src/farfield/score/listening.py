"""What the front-ends did to the sound: short clips to play in the report, and delay tracks."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import soundfile

from farfield.audio import SAMPLE_RATE
from farfield.corpus.manifests import Segment
from farfield.frontend.enhanced import EnhancedAudio, read_delays
from farfield.score.alignment import Alignment
from farfield.score.comparisons import best_by_frontend
from farfield.score.document import Figure
from farfield.score.figures import plot_delays
from farfield.score.scored import Row, ScoredSet
from farfield.score.study import Study

CLIPS = 3
MAX_CLIP_SECONDS = 8
DELAY_SECONDS = 180


@dataclass(frozen=True)
class Take:
    """A segment through one front-end."""

    row: Row
    alignment: Alignment
    errors: int
    failed: bool
    mp3: str  # base64; empty where the front-end gave no audio


@dataclass(frozen=True)
class Example:
    set: str
    segment: Segment
    takes: list[Take]


def _encode(samples: np.ndarray | None) -> str:
    """MP3, since every browser plays it and, unlike Ogg, equal samples give equal bytes."""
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


def examples(sets: Sequence[ScoredSet]) -> list[Example]:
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
                mp3 = _encode(EnhancedAudio(folder).read(segment)) if folder else ""
                errors = int(scored.errors[index, i])
                takes.append(Take(row, scored.alignment(i, index), errors, row.heard[index] is None, mp3))
            found.append(Example(scored.name, segment, takes))
    return found


def delay_figures(study: Study, sets: Sequence[ScoredSet]) -> list[Figure]:
    """A few minutes of the first meeting, for each front-end that estimates delays."""
    figures = []
    for scored, rows in _frontends(sets):
        for system in (scored.rows[i].system for i in rows):
            meeting = min(system.enhanced)
            if (tracks := read_delays(system.enhanced[meeting])) is not None and len(tracks[0]):
                times, delays = tracks
                shown = times <= times[0] + DELAY_SECONDS
                title = f"{system.frontend}, {meeting}, {study.origin}"
                figures.append(Figure(title, "", plot_delays(times[shown], delays[shown], title)))
    return figures
