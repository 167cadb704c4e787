"""Files of hypotheses as the rows of one set, so that they get the recipe's intervals, paired tests and report."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from farfield.audio import to_samples
from farfield.corpus.manifests import ALL, UNLABELLED, Segment, order_classes
from farfield.score.counting.alignment import Alignment, align, count_errors
from farfield.score.files.choices import Wording
from farfield.score.files.utterances import TextPair
from farfield.score.statistics.bootstrap import Rate
from farfield.score.statistics.scored import THIN_UNITS, Group, Row, ScoredSet
from farfield.score.study import ScoringSettings, System

BLOCKS = 10  # that are resampled where neither speakers nor recordings can be


class AlignedPiece(NamedTuple):
    """Words that are aligned at once."""

    reference: tuple[str, ...]
    hypothesis: tuple[str, ...]
    failed: bool


@dataclass(frozen=True)
class FileSet(ScoredSet):
    """Each file is aligned in its own pieces, as it would be alone. A segment is what no file's pieces reach out of.

    A segment may be in several classes, and its `meeting` is the unit that is resampled.
    """

    pieces: list[list[list[AlignedPiece]]]  # by row and segment
    members: dict[str, list[int]]  # each class's segments
    resampled: str

    @property
    def unit(self) -> str:
        return self.resampled

    @cached_property
    def _own_words(self) -> np.ndarray:
        """[segments, rows]. Rows differ where they chose a reference's alternatives of different lengths."""
        return np.transpose([[sum(len(piece.reference) for piece in own) for own in row] for row in self.pieces])

    @cached_property
    def words(self) -> np.ndarray:
        return self._own_words[:, 0]

    @cached_property
    def counts(self) -> np.ndarray:
        counts = np.zeros((len(self.segments), len(self.rows), 3), int)
        for row, segments in enumerate(self.pieces):
            for segment, own in enumerate(segments):
                for piece in own:
                    counts[segment, row] += count_errors(piece.reference, piece.hypothesis)
        return counts

    @cached_property
    def failed(self) -> np.ndarray:
        return np.transpose([[sum(piece.failed for piece in own) for own in row] for row in self.pieces])

    def alignment(self, row: int, segment: int) -> Alignment:
        return [pair for piece in self.pieces[row][segment] for pair in align(piece.reference, piece.hypothesis)]

    def rate(self, weights: np.ndarray) -> Rate:
        """Errors are scaled to the first row's words, so that each row's rate is that over its own."""
        errors, words = super().rate(weights)
        own = weights @ self._own_words
        return Rate(errors * np.divide(words.sum(), own, out=np.ones(len(own)), where=own > 0), words)

    @cached_property
    def classes(self) -> dict[str, Group]:
        groups, everything = {}, np.arange(len(self.segments))
        for name in [*order_classes(self.members), ALL]:
            groups[name] = self.group(np.isin(everything, self.members.get(name, everything)))
        return groups

    def tally_of(self, row: int, group: Group) -> dict[str, int]:
        segments = sum(len(self.pieces[row][i]) for i in np.flatnonzero(group.weights))
        return super().tally_of(row, group) | {
            "segments": segments,
            "words": int(group.weights @ self._own_words[:, row]),
        }


def _shared_segments(files: Sequence[Sequence[TextPair]]) -> list[list[tuple[int, TextPair]]]:
    """Every file's pairs, each with its row, grouped so that those which share a line of the reference are together."""
    rowed = [(row, pair) for row, pairs in enumerate(files) for pair in pairs]
    if len(files) == 1:
        return [[item] for item in rowed]
    joined, first_with = DisjointSet(range(len(rowed))), dict[str, int]()
    for index, (_, pair) in enumerate(rowed):
        for where in [line.where for line in pair.lines] or [pair.where]:
            joined.merge(index, first_with.setdefault(where, index))
    return [[rowed[index] for index in sorted(subset)] for subset in joined.subsets()]


def _segment(pairs: Sequence[TextPair], classes: Sequence[str]) -> Segment:
    lines = [line for pair in pairs for line in pair.lines or pair.guesses if np.isfinite(line.end)]
    speakers = {pair.speaker for pair in pairs}
    start, end = min((line.start for line in lines), default=0), max((line.end for line in lines), default=0)
    return Segment(
        id=f"{pairs[0].name} at {start:.2f} s" if lines else pairs[0].name,
        meeting=pairs[0].name.casefold() if pairs[0].lines or pairs[0].guesses else "",
        speaker=(speakers.pop() or "") if len(speakers) == 1 else "",
        start=to_samples(start),
        end=to_samples(end),
        text="",
        movement=",".join(classes) or UNLABELLED,
    )


def _blocks(segments: Sequence[Segment], words: np.ndarray) -> list[str]:
    """Runs of neighbours with equal shares of the words. As Kaldi's ids begin with the speaker, few are cut."""
    order = sorted(range(len(segments)), key=lambda i: (segments[i].meeting, segments[i].start, segments[i].id))
    before = np.empty(len(segments), int)
    before[order] = np.cumsum(words[order]) - words[order]
    return [str(min(BLOCKS - 1, BLOCKS * count // max(1, int(words.sum())))) for count in before.tolist()]


def _with_units(scored: FileSet) -> FileSet:
    """Speakers are resampled if each segment has one. Else a lone file gets no interval, and others the next best."""
    segments = scored.segments
    if all(segment.speaker for segment, words in zip(segments, scored.words, strict=True) if words):
        return replace(scored, segments=[replace(segment, meeting=segment.speaker) for segment in segments])
    units = [segment.meeting for segment in segments]
    if len(scored.rows) == 1:
        resampled, units = scored.resampled, [""] * len(segments)
    elif len(set(units)) >= THIN_UNITS:
        resampled = "recording"
    else:
        resampled, units = "block", _blocks(segments, scored.words)
    segments = [replace(segment, meeting=unit, speaker="") for segment, unit in zip(segments, units, strict=True)]
    return replace(scored, segments=segments, resampled=resampled)


def system_of(reference: Path, name: str) -> System:
    unknown = {"features": "", "norm": "", "model": "", "adaptation": ""}
    return System(
        set=reference.name, frontend=name, test=reference, decode=Path(name), external="hypotheses", **unknown
    )


def file_set(
    reference: Path, files: Mapping[str, Sequence[TextPair]], settings: ScoringSettings, wording: Wording
) -> FileSet:
    """`files` has each one's pairs, by its name."""
    shared = _shared_segments(list(files.values()))
    pieces: list[list[list[AlignedPiece]]] = [[[] for _ in shared] for _ in files]
    has_classes = any(pair.classes for pairs in files.values() for pair in pairs)
    segments, members = [], defaultdict(list)
    for index, rowed in enumerate(shared):
        pairs = [pair for _, pair in rowed]
        classes = [name for name in pairs[0].classes if all(name in pair.classes for pair in pairs)]
        segments.append(_segment(pairs, classes))
        for name in classes or ([UNLABELLED] if has_classes else []):
            members[name].append(index)
        for row, pair in rowed:
            said, guessed = wording.counted(pair.reference), wording.counted(pair.hypothesis or "")
            pieces[row][index].append(AlignedPiece(said, guessed, pair.hypothesis is None))
    rows = [Row(system_of(reference, name), name, name, [pair.hypothesis for pair in files[name]]) for name in files]
    settings = settings.model_copy(update={"unit": "meeting"})
    scored = FileSet(reference.name, segments, rows, wording.convention, settings, pieces, dict(members), "speaker")
    return _with_units(scored)
