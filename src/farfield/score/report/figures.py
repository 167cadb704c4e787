"""The plots, as SVG text."""

import io
import re
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.corpus.manifests import CLASSES, UNLABELLED, Segment, order_classes
from farfield.score.report.document import setting_text
from farfield.score.statistics.bootstrap import Estimate, wer_bounds
from farfield.score.statistics.comparisons import HEADSET, best_by_frontend
from farfield.score.statistics.scored import ALL, ScoredSet

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#56b4e9", "#d55e00", "#e69f00", "#009e73", "#cc79a7", "#444444", "#999999")
_LINE_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS = "osD^vPX"
_STYLE: dict[Any, Any] = {
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "svg.fonttype": "none",
    "svg.hashsalt": "farfield",  # else ids are random
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.handlelength": 1.4,
    "legend.columnspacing": 1.2,
}
_MAX_POINTS = 800
_MAX_LABEL = 30
_LETTERS_AN_INCH = 13
_LOG_RANGE = 16  # a sweep whose values span this factor gets a logarithmic axis


class Curve(NamedTuple):
    label: str
    points: dict[int, Estimate]  # by number of microphones


class Bar(NamedTuple):
    """A system in the chart of a set."""

    label: str
    wer: list[Estimate]  # by class
    aside: bool  # an oracle or a headset, which is not ranked


class SweptValue(NamedTuple):
    value: Any
    wer: Estimate
    dev_wer: float | None
    picked: bool


@contextmanager
def _plot(
    svg: io.StringIO, title: str, legend_columns: int, legend_entries: int, size: tuple[float, float] = (5.4, 3.2)
) -> Iterator[Axes]:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser supplies the font
        height = size[1] + 0.22 * np.ceil(legend_entries / legend_columns)
        figure = Figure(figsize=(size[0], height), layout="constrained")
        axes = figure.subplots()
        figure.suptitle(textwrap.fill(title, int(_LETTERS_AN_INCH * size[0])), x=0.01, ha="left", fontsize=10)
        axes.grid(axis="y", color="#e4e4e4")
        yield axes
        if legend_entries:
            figure.legend(loc="outside lower center", ncols=legend_columns)
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})


def _shared_letters(first: str, second: str) -> int:
    differing = (i for i, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differing, min(len(first), len(second)))


