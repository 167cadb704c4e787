"""The parts of the results page, written once and rendered as Markdown here and as HTML by the report.

Every string in them is plain text: the renderers escape it.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import isnan

from farfield.score.statistics.bootstrap import Estimate, wer_bounds

DASH = "\N{EN DASH}"
THIN = "*"


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""  # in small print: an interval, a share
    paper: str = ""  # the paper's own figure
    tone: str = ""  # "good", "bad", "quiet" or "strong"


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


def wer_cell(wer: Estimate, thin: bool) -> Cell:
    if isnan(wer.value):
        return Cell(DASH)
    interval = "" if isnan(wer.low) else "{:.1f}\N{EN DASH}{:.1f}".format(*wer_bounds(wer))
    return Cell(number(wer.value) + (THIN if thin else ""), interval)


def difference_cell(difference: Estimate, thin: bool = False) -> Cell:
    if isnan(difference.value):
        return Cell(DASH)
    interval = "" if isnan(difference.low) else f"{difference.low:+z.1f} to {difference.high:+z.1f}"
    text = f"{difference.value:+z.1f}" + (THIN if thin else "")
    return Cell(text, interval, tone="strong" if difference.significant else "")


def escape(text: str) -> str:
    """Text that Markdown shows as it is, on one line. An underscore inside a word is no markup."""
    text = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#=]|^[-+](?= )", r"\\\g<0>", text)


def _markdown_cell(cell: Cell | str) -> str:
    if isinstance(cell, str):
        return escape(cell)
    text = f"**{escape(cell.text)}**" if cell.tone in ("strong", "good", "bad") else escape(cell.text)
    text += f" ({escape(cell.detail)})" if cell.detail else ""
    return f"{text}; paper {cell.paper}" if cell.paper else text


def _markdown_block(block: Content) -> Iterator[str]:
    if isinstance(block, str):
        yield escape(block)
        return
    yield f"### {escape(block.title)}"
    if isinstance(block, Figure):
        yield f"![{escape(block.title)}]({block.file_name})"
    else:
        rule = ["---"] * block.labels + ["--:"] * (len(block.header) - block.labels)
        lines = [map(escape, block.header), rule, *(map(_markdown_cell, row) for row in block.rows)]
        yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
    if block.note:
        yield escape(block.note)


def to_markdown(title: str, command: str, introduction: Iterable[str], sections: Iterable[Section]) -> str:
    parts = [f"# {escape(title)}", *map(escape, introduction)]
    if command:
        parts += ["Made by:", "\n".join(f"    {line}" for line in command.splitlines())]
    for section in sections:
        parts.append(f"## {escape(section.title)}")
        parts += [part for block in section.blocks for part in _markdown_block(block)]
    return "\n\n".join(parts) + "\n"
