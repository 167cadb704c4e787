"""Scoring anyone's hypotheses, given as Kaldi `text`, STM, CTM, SegLST or RTTM files."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan
from pathlib import Path
from typing import Any

import numpy as np

from farfield.corpus.manifests import UNLABELLED, Segment, order_classes
from farfield.corpus.stm import Transcript, first_choices
from farfield.corpus.tables import read_rows
from farfield.corpus.wording import tidy
from farfield.errors import InputError
from farfield.score.counting.alternations import nearest_reading
from farfield.score.counting.conventions import normalise
from farfield.score.files.formats import KALDI, format_of, read_timed
from farfield.score.files.recordings import speaker_error_rates
from farfield.score.files.utterances import TextPair, from_tables, from_tracks, scored_tracks
from farfield.score.statistics.bootstrap import wer_bounds
from farfield.score.statistics.scored import ALL, Row, ScoredSet
from farfield.score.study import Convention, ScoringSettings, System

MAX_WORDS, MAX_WORDS_WITH_CHOICES = 1_000_000, 10_000  # that are aligned at once

Results = dict[str, dict[str, Any]]  # by class


def _per_cent(value: float) -> float | None:
    return None if isnan(value) else round(value, 2)


@dataclass(frozen=True)
class _Wording:
    convention: Convention
    as_written: bool

    def tidied(self, text: str) -> str:
        if self.as_written:
            return text
        words = tidy(text, "characters" if self.convention == "cer" else "words").split()
        # Another program's "U.S." is this one's "u.s.", so not even a spelled letter keeps its stop.
        return " ".join(word.rstrip(".") for word in words)

    def counted(self, text: str) -> tuple[str, ...]:
        return normalise(self.tidied(text), self.convention)


def _with_choices_made(pair: TextPair, wording: _Wording) -> TextPair:
    """The pair with the alternatives that are nearest to its hypothesis. One that is too long is refused."""
    has_choices = any(isinstance(item, list) for item in pair.reference)
    limit = MAX_WORDS_WITH_CHOICES if has_choices else MAX_WORDS
    for side in (" ".join(first_choices(pair.reference)), pair.hypothesis or ""):
        if len(side) > limit and len(wording.counted(side)) > limit:
            raise InputError(
                f"{pair.where}: over {limit:,} words are to be aligned at once; divide them into utterances"
            )
    if not has_choices:
        return pair
    line_end: list[Transcript] = [["\n"]]  # a choice of one, which counts as no word
    joined = [item for line in pair.lines for item in (*line.transcript, line_end)]
    *texts, _ = nearest_reading(joined, pair.hypothesis or "", wording.counted).split("\n")
    lines = [line._replace(transcript=[text]) for line, text in zip(pair.lines, texts, strict=True)]
    return pair._replace(reference=list(texts), lines=lines)


def _word_error_rates(pairs: Sequence[TextPair], settings: ScoringSettings, wording: _Wording) -> Results:
    """WER by class. Without speakers there is no interval, as one that took utterances as independent is too narrow."""
    convention, segments, members = wording.convention, [], defaultdict(list)
    has_speakers, has_classes = all(one.speaker for one in pairs if one.reference), any(one.classes for one in pairs)
    for index, one in enumerate(pairs):
        text = wording.tidied(" ".join(first_choices(one.reference)))
        segments.append(Segment(str(index), "", one.speaker if one.speaker and has_speakers else "", 0, 0, text))
        for name in one.classes or ([UNLABELLED] if has_classes else []):
            members[name].append(index)

    texts = [one.hypothesis and wording.tidied(one.hypothesis) for one in pairs]
    row = Row(System(set="", frontend="", test=Path(), decode=Path()), "", "", texts)
    scored, results = ScoredSet("", segments, [row], convention, settings), {}
    for name in [*order_classes(members), ALL]:
        inside = np.zeros(len(segments), bool)
        inside[members.get(name, slice(None))] = True
        group = scored.group(inside)
        low, high = wer_bounds(group.wer[0])
        results[name] = {
            "convention": convention,
            "speakers": len({segments[i].speaker for i in np.flatnonzero(inside)} - {""}) or None,
            **scored.tally_of(0, group),
            **dict.fromkeys(("wer", scored.metric.lower()), _per_cent(group.wer[0].value)),
            "ci_low": _per_cent(low),
            "ci_high": _per_cent(high),
        }
    return results


def score_transcripts(
    reference: Path,
    hypothesis: Path,
    settings: ScoringSettings,
    classes: Path | None,
    speakers: Path | None,
    as_written: bool = False,
) -> Results:
    """Counts and WER for each class and for `all`, which also has the measures that count speakers.

    An utterance that `hypothesis` lacks has failed.
    """
    wording, forms = _Wording(settings.conventions[0], as_written), (format_of(reference), format_of(hypothesis))
    if KALDI in forms:
        for path, other, form in zip((reference, hypothesis), (hypothesis, reference), forms, strict=True):
            if form != KALDI:
                read_rows(other)  # a file that cannot be read is the first thing to mend
                raise InputError(f"{path}: is {form}, but {other} is Kaldi text, which has no times; give both alike")
        pairs = [_with_choices_made(pair, wording) for pair in from_tables(reference, hypothesis, classes, speakers)]
        if not pairs:
            raise InputError(f"{reference}: no utterances")
        return _word_error_rates(pairs, settings, wording)

    if classes or speakers:
        raise InputError(f"{reference}: {forms[0]} names its own classes and speakers; leave out those options")
    said, guessed = read_timed(reference, forms[0]), read_timed(hypothesis, forms[1])
    if not any(line.is_turn for line in said.lines):
        raise InputError(f"{reference}: no utterances")
    if "RTTM" in forms and ("CTM" in forms or not (said.has_times and guessed.has_times)):
        raise InputError(f"{reference}, {hypothesis}: RTTM has no words, and the other file has no turns with times")
    tracks = list(scored_tracks(said, guessed))
    results: Results = {ALL: {}}
    if "RTTM" in forms:
        lines = [line for track in tracks for line in track[0]]
    else:
        pairs = [_with_choices_made(pair, wording) for pair in from_tracks(tracks, said, guessed)]
        results, lines = _word_error_rates(pairs, settings, wording), [line for pair in pairs for line in pair.lines]
    said, guessed = said._replace(lines=lines), guessed._replace(lines=[line for track in tracks for line in track[1]])
    results[ALL] |= speaker_error_rates(said, guessed, wording.counted)
    return results
