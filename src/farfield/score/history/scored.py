"""The record of a run, from its scored sets."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

from farfield.score.history.record import FINDINGS, IDENTITY, KeptRow, KeptRun, KeptSegment, KeptSet, words_digest
from farfield.score.statistics.scored import Row, ScoredSet
from farfield.score.study import Study


def _kept_row(row: Row, errors: list[int]) -> KeptRow:
    system = row.system
    identity = {key: getattr(system, key) for key in IDENTITY}
    settings = {key: value for key, value in system.settings.items() if key not in FINDINGS}
    return KeptRow(
        label=row.marked_label, identity=identity, intermediate=system.intermediate, settings=settings, errors=errors
    )


def _kept_set(scored: ScoredSet) -> KeptSet:
    segments = [
        KeptSegment(
            id=one.id,
            meeting=one.meeting,
            speaker=one.speaker,
            movement=one.movement,
            words=len(words),
            digest=words_digest(words),
        )
        for one, words in zip(scored.segments, scored.references, strict=True)
    ]
    rows = list(map(_kept_row, scored.rows, scored.errors.T.tolist(), strict=True))
    first = scored.rows[0].system
    return KeptSet(name=first.set, whole=bool(first.decoded), metric=scored.metric, segments=segments, rows=rows)


def record_of(study: Study, sets: Sequence[ScoredSet], settings: Mapping[str, Any]) -> KeptRun:
    return KeptRun(
        release=version("farfield"),
        origin=study.origin,
        scoring=study.scoring,
        settings=dict(settings),
        sets=list(map(_kept_set, sets)),
        command=study.command,
    )
