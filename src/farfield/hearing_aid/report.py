"""The paper's Tables 4 and 5 and Figures 2 and 3, the comparison with other systems, and every figure as CSV."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from farfield.hearing_aid.scores import TOLERANCES, Condition, f1_score, read_confusions
from farfield.hearing_aid.settings import BETTER, RESOLUTIONS, ROOM_SNRS, SRP, StudySettings
from farfield.scenes.responses import Responses
from farfield.scenes.settings import Snr
from farfield.scenes.speech import describe_speech
from farfield.score.report.document import Cell, Content, Figure, Rows, Section, Table, number
from farfield.score.report.markup import to_markdown

_SNR, _TOLERANCE = 10, 5  # of the tables
# From Tables 4 and 5 of the paper, by milliseconds and geometry.
_PUBLISHED_NETS = ("1", "2", "3", "R")
_PUBLISHED_ERRORS = {
    (10, "G1"): (0.60, 0.60, 0.61, 0.65),
    (10, "G2"): (0.31, 0.32, 0.32, 0.42),
    (10, "G3"): (0.30, 0.30, 0.31, 0.39),
    (100, "G1"): (0.28, 0.29, 0.33, 0.36),
    (100, "G2"): (0.06, 0.07, 0.07, 0.12),
    (100, "G3"): (0.06, 0.07, 0.07, 0.11),
}
_PUBLISHED_GAINS = {
    (10, "G2"): (48.1, 47.6, 47.3, 35.0),
    (10, "G3"): (50.3, 49.8, 49.4, 40.1),
    (100, "G2"): (76.5, 76.4, 78.4, 65.6),
    (100, "G3"): (77.6, 77.1, 79.3, 70.1),
}


def _label(system: str) -> str:
    return {BETTER: "Better network", SRP: "SRP-PHAT"}.get(system, f"Net {system.removeprefix('net')}")


def _snr_label(snr: Snr) -> str:
    return snr if snr == "clean" else f"{snr} dB"


def _improvement(errors: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The fall in errors, in per cent of the reference."""
    return 100 * (1 - errors / np.where(reference > 0, reference, np.nan))


def _cell(values: np.ndarray, style: str, paper: str = "") -> Cell:
    """The figure on active frames, and beside it that on all."""
    return Cell(number(values[0], style), number(values[1], style), paper)


