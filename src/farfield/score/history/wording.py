"""A comparison of two runs as lines for the end of a run, and as tables."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from farfield.score.history.comparison import RowPair, SetPair, compare_runs, shared_changes
from farfield.score.history.record import KeptRun
from farfield.score.report.document import DASH, Rows, Table, difference_cell, gap_text, number, verdict_cell

_MOST_LINES = 20


def when(run: KeptRun) -> str:
    return run.time[:16].replace("T", " ")


def _line(scored: SetPair, pair: RowPair) -> str:
    start = f"{scored.name}, {pair.label}"
    if not pair.gap:
        return f"{start}: new, {number(pair.new_wer)}" if pair.new else f"{start}: gone, was {number(pair.old_wer)}"
    outcome = "the same errors" if pair.same_errors else gap_text(pair.gap)
    figures = f"{scored.metric} {number(pair.old_wer)} to {number(pair.new_wer)}"
    return f"{', '.join([start, *pair.changes])}: {figures}, {outcome}"


def _is_news(pair: RowPair) -> bool:
    is_same = pair.old and pair.new and pair.old.identity == pair.new.identity and pair.same_errors
    return not (pair.intermediate or (is_same and not pair.changes))


def what_changed(earlier: Path, later: Path) -> Iterator[str]:
    """The end of a run's output, given the files of the last two runs."""
    old, new = KeptRun.load(earlier), KeptRun.load(later)
    sets, shared = compare_runs(old, new), shared_changes(old, new)
    yield f"Since run {earlier.stem} of {when(old)}: {', '.join(shared)}".rstrip()
    news = [(scored, pair) for scored in sets for pair in scored.rows if _is_news(pair)]
    yield from (f"  {scored.name}: {scored.note}" for scored in sets if scored.note)
    yield from (f"  {_line(*item)}" for item in news[:_MOST_LINES])
    if len(news) > _MOST_LINES:
        yield f"  and {len(news) - _MOST_LINES} more rows; see farfield compare {later.parents[1]}"
    if not news:
        yield "  Each system has the settings and the errors that it had."


def comparison_tables(sets: Sequence[SetPair], origin: str) -> Iterator[Table]:
    for scored in sets:
        rows: Rows = [
            [
                pair.label,
                ", ".join(pair.changes),
                number(pair.old_wer),
                number(pair.new_wer),
                difference_cell(pair.gap) if pair.gap else DASH,
                "the same errors" if pair.same_errors else verdict_cell(pair.gap) if pair.gap else DASH,
            ]
            for pair in scored.rows
        ]
        header = ["system", "settings", "A", "B", "B less A", "verdict"]
        yield Table(f"{scored.name}, {origin}: {scored.metric} (%)", header, rows, labels=2, note=scored.note)