def _shortened(label: str, others: Iterable[str] = ()) -> str:
    """A long name's beginning, and its end or else the place where it parts from the most similar of `others`."""
    if len(label) <= _MAX_LABEL:
        return label
    half = _MAX_LABEL // 2
    shared = max((_shared_letters(label, other) for other in others if other != label), default=0)
    start = min(shared - half // 2, len(label) - half) if shared >= half else len(label) - half
    return f"{label[:half]}\N{HORIZONTAL ELLIPSIS}{label[start : start + half]}"


def plot_standings(bars: Sequence[Bar], classes: Sequence[str], title: str, metric: str) -> str:
    """A block for each class, with a line for each system. Lines are named in place, which also suits a phone."""
    svg, block = io.StringIO(), len(bars) + 1.3
    with _plot(svg, title, 1, 0, (4.7, 0.85 + 0.17 * block * len(classes))) as axes:
        beside, ticks = axes.get_yaxis_transform(), {}
        for column, name in enumerate(classes):
            top = column * block
            axes.axhspan(top - 0.5, top + 0.45, color="#eef1f5", linewidth=0, zorder=2)
            axes.text(0.01, top, _shortened(name, classes), transform=beside, va="center", weight="bold", fontsize=9)
            for i, bar in enumerate(bars):
                wer, y = bar.wer[column], top + 1.1 + i
                colour = "#666666" if bar.aside else _COLOURS[0]
                axes.hlines(y, *wer_bounds(wer), color=colour, alpha=0.55, linewidth=2)
                face = "white" if bar.aside else colour
                axes.plot(wer.value, y, "o", color=colour, markerfacecolor=face, markersize=5.5, clip_on=False)
                axes.text(1.02, y, f"{wer.value:.1f}", transform=beside, va="center", fontsize=9)
                ticks[y] = _shortened(bar.label, (other.label for other in bars))
        axes.set_yticks(list(ticks), list(ticks.values()), fontsize=9)
        axes.tick_params(axis="y", length=0, pad=6)
        axes.spines["left"].set_visible(False)
        axes.grid(axis="y", visible=False)
        axes.grid(axis="x", color="#e4e4e4")
        axes.set(xlabel=f"{metric} (%)", ylim=(block * len(classes) - 0.5, -0.5), axisbelow=True)
        axes.set_xlim(left=max(0, axes.get_xlim()[0]))
    return svg.getvalue()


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


def _sweep_axis(axes: Axes, values: Sequence[Any]) -> dict[str, float]:
    """Set the axis up, and give each value's place by its text. What is no number is spaced evenly."""
    numbers = [value for value in values if type(value) in (int, float) and np.isfinite(value)]
    if len(numbers) < len(values):
        places = {text: float(i) for i, text in enumerate(dict.fromkeys(map(setting_text, values)))}
    else:
        places = {setting_text(value): float(value) for value in numbers}
        if 0 < _LOG_RANGE * min(numbers) <= max(numbers):
            axes.set_xscale("log")
            axes.minorticks_off()
    slanted: dict[str, Any] = {"rotation": 30, "ha": "right"} if sum(len(text) + 2 for text in places) > 55 else {}
    axes.set_xticks(list(places.values()), [_shortened(text, places) for text in places], **slanted)
    axes.margins(x=0.08)
    return places


def plot_sweep(lines: Mapping[str, Sequence[SweptValue]], setting: str, title: str, metric: str) -> str:
    svg = io.StringIO()
    with _plot(svg, title, 3 if len(lines) == 1 else 2, 2 * len(lines) + 1) as axes:
        places = _sweep_axis(axes, [point.value for line in lines.values() for point in line])
        for i, (label, line) in enumerate(lines.items()):
            points = sorted(line, key=lambda point: places[setting_text(point.value)])
            x, colour = [places[setting_text(point.value)] for point in points], _LINE_COLOURS[i % len(_LINE_COLOURS)]
            test, dev = (f"{part} {_shortened(label, lines)}" for part in ("test", "dev"))
            axes.vlines(x, *np.transpose([wer_bounds(point.wer) for point in points]), color=colour, alpha=0.45)
            axes.plot(x, [point.wer.value for point in points], "o-", color=colour, markersize=5, label=test)
            if any(point.dev_wer is not None for point in points):
                on_dev = np.array([point.dev_wer for point in points], float)
                axes.plot(x, on_dev, "s--", color=colour, markerfacecolor="white", markersize=4, lw=1, label=dev)
            for place, point in zip(x, points, strict=True):
                if point.picked:
                    axes.axvline(place, color="#444444", linestyle=":", linewidth=1, label="picked on dev")
        axes.set(xlabel=setting, ylabel=f"{metric} (%)")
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
        if system.microphones and system.frontend != HEADSET and not system.swept:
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
    """A plot of `delays` [steps, channels] in samples against `times` [steps] in seconds."""
    svg = io.StringIO()
    step = -(-len(times) // _MAX_POINTS)
    with _plot(svg, title, 8, delays.shape[1]) as axes:
        for channel, track in enumerate(delays[::step].T):
            colour = _COLOURS[channel % len(_COLOURS)]
            axes.plot(times[::step], track, color=colour, linewidth=0.9, label=str(channel + 1))
        axes.set(xlabel="time (s)", ylabel="delay (samples)")
    return svg.getvalue()


def plot_turns(
    reference: Sequence[Segment], estimated: Sequence[Segment], partners: Mapping[str, str], seconds: float, title: str
) -> str:
    """A line for each true speaker, coloured by class, with the estimated speaker of `partners` under it."""
    first = min(turn.start for turn in (*reference, *estimated))
    last = min(max(turn.end for turn in (*reference, *estimated)), first + seconds * SAMPLE_RATE)
    reference, estimated = ([turn for turn in turns if turn.start < last] for turns in (reference, estimated))
    classes = order_classes(turn.movement for turn in reference)
    palette = order_classes([*CLASSES, *classes])  # the paper's classes keep their colours from plot to plot
    colours = {f"true, {name}".removesuffix(f", {UNLABELLED}"): _COLOURS[palette.index(name) % 6] for name in classes}
    labels = dict(zip(classes, colours, strict=True))
    # Each bar's turn, legend entry, line and offset from that line.
    bars = [(turn, labels[turn.movement], turn.speaker, -0.36) for turn in reference]
    bars += [(turn, "estimated", partners.get(turn.speaker, f"extra: {turn.speaker}"), 0.02) for turn in estimated]
    lines = list(dict.fromkeys(line for _, _, line, _ in bars))
    svg = io.StringIO()
    with _plot(svg, title, 5, len(classes) + 1, (10.5, 1.0 + 0.42 * len(lines))) as axes:
        for label, colour in (colours | {"estimated": "#444444"}).items():
            own = [(lines.index(line) + offset, turn) for turn, kind, line, offset in bars if kind == label]
            starts, lengths = [turn.start / SAMPLE_RATE for _, turn in own], [turn.seconds for _, turn in own]
            axes.barh([top for top, _ in own], lengths, 0.34, starts, align="edge", color=colour, label=label)
        axes.set_yticks(range(len(lines)), lines)
        axes.set(xlabel="time (s)", xlim=(first / SAMPLE_RATE, last / SAMPLE_RATE), ylim=(len(lines) - 0.5, -0.5))
        axes.grid(visible=False)
    return svg.getvalue()
