"""report.html: one file with its styles, script, plots and audio inside."""

import base64
import json
import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from math import isnan
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from farfield.score.report import listening, sections
from farfield.score.report.document import Cell, Figure, Section, Table, number
from farfield.score.report.error_report import Confusions
from farfield.score.statistics.comparisons import judge, leaders, rank
from farfield.score.statistics.meetings import by_segment, whole_meetings
from farfield.score.statistics.scored import ALL, ScoredSet, class_columns
from farfield.score.study import Study

WORST = 8
COMMONEST = 12
_PACKAGES = (
    "farfield",
    "numpy",
    "scipy",
    "numba",
    "kaldialign",
    "kaldifst",
    "meeteval",
    "pyannote-metrics",
    "whisper-normalizer",
)


def _rounded(*values: float) -> list[float | None]:
    return [None if isnan(value) else round(value, 4) for value in values]


def _worst(scored: ScoredSet, row: int) -> list[dict[str, Any]]:
    errors = scored.errors[:, row]
    return [
        {
            "id": scored.segments[i].id,
            "about": f"{scored.segments[i].movement}, {scored.segments[i].seconds:.1f} s"
            + (", overlapped" if scored.segments[i].overlap else "")
            + (", failed" if scored.failed[i, row] else "")
            + f"; errors: {errors[i]}, words: {scored.words[i]}",
            "alignment": scored.alignment(row, i),
        }
        for i in np.argsort(-errors, kind="stable")[:WORST].tolist()
        if errors[i]
    ]


def _facts(scored: ScoredSet, row: int) -> dict[str, dict[str, str]]:
    system = scored.rows[row].system
    substitutions, deletions, insertions = scored.counts[:, row].sum(axis=0)
    keys = (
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
    return {
        "Result": {
            f"{scored.metric} (%)": number(scored.classes[ALL].wer[row].value),
            "substitutions": f"{substitutions:,}",
            "deletions": f"{deletions:,}",
            "insertions": f"{insertions:,}",
            "failed segments": f"{scored.rows[row].texts.count(None):,}",
            "OOV rate (%)": number(system.oov_rate, ".2f"),
            "dev perplexity": number(system.perplexity),
            "files": f"systems/{scored.rows[row].id}",
        },
        "System": {key: str(getattr(system, key)) for key in keys if getattr(system, key)},
        "CPU seconds by stage": {step: f"{seconds:,.1f}" for step, seconds in system.seconds.items()},
        "Settings": {
            key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
            for key, value in system.settings.items()
        },
    }


def _set_data(scored: ScoredSet, confusions: Mapping[str, Confusions]) -> dict[str, Any]:
    """What the page's script needs. It only looks figures up, so the page cannot disagree with the CSV files."""
    ranked = rank(scored, range(len(scored.rows)))
    leader = next(reversed(leaders(scored)), None)
    best = leader.row if leader else ranked[0]
    rivals = [*(leader.gaps if leader else ()), *(row for row in ranked if row != best), best]
    return {
        "name": scored.name,
        "start": [best, rivals[0]],
        "classes": [
            {
                "name": name,
                "words": group.words,
                "thin": group.thin,
                "wer": _rounded(*(wer.value for wer in group.wer)),
                "gaps": {
                    f"{a},{b}": [*_rounded(gap.value, gap.low, gap.high, gap.p, gap.detectable), judge(gap)]
                    for (a, b), gap in scored.differences[name].items()
                },
            }
            for name in class_columns(scored.classes)
            if (group := scored.classes.get(name))
        ],
        "rows": [
            {
                "label": row.marked_label,
                "facts": _facts(scored, i),
                "confusions": {kind: items[:COMMONEST] for kind, items in confusions[row.id].items()},
                "worst": _worst(scored, i),
            }
            for i, row in enumerate(scored.rows)
        ],
    }


def render_report(
    study: Study, sets: Sequence[ScoredSet], parts: Sequence[Section], confusions: Mapping[str, Confusions]
) -> str:
    environment = Environment(
        loader=PackageLoader("farfield.score.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
    environment.filters["as_cell"] = lambda cell: Cell(cell) if isinstance(cell, str) else cell
    environment.tests["table"] = lambda block: isinstance(block, Table)
    environment.tests["figure"] = lambda block: isinstance(block, Figure)
    return environment.get_template("report.html").render(
        study=study,
        simulated=sections.SIMULATED,
        introduction=sections.introduction(study, sets),
        summaries=[(scored, sections.findings(scored)) for scored in sets],
        sections=parts,
        whole_meetings=whole_meetings(sets),
        examples=listening.examples(by_segment(sets)),
        clip_seconds=listening.MAX_CLIP_SECONDS,
        delays=listening.delay_figures(study, by_segment(sets)),
        versions={"Python": platform.python_version(), **{name: version(name) for name in _PACKAGES}},
        data=[_set_data(scored, confusions) for scored in sets],
    )
