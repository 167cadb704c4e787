"""What the results say of whole meetings: who said what, and when."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from farfield.frontend.rttm import format_rttm
from farfield.score.counting import speakers
from farfield.score.counting.speakers import DER_PARTS, Speech
from farfield.score.report import published
from farfield.score.report.document import (
    Cell,
    Content,
    Figure,
    Rows,
    Section,
    Table,
    difference_cell,
    number,
    system_cell,
    wer_cell,
)
from farfield.score.report.figures import plot_turns
from farfield.score.statistics.meetings import ComparedTurns, MeetingSet
from farfield.score.statistics.scored import ALL
from farfield.score.study import Study

TIME_LINES, TIME_LINE_SECONDS = 3, 240
_MAIN = ("cpwer", "tcpwer", "der")
_INTRODUCTION = (
    "These rows decode whole meetings. cpWER joins each speaker's words and pairs the speakers that were found with "
    f"the true ones, so a word given to the wrong speaker counts twice. tcpWER also wants each word within "
    f"{speakers.COLLAR:g} s of its time. DER is the share of the speakers' time that is missed, added or confused, "
    "with overlap and no collar. The other tables of these sets give tcpWER: an error belongs to its reference word, "
    "and an inserted word to the nearest reference segment."
)


def _names(scored: MeetingSet) -> list[str]:
    return [scored.metric.removeprefix("t"), scored.metric, "DER"]


def meeting_findings(scored: MeetingSet) -> Iterator[str]:
    for i, (row, diarization) in enumerate(zip(scored.rows, scored.diarizations, strict=True)):
        cp, tcp, der = (
            f"{name} {number(scored.measures[key].rates[i].value)} %"
            for key, name in zip(_MAIN, _names(scored), strict=True)
        )
        sentence = f"{row.label}: {cp}, {tcp}"
        if row.system.turns == "estimated":
            sentence += f", {der}, speakers counted right in {diarization.counted_right} of {len(scored.meetings)}"
        yield f"{sentence}."


def _rates_table(study: Study, scored: MeetingSet) -> Table:
    thin = scored.classes[ALL].thin
    rows: Rows = [
        [
            system_cell(row),
            *(wer_cell(scored.measures[key].rates[i], thin) for key in _MAIN),
            *(Cell(number(scored.measures[key].rates[i].value), tone="quiet") for key in DER_PARTS),
            f"{scored.diarizations[i].counted_right} of {len(scored.meetings)}",
        ]
        for i, row in enumerate(scored.rows)
    ]
    header = ["System", *_names(scored), "missed", "false alarm", "confused", "Speakers counted right"]
    return Table(f"{scored.name}, {study.origin}", header, rows, note=f"{scored.size}.")


def _gaps_table(study: Study, scored: MeetingSet) -> Table:
    rows: Rows = [
        [
            f"{scored.rows[a].marked_label} \N{MINUS SIGN} {scored.rows[b].marked_label}",
            *(difference_cell(scored.measures[key].differences[a, b], scored.classes[ALL].thin) for key in _MAIN),
        ]
        for a, b in scored.measures["der"].differences
    ]
    title, note = f"Paired gaps: {scored.name}, {study.origin}", "In points. A gap in bold differs from zero."
    return Table(title, ["Systems", *_names(scored)], rows, note=note, folded=len(rows) > 6)


def _published_table() -> Table:
    note = "Their reference turns and ways of writing words need not be ours, so a small gap says nothing."
    rows: Rows = [list(row) for row in published.WHOLE_MEETINGS]
    return Table("Published figures on AMI", ["System", "Source", "Measure", "%"], rows, labels=3, note=note)


def _time_lines(study: Study, scored: MeetingSet, label: str, diarization: ComparedTurns) -> Iterator[tuple[str, str]]:
    """The title and plot of each of the meetings with the highest DER."""
    rates = {name: 100 * sum(one[:3]) / one.speech for name, one in diarization.errors.items() if one.speech}
    for meeting in sorted(rates, key=lambda name: -rates[name])[:TIME_LINES]:
        partners = speakers.partners_in_time(*diarization.speech(meeting))
        title = f"{meeting}, {study.origin}: DER {rates[meeting]:.1f} %"
        svg = plot_turns(diarization.reference[meeting], diarization.turns[meeting], partners, TIME_LINE_SECONDS, title)
        yield f"Turns of {meeting}: {label}, {scored.name}", svg


def meetings_section(study: Study, sets: Sequence[MeetingSet]) -> Section:
    blocks: list[Content] = [_INTRODUCTION] if sets else []
    plots: list[tuple[str, str]] = []
    for scored in sets:
        blocks.append(_rates_table(study, scored))
        if len(scored.rows) > 1:
            blocks.append(_gaps_table(study, scored))
        drawn = set()
        for row, diarization in zip(scored.rows, scored.diarizations, strict=True):
            if row.system.turns == "estimated" and diarization not in drawn:
                plots += _time_lines(study, scored, row.system.diarizer or "estimated", diarization)
                drawn.add(diarization)
    if sets and study.real_ami and not study.simulated:
        blocks.append(_published_table())
    if plots:
        blocks.append(
            f"The time lines show up to {TIME_LINE_SECONDS} s of the meetings with the highest DER. Under each "
            "speaker's true turns lie those of the estimated speaker who is paired with them."
        )
    blocks += [Figure(title, f"turns{i}.svg", svg, wide=True) for i, (title, svg) in enumerate(plots, start=1)]
    return Section("Who said what", blocks)


def _write_seglst(path: Path, meetings: Iterable[tuple[str, Iterable[Speech]]]) -> None:
    segments = (
        {"session_id": name, "speaker": speaker, "start_time": start, "end_time": end, "words": " ".join(words)}
        for name, speech in meetings
        for speaker, start, end, words in speech
    )
    lines = (json.dumps(segment, ensure_ascii=False) for segment in segments)
    path.write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")


def write_meeting_files(scored: MeetingSet, folders: Sequence[Path]) -> None:
    """Write each row's SegLST files for meeteval and RTTM files for dscore."""
    for row, (diarization, folder) in enumerate(zip(scored.diarizations, folders, strict=True)):
        _write_seglst(folder / "ref.seglst.json", ((name, scored.said(name)) for name in scored.meetings))
        # meeteval refuses hypotheses that lack a meeting.
        recognised = ((name, list(scored.recognised(row, name)) or [Speech("", 0, 0)]) for name in scored.meetings)
        _write_seglst(folder / "hyp.seglst.json", recognised)
        for name, meetings in (("ref.rttm", diarization.reference), ("hyp.rttm", diarization.turns)):
            turns = [turn for turns in meetings.values() for turn in turns if turn.end > turn.start]
            (folder / name).write_text(format_rttm(turns), encoding="utf-8")
