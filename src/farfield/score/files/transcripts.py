"""Scoring anyone's hypotheses, given as Kaldi `text`, STM, CTM, SegLST or RTTM files."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import isnan
from pathlib import Path
from typing import Any

from farfield.corpus.tables import read_rows
from farfield.errors import InputError
from farfield.score.files.choices import Wording, with_choices_made
from farfield.score.files.file_set import FileSet, file_set
from farfield.score.files.formats import KALDI, TimedFile, format_of, read_timed
from farfield.score.files.recordings import MEASURES, SpeakerErrors, speaker_errors
from farfield.score.files.utterances import TextPair, from_tables, from_tracks, scored_tracks
from farfield.score.statistics.bootstrap import Estimate, wer_bounds
from farfield.score.statistics.comparisons import judge
from farfield.score.statistics.scored import ALL
from farfield.score.study import ScoringSettings

Results = dict[str, dict[str, Any]]  # by class


def _rounded(value: float, digits: int = 2) -> float | None:
    return None if isnan(value) else round(value, digits)


@dataclass(frozen=True)
class Scores:
    names: list[str]  # of the files of hypotheses
    words: FileSet | None  # None if a file is RTTM
    speakers: list[SpeakerErrors]  # by file
    settings: ScoringSettings

    def results(self, row: int) -> Results:
        """Counts and WER for each class and for `all`, which also has the measures that count speakers."""
        if not self.words:
            return {ALL: self.speakers[row].rates()}
        results: Results = {}
        for name, group in self.words.classes.items():
            low, high = wer_bounds(group.wer[row])
            results[name] = {
                "convention": self.words.convention,
                "speakers": group.speakers or None,
                **self.words.tally_of(row, group),
                **dict.fromkeys(("wer", self.words.metric.lower()), _rounded(group.wer[row].value)),
                "ci_low": _rounded(low),
                "ci_high": _rounded(high),
            }
        results[ALL] |= self.speakers[row].rates()
        return results

    def having(self, measure: str) -> list[int]:
        return [row for row, errors in enumerate(self.speakers) if measure in errors.counts]

    def gap(self, measure: str, first: int, second: int) -> Estimate:
        return self.speakers[first].less(self.speakers[second], measure, self.settings)

    def comparisons(self) -> Iterator[dict[str, Any]]:
        """The paired test for each pair of files: of WER in each class, and of the other measures."""
        gaps = []
        if words := self.words:
            for name, differences in words.differences.items():
                gaps += [(words.metric.lower(), name, words.unit, pair, gap) for pair, gap in differences.items()]
        for measure in MEASURES:
            pairs = combinations(self.having(measure), 2)
            gaps += [(measure, ALL, "recording", pair, self.gap(measure, *pair)) for pair in pairs]
        for measure, name, unit, (first, second), gap in gaps:
            yield {
                "measure": measure,
                "class": name,
                "system_a": self.names[first],
                "system_b": self.names[second],
                "difference": _rounded(gap.value),
                "ci_low": _rounded(gap.low),
                "ci_high": _rounded(gap.high),
                "p": _rounded(gap.p, 6),
                "verdict": judge(gap),
                "unit": unit,
            }

    def as_json(self) -> dict[str, Any]:
        if len(self.names) == 1:
            return self.results(0)
        systems = {name: self.results(row) for row, name in enumerate(self.names)}
        return {"systems": systems, "comparisons": list(self.comparisons())}


def _names(paths: Sequence[Path]) -> list[str]:
    """The files' names or, if two are alike, their paths from the folder that they share."""
    whole = [Path(os.path.normpath(path.absolute())) for path in paths]
    for index, path in enumerate(whole):
        if path in whole[:index]:
            raise InputError(f"{paths[index]}: is given twice as hypotheses")
    if len({path.name for path in paths}) == len(paths):
        return [path.name for path in paths]
    return [str(path.relative_to(os.path.commonpath(whole))) for path in whole]


def _score_timed(said: TimedFile, guessed: TimedFile, wording: Wording) -> tuple[list[TextPair], SpeakerErrors]:
    """There are no pairs of texts if either file is RTTM."""
    forms = (said.format, guessed.format)
    if "RTTM" in forms and ("CTM" in forms or not (said.has_times and guessed.has_times)):
        raise InputError(f"{said.path}, {guessed.path}: RTTM has no words, and the other file has no turns with times")
    tracks = list(scored_tracks(said, guessed))
    if "RTTM" in forms:
        pairs, kept = [], [(list(own), list(others)) for own, others in tracks]
    else:
        pairs = [with_choices_made(pair, wording) for pair in from_tracks(tracks, said, guessed)]
        kept = [(list(pair.lines), list(pair.guesses)) for pair in pairs]
    said = said._replace(lines=[line for own, _ in kept for line in own])
    guessed = guessed._replace(lines=[line for _, others in kept for line in others])
    return pairs, speaker_errors(said, guessed, wording.counted)


def score_files(
    reference: Path,
    hypotheses: Sequence[Path],
    settings: ScoringSettings,
    classes: Path | None = None,
    speakers: Path | None = None,
    as_written: bool = False,
) -> Scores:
    """Score each file of hypotheses as one system. An utterance that a file lacks has failed."""
    wording, names = Wording(settings.conventions[0], as_written), _names(hypotheses)
    forms = {path: format_of(path) for path in (reference, *hypotheses)}
    untimed, timed = ([path for path, form in forms.items() if (form == KALDI) == wanted] for wanted in (True, False))
    if untimed and timed:
        read_rows(untimed[0])  # a file that cannot be read is the first thing to mend
        raise InputError(
            f"{timed[0]}: is {forms[timed[0]]}, but {untimed[0]} is Kaldi text, which has no times; give both alike"
        )
    if untimed:
        tables = from_tables(reference, hypotheses, classes, speakers)
        found = [([with_choices_made(pair, wording) for pair in pairs], SpeakerErrors({})) for pairs in tables]
    elif classes or speakers:
        raise InputError(f"{reference}: {forms[reference]} names its own classes and speakers; leave out those options")
    else:
        said = read_timed(reference, forms[reference])
        if not any(line.is_turn for line in said.lines):
            raise InputError(f"{reference}: no utterances")
        found = [_score_timed(said, read_timed(path, forms[path]), wording) for path in hypotheses]
    files = {name: pairs for name, (pairs, _) in zip(names, found, strict=True)}
    words = None if "RTTM" in forms.values() else file_set(reference, files, settings, wording)
    return Scores(names, words, [errors for _, errors in found], settings)


def score_transcripts(
    reference: Path,
    hypothesis: Path,
    settings: ScoringSettings,
    classes: Path | None,
    speakers: Path | None,
    as_written: bool = False,
) -> Results:
    return score_files(reference, [hypothesis], settings, classes, speakers, as_written).results(0)
