"""The answer for each set, which the page, RESULTS.md and the terminal open on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isnan
from statistics import median
from typing import NamedTuple

from farfield.score.report import key
from farfield.score.report.document import Cell, Content, Figure, Rows, Table, difference_cell, signed
from farfield.score.report.figures import Bar, plot_standings
from farfield.score.report.meetings import meeting_findings
from farfield.score.report.sweeps import Sweep, sweeps_of
from farfield.score.statistics.bootstrap import Estimate
from farfield.score.statistics.class_gaps import MATCHED, PLAIN, ClassGap
from farfield.score.statistics.comparisons import NOISE, Standings, detectable, judge, rank, standings
from farfield.score.statistics.meetings import MeetingSet
from farfield.score.statistics.scored import ALL, ORACLE, ScoredSet
from farfield.score.study import Study

MAX_RIVALS = 7  # that get a sentence each
MAX_CHARTED, MAX_CHARTED_CLASSES = 10, 6


class Statement(NamedTuple):
    text: str
    verdict: str = ""

    @property
    def sentence(self) -> str:
        return f"{self.text}: {self.verdict}." if self.verdict else f"{self.text}."


@dataclass(frozen=True)
class Summary:
    scored: ScoredSet
    headline: str
    verdicts: dict[str, list[Statement]]  # by subject
    remarks: list[str]

    @property
    def sentences(self) -> list[str]:
        verdicts = (statement.sentence for statements in self.verdicts.values() for statement in statements)
        return [self.headline, *verdicts, *self.remarks]


def _short_names(scored: ScoredSet, top: Standings) -> dict[int, str]:
    """A row goes by its front-end's name where no other of the standings has that front-end."""
    frontends = {i: scored.rows[i].system.frontend for i in top.rows}
    fair = [name for i, name in frontends.items() if i not in top.oracles]
    names = {}
    for i, frontend in frontends.items():
        if i in top.oracles:
            alone = list(frontends.values()).count(frontend) == 1
            names[i] = frontend + ORACLE if alone else scored.rows[i].marked_label
        else:
            names[i] = frontend if fair.count(frontend) == 1 else scored.rows[i].label
    return names


def _points(gap: Estimate) -> str:
    """The size of a gap with its interval, counted in the direction in which it points."""
    sign = -1 if gap.value < 0 else 1
    value, *bounds = (sign * x for x in (gap.value, gap.low, gap.high))
    size = f"{signed(value).removeprefix('+')} points"
    low, high = (signed(bound).removeprefix("+") for bound in sorted(bounds))
    return size if isnan(gap.low) else f"{size} ({low} to {high})"


def _relation(gap: Estimate) -> str:
    return f"{_points(gap)} {'better' if gap.value < 0 else 'worse'} than" if gap.value else "level with"


def _rate(scored: ScoredSet, row: int) -> str:
    metric = f" {scored.metric}" if isinstance(scored, MeetingSet) else ""
    return f"{scored.classes[ALL].wer[row].value:.1f} %{metric}"


def lead(leader: str, rival: str, gap: Estimate) -> Statement:
    relation = f"leads {rival} by {_points(gap)}" if gap.value else f"ties with {rival}"
    return Statement(f"{leader} {relation}", judge(gap))


def _rivals(scored: ScoredSet, top: Standings, names: dict[int, str]) -> Iterator[Statement]:
    for i in top.ranked[1 : 1 + MAX_RIVALS]:
        yield lead(names[top.ranked[0]], names[i], scored.difference(i, top.ranked[0]))
    if rest := top.ranked[1 + MAX_RIVALS :]:
        close = sum(judge(scored.difference(i, top.ranked[0])) == NOISE for i in rest)
        yield Statement(f"The table has {len(rest)} more" + (f", {close} within noise of the best" if close else ""))


def _aside(scored: ScoredSet, row: int, best: int, best_name: str) -> Statement:
    """A headset's or an oracle's result, against the best system that could be built."""
    system = scored.rows[row].system
    name = f"Oracle: {system.frontend} with {system.oracle}" if system.oracle else f"Headset: {system.frontend}"
    text = f"{name}, {_rate(scored, row)}"
    if row == best:
        return Statement(text)
    gap = scored.difference(row, best)
    if system.frontend == scored.rows[best].system.frontend:
        best_name = scored.rows[best].label
    return Statement(f"{text}, {_relation(gap)} {best_name}", judge(gap))


def _class_statements(gap: ClassGap, row: int, name: str) -> Iterator[Statement]:
    """A real gap must not stand alone if it is gone between segments that are otherwise alike."""
    plain = gap.contrasts[PLAIN].difference[row]
    yield Statement(f"With {name}, {gap.other} is {_relation(plain)} {gap.base}", judge(plain))
    matched = gap.contrasts.get(MATCHED, gap.contrasts[PLAIN]).difference[row]
    if plain.significant and isnan(matched.value):
        yield Statement("But the two have no segments that are otherwise alike")
    elif plain.significant and not (matched.significant and matched.value * plain.value > 0):
        yield Statement(f"On matched segments, it is {_relation(matched)} {gap.base}", judge(matched))


