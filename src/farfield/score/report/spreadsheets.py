"""The CSV files of a results folder. None holds a time or a path, so equal decodes give equal bytes."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import product
from math import isnan
from pathlib import Path
from typing import Any

from farfield.score.report.document import setting_text
from farfield.score.statistics.bootstrap import Estimate, wer_bounds
from farfield.score.statistics.breakdowns import Breakdowns, Contrast
from farfield.score.statistics.claims import Finding
from farfield.score.statistics.class_gaps import ClassGap
from farfield.score.statistics.comparisons import judge
from farfield.score.statistics.meetings import MeetingSet
from farfield.score.statistics.scored import ALL, Group, ScoredSet
from farfield.score.study import Study, SweepPoint

Record = dict[str, Any]
_FORMULA_STARTS = ("=", "+", "-", "@")


def _field(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return "" if isnan(value) else f"{value:z.2f}"
    # A spreadsheet would run such a text as a formula.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS) else value


def write_csv(path: Path, study: Study, records: Iterable[Record]) -> None:
    """Write records under the corpus's name; without records there is no file."""
    if rows := [
        {"corpus": study.corpus, "simulated": study.simulated, **record, "rooms": study.rooms} for record in records
    ]:
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(rows[0])
            writer.writerows(map(_field, row.values()) for row in rows)


def _wer(wer: Estimate) -> Record:
    low, high = wer_bounds(wer)
    return {"wer": wer.value, "ci_low": low, "ci_high": high}


def _difference(difference: Estimate) -> Record:
    return {
        "difference": difference.value,
        "ci_low": difference.low,
        "ci_high": difference.high,
        "p": "" if isnan(difference.p) else f"{difference.p:.3g}",
        "detectable": difference.detectable,
        "verdict": judge(difference),
    }


def _swept(point: SweepPoint | None) -> Record:
    if not point:
        return dict.fromkeys(("setting", "value", "dev_wer", "picked"))
    values = list(point.values.values())
    is_number = len(values) == 1 and type(values[0]) in (int, float)
    # A number keeps all its digits, and its minus sign is no formula.
    value = Decimal(str(values[0])) if is_number else ";".join(map(setting_text, values))
    return {"setting": ";".join(point.values), "value": value, "dev_wer": point.dev_wer, "picked": point.picked}


def wer_records(sets: Sequence[ScoredSet]) -> Iterator[Record]:
    for scored in sets:
        for i, row in enumerate(scored.rows):
            system = row.system
            for name, group in scored.classes.items():
                yield {
                    "set": scored.name,
                    **{key: getattr(system, key) for key in ("frontend", "features", "norm", "model")},
                    "adaptation": system.adaptation,
                    "lm": system.lm,
                    "convention": scored.convention,
                    "oracle": system.oracle,
                    "class": name,
                    "speakers": group.speakers,
                    **scored.tally(i, name),
                    **_wer(group.wer[i]),
                    "thin": group.thin,
                    "oov_rate": system.oov_rate,
                    "perplexity": system.perplexity,
                    "microphones": system.microphones,
                    "trained_on": system.trained_on or system.frontend,
                    "intermediate": system.intermediate,
                    "system": row.id,
                    "turns": system.turns,
                    **_swept(system.swept),
                }


def meeting_records(sets: Sequence[MeetingSet]) -> Iterator[Record]:
    for scored in sets:
        for i, row in enumerate(scored.rows):
            for name, measure in scored.measures.items():
                low, high = wer_bounds(measure.rates[i])
                yield {
                    "set": scored.name,
                    "convention": scored.convention,
                    "system": row.id,
                    "turns": row.system.turns,
                    "meetings": len(scored.meetings),
                    "speakers_counted_right": scored.diarizations[i].counted_right,
                    "measure": name,
                    "value": measure.rates[i].value,
                    "ci_low": low,
                    "ci_high": high,
                    "thin": scored.classes[ALL].thin,
                }


def meeting_comparison_records(sets: Sequence[MeetingSet]) -> Iterator[Record]:
    for scored in sets:
        for name, measure in scored.measures.items():
            for (a, b), difference in measure.differences.items():
                yield {
                    "set": scored.name,
                    "convention": scored.convention,
                    "measure": name,
                    "system_a": scored.rows[a].id,
                    "system_b": scored.rows[b].id,
                    **_difference(difference),
                    "thin": scored.classes[ALL].thin,
                }


def comparison_records(sets: Sequence[ScoredSet]) -> Iterator[Record]:
    for scored in sets:
        for name, differences in scored.differences.items():
            group = scored.classes[name]
            for (a, b), difference in differences.items():
                yield {
                    "set": scored.name,
                    "convention": scored.convention,
                    "class": name,
                    "system_a": scored.rows[a].id,
                    "system_b": scored.rows[b].id,
                    "words": group.words,
                    "wer_a": group.wer[a].value,
                    "wer_b": group.wer[b].value,
                    **_difference(difference),
                    "thin": group.thin,
                }


def claim_records(findings: Iterable[Finding]) -> Iterator[Record]:
    for finding in findings:
        yield {
            "set": finding.scored.name,
            "convention": finding.scored.convention,
            "claim": finding.claim,
            "system_a": finding.scored.rows[finding.first].id,
            "system_b": finding.scored.rows[finding.second].id,
            **_difference(finding.gap),
            "verdict": finding.verdict,
        }


def breakdown_records(sets: Sequence[ScoredSet], breakdowns: Sequence[Breakdowns]) -> Iterator[Record]:
    for scored, breakdown in zip(sets, breakdowns, strict=True):
        for i, row in enumerate(scored.rows):
            for kind, groups in breakdown.groups.items():
                for name, group in groups.items():
                    yield {
                        "set": scored.name,
                        "convention": scored.convention,
                        "system": row.id,
                        "by": kind,
                        "group": name,
                        "speakers": group.speakers,
                        "words": group.words,
                        **_wer(group.wer[i]),
                        "thin": group.thin,
                    }


def _contrast_record(
    scored: ScoredSet, row: int, contrast: Contrast, names: Record, sides: Mapping[str, Group]
) -> Record:
    """`names` say what is contrasted, and `sides` are its two groups by the endings of their columns."""
    return {
        "set": scored.name,
        "convention": scored.convention,
        "system": scored.rows[row].id,
        **names,
        **{f"words_{side}": group.words for side, group in sides.items()},
        **{f"wer_{side}": group.wer[row].value for side, group in sides.items()},
        **_difference(contrast.difference[row]),
        "thin": contrast.thin,
    }


def head_movement_records(sets: Sequence[ScoredSet], breakdowns: Sequence[Breakdowns]) -> Iterator[Record]:
    for scored, breakdown in zip(sets, breakdowns, strict=True):
        for row, (name, contrast) in product(range(len(scored.rows)), breakdown.head_movement.items()):
            sides = {"still": contrast.base, "moving": contrast.other}
            yield _contrast_record(scored, row, contrast, {"posture": name}, sides)


def class_gap_records(sets: Sequence[ScoredSet], gaps: Sequence[Sequence[ClassGap]]) -> Iterator[Record]:
    for scored, own in zip(sets, gaps, strict=True):
        for row, gap in product(range(len(scored.rows)), own):
            for kind, contrast in gap.contrasts.items():
                names = {"speech_a": gap.other, "speech_b": gap.base, "kind": kind}
                yield _contrast_record(scored, row, contrast, names, {"a": contrast.other, "b": contrast.base})
