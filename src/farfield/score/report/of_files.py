"""What `farfield score` shows of several files, and its page."""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import Any

from farfield.score.counting.speakers import COLLAR, DER_PARTS
from farfield.score.files.file_set import BLOCKS, system_of
from farfield.score.files.recordings import MEASURES
from farfield.score.files.transcripts import Scores
from farfield.score.report import sections
from farfield.score.report.document import Content, Rows, Section, Table, difference_cell, number
from farfield.score.report.error_report import confusions_of
from farfield.score.report.page import render_report
from farfield.score.report.results import terminal_summary
from farfield.score.report.summary import MAX_RIVALS, illustrate, lead, summarise
from farfield.score.statistics.breakdowns import break_down
from farfield.score.statistics.class_gaps import class_gaps
from farfield.score.study import Study

_BLOCKS = (
    f"Speakers are not known, or overlap, so {BLOCKS} blocks of neighbouring utterances are resampled in their place. "
    "If the set has fewer speakers than that, a real gap is shown only for those speakers."
)
_MEASURES = (
    "cpWER pairs each speaker's words with those of one hypothesised speaker, and tcpWER also wants each word within "
    f"{COLLAR:g} s of its time. ORC-WER counts words whoever said them. DER is the share of the speakers' time that is "
    "missed, added or confused, with overlap and no collar. Gaps are tested over recordings."
)


def _study(reference: Path, scores: Scores) -> Study:
    notes = [_BLOCKS] if scores.words and scores.words.unit == "block" else []
    systems = [system_of(reference, name) for name in scores.names]
    return Study(corpus=reference.name, simulated=False, scoring=scores.settings, notes=notes, systems=systems)


def _measure_names(scores: Scores) -> dict[str, str]:
    """Of those that any file has."""
    metric = scores.words.metric if scores.words else "WER"
    return {key: name.replace("WER", metric) for key, name in MEASURES.items() if scores.having(key)}


def _rates_table(scores: Scores) -> Table:
    columns = _measure_names(scores)
    if "der" in columns:
        columns |= {key: key.removeprefix("der_").replace("_", " ") for key in DER_PARTS}
    rates = [errors.rates() for errors in scores.speakers]
    rows: Rows = [
        [name, *(number(own.get(key), ".2f") for key in columns)] for name, own in zip(scores.names, rates, strict=True)
    ]
    notes = []
    if any(errors.by_channel for errors in scores.speakers):
        notes.append("A CTM file names no speakers, so each of its channels counts as one.")
    if not all(errors.orc_is_exact for errors in scores.speakers):
        notes.append("ORC-WER is an upper bound, from a greedy search.")
    return Table("Who said what and when (%)", ["System", *columns.values()], rows, note=" ".join(notes))


def _gaps_table(scores: Scores) -> Table:
    names, rows = _measure_names(scores), Rows()
    for a, b in combinations(range(len(scores.names)), 2):
        cells = [difference_cell(scores.gap(key, a, b)) if {a, b} <= set(scores.having(key)) else "" for key in names]
        rows.append([f"{scores.names[a]} \N{MINUS SIGN} {scores.names[b]}", *cells])
    return Table("Paired gaps", ["Systems", *names.values()], rows, note="In points. A gap in bold is real.")


def _measure_sentences(scores: Scores) -> Iterator[str]:
    for key, name in _measure_names(scores).items():
        best, *rivals = sorted(scores.having(key), key=lambda row: scores.speakers[row].rates()[key] or 0)
        for row in rivals[:MAX_RIVALS]:
            yield f"{name}: {lead(scores.names[best], scores.names[row], scores.gap(key, row, best)).sentence}"


def terminal_tables(reference: Path, scores: Scores) -> dict[str, Any]:
    """What `terminal.print_sets` shows."""
    study, shown = _study(reference, scores), dict[str, Any](sets=[], legend=[])
    if scores.words:
        shown = terminal_summary(study, [summarise(scores.words, class_gaps(scores.words))])
        shown["legend"] += study.notes
    if _measure_names(scores):
        table = _rates_table(scores)
        rows = [{"label": label, "cells": cells, "best": False, "intermediate": False} for label, *cells in table.rows]
        findings = [*filter(None, [table.note]), *_measure_sentences(scores)]
        shown["sets"].append({"title": table.title, "columns": table.header[1:], "rows": rows, "findings": findings})
        shown["legend"].append(_MEASURES)
    return shown


def render_page(reference: Path, scores: Scores) -> str:
    study, sets = _study(reference, scores), [scores.words] if scores.words else []
    gaps = list(map(class_gaps, sets))
    parts = sections.build_sections(study, sets, list(map(break_down, sets)), gaps, [])
    if _measure_names(scores):
        blocks: list[Content] = [_MEASURES, _rates_table(scores)]
        blocks += [*_measure_sentences(scores), _gaps_table(scores)] if len(scores.names) > 1 else []
        parts.insert(1, Section("Who said what", blocks))
    summaries = [summarise(scored, own) for scored, own in zip(sets, gaps, strict=True)]
    confusions = {row.id: confusions_of(scored, i) for scored in sets for i, row in enumerate(scored.rows)}
    return render_report(
        study,
        summaries,
        [illustrate(study, scored, 1) for scored in sets],
        [part for part in parts if part.blocks],
        confusions,
    )
