"""What the page shows of one system: its counts, settings, confusions and worst segments."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from farfield.score.report.document import DASH, number, setting_text
from farfield.score.report.error_report import Confusions
from farfield.score.statistics.scored import ALL, ScoredSet

WORST = 8
COMMONEST = 12
_PARTS = (
    "frontend",
    "microphones",
    "features",
    "norm",
    "model",
    "trained_on",
    "adaptation",
    "lm",
    "diarizer",
    "oracle",
)

Line = tuple[str, str, int]  # a name, its value, and how deep it is indented


def _worst(scored: ScoredSet, row: int) -> Iterator[dict[str, Any]]:
    errors = scored.errors[:, row]
    for i in np.argsort(-errors, kind="stable")[:WORST].tolist():
        segment = scored.segments[i]
        about = [segment.movement] if len(scored.classes) > 2 else []
        about += [f"{segment.seconds:.1f} s"] if segment.seconds else []
        about += ["overlapped"] if segment.overlap else []
        about += ["failed"] if scored.failed[i, row] else []
        about.append(f"errors: {errors[i]}, words: {scored.words[i]}")
        if errors[i]:
            yield {"id": segment.id, "about": ", ".join(about), "alignment": scored.alignment(row, i)}


def _lines(settings: Mapping[str, Any], depth: int = 0) -> Iterator[Line]:
    """Settings as a conf file would list them. A front-end's blocks are a list of mappings."""
    for name, value in settings.items():
        parts = value if isinstance(value, list) else [value]
        if value and all(isinstance(part, dict) for part in parts):
            yield str(name), "", depth
            for part in parts:
                yield from _lines(part, depth + 1)
        else:
            yield str(name), setting_text(value), depth


def _facts(scored: ScoredSet, row: int) -> dict[str, Mapping[str, Any]]:
    system, tally = scored.rows[row].system, scored.tally(row, ALL)
    counts = {"substitutions": "sub", "deletions": "del", "insertions": "ins", "failed segments": "failed_segments"}
    result = {
        f"{scored.metric} (%)": number(scored.classes[ALL].wer[row].value),
        **{name: f"{tally[key]:,}" for name, key in counts.items()},
        "OOV rate (%)": number(system.oov_rate, ".2f"),
        "dev perplexity": number(system.perplexity),
    }
    return {
        "Result": {name: value for name, value in result.items() if value != DASH},
        "System": {"id": scored.rows[row].id, **{key: getattr(system, key) for key in _PARTS if getattr(system, key)}},
        "CPU seconds by stage": {step: f"{seconds:,.1f}" for step, seconds in system.seconds.items()},
    }


def _cards(groups: Mapping[str, Mapping[str, Any]]) -> list[tuple[str, list[Line]]]:
    return [(title, list(_lines(group))) for title, group in groups.items() if group]


def row_details(scored: ScoredSet, row: int, confusions: Confusions) -> dict[str, Any]:
    settings = scored.rows[row].system.settings
    groups = {name: value for name, value in settings.items() if isinstance(value, dict)}
    loose = {name: value for name, value in settings.items() if name not in groups}
    return {
        "name": scored.rows[row].label,
        "label": scored.rows[row].marked_label,
        "facts": _cards(_facts(scored, row)),
        "settings": _cards({**groups, "other settings": loose}),
        "confusions": {kind: items[:COMMONEST] for kind, items in confusions.items()},
        "worst": list(_worst(scored, row)),
    }
