"""Scoring anyone's hypotheses, given as Kaldi `text` files or STM files."""

from collections import defaultdict
from math import isnan
from pathlib import Path
from typing import Any

import numpy as np

from farfield.corpus.manifests import UNLABELLED, Segment, order_classes
from farfield.corpus.stm import first_choices
from farfield.corpus.wording import tidy
from farfield.errors import InputError
from farfield.score.counting.alternations import nearest_reading
from farfield.score.counting.conventions import normalise
from farfield.score.files.utterances import TextPair, from_stm, from_tables, is_stm
from farfield.score.statistics.bootstrap import wer_bounds
from farfield.score.statistics.scored import ALL, Row, ScoredSet
from farfield.score.study import ScoringSettings, System

MAX_WORDS, MAX_WORDS_WITH_CHOICES = 1_000_000, 10_000  # that are aligned at once


def _utterances(reference: Path, hypothesis: Path, classes: Path | None, speakers: Path | None) -> list[TextPair]:
    if (stm := is_stm(reference)) != is_stm(hypothesis) and reference.exists() and hypothesis.exists():
        one, other = (reference, hypothesis) if stm else (hypothesis, reference)
        raise InputError(f"{one}: is an STM file, but {other} is not; give both in one format")
    if stm and (classes or speakers):
        raise InputError(f"{reference}: an STM file names its own classes and speakers; leave out those options")
    utterances = list(from_stm(reference, hypothesis) if stm else from_tables(reference, hypothesis, classes, speakers))
    if not utterances:
        raise InputError(f"{reference}: no utterances")
    return utterances


def _per_cent(value: float) -> float | None:
    return None if isnan(value) else round(value, 2)


def score_transcripts(
    reference: Path,
    hypothesis: Path,
    settings: ScoringSettings,
    classes: Path | None,
    speakers: Path | None,
    as_written: bool = False,
) -> dict[str, dict[str, Any]]:
    """Counts and WER for each class and for `all`. An utterance that `hypothesis` lacks has failed.

    Without speakers there is no interval: one that took utterances as independent would be too narrow.
    """
    convention, utterances = settings.conventions[0], _utterances(reference, hypothesis, classes, speakers)

    def wording(text: str) -> str:
        if as_written:
            return text
        # Another program's "U.S." is this one's "u.s.", so not even a spelled letter keeps its stop.
        return " ".join(
            word.rstrip(".") for word in tidy(text, "characters" if convention == "cer" else "words").split()
        )

    def counted(text: str) -> tuple[str, ...]:
        return normalise(wording(text), convention)

    segments, texts, members = [], [], defaultdict(list)
    has_speakers, has_classes = (
        all(one.speaker for one in utterances if one.reference),
        any(u.classes for u in utterances),
    )
    for index, one in enumerate(utterances):
        text, has_choices = (
            " ".join(first_choices(one.reference)),
            any(isinstance(item, list) for item in one.reference),
        )
        limit = MAX_WORDS_WITH_CHOICES if has_choices else MAX_WORDS
        if any(len(side) > limit and len(counted(side)) > limit for side in (text, one.hypothesis or "")):
            raise InputError(
                f"{one.where}: over {limit:,} words are to be aligned at once; divide them into utterances"
            )
        text = nearest_reading(one.reference, one.hypothesis or "", counted) if has_choices else text
        segments.append(Segment(str(index), "", (one.speaker or "") * has_speakers, 0, 0, wording(text)))
        texts.append(one.hypothesis and wording(one.hypothesis))
        for name in one.classes or [UNLABELLED] * has_classes:
            members[name].append(index)

    row = Row(System(set="", frontend="", test=reference, decode=hypothesis), "", "", texts)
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
