"""Tables of every system on parts of a set."""

from collections.abc import Sequence
from dataclasses import replace

from farfield.score.report.document import DASH, Cell, Content, Rows, Section, Table, system_cell, wer_cell
from farfield.score.statistics.breakdowns import Breakdowns
from farfield.score.statistics.comparisons import best_by_frontend
from farfield.score.statistics.scored import THIN_WORDS, Group, ScoredSet
from farfield.score.study import Study


def group_table(title: str, scored: ScoredSet, groups: dict[str, Group], names: Sequence[str]) -> Table:
    columns = [groups.get(name) for name in names]
    rows: Rows = [
        [system_cell(row), *(wer_cell(group.wer[i], group.thin) if group else DASH for group in columns)]
        for i, row in enumerate(scored.rows)
    ]
    for size in ("words", "speakers"):
        if any(counts := [getattr(group, size, 0) for group in columns]):
            rows.append([Cell(text, tone="quiet") for text in (size, *(f"{count:,}" for count in counts))])
    return Table(title, ["System", *names], rows)


def kind_tables(
    study: Study, sets: Sequence[ScoredSet], breakdowns: Sequence[Breakdowns], titles: dict[str, str]
) -> list[Content]:
    blocks: list[Content] = []
    for kind, title in titles.items():
        for scored, breakdown in zip(sets, breakdowns, strict=True):
            if len(groups := breakdown.groups[kind]) > 1:
                heading = f"{title.format(scored.metric)}: {study.title_of(scored.name)}"
                table = group_table(heading, scored, groups, list(groups))
                blocks.append(replace(table, folded=True))
    return blocks


def _speaker_table(study: Study, scored: ScoredSet, groups: dict[str, Group]) -> Table:
    """One system for each front-end, since a corpus may have hundreds of speakers."""
    shown = list(best_by_frontend(scored, range(len(scored.rows))).values())
    rows: Rows = [
        [name, f"{group.words:,}", *(wer_cell(group.wer[i], group.words < THIN_WORDS) for i in shown)]
        for name, group in groups.items()
        if name
    ]
    header = ["Speaker", "Words", *(scored.rows[i].marked_label for i in shown)]
    note = "Each front-end's best system."
    return Table(f"{scored.metric} by speaker: {study.title_of(scored.name)}", header, rows, note=note, folded=True)


def breakdowns_section(study: Study, sets: Sequence[ScoredSet], breakdowns: Sequence[Breakdowns]) -> Section:
    kinds = {"overlap": "share of overlapped time", "length": "segment length", "site": "site"}
    titles = {kind: f"{{}} by {name}" for kind, name in kinds.items()}
    speakers = [
        _speaker_table(study, scored, groups)
        for scored, breakdown in zip(sets, breakdowns, strict=True)
        if any(groups := breakdown.groups["speaker"])  # files may name none
    ]
    return Section("Breakdowns", [*kind_tables(study, sets, breakdowns, titles), *speakers])
