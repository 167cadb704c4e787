"""The parts of the results page, written once and rendered as Markdown, LaTeX and HTML.

Every string in them is plain text: the renderers escape it.
"""

from dataclasses import dataclass
from math import isnan
from typing import Any

from farfield.score.statistics.bootstrap import Estimate, wer_bounds
from farfield.score.statistics.comparisons import judge
from farfield.score.statistics.scored import Row

DASH = "\N{EN DASH}"
THIN = "*"
_ROUNDING_ERROR = 1e-9


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""  # in small print: an interval, a share
    paper: str = ""  # the paper's own figure
    tone: str = ""  # "good", "bad", "quiet" or "strong"
    row_id: str = ""  # of the system whose details the page links to


Rows = list[list[Cell | str]]


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: Rows
    labels: int = 1  # how many leading columns are text and not figures
    note: str = ""
    folded: bool = False  # closed until the reader asks for it


@dataclass(frozen=True)
class Figure:
    title: str
    file_name: str
    svg: str
    note: str = ""
    wide: bool = False  # takes the page's whole width


Content = str | Table | Figure


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Content]


def number(value: float | None, style: str = ".1f") -> str:
    return DASH if value is None or isnan(value) else format(value, style)


def setting_text(value: Any) -> str:
    """A setting's value, much as a conf file would give it."""
    if isinstance(value, dict) and value:
        return "{" + ", ".join(f"{name}: {setting_text(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(setting_text, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.6g}"
    return DASH if value in (None, "", {}) else str(value)


def wer_cell(wer: Estimate, thin: bool) -> Cell:
    if isnan(wer.value):
        return Cell(DASH)
    interval = "" if isnan(wer.low) else "{:.1f}\N{EN DASH}{:.1f}".format(*wer_bounds(wer))
    return Cell(number(wer.value) + (THIN if thin else ""), interval)


def system_cell(row: Row) -> Cell:
    return Cell(row.marked_label, row_id=row.id)


def signed(value: float) -> str:
    """A gap or one of its bounds. One that rounds to zero gets more digits, since its sign may decide a verdict."""
    if isnan(value):
        return DASH
    if abs(value) < _ROUNDING_ERROR:
        return "0.0"
    return f"{value:+.1f}" if round(value, 1) else f"{value:+.1g}"


def interval_text(gap: Estimate) -> str:
    return "" if isnan(gap.low) else f"{signed(gap.low)} to {signed(gap.high)}"


def gap_text(gap: Estimate) -> str:
    """Such as `+5.2 (+3.1 to +7.3), real`."""
    interval = "" if isnan(gap.low) else f" ({interval_text(gap)})"
    return f"{signed(gap.value)}{interval}, {judge(gap)}"


def difference_cell(difference: Estimate, thin: bool = False) -> Cell:
    if isnan(difference.value):
        return Cell(DASH)
    text = signed(difference.value) + (THIN if thin else "")
    return Cell(text, interval_text(difference), tone="strong" if difference.significant else "")


def verdict_cell(gap: Estimate) -> Cell:
    return Cell(judge(gap), tone="strong" if gap.significant else "quiet")
