"""What RESULTS.md and the report both say."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from farfield.corpus.manifests import CLASSES, Segment
from farfield.score.counting.conventions import DESCRIPTIONS
from farfield.score.report.document import (
    DASH,
    THIN,
    Cell,
    Content,
    Figure,
    Rows,
    Section,
    Table,
    difference_cell,
    number,
    wer_cell,
)
from farfield.score.report.figures import frontend_lines, plot_microphones
from farfield.score.report.meetings import meeting_findings, meetings_section
from farfield.score.report.paper_tables import paper_blocks, site_table
from farfield.score.statistics import claims
from farfield.score.statistics.breakdowns import Breakdowns
from farfield.score.statistics.comparisons import (
    NOISE,
    REAL,
    UNTESTED,
    Leader,
    best_by_frontend,
    detectable,
    judge,
    leaders,
)
from farfield.score.statistics.meetings import MeetingSet, by_segment, whole_meetings
from farfield.score.statistics.scored import (
    ALL,
    BORROWED,
    ORACLE,
    RAW,
    THIN_UNITS,
    THIN_WORDS,
    Group,
    ScoredSet,
    class_columns,
)
from farfield.score.study import Study

SIMULATED = "The audio is simulated. These figures compare methods; they do not predict the WER in a real room."
_MAX_NAMED = 4
_TONES = {claims.HOLDS: "good", claims.FAILS: "bad"}
_TRAPS = (
    "A gap between classes need not come from movement; there are three traps. First, classes are tangled with "
    "the room and with how much was annotated, since H- only means that no movement was noted: see the site-matched "
    "figures, and the head-movement contrast on annotated speakers alone. Second, classes differ in the length of "
    "their segments, and length affects WER: see the length-matched figures. Third, the paper's sets take their test "
    "segments from the meetings that they train on. Training segments that share time with a test or dev segment are "
    "dropped, but the voices and rooms are known to the models; only the official set tests unseen meetings."
)


def legend(study: Study, sets: Sequence[ScoredSet]) -> list[str]:
    """What the marks beside rows mean, for those that occur."""
    rows = [row for scored in sets for row in scored.rows]
    lines = [f"{THIN} too thin to judge: under {THIN_WORDS} words or {THIN_UNITS} {study.scoring.unit}s."]
    if any(RAW in row.label.split() for row in rows):
        lines.append(f"{RAW}: no CMN/CVN.")
    if oracles := sorted({row.system.oracle for row in rows} - {""}):
        lines.append(f"{ORACLE} uses oracle knowledge ({', '.join(oracles)}) and is never counted best.")
    if any(row.borrowed for row in rows):
        lines.append(f"{BORROWED} decoded with a model trained on another front-end.")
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
        f"Intervals (95 %) and paired tests come from {scoring.draws:,} bootstrap draws of whole {scoring.unit}s. "
        "Two systems can really differ although their own intervals overlap, so go by the paired test.",
        " ".join(legend(study, sets)),
        *study.notes,
    ]


def _leader_sentence(scored: ScoredSet, leader: Leader) -> str:
    wer = scored.classes[ALL].wer[leader.row]
    sentence = f"{leader.title}: {scored.rows[leader.row].label}, {wer.value:.1f} %."
    if leader.rivals(UNTESTED):
        return f"{sentence} With one {scored.settings.unit}, no gap can be tested."
    if close := leader.rivals(NOISE):
        names = [f"{scored.rows[row].label} ({leader.gaps[row].value:+z.1f})" for row in close[:_MAX_NAMED]]
        more = f" and {len(close) - _MAX_NAMED} more" if len(close) > _MAX_NAMED else ""
        return f"{sentence} Within noise of it: {', '.join(names)}{more}."
    if rivals := leader.rivals(REAL):
        gap = leader.gaps[rivals[0]].value
        return f"{sentence} Every gap to it is real; next is {scored.rows[rivals[0]].label} ({gap:+z.1f})."
    return sentence


def findings(scored: ScoredSet) -> list[str]:
    """The few sentences that sum a set up."""
    lines = [_leader_sentence(scored, leader) for leader in leaders(scored)]
    if gaps := detectable(scored):
        lines.append(f"Smallest detectable gap: {median(gaps):.1f} points for a typical pair.")
    if isinstance(scored, MeetingSet):
        lines += meeting_findings(scored)
    for row in scored.rows:
        if failed := row.texts.count(None):
            lines.append(f"{row.label}: {failed:,} of {len(row.texts):,} segments failed and count as deleted.")
    return lines


def _group_table(title: str, scored: ScoredSet, groups: dict[str, Group], names: Sequence[str]) -> Table:
    columns = [groups.get(name) for name in names]
    rows: Rows = [
        [row.marked_label, *(wer_cell(group.wer[i], group.thin) if group else DASH for group in columns)]
        for i, row in enumerate(scored.rows)
    ]
    for size in ("words", "speakers"):
        rows.append([Cell(text, tone="quiet") for text in (size, *(f"{getattr(g, size, 0):,}" for g in columns))])
    return Table(title, ["System", *names], rows)


def _set_table(study: Study, scored: ScoredSet) -> Table:
    metric = f": {scored.metric}" if scored.metric != study.metric else ""
    table = _group_table(
        f"{scored.name}, {study.origin}{metric}", scored, scored.classes, class_columns(scored.classes)
    )
    gaps: dict[int, Cell] = {}
    for leader in leaders(scored):
        gaps[leader.row] = Cell(leader.title.lower(), tone="good")
        gaps |= {row: Cell(f"{gap.value:+z.1f}", judge(gap)) for row, gap in leader.gaps.items()}
    rows: Rows = [[*cells, gaps.get(i, "")] for i, cells in enumerate(table.rows)]
    floors = [detectable(scored, name) if name in scored.classes else [] for name in table.header[1:]]
    if any(floors):
        typical = (number(median(floor) if floor else None) for floor in floors)
        rows.append([Cell(text, tone="quiet") for text in ("detectable gap", *typical, "")])
    return replace(table, header=[*table.header, "Behind best"], rows=rows, note=f"{scored.size}.")


def _systems(study: Study, sets: Sequence[ScoredSet]) -> Section:
    blocks: list[Content] = [
        "Each row is a system: front-end, normalisation, model and adaptation. The last column is its gap to the best "
        "of its kind, headset or distant. The detectable gap is the true difference that the paired test would find "
        "four times in five, for the median pair of systems."
    ]
    return Section("Every system", blocks + [_set_table(study, scored) for scored in sets])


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
    if missing := [claim for claim in claims.CLAIMS if all(finding.claim != claim for finding in judged)]:
        blocks.append(f"Not tested, since this experiment lacks the systems: {'; '.join(missing)}.")
    return Section("The paper's claims", blocks)


def _microphones(study: Study, sets: Sequence[ScoredSet]) -> Section:
    blocks: list[Content] = []
    for scored in sets:
        lines = frontend_lines(scored)
        if scored.words.any() and len({count for line in lines for count in line.points}) > 1:
            title = f"{scored.name}, {study.origin}"
            note = "Bars are 95 % intervals. A lone point is that front-end's best system."
            svg = plot_microphones(lines, title, study.metric)
            blocks.append(Figure(f"All classes of {scored.name}", f"microphones{len(blocks) + 1}.svg", svg, note))
    return Section(f"{study.metric} against microphones", blocks)


def _head_movement_table(title: str, scored: ScoredSet, breakdowns: Breakdowns) -> Table:
    contrasts = breakdowns.head_movement.values()
    rows: Rows = [
        [row.marked_label, *(difference_cell(c.difference[i], c.still.thin or c.moving.thin) for c in contrasts)]
        for i, row in enumerate(scored.rows)
    ]
    rows.append(["words, H+ / H-", *(Cell(f"{c.moving.words:,} / {c.still.words:,}", tone="quiet") for c in contrasts)])
    note = f"{scored.metric} of H+ less that of H-, in points. A gap in bold differs from zero."
    return Table(title, ["System", *breakdowns.head_movement], rows, note=note, folded=True)


def _kind_tables(
    study: Study, sets: Sequence[ScoredSet], breakdowns: Sequence[Breakdowns], titles: dict[str, str]
) -> list[Content]:
    blocks: list[Content] = []
    for kind, title in titles.items():
        for scored, breakdown in zip(sets, breakdowns, strict=True):
            if len(groups := breakdown.groups[kind]) > 1:
                heading = f"{title.format(scored.metric)}: {scored.name}, {study.origin}"
                table = _group_table(heading, scored, groups, list(groups))
                blocks.append(replace(table, folded=True))
    return blocks


def _confounds(
    study: Study, sets: Sequence[ScoredSet], breakdowns: Sequence[Breakdowns], corpus: Sequence[Segment]
) -> Section:
    blocks: list[Content] = [_TRAPS] if any(name in scored.classes for scored in sets for name in CLASSES) else []
    if len({segment.movement for segment in corpus}) > 1:
        blocks.append(site_table(study, corpus))
    titles = {"length_matched": "Length-matched {}", "site_matched": "Site-matched {}"}
    if matched := _kind_tables(study, sets, breakdowns, titles):
        blocks.append(
            "Matching weights the segments so that every class has the same mix of lengths, or of sites. A length or "
            "site that any class lacks is left out, and a set from one site has no site-matched table."
        )
    blocks += matched
    for scored, breakdown in zip(sets, breakdowns, strict=True):
        if breakdown.head_movement:
            title = f"Head movement, annotated speakers alone: {scored.name}, {study.origin}"
            blocks.append(_head_movement_table(title, scored, breakdown))
    return Section("Is it the movement?", blocks)


def _speaker_table(study: Study, scored: ScoredSet, groups: dict[str, Group]) -> Table:
    """One system for each front-end, since a corpus may have hundreds of speakers."""
    shown = list(best_by_frontend(scored, range(len(scored.rows))).values())
    rows: Rows = [
        [name, f"{group.words:,}", *(wer_cell(group.wer[i], group.words < THIN_WORDS) for i in shown)]
        for name, group in groups.items()
    ]
    header = ["Speaker", "Words", *(scored.rows[i].marked_label for i in shown)]
    note = "Each front-end's best system; breakdowns.csv has them all."
    return Table(f"{scored.metric} by speaker: {scored.name}, {study.origin}", header, rows, note=note, folded=True)


def _breakdowns(study: Study, sets: Sequence[ScoredSet], breakdowns: Sequence[Breakdowns]) -> Section:
    kinds = {"overlap": "share of overlapped time", "length": "segment length", "site": "site"}
    titles = {kind: f"{{}} by {name}" for kind, name in kinds.items()}
    speakers = (_speaker_table(study, s, b.groups["speaker"]) for s, b in zip(sets, breakdowns, strict=True))
    return Section("Breakdowns", [*_kind_tables(study, sets, breakdowns, titles), *speakers])


def build_sections(
    study: Study, sets: Sequence[ScoredSet], breakdowns: Sequence[Breakdowns], corpus: Sequence[Segment]
) -> list[Section]:
    return [
        _claims(study, by_segment(sets)),
        Section("The paper's tables", paper_blocks(study, by_segment(sets), corpus)),
        _systems(study, sets),
        meetings_section(study, whole_meetings(sets)),
        _microphones(study, by_segment(sets)),
        _confounds(study, sets, breakdowns, corpus),
        _breakdowns(study, sets, breakdowns),
    ]
