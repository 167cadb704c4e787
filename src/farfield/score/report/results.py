"""Stage 9: everything in a results folder, from a study's decodes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from farfield.files import write_record
from farfield.score.report import key, sections, spreadsheets, terminal
from farfield.score.report.document import DASH, Content, Figure, Section, Table, number, wer_cell
from farfield.score.report.error_report import Confusions, write_error_report
from farfield.score.report.markup import to_markdown, write_tables
from farfield.score.report.meetings import write_meeting_files
from farfield.score.report.nist import write_nist
from farfield.score.report.page import render_report
from farfield.score.report.quality import quality_records, quality_section
from farfield.score.report.spreadsheets import write_csv
from farfield.score.report.summary import Summary, illustrate, summarise
from farfield.score.statistics.breakdowns import break_down
from farfield.score.statistics.claims import judge_claims
from farfield.score.statistics.class_gaps import class_gaps
from farfield.score.statistics.comparisons import standings
from farfield.score.statistics.loading import load_sets, read_shown_segments
from farfield.score.statistics.meetings import MeetingSet, by_segment, whole_meetings
from farfield.score.statistics.scored import ALL, ScoredSet, class_columns
from farfield.score.study import Study


def _terminal_set(study: Study, summary: Summary) -> dict[str, Any]:
    scored = summary.scored
    names, overall, best = class_columns(scored.classes), scored.classes[ALL].wer, standings(scored).ranked[:1]
    rows = []
    for i, row in enumerate(scored.rows):
        groups = map(scored.classes.get, names)
        cells = [wer_cell(group.wer[i], group.thin).text if group else DASH for group in groups]
        rows.append(
            {
                "system": row.id,
                "label": row.marked_label,
                "cells": [*cells, number(overall[i].high - overall[i].value)],
                "best": i in best,
                "intermediate": row.system.intermediate,
            }
        )
    return {
        "name": scored.name,
        "title": f"{study.title_of(scored.name)}: {scored.metric} (%), {scored.convention}; {scored.size}",
        "columns": [*names, "\N{PLUS-MINUS SIGN}"],
        "rows": rows,
        "findings": summary.sentences,
    }


def terminal_summary(study: Study, summaries: Sequence[Summary]) -> dict[str, Any]:
    """What `terminal.print_sets` shows."""
    sets = [summary.scored for summary in summaries]
    unit = sections.unit_of(sets)
    terms = {scored.name: key.SETS[scored.name] for scored in sets if scored.name in key.SETS}
    terms |= key.class_marks(name for scored in sets for name in scored.classes)
    legend = [f"\N{PLUS-MINUS SIGN} is the 95 % interval over {unit}s; paired tests judge the gaps."]
    legend += sections.legend(study, sets)
    legend += [" ".join(f"{name}: {meaning}." for name, meaning in terms.items())] if terms else []
    return {"sets": [_terminal_set(study, summary) for summary in summaries], "legend": legend}


def _write_row_folders(study: Study, sets: Sequence[ScoredSet], out_dir: Path) -> dict[str, Confusions]:
    confusions = {}
    for scored in sets:
        folders = [out_dir / "systems" / row.id for row in scored.rows]
        for i, folder in enumerate(folders):
            folder.mkdir(parents=True, exist_ok=True)
            confusions[scored.rows[i].id] = write_error_report(scored, i, study.origin, folder)
        if isinstance(scored, MeetingSet):
            write_meeting_files(scored, folders)
        else:
            write_nist(scored, folders)
    return confusions


def _write_documents(
    study: Study, summaries: Sequence[Summary], charts: Sequence[list[Content]], parts: Sequence[Section], out_dir: Path
) -> None:
    """RESULTS.md with its plots, and each table by itself."""
    opening: list[Content] = []
    for summary, chart in zip(summaries, charts, strict=True):
        opening += [f"{summary.scored.name}. {' '.join(summary.sentences)}", *chart]
    parts = [Section("Summary", opening), *parts]
    lines = [sections.SIMULATED] if study.simulated else []
    lines += [*sections.introduction(study, [summary.scored for summary in summaries]), *study.notes]
    markdown = to_markdown(f"Results: {study.origin}", study.command, lines, parts)
    (out_dir / "RESULTS.md").write_text(markdown, encoding="utf-8")
    blocks = [block for part in parts for block in part.blocks]
    for figure in (block for block in blocks if isinstance(block, Figure)):
        (out_dir / figure.file_name).write_text(figure.svg, encoding="utf-8")
    write_tables((block for block in blocks if isinstance(block, Table)), out_dir / "tables")


def write_results(study: Study, out_dir: Path) -> list[ScoredSet]:
    """Score every system and fill `out_dir`; docs/scoring.md lists the files."""
    sets = load_sets(study)
    corpus = read_shown_segments(study, study.supervisions) if study.supervisions else []
    every_convention = sets + [
        replace(scored, convention=convention) for convention in study.scoring.conventions[1:] for scored in sets
    ]
    breakdowns = [break_down(scored) for scored in sets]
    gaps = [class_gaps(scored) for scored in sets]
    quality = list(quality_records(by_segment(sets)))

    out_dir.mkdir(parents=True, exist_ok=True)
    write_csv(out_dir / "wer.csv", study, spreadsheets.wer_records(every_convention))
    write_csv(out_dir / "comparisons.csv", study, spreadsheets.comparison_records(every_convention))
    meetings = whole_meetings(every_convention)
    write_csv(out_dir / "meetings.csv", study, spreadsheets.meeting_records(meetings))
    write_csv(out_dir / "meeting_comparisons.csv", study, spreadsheets.meeting_comparison_records(meetings))
    write_csv(out_dir / "claims.csv", study, spreadsheets.claim_records(judge_claims(by_segment(sets))))
    write_csv(out_dir / "breakdowns.csv", study, spreadsheets.breakdown_records(sets, breakdowns))
    write_csv(out_dir / "head_movement.csv", study, spreadsheets.head_movement_records(sets, breakdowns))
    write_csv(out_dir / "class_gaps.csv", study, spreadsheets.class_gap_records(sets, gaps))
    write_csv(out_dir / "signal.csv", study, quality)
    confusions = _write_row_folders(study, sets, out_dir)

    summaries = [summarise(scored, own) for scored, own in zip(sets, gaps, strict=True)]
    charts = [illustrate(study, scored, number) for number, scored in enumerate(sets, start=1)]
    parts = sections.build_sections(study, sets, breakdowns, gaps, corpus)
    parts = [part for part in (*parts, quality_section(study, quality), key.key_section(sets)) if part.blocks]
    _write_documents(study, summaries, charts, parts, out_dir)
    (out_dir / "report.html").write_text(render_report(study, summaries, charts, parts, confusions), encoding="utf-8")
    write_record(out_dir / terminal.FILE_NAME, terminal.FORMAT_VERSION, terminal_summary(study, summaries))
    return sets
