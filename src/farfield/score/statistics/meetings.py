"""Whole meetings, decoded in turns that need not be the reference's: cpWER, tcpWER and DER."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.corpus.manifests import Segment, by_meeting
from farfield.decode.hypotheses import Hypotheses
from farfield.score.counting import speakers
from farfield.score.counting.alignment import Alignment, errors_in
from farfield.score.counting.conventions import normalise
from farfield.score.counting.speakers import Speech
from farfield.score.counting.word_times import counted_with_times
from farfield.score.statistics.bootstrap import Estimate, Rate
from farfield.score.statistics.scored import ScoredSet
from farfield.score.study import metric_of


def as_speech(segment: Segment, words: Sequence[str] = ()) -> Speech:
    return Speech(segment.speaker, segment.start / SAMPLE_RATE, segment.end / SAMPLE_RATE, words)


class ComparedTurns:
    """Who speaks when according to some rows, beside the reference. Both are by meeting."""

    def __init__(self, reference: Sequence[Segment], turns: Sequence[Segment]) -> None:
        self.reference, found = by_meeting(reference), by_meeting(turns)
        self.turns = {meeting: found.get(meeting, []) for meeting in self.reference}

    def speech(self, meeting: str) -> tuple[list[Speech], list[Speech]]:
        return list(map(as_speech, self.reference[meeting])), list(map(as_speech, self.turns[meeting]))

    @cached_property
    def errors(self) -> dict[str, speakers.TimeErrors]:
        return {meeting: speakers.diarization_errors(*self.speech(meeting)) for meeting in self.reference}

    @property
    def counted_right(self) -> int:
        """The meetings with the right number of speakers."""
        return sum(
            len({one.speaker for one in reference}) == len({one.speaker for one in self.turns[meeting]})
            for meeting, reference in self.reference.items()
        )


class DecodedTurns(NamedTuple):
    turns: dict[str, list[Segment]]  # by meeting
    words: Hypotheses


class Measure(NamedTuple):
    """One of a set's error rates, in per cent."""

    rates: list[Estimate]  # by row
    differences: dict[tuple[int, int], Estimate]  # for each pair of rows i < j, that of i less that of j


