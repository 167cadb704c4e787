"""Mean SDR and STOI of each front-end, from the measures that were taken on its segments."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from farfield.score.report.document import Rows, Section, Table, number
from farfield.score.report.spreadsheets import Record
from farfield.score.signal import read_signal_measures
from farfield.score.statistics.scored import ALL, ScoredSet
from farfield.score.study import Study


def quality_records(sets: Sequence[ScoredSet]) -> Iterator[Record]:
    read = cache(read_signal_measures)
    for scored in sets:
        folders = {row.system.frontend: row.system.signal for row in scored.rows if row.system.signal}
        for frontend, paths in folders.items():
            measures = {name: values for path in paths for name, values in read(path).items()}
            table = np.array([measures.get(segment.id, (np.nan, np.nan)) for segment in scored.segments], float)
            for name, group in scored.classes.items():
                sdr, stoi = (column[np.isfinite(column)] for column in table[group.weights].T)
                yield {
                    "set": scored.name,
                    "frontend": frontend,
                    "class": name,
                    "segments": int(group.weights.sum()),
                    "measured": len(sdr),
                    "sdr_db": float(sdr.mean()) if len(sdr) else np.nan,
                    "stoi": f"{stoi.mean():.3f}" if len(stoi) else "",
                }


def quality_section(study: Study, records: Sequence[Record]) -> Section:
    rows: Rows = [
        [
            r["set"],
            r["frontend"],
            number(r["sdr_db"]),
            r["stoi"] or number(None),
            f"{r['measured']:,} of {r['segments']:,}",
        ]
        for r in records
        if r["class"] == ALL
    ]
    header = ["Set", "Front-end", "SDR (dB)", "STOI", "Segments measured"]
    table = Table(f"Means over segments, {study.origin}", header, rows, labels=2, note="signal.csv has each class.")
    return Section("Signal quality", [table] if rows else [])
