"""The figures in the `summary.json` of a prepared corpus and of its sets, and the tables that show them."""

from collections.abc import Iterable, Sequence
from typing import Any

from farfield.corpus.layout import Simulation
from farfield.corpus.manifests import CLASSES, PARTS, UNLABELLED, Segment, order_classes

SUMMARY = "summary.json"
SUMMARY_VERSION = 1
_MOST_UNUSED = 10  # lines of each kind
Row = Sequence[object]


def _hours(segments: Iterable[Segment]) -> float:
    return round(sum(segment.seconds for segment in segments) / 3600, 4)


def _by_class(segments: list[Segment]) -> dict[str, list[Segment]]:
    """Segments by class. With any of the paper's classes come all four, and `unlabelled`."""
    labels = {segment.movement for segment in segments}
    if labels & set(CLASSES):
        labels |= {*CLASSES, UNLABELLED}
    groups: dict[str, list[Segment]] = {label: [] for label in order_classes(labels)}
    for segment in segments:
        groups[segment.movement].append(segment)
    return groups


def _overlap_share(segments: list[Segment]) -> float:
    """The share of the time that is in overlapped pieces."""
    total = sum(segment.seconds for segment in segments)
    return round(sum(segment.seconds for segment in segments if segment.overlap) / total, 4) if total else 0.0


def describe_origin(simulation: Simulation | None) -> dict[str, Any]:
    measured = simulation and simulation.rooms == "measured"
    return {"simulated": simulation is not None, **({"rooms": "measured"} if measured else {})}


def describe_classes(segments: list[Segment]) -> dict[str, Any]:
    groups = _by_class(segments).items()
    return {
        "hours_by_class": {label: _hours(group) for label, group in groups},
        "hours_not_overlapped": {label: _hours(one for one in group if not one.overlap) for label, group in groups},
        "hours_head_annotated": {label: _hours(one for one in group if one.head_annotated) for label, group in groups},
        "hours_by_site": {
            site: {label: _hours(one for one in group if one.site == site) for label, group in groups}
            for site in sorted({segment.site for segment in segments})
        },
        "mean_seconds": {
            label: round(sum(one.seconds for one in group) / max(len(group), 1), 2) for label, group in groups
        },
    }


def describe_part(segments: list[Segment]) -> dict[str, Any]:
    groups = _by_class(segments).items()
    words = {label: sum(len(one.words) for one in group) for label, group in groups}
    return {
        "hours": _hours(segments),
        "words": sum(words.values()),
        "speakers": len({segment.speaker for segment in segments}),
        "meetings": len({segment.meeting for segment in segments}),
        "segments": len(segments),
        "overlap_share": _overlap_share(segments),
        "hours_by_class": {label: _hours(group) for label, group in groups},
        "words_by_class": words,
        "overlap_share_by_class": {label: _overlap_share(group) for label, group in groups},
    }


def _table(rows: Sequence[Row]) -> str:
    cells = [[f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    first, *rest = (max(map(len, column)) for column in zip(*cells, strict=True))
    return "\n".join("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], rest, strict=True)]) for row in cells)


def _heading(summary: dict[str, Any]) -> str:
    if summary.get("rooms") == "measured":
        return "Hours (simulated, measured rooms)"
    return "Hours (simulated)" if summary["simulated"] else "Hours"


def unused_lines(left_out: list[str], ignored: list[str], most: int | None = None) -> list[str]:
    """What an import did not use: data, and other files."""
    lines = []
    for title, unused in (("Left out", left_out), ("Ignored", ignored)):
        lines += [f"{title}: {line}" for line in unused[:most]]
        if most and len(unused) > most:
            lines.append(f"{title}: {len(unused) - most:,} more, which utils/validate_corpus.py lists")
    return lines


def corpus_tables(summary: dict[str, Any]) -> str:
    """What was wrong, what was left out, and the hours by class and site."""
    faults: list[Row] = [("Fault", "count", "meetings")]
    faults += [(fault, found["count"], len(found["meetings"])) for fault, found in summary["faults"].items()]
    lost: list[Row] = [("Dropped", "segments", "words")]
    lost += [(reason, found["count"], found["words"]) for reason, found in summary["dropped_segments"].items()]
    labels = list(summary["hours_by_class"])
    rows = {
        "all": summary["hours_by_class"],
        "not overlapped": summary["hours_not_overlapped"],
        **({"head annotated": summary["hours_head_annotated"]} if CLASSES[0] in labels else {}),
        **{site: row for site, row in summary["hours_by_site"].items() if site},
        "mean piece (s)": summary["mean_seconds"],
    }
    hours = [(_heading(summary), *labels), *((name, *map(row.get, labels)) for name, row in rows.items())]
    meetings = f"{summary['meetings']} meetings kept, {len(summary['dropped_meetings'])} dropped"
    unused = unused_lines(summary.get("left_out", []), summary.get("ignored", []), _MOST_UNUSED)
    return "\n\n".join(
        [*(_table(table) for table in (faults, lost, hours) if len(table) > 1), "\n".join([meetings, *unused])]
    )


def set_tables(summary: dict[str, Any]) -> str:
    """The size of each part of each set, and the notes on how they were drawn."""
    counts = ("words", "speakers", "meetings", "segments")
    parts = [drawn[part] for drawn in summary["sets"].values() for part in PARTS]
    labels = order_classes(label for size in parts for label in size["hours_by_class"])
    rows: list[Row] = [(_heading(summary), *labels, "all", "overlapped", *counts)]
    notes = []
    for name, drawn in summary["sets"].items():
        for part in ("test", "dev", "train"):
            size = drawn[part]
            hours = (*(size["hours_by_class"].get(label, 0.0) for label in labels), size["hours"])
            rows.append((f"{name} {part}", *hours, f"{size['overlap_share']:.0%}", *map(size.get, counts)))
        notes += [f"{name}: {note}" for note in drawn["notes"]]
    return "\n".join([_table(rows), *notes])
