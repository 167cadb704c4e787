"""report.html: one file with its styles, script, plots and audio inside."""

import base64
import platform
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from farfield.score.report import key, listening, sections
from farfield.score.report.details import row_details
from farfield.score.report.document import Cell, Content, Figure, Section, Table, number, signed
from farfield.score.report.error_report import Confusions
from farfield.score.report.markup import exports, file_stem
from farfield.score.report.summary import Summary
from farfield.score.statistics.bootstrap import Estimate
from farfield.score.statistics.comparisons import judge, standings
from farfield.score.statistics.meetings import by_segment, whole_meetings
from farfield.score.statistics.scored import ALL, ScoredSet, class_columns
from farfield.score.study import Study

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


def _gap_data(gap: Estimate) -> list[str]:
    p = "<0.001" if gap.p < 0.001 else number(gap.p, ".3f")
    return [signed(gap.value), signed(gap.low), signed(gap.high), p, number(gap.detectable), judge(gap)]


def _set_data(scored: ScoredSet, confusions: Mapping[str, Confusions]) -> dict[str, Any]:
    """What the page's script needs. It only looks figures up, so the page cannot disagree with the CSV files."""
    best, *others = dict.fromkeys([*standings(scored).rows, *range(len(scored.rows))])
    *classes, total = class_columns(scored.classes)
    return {
        "name": scored.name,
        "start": [best, others[0] if others else best],
        "classes": [
            {
                "name": name,
                "words": group.words,
                "thin": group.thin,
                "wer": [number(wer.value) for wer in group.wer],
                "gaps": {f"{a},{b}": _gap_data(gap) for (a, b), gap in scored.differences[name].items()},
            }
            for name in (total, *classes)
            if (group := scored.classes.get(name)) and (group.words or name == total)
        ],
        "rows": [row_details(scored, i, confusions[row.id]) for i, row in enumerate(scored.rows)],
    }


def _total_first(table: Table) -> Table:
    """On a phone, the whole set's column must not be the one that is off the screen."""
    if ALL not in table.header[table.labels :]:
        return table
    order = list(range(len(table.header)))
    order.insert(table.labels, order.pop(table.header.index(ALL, table.labels)))
    rows = [[row[i] for i in order] for row in table.rows]
    return replace(table, header=[table.header[i] for i in order], rows=rows)


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("farfield.score.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {
        "base64": lambda text: base64.b64encode(text.encode()).decode(),
        "as_cell": lambda cell: Cell(cell) if isinstance(cell, str) else cell,
        "total_first": _total_first,
        "exports": exports,
        "file_stem": file_stem,
    }
    environment.tests["table"] = lambda block: isinstance(block, Table)
    environment.tests["figure"] = lambda block: isinstance(block, Figure)
    return environment


def render_report(
    study: Study,
    summaries: Sequence[Summary],
    charts: Sequence[list[Content]],
    parts: Sequence[Section],
    confusions: Mapping[str, Confusions],
) -> str:
    sets = [summary.scored for summary in summaries]
    links = {
        row.id: "#" + urlencode({"set": scored.name, "system": row.label, "at": "inspect"})
        for scored in sets
        for row in scored.rows
    }
    return (
        _environment()
        .get_template("report.html")
        .render(
            study=study,
            simulated=sections.SIMULATED,
            introduction=sections.introduction(study, sets) if sets else [],
            summaries=summaries,
            charts=charts,
            set_meanings=key.SETS,
            sections={re.sub(r"\W+", "-", part.title.lower()).strip("-"): part for part in parts},
            links=links,
            compares=any(len(scored.rows) > 1 for scored in sets),
            whole_meetings=whole_meetings(sets),
            examples=listening.examples(by_segment(sets)),
            clip_seconds=listening.MAX_CLIP_SECONDS,
            delays=listening.delay_figures(study, by_segment(sets)),
            versions={"Python": platform.python_version(), **{name: version(name) for name in _PACKAGES}},
            data=[_set_data(scored, confusions) for scored in sets],
        )
    )
