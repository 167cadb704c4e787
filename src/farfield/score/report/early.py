"""One front-end's totals, as lines of a table that is printed before the other front-ends are decoded."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

from farfield.corpus.manifests import read_segments
from farfield.decode.hypotheses import read_hypotheses, texts
from farfield.score.counting.alignment import count_errors
from farfield.score.counting.conventions import normalise
from farfield.score.statistics.loading import named_rows
from farfield.score.study import Convention, Study


def error_rate(manifest: Path, decode: Path, convention: Convention) -> float | None:
    """In per cent; None without reference words."""
    heard, errors, words = texts(read_hypotheses(decode)), 0, 0
    for segment in read_segments(manifest):
        said = normalise(segment.text, convention)
        errors += sum(count_errors(said, normalise(" ".join(heard.get(segment.id, ())), convention)))
        words += len(said)
    return 100 * errors / words if words else None


def early_lines(study: Study, frontend: str, manifests: Mapping[str, Path]) -> tuple[list[str], list[str]]:
    """The table's heading, and the front-end's lines. `manifests` are the test parts, by the names of their sets."""
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    widest, convention = len("system"), study.scoring.conventions[0]
    systems = [system for system in study.systems if not system.decoded]
    for name, manifest in manifests.items():
        for row in named_rows(name, [system for system in systems if system.set == name], Counter(), systems):
            label = row.label + " (oracle)" * bool(row.system.oracle)
            widest = max(widest, len(label))
            if row.system.frontend == frontend:
                rate = error_rate(manifest, row.system.decode, convention)
                cells[label][name] = "" if rate is None else f"{rate:.1f}"

    def line(label: str, figures: Mapping[str, str]) -> str:
        return label.ljust(widest) + "".join(figures.get(name, "").rjust(max(len(name), 5) + 2) for name in manifests)

    title = f"So far, {study.origin}: {study.metric} (%), {convention}; intervals and classes follow at the end"
    heading = ["", title, line("system", {name: name for name in manifests})]
    return heading, [line(label, figures) for label, figures in cells.items()]