@dataclass(frozen=True)
class MeetingSet(ScoredSet):
    """A set whose counts are tcpWER's, so that classes and breakdowns follow the reference's words.

    A row's `texts` are by its own turns. An inserted word counts against the reference segment nearest to it in time.
    """

    diarizations: list[ComparedTurns]  # by row
    decodes: list[DecodedTurns]

    @property
    def metric(self) -> str:
        return f"tcp{metric_of(self.convention)}"

    @cached_property
    def meetings(self) -> dict[str, np.ndarray]:
        """The indices of each meeting's segments."""
        names, owner = np.unique(self.column("meeting"), return_inverse=True)
        members = np.split(np.argsort(owner, kind="stable"), np.cumsum(np.bincount(owner))[:-1])
        return dict(zip(names.tolist(), members, strict=True))

    def said(self, meeting: str) -> list[Speech]:
        return [as_speech(self.segments[i], self.references[i]) for i in self.meetings[meeting]]

    def recognised(self, row: int, meeting: str) -> Iterator[Speech]:
        """The row's words, each with its own time."""
        for turn in self.decodes[row].turns.get(meeting, ()):
            words = self.decodes[row].words.get(turn.id) or ()
            phrase = [(word.text, word.start / SAMPLE_RATE, word.end / SAMPLE_RATE) for word in words]
            for text, start, end in counted_with_times(phrase, lambda text: normalise(text, self.convention)):
                yield Speech(turn.speaker, start, end, [text])

    @cached_property
    def _spans(self) -> np.ndarray:
        return np.column_stack([self.column("start"), self.column("end")]) / SAMPLE_RATE

    def _nearest(self, meeting: str, time: float, speaker: str | None) -> int:
        """The segment nearest to a time. Of several that hold it, one of `speaker` comes first."""
        members = self.meetings[meeting]
        starts, ends = self._spans[members].T
        distances = np.maximum(starts - time, time - ends).clip(min=0)
        nearest = members[distances == distances.min()].tolist()
        return next((i for i in nearest if self.segments[i].speaker == speaker), nearest[0])

    def _align(self, row: int) -> list[Alignment]:
        timed: list[list[tuple[float, str, str]]] = [[] for _ in self.segments]
        for meeting, members in self.meetings.items():
            reference, hypothesis = self.said(meeting), list(self.recognised(row, meeting))
            pairs = speakers.tcp_alignment(reference, hypothesis)
            partner = {hypothesis[b.source].speaker: reference[a.source].speaker for a, b in pairs if a and b}
            for said, guess in pairs:
                if said:
                    timed[members[said.source]].append((said.middle, said.text, guess.text if guess else ""))
                elif guess:
                    segment = self._nearest(meeting, guess.middle, partner.get(hypothesis[guess.source].speaker))
                    timed[segment].append((guess.middle, "", guess.text))
        return [[(said, guess) for _, said, guess in sorted(pairs, key=lambda pair: pair[0])] for pairs in timed]

    @cached_property
    def _alignments(self) -> list[list[Alignment]]:
        return list(map(self._align, range(len(self.rows))))

    def alignment(self, row: int, segment: int) -> Alignment:
        return self._alignments[row][segment]

    @cached_property
    def counts(self) -> np.ndarray:
        return np.stack([list(map(errors_in, alignments)) for alignments in self._alignments], axis=1)

    @cached_property
    def failed(self) -> np.ndarray:
        failed = np.zeros((len(self.segments), len(self.rows)), int)
        for row, decode in enumerate(self.decodes):
            for meeting, turns in decode.turns.items():
                for turn in (turn for turn in turns if decode.words.get(turn.id) is None):
                    failed[self._nearest(meeting, (turn.start + turn.end) / 2 / SAMPLE_RATE, turn.speaker), row] += 1
        return failed

    def _measure(self, errors: np.ndarray, totals: np.ndarray) -> Measure:
        """The measure of `errors` [meetings, rows] over `totals` [meetings]."""
        pairs = list(combinations(range(len(self.rows)), 2))
        gaps = errors[:, [a for a, _ in pairs]] - errors[:, [b for _, b in pairs]]
        differences = dict(zip(pairs, self.estimate(Rate(gaps, totals)), strict=True))
        return Measure(self.estimate(Rate(errors, totals)), differences)

    @cached_property
    def measures(self) -> Mapping[str, Measure]:
        """cpWER, tcpWER, DER and its parts, under the keys that `farfield score` gives them."""
        tcp, rows = self.rate(np.ones(len(self.segments))), range(len(self.rows))
        cp = [
            [speakers.cp_errors(self.said(meeting), list(self.recognised(row, meeting))) for row in rows]
            for meeting in self.meetings
        ]
        seconds = np.array([[one.errors[meeting] for one in self.diarizations] for meeting in self.meetings])
        parts, speech = seconds[..., :3], seconds[:, 0, 3]
        return {
            "cpwer": self._measure(np.array(cp), tcp.words),
            "tcpwer": self._measure(*tcp),
            "der": self._measure(parts.sum(axis=2), speech),
            **{key: self._measure(parts[..., i], speech) for i, key in enumerate(speakers.DER_PARTS)},
        }


def whole_meetings(sets: Sequence[ScoredSet]) -> list[MeetingSet]:
    return [scored for scored in sets if isinstance(scored, MeetingSet)]


def by_segment(sets: Sequence[ScoredSet]) -> list[ScoredSet]:
    """The sets that were decoded in the reference's segments, as the paper's were."""
    return [scored for scored in sets if not isinstance(scored, MeetingSet)]