class _Results:
    def __init__(self, study: StudySettings, tests: list[tuple[str, str, Path]]) -> None:
        self.study = study
        self.confusions = {
            (place, geometry, condition): counts
            for place, geometry, folder in tests
            for condition, counts in read_confusions(folder).items()
        }
        self.geometries = [name for name in study.geometries if any(name == tested for _, tested, _ in tests)]
        self.rows = [(milliseconds, geometry) for milliseconds in RESOLUTIONS for geometry in self.geometries]

    def f1(self, place: str, geometry: str, condition: Condition, tolerance: float) -> float:
        counts = self.confusions.get((place, geometry, condition))
        return np.nan if counts is None else f1_score(counts, tolerance)

    def errors(
        self, system: str, milliseconds: int, geometry: str, place: str = "anechoic", snr: Snr = _SNR
    ) -> np.ndarray:
        conditions = (Condition(system, milliseconds, snr, frames) for frames in ("active", "all"))
        return 1 - np.array([self.f1(place, geometry, condition, _TOLERANCE) for condition in conditions])

    def _published(self, figures: tuple[float, ...], net: str, style: str) -> str:
        by_label = dict(zip(map(_label, _PUBLISHED_NETS), figures, strict=False))
        return format(by_label[_label(net)], style) if self.study.measured and _label(net) in by_label else ""

    def table_4(self) -> Table:
        nets, rows = self.study.nets, Rows()
        for row in self.rows:
            errors, paper = {net: self.errors(net, *row) for net in nets}, _PUBLISHED_ERRORS.get(row, ())
            deep, linear = ([errors[net] for net in nets if bool(nets[net]) == hidden] for hidden in (True, False))
            gain = _improvement(np.min(deep, axis=0), linear[0]) if deep and linear else np.full(2, np.nan)
            cells = [_cell(errors[net], ".3f", self._published(paper, net, ".2f")) for net in nets]
            rows.append([f"{row[0]} ms", row[1], *cells, _cell(gain, ".1f")])
        header = ["Time", "Geometry", *map(_label, nets), "Best deep over linear, %"]
        return Table(f"Table 4: E at {_SNR} dB and ±{_TOLERANCE}°", header, rows, labels=2)

    def table_5(self) -> Table:
        fewest, rows = self.geometries[0], Rows()
        for milliseconds, geometry in self.rows:
            if geometry != fewest:
                rows.append([f"{milliseconds} ms", geometry])
                for net in self.study.nets:
                    gain = _improvement(*(self.errors(net, milliseconds, name) for name in (geometry, fewest)))
                    paper = self._published(_PUBLISHED_GAINS.get((milliseconds, geometry), ()), net, ".1f")
                    rows[-1].append(_cell(gain, ".1f", paper))
        header = ["Time", "Geometry", *map(_label, self.study.nets)]
        return Table(f"Table 5: how much lower E is than with {fewest}, in per cent", header, rows, labels=2)

    def comparison(self, place: str, snr: Snr) -> Table:
        first, rows = next(iter(self.study.nets)), Rows()
        for row in self.rows:
            errors = [self.errors(system, *row, place, snr) for system in (SRP, first, BETTER)]
            gain = _improvement(errors[2], errors[1])
            rows.append([f"{row[0]} ms", row[1], *(_cell(one, ".3f") for one in errors), _cell(gain, ".1f")])
        header = ["Time", "Geometry", *map(_label, (SRP, first, BETTER)), f"Better over {_label(first)}, %"]
        return Table(f"E at ±{_TOLERANCE}°, {place}, {_snr_label(snr)}", header, rows, labels=2)

    def figure(self, figure_number: int, milliseconds: int, geometry: str) -> Figure:
        from matplotlib import rc_context
        from matplotlib.figure import Figure as Canvas

        title = f"Figure {figure_number}: F1 on active frames, {geometry}, {milliseconds} ms (simulated)"
        snrs, svg = self.study.test.snrs, io.StringIO()
        with rc_context({"svg.fonttype": "none", "svg.hashsalt": "farfield", "font.size": 9}):
            canvas = Canvas(figsize=(max(1.9 * len(snrs), 8), 3.4), layout="constrained")
            panels = canvas.subplots(ncols=len(snrs), sharey=True, squeeze=False)[0]
            for panel, snr in zip(panels, snrs, strict=True):
                for system in (*self.study.nets, BETTER, SRP):
                    condition = Condition(system, milliseconds, snr, "active")
                    scores = [self.f1("anechoic", geometry, condition, tolerance) for tolerance in TOLERANCES]
                    panel.plot(
                        TOLERANCES, scores, {BETTER: "ks-", SRP: "k.:"}.get(system, "o-"), ms=3, label=_label(system)
                    )
                panel.set(title=_snr_label(snr), xlabel="tolerance, ± degrees", ylim=(0, 1.02))
                panel.set_xticks(TOLERANCES, [f"{tolerance:g}" for tolerance in TOLERANCES])
                panel.grid(color="#e4e4e4")
            panels[0].set_ylabel("F1")
            canvas.suptitle(title)
            canvas.legend(handles=list(panels[0].lines), loc="outside lower center", ncols=7, frameon=False)
            canvas.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
        return Figure(title, f"figure{figure_number}.svg", svg.getvalue())

    def write_csv(self, path: Path) -> None:
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(["place", "geometry", *Condition._fields, "count", "tolerance_deg", "f1", "e"])
            for (place, geometry, condition), counts in self.confusions.items():
                for tolerance in TOLERANCES:
                    f1 = f1_score(counts, tolerance)
                    writer.writerow(
                        [place, geometry, *condition, counts.sum(), tolerance, f"{f1:.4f}", f"{1 - f1:.4f}"]
                    )


def _introduction(study: StudySettings, speech_dir: Path, responses: Responses) -> Iterator[str]:
    speech, azimuths = describe_speech(speech_dir), len(responses.azimuths)
    train, test = speech["train"], speech[study.test.part]
    yield f"Simulated scenes. Speech: {speech['source']}. Responses: {responses.name}, at {azimuths} azimuths."
    yield (
        f"The paper's networks trained on {study.lessons.examples:,} frames each, from {train['minutes']:g} minutes of "
        f"{len(train['talkers'])} talkers. Each SNR has {azimuths * study.test.seconds / 60:.1f} minutes of scenes, "
        f"from the {study.test.part} part's {len(test['talkers'])} talkers."
    )
    yield "E is 1 - F1. A cell has the figure on active frames, and in brackets that on all frames."


def write_report(
    study: StudySettings,
    speech_dir: Path,
    responses: dict[str, Path],
    tests: list[tuple[str, str, Path]],
    out_dir: Path,
) -> None:
    """Write RESULTS.md. `responses` has the talker's by place; `tests` has each test's place, geometry and folder."""
    results = _Results(study, tests)
    results.write_csv(out_dir / "f1.csv")
    figures = [results.figure(2, 10, results.geometries[0]), results.figure(3, 100, results.geometries[-1])]
    for figure in figures:
        (out_dir / figure.file_name).write_text(figure.svg, encoding="utf-8")
    tables = [table for table in (results.table_4(), results.table_5()) if table.rows]
    beyond: list[Content] = [results.comparison("anechoic", _SNR)]
    if "room" in responses:
        room = Responses.load(responses["room"])
        beyond.append(f"The room, which no network has trained in: {room.name}, at {len(room.azimuths)} azimuths.")
        beyond += [results.comparison("room", snr) for snr in ROOM_SNRS]
    sections = [Section("The paper's study", [*tables, *figures]), Section("Other systems", beyond)]
    introduction = _introduction(study, speech_dir, Responses.load(responses["anechoic"]))
    text = to_markdown("Localisation with hearing-aid microphones", "", introduction, sections)
    (out_dir / "RESULTS.md").write_text(text, encoding="utf-8")
