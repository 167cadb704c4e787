"""Labelling segments `still` or `moving` from their speakers' tracks, for a corpus that has no such annotation."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from farfield.audio.array_check import check_array
from farfield.audio.geometry import ArrayGeometry
from farfield.audio.reader import open_columns
from farfield.corpus.manifests import (
    ARRAYS,
    SUPERVISIONS,
    UNLABELLED,
    Recording,
    Segment,
    by_meeting,
    read_segments,
    write_segments,
)
from farfield.files import read_record, write_record
from farfield.frontend.enhance import corpus_groups
from farfield.localize.scan import scan
from farfield.localize.tracks import STEP, SourceTrack, follow

FORMAT_VERSION = 1
STILL, MOVING = "still", "moving"
_LABELS = "movement.json"
_CONTEXT = 20  # steps round a segment in which a track shows whose it is
_LEAST_SHARE = 0.6  # of a track's evidence there, that must fall while the speaker speaks
_LEAST_POINTS = 5
_LEAST_SWAY = 0.65  # degrees; chosen on the demo corpus

log = logging.getLogger(__name__)


def _steps(segment: Segment) -> slice:
    return slice(max(segment.start, 0) // STEP, max(-(-segment.end // STEP), 0))


def own_points(tracks: Sequence[SourceTrack], segments: Sequence[Segment]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each segment, the azimuths and evidence within it of its speaker's track; empty if none is theirs.

    A track is a speaker's if it sounds while they speak, and fits nobody else's turns better. Of several such, the
    one that is heard most counts.
    """
    ends = [_steps(segment).stop for segment in segments] + [track.steps[-1] + 1 for track in tracks]
    length = max(ends, default=0)
    rows = {speaker: row for row, speaker in enumerate(dict.fromkeys(segment.speaker for segment in segments))}
    speaking = np.zeros((len(rows), length), bool)
    for segment in segments:
        speaking[rows[segment.speaker], _steps(segment)] = True
    births, deaths = (np.array([track.steps[end] for track in tracks]) for end in (0, -1))
    for segment in segments:
        span, azimuths, evidence = _steps(segment), np.zeros(0), np.zeros(0)
        around = slice(max(span.start - _CONTEXT, 0), span.stop + _CONTEXT)
        # A track that lies within two people's turns fits the shorter turn better.
        brevity = 1 / np.sqrt(speaking[:, around].sum(axis=1) + 1)
        for track in compress(tracks, (births < span.stop) & (deaths >= span.start)):
            inside = slice(*np.searchsorted(track.steps, [span.start, span.stop]))
            if track.evidence[inside].sum() > evidence.sum():
                near = slice(*np.searchsorted(track.steps, [around.start, around.stop]))
                shares = np.average(speaking[:, track.steps[near]], axis=1, weights=track.evidence[near])
                row, fits = rows[segment.speaker], shares * brevity
                if shares[row] >= _LEAST_SHARE and fits[row] > np.delete(fits, row).max(initial=0):
                    azimuths, evidence = track.azimuths[inside], track.evidence[inside]
        yield azimuths, evidence


def sway(azimuths: np.ndarray, evidence: np.ndarray) -> float:
    """The standard deviation of a track's azimuth without its jitter, in degrees.

    Movement is shared by points one or two apart and jitter is not, so their covariance keeps only the first.
    """
    offsets = azimuths - np.average(azimuths, weights=evidence**2)
    products, weights = (np.r_[values[1:] * values[:-1], values[2:] * values[:-2]] for values in (offsets, evidence))
    return float(np.sqrt(max(np.average(products, weights=weights), 0)))


def label_segments(tracks: Sequence[SourceTrack], segments: Sequence[Segment]) -> dict[str, str]:
    """`still`, `moving` or `unlabelled` for the id of each segment of one meeting."""
    return {
        segment.id: UNLABELLED if len(points[0]) < _LEAST_POINTS else MOVING if sway(*points) > _LEAST_SWAY else STILL
        for segment, points in zip(segments, own_points(tracks, segments), strict=True)
    }


def estimate_movement(
    recordings: Sequence[Recording], segments: Sequence[Segment], array: ArrayGeometry, out_dir: Path
) -> None:
    """Store a label for each of the recordings' segments. Give them all: others' turns tell whose track is whose."""
    labels: dict[str, str] = {}
    meetings = by_meeting(segments)
    for recording in (one for one in recordings if one.id in meetings):
        audio = check_array(open_columns(recording.locations), recording.id, array, steers=True)
        tracks = follow(scan(audio, array.positions_of(audio.channels, recording.id), recording.id, array.facing))
        labels |= label_segments(tracks, meetings[recording.id])
    counts = Counter(labels.values())
    log.info("%s: %s", recordings[0].id, ", ".join(f"{counts[name]} {name}" for name in (STILL, MOVING, UNLABELLED)))
    write_record(out_dir / _LABELS, FORMAT_VERSION, {"labels": labels})


def relabel(manifest: Path, folders: Sequence[Path], out_dir: Path) -> None:
    """Write `segments.jsonl.gz`: the manifest with the classes that `estimate_movement` stored, else `unlabelled`."""
    labels: dict[str, str] = {}
    for folder in folders:
        labels |= read_record(folder / _LABELS, FORMAT_VERSION)["labels"]
    write_segments(
        out_dir / "segments.jsonl.gz",
        (replace(one, movement=labels.get(one.id, UNLABELLED)) for one in read_segments(manifest)),
    )


def estimate_corpus_movement(data_dir: Path, array: ArrayGeometry, out_dir: Path) -> None:
    """Both steps for a prepared corpus."""
    folders = []
    for folder, recordings, segments in corpus_groups(data_dir, ARRAYS, out_dir):
        estimate_movement(recordings, segments, array, folder)
        folders.append(folder)
    relabel(data_dir / SUPERVISIONS, folders, out_dir)
