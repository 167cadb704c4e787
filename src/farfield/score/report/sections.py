"""What RESULTS.md and the report both say."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from farfield.corpus.manifests import Segment
from farfield.score.counting.conventions import DESCRIPTIONS
from farfield.score.report.breakdowns import breakdowns_section, group_table
from farfield.score.report.document import (
    THIN,
    Cell,
    Content,
    Figure,
    Rows,
    Section,
    Table,
    difference_cell,
    number,
    signed,
)
from farfield.score.report.figures import frontend_lines, plot_microphones
from farfield.score.report.meetings import meetings_section
from farfield.score.report.movement import movement_section
from farfield.score.report.paper_tables import data_blocks, follows_paper, paper_blocks
from farfield.score.report.sweeps import sweeps_section
from farfield.score.statistics import claims
from farfield.score.statistics.breakdowns import Breakdowns
from farfield.score.statistics.class_gaps import ClassGap
from farfield.score.statistics.comparisons import (
    HEADSET,
    NOISE,
    detectable,
    judge,
    standings,
)
from farfield.score.statistics.meetings import by_segment, whole_meetings
from farfield.score.statistics.scored import (
    ALL,
    BORROWED,
    ORACLE,
    RAW,
    THIN_UNITS,
    THIN_WORDS,
    ScoredSet,
    class_columns,
)
from farfield.score.study import Study

SIMULATED = "The audio is simulated. These figures compare methods; they do not predict the WER in a real room."
_TONES = {claims.HOLDS: "good", claims.FAILS: "bad"}


def unit_of(sets: Sequence[ScoredSet]) -> str:
    return (by_segment(sets) or sets)[0].unit


def legend(study: Study, sets: Sequence[ScoredSet]) -> list[str]:
    """What the marks beside rows mean, for those that occur."""
    rows = [row for scored in sets for row in scored.rows]
    lines = [f"{THIN} too thin to judge: under {THIN_WORDS} words or {THIN_UNITS} {unit_of(sets)}s."]
    if any(RAW in row.label.split() for row in rows):
        lines.append(f"{RAW}: no CMN/CVN.")
    if oracles := sorted({reason for row in rows for reason in row.system.oracle.split(", ")} - {""}):
        lines.append(f"{ORACLE} uses oracle knowledge ({', '.join(oracles)}) and is never counted best.")
    if any(row.borrowed for row in rows):
        lines.append(f"{BORROWED} decoded with a model trained on another front-end.")
    if any(row.system.lost_on_dev for row in rows):
        lines.append("Of a sweep's rows, only the one with the fewest errors on dev can be counted best.")
    if names := [scored.name for scored in whole_meetings(sets)]:
        lines.append(f"{', '.join(names)}: whole meetings, with intervals, tests and {THIN} by meeting.")
    if study.estimated_classes:
        lines.append("Classes are estimated from localisation tracks; nobody annotated them.")
    return lines


def introduction(study: Study, sets: Sequence[ScoredSet]) -> list[str]:
    scoring = study.scoring
    convention = scoring.conventions[0]
    return [
        f"{'Character' if study.metric == 'CER' else 'Word'} error rates in per cent "
        f"under the {convention} convention: {DESCRIPTIONS[convention]}. "
        f"Intervals (95 %) and paired tests come from {scoring.draws:,} bootstrap draws of whole {unit_of(sets)}s. "
        "Two systems can really differ although their own intervals overlap, so go by the paired test.",
        " ".join(legend(study, sets)),
    ]


def _gaps_to_best(scored: ScoredSet) -> dict[int, Cell]:
    top, cells = standings(scored), {}
    for i, row in enumerate(scored.rows):
        best = top.headset if top.headset is not None and row.system.frontend == HEADSET else top.rows[0]
        if i != best:
            gap = scored.difference(i, best)
            cells[i] = Cell(signed(gap.value), judge(gap))
        elif not row.system.oracle:
            kind = "" if top.headset is None else " headset" if i == top.headset else " distant"
            cells[i] = Cell(f"best{kind}", tone="good")
    return cells


def _set_table(study: Study, scored: ScoredSet) -> Table:
    metric = f": {scored.metric}" if scored.metric != study.metric else ""
    table = group_table(f"{study.title_of(scored.name)}{metric}", scored, scored.classes, class_columns(scored.classes))
    gaps = _gaps_to_best(scored) if scored.words.any() and len(scored.rows) > 1 else {}
    floors = [detectable(scored, name) if name in scored.classes else [] for name in table.header[1:]]
    if any(floors):
        typical = (number(median(floor) if floor else None) for floor in floors)
        table.rows.append([Cell(text, tone="quiet") for text in ("detectable gap", *typical)])
    if gaps:
        rows: Rows = [[*cells, gaps.get(i, "")] for i, cells in enumerate(table.rows)]
        table = replace(table, header=[*table.header, "Behind best"], rows=rows)
    return replace(table, note=f"{scored.metric} (%), with 95 % intervals; {scored.size}.")


def _systems(study: Study, sets: Sequence[ScoredSet]) -> Section:
    blocks: list[Content] = [_set_table(study, scored) for scored in sets]
    if any(len(scored.rows) > 1 for scored in sets):
        blocks.append(
            "Behind best is the gap to the best system without oracle knowledge; a headset is set against headsets. "
            "The detectable gap is the true difference that the paired test would find four times in five, for the "
            "median pair of systems."
        )
    return Section("Every system", blocks)


def _verdict_cell(finding: claims.Finding) -> Cell:
    straddles = finding.verdict == NOISE and finding.gap.significant
    detail = "a real gap, but near the margin" if straddles else ""
    return Cell(finding.verdict, detail, tone=_TONES.get(finding.verdict, ""))


def _claims(study: Study, sets: Sequence[ScoredSet]) -> Section:
    judged = claims.judge_claims(sets)
    blocks: list[Content] = []
    if judged:
        rows: Rows = [
            [
                finding.claim,
                finding.scored.name,
                _verdict_cell(finding),
                " \N{MINUS SIGN} ".join(finding.scored.rows[i].marked_label for i in (finding.first, finding.second)),
                difference_cell(finding.gap, finding.scored.classes[ALL].thin),
            ]
            for finding in judged
        ]
        note = (
            "The first two claims hold if the gap's whole interval is above zero, and do not hold if it is below. "
            "The two claims of no difference are not won by failing to find one: they hold if the whole interval of "
            f"SAT's gain, or of concatenation's loss, is under {study.scoring.margin:g} points, and do not hold if it "
            "is over. Anything else is within noise. A gap in bold differs from zero. Each line is a test of its own."
        )
        header = ["Claim", "Set", "Verdict", "Comparison", "Gap (points)"]
        blocks.append(Table(f"Marino and Hain's claims, {study.origin}", header, rows, labels=4, note=note))
    missing = [claim for claim in claims.CLAIMS if all(finding.claim != claim for finding in judged)]
    if judged and missing and follows_paper(study, sets):
        blocks.append(f"Not tested, since this experiment lacks the systems: {'; '.join(missing)}.")
    return Section("The paper's claims", blocks)


def _microphones(study: Study, sets: Sequence[ScoredSet]) -> Section:
    blocks: list[Content] = []
    for scored in sets:
        lines = frontend_lines(scored)
        if scored.words.any() and len({count for line in lines for count in line.points}) > 1:
            title = study.title_of(scored.name)
            note = "Bars are 95 % intervals. A lone point is that front-end's best system."
            svg = plot_microphones(lines, title, study.metric)
            blocks.append(Figure(f"All classes of {scored.name}", f"microphones{len(blocks) + 1}.svg", svg, note))
    return Section(f"{study.metric} against microphones", blocks)


def build_sections(
    study: Study,
    sets: Sequence[ScoredSet],
    breakdowns: Sequence[Breakdowns],
    gaps: Sequence[Sequence[ClassGap]],
    corpus: Sequence[Segment],
) -> list[Section]:
    """In the order of what a reader asks. Those that a study has nothing for are empty."""
    segmented = by_segment(sets)
    if segmented and follows_paper(study, segmented):
        data = Section("The paper's tables", paper_blocks(study, segmented, corpus))
    else:
        data = Section("The data", data_blocks(study, segmented, corpus))
    return [
        _systems(study, sets),
        sweeps_section(study, sets),
        movement_section(study, sets, breakdowns, gaps, corpus),
        meetings_section(study, whole_meetings(sets)),
        _microphones(study, segmented),
        _claims(study, segmented),
        data,
        breakdowns_section(study, sets, breakdowns),
    ]
