"""What the results open on, and what they say of classes and sweeps, on decodes whose errors are known."""

import csv
import re
import subprocess
from dataclasses import replace

import pytest
from synthetic_study import make_system, spread

from farfield.corpus.manifests import CLASSES, Segment, write_segments
from farfield.score.report.document import Cell, Table, difference_cell
from farfield.score.report.figures import Bar, plot_standings
from farfield.score.report.markup import latex_table, write_tables
from farfield.score.report.results import write_results
from farfield.score.report.terminal import print_summary
from farfield.score.statistics.bootstrap import Estimate
from farfield.score.study import Study, SweepPoint

WORDS = [f"w{i}" for i in range(100)]


def study_of(folder, rows, classes=CLASSES, name="OE"):
    """Eight speakers say 100 words in each class. A row's first item is its number of errors in each of those."""
    segments = [
        Segment(f"{speaker}{i}", "M", speaker, 0, 32_000, " ".join(WORDS), movement=label, head_annotated=True)
        for speaker in "abcdefgh"
        for i, label in enumerate(classes)
    ]
    systems = []
    for errors, fields in rows:
        decode = {one.id: spread(one, WORDS[errors[int(one.id[1])] :]) for one in segments}
        systems.append(make_system(folder, segments, decode, f"decode{len(systems)}", set=name, **fields))
    write_segments(folder / "corpus.jsonl.gz", segments)
    return Study(corpus="tiny", simulated=False, supervisions=folder / "corpus.jsonl.gz", systems=systems)


def printed(study, folder, capsys):
    """The terminal's lines, without their intervals."""
    write_results(study, folder / "results")
    print_summary(folder / "results")
    return re.sub(r" \(\S+ to \S+\)", "", capsys.readouterr().out).splitlines()