def _sweep_statement(sweep: Sweep) -> Statement:
    if (picked := sweep.picked) is None:
        settings = " and ".join(sweep.settings)
        return Statement(f"The sweep of {settings} has no dev part, so its best is tuned on this set")
    rival = rank(sweep.scored, (row for row in sweep.points if row != picked))[0]
    gap = sweep.scored.difference(picked, rival)
    text = f"Dev picks {sweep.describe(picked)}, which here is {_relation(gap)} {sweep.describe(rival)}"
    return Statement(text, judge(gap))


def _remarks(scored: ScoredSet) -> Iterator[str]:
    if isinstance(scored, MeetingSet):
        yield from meeting_findings(scored)
    for row in scored.rows:
        if failed := row.texts.count(None):
            yield f"{row.label}: {failed:,} of {len(row.texts):,} segments failed and count as deleted."
    total = scored.classes[ALL]
    if total.words and isnan(total.wer[0].low) and len(scored.rows) > 1:
        yield f"With one {scored.unit}, no gap can be tested."
    elif total.thin and (total.speakers or len(scored.rows) > 1):
        yield "The set is too thin to judge by."
    if gaps := detectable(scored):
        yield f"Smallest detectable gap: {median(gaps):.1f} points for a typical pair."


def _chart(study: Study, scored: ScoredSet, top: Standings, names: dict[int, str], number: int) -> Figure:
    with_words = [name for name, group in scored.classes.items() if group.words]
    classes = [ALL, *with_words[:-1][:MAX_CHARTED_CLASSES]] if len(with_words) > 2 else [ALL]
    left_out = top.ranked[MAX_CHARTED:] + top.oracles[MAX_CHARTED:]
    bars = [
        Bar(names[i], [scored.classes[name].wer[i] for name in classes], i not in top.ranked)
        for i in top.rows
        if i not in left_out
    ]
    notes = ["Bars are 95 % intervals."]
    if any(name != scored.rows[i].label for i, name in names.items()):
        notes.append("A front-end is shown by its best system.")
    if any(bar.aside for bar in bars):
        notes.append("Hollow marks are not ranked.")
    if left_out or len(with_words) > MAX_CHARTED_CLASSES + 1:
        notes.append("The table of every system has the rest.")
    notes += [f"{name}: {meaning}." for name, meaning in key.class_marks(classes).items()]
    svg = plot_standings(bars, classes, study.title_of(scored.name), scored.metric)
    return Figure(f"{scored.metric} by class on {scored.name}", f"standings{number}.svg", svg, " ".join(notes))


def _pairs(study: Study, scored: ScoredSet, names: dict[int, str]) -> Table:
    thin = scored.classes[ALL].thin
    rows: Rows = [
        [
            Cell(names[i], row_id=scored.rows[i].id),
            *("" if i == j else difference_cell(scored.difference(i, j), thin) for j in names),
        ]
        for i in names
    ]
    note = f"The row's {scored.metric} less the column's, in points. A gap in bold is real."
    return Table(f"Every pair: {study.title_of(scored.name)}", ["", *names.values()], rows, note=note, folded=True)


def illustrate(study: Study, scored: ScoredSet, number: int) -> list[Content]:
    """The chart of a set, and the gaps between all that it shows. `number` counts the study's sets, from one."""
    if not scored.words.any():
        return []
    top = standings(scored)
    names = _short_names(scored, top)
    chart = _chart(study, scored, top, names, number)
    return [chart, _pairs(study, scored, names)] if len(names) > 2 else [chart]


def summarise(scored: ScoredSet, gaps: Sequence[ClassGap]) -> Summary:
    if not scored.words.any():
        return Summary(scored, "The reference has no words.", {}, list(_remarks(scored)))
    top = standings(scored)
    names, best = _short_names(scored, top), top.rows[0]
    headline = "Every system uses oracle knowledge."
    if top.ranked:
        title = "Best" if top.headset is None else "Best distant"
        headline = f"{title}: {scored.rows[best].label}, {_rate(scored, best)}."
    unranked = top.oracles[:MAX_RIVALS] + ([] if top.headset is None else [top.headset])
    verdicts = {
        "Against the others": list(_rivals(scored, top, names)),
        "Not ranked": [_aside(scored, i, best, names[best]) for i in unranked],
        "Sweeps": list(map(_sweep_statement, sweeps_of(scored)[:MAX_RIVALS])),
        "By class": [statement for gap in gaps for statement in _class_statements(gap, best, names[best])],
    }
    return Summary(
        scored,
        headline,
        {subject: statements for subject, statements in verdicts.items() if statements},
        list(_remarks(scored)),
    )
