"""The plots, as SVG text."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from farfield.score.statistics.bootstrap import Estimate, wer_bounds
from farfield.score.statistics.comparisons import HEADSET, best_by_frontend
from farfield.score.statistics.scored import ALL, ScoredSet

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#56b4e9", "#d55e00", "#e69f00", "#009e73", "#cc79a7", "#444444", "#999999")
_MARKERS = "osD^vPX"
_STYLE: dict[Any, Any] = {
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "svg.fonttype": "none",
    "svg.hashsalt": "farfield",  # else ids are random
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.handlelength": 1.4,
    "legend.columnspacing": 1.2,
}
_MAX_POINTS = 800


class Curve(NamedTuple):
    label: str
    points: dict[int, Estimate]  # by number of microphones


@contextmanager
def _plot(svg: io.StringIO, title: str, legend_columns: int, legend_entries: int) -> Iterator["Axes"]:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser supplies the font
        height = 3.2 + 0.22 * np.ceil(legend_entries / legend_columns)
        figure = Figure(figsize=(5.4, height), layout="constrained")
        axes = figure.subplots()
        axes.set_title(title, loc="left")
        axes.grid(axis="y", color="#e4e4e4")
        yield axes
        figure.legend(loc="outside lower center", ncols=legend_columns)
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})


def plot_microphones(lines: Sequence[Curve], title: str, metric: str) -> str:
    svg = io.StringIO()
    columns = 3 if max(len(line.label) for line in lines) < 14 else 2
    with _plot(svg, title, columns, len(lines)) as axes:
        for i, (label, points) in enumerate(lines):
            counts = sorted(points)
            values = np.array([points[count].value for count in counts])
            bounds = np.array([wer_bounds(points[count]) for count in counts]).T
            x = np.log2(counts) + 0.3 * (i - (len(lines) - 1) / 2) / len(lines)  # so that intervals do not hide
            colour, marker = _COLOURS[i % len(_COLOURS)], _MARKERS[i % len(_MARKERS)]
            axes.vlines(x, *bounds, color=colour, alpha=0.45, linewidth=1.2)
            axes.plot(x, values, color=colour, marker=marker, markersize=5, label=label)
        counts = sorted({count for line in lines for count in line.points})
        axes.set_xticks(np.log2(counts), list(map(str, counts)))
        axes.set(xlabel="microphones", ylabel=f"{metric} (%)")
    return svg.getvalue()


def class_lines(scored: ScoredSet, series: dict[int, int]) -> list[Curve]:
    return [
        Curve(name, {count: group.wer[row] for count, row in series.items()})
        for name, group in scored.classes.items()
        if group.words and (name != ALL or len(scored.classes) > 2)
    ]


def frontend_lines(scored: ScoredSet) -> list[Curve]:
    """A line for each method that was run on several numbers of microphones, and each other front-end's best row."""
    methods: dict[tuple[str, ...], dict[int, int]] = {}
    for i, row in enumerate(scored.rows):
        system = row.system
        if system.microphones and system.frontend != HEADSET:
            family = "ds" if system.frontend == "sdm" else re.sub(r"\d+$", "", system.frontend)
            methods.setdefault((family, row.marked_label.removeprefix(system.frontend)), {})[system.microphones] = i
    lines = {f"{family}{rest}": rows for (family, rest), rows in methods.items() if len(rows) > 1}
    drawn = {scored.rows[i].system.frontend for rows in lines.values() for i in rows.values()} | {HEADSET}
    for frontend, i in best_by_frontend(scored, range(len(scored.rows))).items():
        row = scored.rows[i]
        if row.system.microphones and frontend not in drawn:
            lines[row.marked_label] = {row.system.microphones: i}
    wer = scored.classes[ALL].wer
    return [Curve(label, {count: wer[i] for count, i in rows.items()}) for label, rows in lines.items()]


def plot_delays(times: np.ndarray, delays: np.ndarray, title: str) -> str:
    """`times` [steps] in seconds and `delays` [steps, channels] in samples."""
    svg = io.StringIO()
    step = -(-len(times) // _MAX_POINTS)
    with _plot(svg, title, 8, delays.shape[1]) as axes:
        for channel, track in enumerate(delays[::step].T):
            colour = _COLOURS[channel % len(_COLOURS)]
            axes.plot(times[::step], track, color=colour, linewidth=0.9, label=str(channel + 1))
        axes.set(xlabel="time (s)", ylabel="delay (samples)")
    return svg.getvalue()
