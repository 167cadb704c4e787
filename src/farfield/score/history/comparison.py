"""Two runs side by side: which rows are the same system, and the paired test between their errors."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import nan

import numpy as np

from farfield.corpus.manifests import ALL
from farfield.score.history.record import IDENTITY, KeptRow, KeptRun, KeptSet
from farfield.score.history.settings_changes import SettingChange, describe, setting_changes
from farfield.score.statistics.bootstrap import Estimate, Rate, estimate
from farfield.score.study import ScoringSettings


@dataclass(frozen=True)
class RowPair:
    """A system in two runs, or in only one of them."""

    old: KeptRow | None
    new: KeptRow | None
    old_wer: float = nan
    new_wer: float = nan
    gap: Estimate | None = None  # the new WER less the old
    changes: tuple[str, ...] = ()  # of its settings
    same_errors: bool = False  # in every segment

    @property
    def label(self) -> str:
        return " to ".join(dict.fromkeys(row.label for row in (self.old, self.new) if row))

    @property
    def intermediate(self) -> bool:
        return all(row.intermediate for row in (self.old, self.new) if row)


@dataclass(frozen=True)
class SetPair:
    name: str
    metric: str
    note: str  # if the runs were not scored on the same words
    rows: list[RowPair]


def _is_one_step_from(row: KeptRow, other: KeptRow) -> bool:
    return sum(row.identity.get(key) != other.identity.get(key) for key in IDENTITY) == 1


def _matched(old: list[KeptRow], new: list[KeptRow]) -> Iterator[tuple[KeptRow | None, KeptRow | None]]:
    """Rows of the same names pair up, and so do a lost and a new one that differ in one name and fit no other."""
    gone = [row for row in old if all(row.identity != other.identity for other in new)]
    added = [row for row in new if all(row.identity != other.identity for other in old)]
    replaced = []
    for row in new:
        before = next((other for other in old if other.identity == row.identity), None)
        near = [] if before else [other for other in gone if _is_one_step_from(row, other)]
        if len(near) == 1 and sum(_is_one_step_from(near[0], other) for other in added) == 1:
            replaced.append(before := near[0])
        yield before, row
    yield from ((row, None) for row in gone if row not in replaced)


def _row_changes(old: KeptRow, new: KeptRow) -> tuple[str, ...]:
    changes = setting_changes(old.settings, new.settings)
    return tuple(describe([change for change in changes if change.path[-1] != "name"]))  # the label has those


class _Segments:
    """Those of a set's segments that a comparison covers."""

    def __init__(self, scored: KeptSet | None, indices: list[int]) -> None:
        self.indices = indices
        self.segments = [scored.segments[index] for index in indices] if scored else []
        self.words = sum(segment.words for segment in self.segments)

    def errors(self, row: KeptRow) -> np.ndarray:
        return np.array(row.errors, int)[self.indices]

    def wer(self, row: KeptRow | None) -> float:
        return 100 * int(self.errors(row).sum()) / self.words if row and self.words else nan


def _in_class(scored: KeptSet | None, name: str) -> dict[tuple[str, str], int]:
    segments = enumerate(scored.segments if scored else ())
    return {(one.id, one.digest): index for index, one in segments if name in (ALL, one.movement)}


def _gap(differences: np.ndarray, covered: _Segments, unit: str, scoring: ScoringSettings) -> Estimate:
    units = np.unique([getattr(segment, unit) for segment in covered.segments], return_inverse=True)[1]
    words = np.bincount(units, [segment.words for segment in covered.segments])
    return estimate([Rate(np.bincount(units, differences)[:, None], words)], scoring.draws, scoring.seed)[0]


def _compare_set(old: KeptSet | None, new: KeptSet | None, scoring: ScoringSettings, only: str) -> SetPair:
    named = new or old
    assert named
    earlier, later = _in_class(old, only), _in_class(new, only)
    shared, note = [key for key in later if key in earlier], ""
    if not shared:
        note = "The runs share no segment with the same words, so nothing is tested." if old and new else ""
    elif len(shared) < max(len(earlier), len(later)):
        note = (
            f"The runs have {len(earlier):,} and {len(later):,} segments. "
            f"These figures are for the {len(shared):,} that both have with the same words."
        )
    before = _Segments(old, [earlier[key] for key in shared or earlier])
    after = _Segments(new, [later[key] for key in shared or later])
    pairs = []
    for first, second in _matched(old.rows if old else [], new.rows if new else []):
        gap, changes, same = None, tuple[str, ...](), False
        if first and second:
            gap, changes = Estimate(after.wer(second) - before.wer(first)), _row_changes(first, second)
        if first and second and shared:
            differences = after.errors(second) - before.errors(first)
            gap = _gap(differences, after, "meeting" if named.whole else scoring.unit, scoring)
            same = not differences.any()
        pairs.append(RowPair(first, second, before.wer(first), after.wer(second), gap, changes, same))
    return SetPair(named.name + (" meetings" if named.whole else ""), named.metric, note, pairs)


def compare_runs(old: KeptRun, new: KeptRun, only: str = ALL) -> list[SetPair]:
    """Each set of either run, within the class `only`. Tests follow the later run's scoring settings."""
    earlier, later = ({(one.name, one.whole): one for one in run.sets} for run in (old, new))
    return [_compare_set(earlier.get(key), later.get(key), new.scoring, only) for key in later | earlier]


def shared_changes(old: KeptRun, new: KeptRun) -> list[str]:
    """What changed for all rows alike."""
    general = [
        SettingChange(("farfield",), old.release, new.release),
        SettingChange(("convention",), old.scoring.conventions[0], new.scoring.conventions[0]),
    ]
    return describe([*(one for one in general if one.old != one.new), *setting_changes(old.settings, new.settings)])
