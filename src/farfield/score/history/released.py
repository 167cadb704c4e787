"""The record of a run of 0.3.0, which kept none, from the files of its results folder."""

import csv
import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from farfield.corpus.manifests import ALL, read_segments
from farfield.errors import InputError
from farfield.files import read_fields, read_text
from farfield.score.counting.alignment import count_errors
from farfield.score.history.record import FINDINGS, IDENTITY, KeptRow, KeptRun, KeptSegment, KeptSet, words_digest
from farfield.score.study import metric_of, scoring_under

RELEASE = "0.3.0"
_PAGE_DATA = re.compile(r'<script id="data" type="application/json">(.*?)</script>', re.DOTALL)


def _texts(path: Path) -> dict[str, list[str]]:
    return {name: words for _, (name, *words) in read_fields(path)}


def _row(line: dict[str, str], shown: dict[str, Any], folder: Path, said: dict[str, list[str]]) -> KeptRow:
    """`line` is the row in `wer.csv`, and `shown` in the report, which alone has its settings."""
    heard = _texts(folder / line["system"] / "hyp.txt")
    borrowed = line["trained_on"] if line["trained_on"] != line["frontend"] else ""
    identity = line | {"turns": "given", "trained_on": borrowed}
    return KeptRow(
        label=shown["label"],
        identity={key: identity[key] for key in IDENTITY},
        intermediate=line["intermediate"] == "true",
        settings={key: json.loads(text) for key, text in shown["facts"]["Settings"].items() if key not in FINDINGS},
        errors=[sum(count_errors(words, heard[name])) for name, words in said.items()],
    )


def _set(work_dir: Path, lines: list[dict[str, str]], shown: dict[str, Any]) -> KeptSet:
    name, folder = shown["name"], work_dir / "results/systems"
    said = _texts(folder / lines[0]["system"] / "ref.txt")
    known = {one.id: one for one in read_segments(work_dir / "data/sets" / name / "test.jsonl.gz")}
    segments = [
        KeptSegment(
            id=key,
            meeting=known[key].meeting,
            speaker=known[key].speaker,
            movement=known[key].movement,
            words=len(words),
            digest=words_digest(words),
        )
        for key, words in said.items()
    ]
    rows = [_row(line, row, folder, said) for line, row in zip(lines, shown["rows"], strict=True)]
    return KeptSet(name=name, metric=metric_of(lines[0]["convention"]), segments=segments, rows=rows)


def read_released(work_dir: Path) -> KeptRun:
    results = work_dir / "results"
    try:
        lines = list(csv.DictReader(read_text(results / "wer.csv").splitlines()))
        first, by_set = lines[0], defaultdict(list)
        for line in lines:
            if (line["class"], line["convention"]) == (ALL, first["convention"]):
                by_set[line["set"]].append(line)
        (data,) = _PAGE_DATA.findall(read_text(results / "report.html"))
        return KeptRun(
            release=RELEASE,
            origin=first["corpus"] + (" (simulated)" if first["simulated"] == "true" else ""),
            scoring=scoring_under(first["convention"]),
            sets=[_set(work_dir, by_set[shown["name"]], shown) for shown in json.loads(data)],
        )
    except LookupError, ValueError:
        raise InputError(f"{results}: is not as {RELEASE} wrote it, or its sets were drawn anew since") from None
