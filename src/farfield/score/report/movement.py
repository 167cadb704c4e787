"""The section that asks whether a gap between classes comes from movement."""

from collections.abc import Sequence

from farfield.corpus.manifests import Segment
from farfield.score.report.breakdowns import kind_tables
from farfield.score.report.document import (
    Cell,
    Content,
    Rows,
    Section,
    Table,
    difference_cell,
    number,
    system_cell,
    verdict_cell,
)
from farfield.score.report.paper_tables import follows_paper, site_table
from farfield.score.statistics.breakdowns import Breakdowns
from farfield.score.statistics.class_gaps import BEYOND_HEADSET, MATCHED, PLAIN, ClassGap
from farfield.score.statistics.comparisons import standings
from farfield.score.statistics.scored import ScoredSet
from farfield.score.study import Study

_CONTROLS = {
    MATCHED: (
        "Matched",
        "Matched gives both sides the same mix of segment lengths, and of posture or head movement where that is "
        "known and not the subject.",
    ),
    BEYOND_HEADSET: (
        "Beyond headset",
        "Beyond headset takes off the gap that the best headset system has on the same words, and so leaves what is "
        "lost on the way to the array.",
    ),
}
_TRAPS = (
    "A gap between classes need not come from movement; there are three traps. First, classes are tangled with "
    "the room and with how much was annotated, since H- only means that no movement was noted: see the site-matched "
    "figures, and the head-movement contrast on annotated speakers alone. Second, classes differ in the length of "
    "their segments, and length affects WER: see the length-matched figures. Third, the paper's sets take their test "
    "segments from the meetings that they train on. Training segments that share time with a test or dev segment are "
    "dropped, but the voices and rooms are known to the models; only the official set tests unseen meetings."
)
_MATCHING = (
    "Matching weights the segments so that every class has the same mix of lengths, or of sites. A length or "
    "site that any class lacks is left out, and a set from one site has no site-matched table."
)


def _gap_table(study: Study, scored: ScoredSet, gap: ClassGap, folded: bool) -> Table:
    top, plain = standings(scored), gap.contrasts[PLAIN]
    controls = [kind for kind in gap.contrasts if kind != PLAIN]
    rows: Rows = []
    for i in top.rows:
        cells: list[Cell | str] = [system_cell(scored.rows[i]), difference_cell(plain.difference[i], plain.thin)]
        cells += [verdict_cell(plain.difference[i]), number(plain.other.wer[i].value), number(plain.base.wer[i].value)]
        for kind in controls:
            control, is_own_base = gap.contrasts[kind], kind == BEYOND_HEADSET and i == top.headset
            cells.append("" if is_own_base else difference_cell(control.difference[i], control.thin))
        rows.append(cells)
    header = ["System", "Gap", "Verdict", gap.other, gap.base, *(_CONTROLS[kind][0] for kind in controls)]
    note = f"{scored.metric} on {plain.other.words:,} words less that on {plain.base.words:,}, in points"
    note += ", of speakers whose head gestures were annotated." if gap.annotated_only else "."
    title = f"{gap.other[:1].upper()}{gap.other[1:]} against {gap.base}: {study.title_of(scored.name)}"
    return Table(title, header, rows, note=note, folded=folded)


def _gap_blocks(study: Study, sets: Sequence[ScoredSet], gaps: Sequence[Sequence[ClassGap]]) -> list[Content]:
    having = [(scored, gap) for scored, own in zip(sets, gaps, strict=True) for gap in own]
    if not having:
        return []
    kinds = {kind for _, gap in having for kind in gap.contrasts}
    lines = ["Each gap has its 95 % interval, and is bold if it differs from zero."]
    lines += [meaning for kind, (_, meaning) in _CONTROLS.items() if kind in kinds]
    tables = [_gap_table(study, scored, gap, folded=i >= 4) for i, (scored, gap) in enumerate(having)]
    return [" ".join(lines), *tables]


def _head_movement_table(title: str, scored: ScoredSet, breakdowns: Breakdowns) -> Table:
    contrasts = breakdowns.head_movement.values()
    rows: Rows = [
        [system_cell(row), *(difference_cell(one.difference[i], one.thin) for one in contrasts)]
        for i, row in enumerate(scored.rows)
    ]
    rows.append(["words, H+ / H-", *(Cell(f"{c.other.words:,} / {c.base.words:,}", tone="quiet") for c in contrasts)])
    note = f"{scored.metric} of H+ less that of H-, in points. A gap in bold differs from zero."
    return Table(title, ["System", *breakdowns.head_movement], rows, note=note, folded=True)


def movement_section(
    study: Study,
    sets: Sequence[ScoredSet],
    breakdowns: Sequence[Breakdowns],
    gaps: Sequence[Sequence[ClassGap]],
    corpus: Sequence[Segment],
) -> Section:
    blocks = _gap_blocks(study, sets, gaps)
    of_movement = any(gap.of_movement for own in gaps for gap in own)
    if of_movement and follows_paper(study, sets) and not study.estimated_classes:
        blocks.append(_TRAPS)
    if len({segment.movement for segment in corpus}) > 1:
        blocks.append(site_table(study, corpus))
    titles = {"length_matched": "Length-matched {}", "site_matched": "Site-matched {}"}
    if matched := kind_tables(study, sets, breakdowns, titles):
        blocks += [_MATCHING, *matched]
    for scored, breakdown in zip(sets, breakdowns, strict=True):
        if breakdown.head_movement:
            title = f"Head movement, annotated speakers alone: {study.title_of(scored.name)}"
            blocks.append(_head_movement_table(title, scored, breakdown))
    return Section("Is it the movement?" if of_movement else "Do the classes differ?", blocks)