def records(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_front_ends_are_set_against_each_other_and_oracles_against_the_best(tmp_path, capsys):
    rows = [
        ([10, 10, 12, 12], {"frontend": "ihm"}),
        ([30, 32, 40, 46], {"frontend": "ds8"}),
        ([31, 32, 40, 46], {"frontend": "ds8", "adaptation": "cmllr"}),
        ([20] * 4, {"frontend": "ds8", "adaptation": "cmllr_supervised", "oracle": "supervised adaptation"}),
        ([50] * 4, {"frontend": "sdm"}),
        ([44] * 4, {"frontend": "concat2"}),
        ([25] * 4, {"frontend": "gss", "oracle": "reference speaker activity"}),
    ]
    lines = printed(study_of(tmp_path, rows), tmp_path, capsys)
    start = lines.index("Best distant: ds8 cmvn tri, 37.0 %.")
    assert lines[start + 1 : start + 8] == [
        "ds8 leads concat2 by 7.0 points: real.",
        "ds8 leads sdm by 13.0 points: real.",
        "Oracle: ds8 with supervised adaptation, 20.0 %, 17.0 points better than ds8 cmvn tri: real.",
        "Oracle: gss with reference speaker activity, 25.0 %, 12.0 points better than ds8: real.",
        "Headset: ihm, 11.0 %, 26.0 points better than ds8: real.",
        "With ds8, standing is 12.0 points worse than sitting: real.",
        "With ds8, moving is 4.0 points worse than still: real.",
    ]
    gaps = {
        (row["speech_a"], row["kind"]): float(row["difference"])
        for row in records(tmp_path / "results/class_gaps.csv")
        if row["system"] == "OE-ds8-cmvn-tri"
    }
    assert [gaps["standing", kind] for kind in ("plain", "matched", "beyond_headset")] == [12, 12, 10]
    assert gaps["moving", "beyond_headset"] == 4


def test_matching_takes_posture_out_of_the_gap_of_movement(tmp_path, capsys):
    """Only standing costs words, but those who stand mostly move."""
    classes = ("sit_H-", "sit_H-", "sit_H+", "stand_H-", "stand_H+", "stand_H+")
    lines = printed(study_of(tmp_path, [([10, 10, 10, 40, 40, 40], {})], classes), tmp_path, capsys)
    assert [line for line in lines if "matched" in line] == [
        "On matched segments, it is level with still: within noise."
    ]
    gaps = [row for row in records(tmp_path / "results/class_gaps.csv") if row["speech_a"] == "moving"]
    assert [(row["kind"], row["difference"], row["verdict"]) for row in gaps] == [
        ("plain", "10.00", "real"),
        ("matched", "0.00", "within noise"),
    ]


def test_a_corpus_of_ones_own_hears_nothing_of_the_paper(tmp_path, capsys):
    rows = [([20, 30], {"model": "parakeet"}), ([25, 35], {"model": "whisper"})]
    lines = printed(study_of(tmp_path, rows, ("still", "moving"), "official"), tmp_path, capsys)
    assert "sdm cmvn parakeet leads sdm cmvn whisper by 5.0 points: real." in lines
    assert "With sdm cmvn parakeet, moving is 10.0 points worse than still: real." in lines
    page = (tmp_path / "results/RESULTS.md").read_text()
    assert not re.findall(r"paper|Marino|Table \d|left out", page)
    assert "### Moving against still" in page


def swept(taps, errors, dev_wer, picked=False):
    point = SweepPoint(sweep=1, name="wpe", values={"wpe.taps": taps}, dev_wer=dev_wer, picked=picked)
    return [errors], {"frontend": f"wpe-taps={taps}", "swept": point}


def test_a_sweep_is_judged_by_the_row_that_dev_picked(tmp_path, capsys):
    rows = [([35], {}), swept(40, 20, 31.0), swept(5, 40, 45.0), swept(10, 30, 28.0, picked=True)]
    lines = printed(study_of(tmp_path, rows, ("unlabelled",), "official"), tmp_path, capsys)
    start = lines.index("Best: wpe-taps=10 cmvn tri, 30.0 %.")
    assert lines[start + 1 : start + 3] == [
        "wpe-taps=10 leads sdm by 5.0 points: real.",
        "Dev picks wpe.taps=10, which here is 10.0 points worse than wpe.taps=40: real.",
    ]
    columns = [[row[key] for key in ("setting", "value", "picked")] for row in records(tmp_path / "results/wer.csv")]
    assert columns[::2] == [["", "", ""], *(["wpe.taps", n, str(n == "10").lower()] for n in ("40", "5", "10"))]
    plot = (tmp_path / "results/sweep1.svg").read_text()
    places = {text: float(x) for x, text in re.findall(r'x="([\d.]+)" y="[\d.]+"[^>]*>(5|10|40)<', plot)[:3]}
    assert places["40"] - places["10"] == pytest.approx(6 * (places["10"] - places["5"]))
    assert "picked on dev" in plot


def test_a_sweep_without_dev_says_that_it_is_tuned_on_test(tmp_path, capsys):
    values = [{"wiener": wiener, "channels": channels} for wiener in (True, False) for channels in ([1, 2], "all")]
    rows = [
        ([20 + i], {"frontend": f"ds{i}", "swept": SweepPoint(sweep=1, name="ds", values=own)})
        for i, own in enumerate(values)
    ]
    lines = printed(study_of(tmp_path, rows, ("unlabelled",), "official"), tmp_path, capsys)
    assert any("its best is tuned on this set" in line for line in lines)
    assert "test channels=[1, 2]" in (tmp_path / "results/sweep1.svg").read_text()


def test_a_bound_near_zero_keeps_its_sign():
    assert difference_cell(Estimate(1.0, -0.04, 2.04, 0.06)) == Cell("+1.0", "-0.04 to +2.0")
    assert difference_cell(Estimate(0.0, -0.002, 0.002, 1.0)) == Cell("0.0", "-0.002 to +0.002")


AWKWARD = Table(
    "50 % & more",
    ["System", "sit_H+"],
    [
        ["[a]_b\N{DOUBLE DAGGER} #{$x^2$}", Cell("-1.5*", "-2.0 to -1.0", tone="strong")],
        ["*\\input{x} <~|>", "\N{EN DASH}"],
    ],
)


def test_tables_of_one_name_get_a_file_each(tmp_path):
    write_tables([AWKWARD, replace(AWKWARD, note="second")], tmp_path)
    assert sorted(path.name for path in tmp_path.glob("*.md")) == ["50-more.2.md", "50-more.md"]
    assert r"\textbf{$-$1.5{*}} {\scriptsize ($-$2.0 to $-$1.0)} \\" in (tmp_path / "50-more.tex").read_text()


def test_latex_typesets_users_text(tmp_path, peer_program):
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{latex_table(AWKWARD)}\\end{{document}}\n")
    command = [peer_program("latex"), "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


def test_long_names_stay_apart_in_the_chart():
    names = [f"wpe+delay_and_sum-diagonal_loading={value}-with-a-long-ending" for value in (1, 12, 2)]
    svg = plot_standings([Bar(name, [Estimate(10.0)], False) for name in names], ["all"], "title", "WER")
    assert all(f"={value}-" in svg for value in (1, 12, 2))
