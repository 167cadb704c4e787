"""A test set with the errors of every system on every segment, and the estimates that follow from them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farfield.corpus.manifests import ALL, CLASSES, UNLABELLED, Segment, order_classes
from farfield.score.counting.alignment import Alignment, align, count_errors
from farfield.score.counting.conventions import normalise
from farfield.score.statistics.bootstrap import Estimate, Rate, estimate
from farfield.score.study import Convention, ScoringSettings, System, metric_of

RAW = "raw"
BORROWED, ORACLE = "\N{DAGGER}", "\N{DOUBLE DAGGER}"  # marks beside a row's label
# Below either figure, a cell is flagged as too thin to judge.
THIN_WORDS = 500
THIN_UNITS = 4


def class_columns(names: Iterable[str]) -> list[str]:
    """A table's columns: all four of the paper's classes if it has any, and `all` alone if nothing is labelled."""
    present = set(names) - {ALL}
    if present & set(CLASSES):
        present |= set(CLASSES)
    return [ALL] if present <= {UNLABELLED} else [*order_classes(present), ALL]


@dataclass(frozen=True)
class Row:
    system: System
    id: str  # unique in the study, and safe as a folder name
    label: str  # unique in its set
    texts: list[str | None]  # by segment; None where it failed

    @property
    def borrowed(self) -> bool:
        return self.system.trained_on not in ("", self.system.frontend)

    @property
    def marked_label(self) -> str:
        return self.label + (BORROWED if self.borrowed else "") + (ORACLE if self.system.oracle else "")


@dataclass(frozen=True)
class Group:
    """Some of a set's segments, and each row's WER on them."""

    weights: np.ndarray  # [segments]; zero outside the group
    words: int
    speakers: int
    thin: bool
    wer: list[Estimate]


@dataclass(frozen=True)
class ScoredSet:
    name: str
    segments: list[Segment]
    rows: list[Row]
    convention: Convention
    settings: ScoringSettings

    @property
    def metric(self) -> str:
        return metric_of(self.convention)

    @property
    def unit(self) -> str:
        """What the intervals and tests resample."""
        return self.settings.unit

    @cached_property
    def references(self) -> list[tuple[str, ...]]:
        return [normalise(segment.text, self.convention) for segment in self.segments]

    @cached_property
    def hypotheses(self) -> list[list[tuple[str, ...]]]:
        return [[normalise(text or "", self.convention) for text in row.texts] for row in self.rows]

    @cached_property
    def words(self) -> np.ndarray:
        return np.array([len(reference) for reference in self.references])

    @cached_property
    def counts(self) -> np.ndarray:
        """Substitutions, deletions and insertions, [segments, rows, 3]."""
        return np.stack(
            [list(map(count_errors, self.references, words, strict=True)) for words in self.hypotheses], axis=1
        )

    @cached_property
    def errors(self) -> np.ndarray:
        """All errors, [segments, rows]."""
        return self.counts.sum(axis=2)

    @cached_property
    def failed(self) -> np.ndarray:
        """How many decodes failed, [segments, rows]."""
        return np.array([[text is None for text in row.texts] for row in self.rows], int).T

    def alignment(self, row: int, segment: int) -> Alignment:
        return align(self.references[segment], self.hypotheses[row][segment])

    def column(self, attribute: str) -> np.ndarray:
        """One attribute of every segment."""
        return np.array([getattr(segment, attribute) for segment in self.segments])

    @cached_property
    def _units(self) -> np.ndarray:
        return np.unique(self.column(self.settings.unit), return_inverse=True)[1]

    def rate(self, weights: np.ndarray) -> Rate:
        """Every row's weighted errors and words, summed for each speaker or meeting."""
        words = np.bincount(self._units, weights * self.words)
        errors = np.stack([np.bincount(self._units, weights * errors) for errors in self.errors.T], axis=1)
        return Rate(errors, words)

    def estimate(self, *rates: Rate) -> list[Estimate]:
        return estimate(rates, self.settings.draws, self.settings.seed)

    def group(self, weights: np.ndarray) -> Group:
        rate, inside = self.rate(weights), weights > 0
        words = int(self.words[inside].sum())
        thin = bool(words < THIN_WORDS or np.count_nonzero(rate.words) < THIN_UNITS)
        speakers = {self.segments[i].speaker for i in np.flatnonzero(inside)} - {""}
        return Group(weights, words, len(speakers), thin, self.estimate(rate))

    @cached_property
    def classes(self) -> dict[str, Group]:
        """Each class that has a segment, then `all`."""
        movement = self.column("movement")
        groups = {name: self.group(movement == name) for name in order_classes(movement.tolist())}
        return groups | {ALL: self.group(np.ones(len(movement), bool))}

    def tally(self, row: int, name: str) -> dict[str, int]:
        """One row's counts in one class."""
        return self.tally_of(row, self.classes[name])

    def tally_of(self, row: int, group: Group) -> dict[str, int]:
        counts = self.counts[group.weights, row].sum(axis=0).tolist()
        return {
            "segments": int(group.weights.sum()),
            "words": group.words,
            "failed_segments": int(self.failed[group.weights, row].sum()),
            **dict(zip(("sub", "del", "ins"), counts, strict=True)),
        }

    @property
    def size(self) -> str:
        """What every table says of its test set."""
        total = self.classes[ALL]
        counts = {"character" if self.convention == "cer" else "word": total.words, "speaker": total.speakers}
        if not total.speakers:  # as files without times may not name them
            del counts["speaker"]
        text = ", ".join(f"{count:,} {noun}{'' if count == 1 else 's'}" for noun, count in counts.items())
        rates = sorted({round(row.system.oov_rate, 1) for row in self.rows if row.system.oov_rate is not None})
        return f"{text}, OOV {' or '.join(map(str, rates))} %" if rates else text

    @cached_property
    def differences(self) -> dict[str, dict[tuple[int, int], Estimate]]:
        """For each class and each pair of rows i < j, the WER of i less that of j."""
        first, second = np.triu_indices(len(self.rows), k=1)
        pairs = list(zip(first.tolist(), second.tolist(), strict=True))
        differences = {}
        for name, group in self.classes.items():
            errors, words = self.rate(group.weights)
            estimates = self.estimate(Rate(errors[:, first] - errors[:, second], words))
            differences[name] = dict(zip(pairs, estimates, strict=True))
        return differences

    def difference(self, first: int, second: int) -> Estimate:
        """The overall WER of one row less that of another."""
        if first < second:
            return self.differences[ALL][first, second]
        other = self.differences[ALL][second, first]
        return Estimate(-other.value, -other.high, -other.low, other.p, other.detectable)
