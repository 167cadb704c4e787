"""WER against a swept setting."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from farfield.score.report.document import (
    Cell,
    Content,
    Figure,
    Rows,
    Section,
    Table,
    difference_cell,
    number,
    setting_text,
    verdict_cell,
    wer_cell,
)
from farfield.score.report.figures import SweptValue, plot_sweep
from farfield.score.statistics.comparisons import rank
from farfield.score.statistics.scored import ALL, ScoredSet
from farfield.score.study import Study, SweepPoint


class Sweep(NamedTuple):
    scored: ScoredSet
    points: dict[int, SweepPoint]  # by row

    @property
    def picked(self) -> int | None:
        return next((row for row, point in self.points.items() if point.picked), None)

    @property
    def settings(self) -> list[str]:
        return list(dict.fromkeys(name for point in self.points.values() for name in point.values))

    def describe(self, row: int, without: str = "") -> str:
        values = self.points[row].values
        return ", ".join(f"{name}={setting_text(value)}" for name, value in values.items() if name != without)


def sweeps_of(scored: ScoredSet) -> list[Sweep]:
    points: dict[int, dict[int, SweepPoint]] = {}
    for i, row in enumerate(scored.rows):
        if point := row.system.swept:
            points.setdefault(point.sweep, {})[i] = point
    return [Sweep(scored, own) for own in points.values() if len(own) > 1]


def _title(study: Study, sweep: Sweep) -> str:
    """Several sweeps may vary one setting, and then differ in the rest of their rows' names."""
    labels = [sweep.scored.rows[row].label.split() for row in sweep.points]
    shared = [word for word in labels[0] if all(word in label for label in labels)]
    name = next(iter(sweep.points.values())).name
    return f"{' '.join(dict.fromkeys([name, *shared]))} on {sweep.scored.name}, {study.origin}"


def _figure(study: Study, sweep: Sweep, file_name: str) -> Figure:
    """The setting with the most values lies along the axis, and each choice of the others has a line."""

    def values(setting: str) -> dict[int, Any]:
        return {row: point.values.get(setting) for row, point in sweep.points.items()}

    along = max(sweep.settings, key=lambda setting: len(set(map(setting_text, values(setting).values()))))
    lines: dict[str, list[SweptValue]] = {}
    for row, value in values(along).items():
        point, wer = sweep.points[row], sweep.scored.classes[ALL].wer[row]
        lines.setdefault(sweep.describe(row, along), []).append(SweptValue(value, wer, point.dev_wer, point.picked))
    svg = plot_sweep(lines, along, _title(study, sweep), sweep.scored.metric)
    note = "Bars are 95 % intervals. They share their speakers, so judge a gap by the table's paired test."
    return Figure(f"{sweep.scored.metric} against {along}", file_name, svg, note)


def _table(study: Study, sweep: Sweep) -> Table:
    scored, total = sweep.scored, sweep.scored.classes[ALL]
    base = rank(scored, sweep.points)[0] if sweep.picked is None else sweep.picked
    rows: Rows = []
    for row, point in sweep.points.items():
        cells: list[Cell | str] = [Cell(sweep.describe(row), row_id=scored.rows[row].id), number(point.dev_wer)]
        cells.append(wer_cell(total.wer[row], total.thin))
        if row == base:
            cells += ["", Cell("picked on dev" if point.picked else "lowest on test", tone="good")]
        else:
            gap = scored.difference(row, base)
            cells += [difference_cell(gap, total.thin), verdict_cell(gap)]
        rows.append(cells)
    note = f"{scored.metric} in per cent, and the gap on the test set to the marked row."
    return Table(f"Sweep of {_title(study, sweep)}", ["Setting", "Dev", "Test", "Gap", "Verdict"], rows, note=note)


def sweeps_section(study: Study, sets: Sequence[ScoredSet]) -> Section:
    def blocks() -> Iterator[Content]:
        sweeps = (sweep for scored in sets if scored.words.any() for sweep in sweeps_of(scored))
        for count, sweep in enumerate(sweeps, start=1):
            yield _figure(study, sweep, f"sweep{count}.svg")
            yield _table(study, sweep)

    return Section("Sweeps", list(blocks()))
