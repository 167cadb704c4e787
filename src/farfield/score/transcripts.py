"""Scoring anyone's hypotheses, given as Kaldi `text` files."""

from collections.abc import Collection
from math import isnan
from pathlib import Path
from typing import Any

from farfield.corpus.manifests import KEPT_FOR_TOTAL, UNLABELLED, Segment
from farfield.corpus.tables import Problems, read_table
from farfield.errors import InputError
from farfield.score.document import wer_bounds
from farfield.score.scored import ALL, Row, ScoredSet
from farfield.score.study import ScoringSettings, System


def _read(path: Path, form: str) -> dict[str, tuple[str, str]]:
    """Each utterance's place in the file, and its value."""
    problems = Problems()
    table = read_table(path, form, problems)
    problems.refuse()
    return {name: (where, values[0]) for name, (where, values) in table.items() if values}


def _read_labels(path: Path, kind: str, references: Collection[str]) -> dict[str, str]:
    labels = {}
    for name, (where, label) in _read(path, f"utterance {kind}").items():
        if kind == "class" and label == ALL:
            raise InputError(f"{where}: {KEPT_FOR_TOTAL}")
        labels[name] = label
    if labels.keys().isdisjoint(references):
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
    references, hypotheses = _read(reference, "utterance words"), _read(hypothesis, "utterance words")
    if not references:
        raise InputError(f"{reference}: no utterances")
    for name, (where, _) in hypotheses.items():
        if name not in references:
            raise InputError(f"{where}: utterance '{name}' is not in {reference}")
    class_of = _read_labels(classes, "class", references) if classes else {}
    speaker_of = _read_labels(speakers, "speaker", references) if speakers else {}
    if speakers and (missing := references.keys() - speaker_of.keys()):
        raise InputError(f"{speakers}: no speaker for utterance '{min(missing)}'")

    segments = [
        Segment(name, "", speaker_of.get(name, ""), 0, 0, text, movement=class_of.get(name, UNLABELLED))
        for name, (_, text) in references.items()
    ]
    heard = [hypotheses[name][1] if name in hypotheses else None for name in references]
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
            **dict.fromkeys(("wer", scored.metric.lower()), _per_cent(group.wer[0].value)),
            "ci_low": _per_cent(low),
            "ci_high": _per_cent(high),
        }
    return results
