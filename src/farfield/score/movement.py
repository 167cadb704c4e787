"""Estimated movement labels against the simulator's true positions."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.corpus.manifests import UNLABELLED, Segment, by_meeting, read_segments
from farfield.errors import InputError
from farfield.frontend.movement import MOVING, STILL
from farfield.simulate.records import TRUTH_FILE

LEAST_MOVEMENT = 0.05  # metres, along the diagonal of the box that the mouth keeps within
_TRUTHS, _ESTIMATES = (STILL, MOVING), (STILL, MOVING, UNLABELLED)


def true_labels(meeting_dir: Path, segments: Sequence[Segment]) -> list[str]:
    """`still` or `moving` for each segment of a simulated meeting."""
    if not (path := meeting_dir / TRUTH_FILE).is_file():
        raise InputError(f"{path}: no such file; only a simulated corpus has true positions")
    with np.load(path) as truth:
        samples, mouths = truth["times"] * SAMPLE_RATE, dict(zip(truth["headsets"], truth["positions"], strict=True))
    labels = []
    for segment in segments:
        first, last = np.searchsorted(samples, [segment.start, segment.end]).clip(max=len(samples) - 1)
        extent = np.linalg.norm(np.ptp(mouths[segment.headset][first : last + 1], axis=0))
        labels.append(MOVING if extent > LEAST_MOVEMENT else STILL)
    return labels


def confusions(manifest: Path, corpus_dir: Path) -> Counter[tuple[str, str]]:
    """How many segments of a relabelled manifest have each pair of true and estimated label."""
    counts: Counter[tuple[str, str]] = Counter()
    for meeting, segments in by_meeting(read_segments(manifest)).items():
        estimates = [segment.movement for segment in segments]
        if others := set(estimates) - set(_ESTIMATES):
            raise InputError(f"{manifest}: has the class '{min(others)}'; give what steps/estimate_movement.py wrote")
        counts.update(zip(true_labels(corpus_dir / meeting, segments), estimates, strict=True))
    return counts


def movement_table(counts: Counter[tuple[str, str]]) -> str:
    """A Markdown table. An unlabelled segment counts against recall and accuracy, and not against precision."""

    def percent(part: int, whole: int) -> str:
        return f"{100 * part / whole:.1f} %" if whole else "-"

    table = np.array([[counts[truth, estimate] for estimate in _ESTIMATES] for truth in _TRUTHS])
    lines = [f"| Truth (simulated) | {' | '.join(_ESTIMATES)} | Precision | Recall |", "|---|" + "---:|" * 5]
    for index, (truth, row) in enumerate(zip(_TRUTHS, table, strict=True)):
        rates = percent(row[index], table[:, index].sum()), percent(row[index], row.sum())
        lines.append(f"| {' | '.join([truth, *map(str, row), *rates])} |")
    right, total = table.trace(), table.sum()
    lines.append(
        f"\nRight: {percent(right, total)} of {total} segments, and {percent(right, table[:, :2].sum())} of those "
        f"labelled. Always giving the commoner class: {percent(table.sum(axis=1).max(), total)}."
    )
    return "\n".join(lines)
