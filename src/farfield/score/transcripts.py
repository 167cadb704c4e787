"""Scoring anyone's hypotheses, given as Kaldi `text` files."""

from collections.abc import Mapping
from math import isnan
from pathlib import Path
from typing import Any, NamedTuple

from farfield.corpus.manifests import UNLABELLED, Segment
from farfield.errors import InputError
from farfield.files import read_fields
from farfield.score.document import wer_bounds
from farfield.score.scored import ALL, Row, ScoredSet
from farfield.score.study import ScoringSettings, System


class _Line(NamedTuple):
    number: int
    fields: list[str]


def _read_table(path: Path) -> dict[str, _Line]:
    table: dict[str, _Line] = {}
    for number, (name, *fields) in read_fields(path):
        if name in table:
            raise InputError(f"{path}:{number}: utterance '{name}' is already on line {table[name].number}")
        table[name] = _Line(number, fields)
    return table


def _read_labels(path: Path, kind: str, references: Mapping[str, _Line]) -> dict[str, str]:
    labels = {}
    for name, (number, fields) in _read_table(path).items():
        if len(fields) != 1:
            raise InputError(f"{path}:{number}: expected an utterance and one {kind}, with no space in either")
        if kind == "class" and fields[0] == ALL:
            raise InputError(f"{path}:{number}: the class name '{ALL}' is kept for the total; rename that class")
        labels[name] = fields[0]
    if not labels.keys() & references.keys():
        raise InputError(f"{path}: names no utterance of the reference")
    return labels


def _per_cent(value: float) -> float | None:
    return None if isnan(value) else round(value, 2)


def score_transcripts(
    reference: Path, hypothesis: Path, settings: ScoringSettings, classes: Path | None, speakers: Path | None
) -> dict[str, dict[str, Any]]:
    """Counts and WER for each class and for `all`. An utterance that `hypothesis` lacks has failed.

    Without `speakers` there is no interval: one that took utterances as independent would be too narrow.
    """
    references, hypotheses = _read_table(reference), _read_table(hypothesis)
    if not references:
        raise InputError(f"{reference}: no utterances")
    for name, line in hypotheses.items():
        if name not in references:
            raise InputError(f"{hypothesis}:{line.number}: utterance '{name}' is not in {reference}")
    class_of = _read_labels(classes, "class", references) if classes else {}
    speaker_of = _read_labels(speakers, "speaker", references) if speakers else {}
    if speakers and (missing := references.keys() - speaker_of.keys()):
        raise InputError(f"{speakers}: no speaker for utterance '{min(missing)}'")

    segments = [
        Segment(
            name, "", speaker_of.get(name, ""), 0, 0, " ".join(line.fields), movement=class_of.get(name, UNLABELLED)
        )
        for name, line in references.items()
    ]
    heard = [" ".join(hypotheses[name].fields) if name in hypotheses else None for name in references]
    row = Row(System(set="", frontend="", test=reference, decode=hypothesis), "", "", heard)
    scored = ScoredSet("", segments, [row], settings.conventions[0], settings)
    results = {}
    for name in scored.classes if classes else [ALL]:
        group = scored.classes[name]
        low, high = wer_bounds(group.wer[0])
        results[name] = {
            "convention": scored.convention,
            "speakers": group.speakers if speakers else None,
            **scored.tally(0, name),
            "wer": _per_cent(group.wer[0].value),
            "ci_low": _per_cent(low),
            "ci_high": _per_cent(high),
        }
    return results
