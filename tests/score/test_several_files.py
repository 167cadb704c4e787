"""`farfield score` with several files of hypotheses, and its page."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from synthetic_study import make_study
from typer.testing import CliRunner

from farfield.cli.main import app
from farfield.errors import InputError
from farfield.score.files.transcripts import score_files
from farfield.score.report.results import write_results
from farfield.score.study import ScoringSettings


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def score(reference, *hypotheses, options=""):
    arguments = ["score", "--ref", str(reference), *(f"--hyp={path}" for path in hypotheses), *options.split()]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def write(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines))
    return Path(name)


def test_the_recipes_files_get_the_recipes_figures(tmp_path):
    recipes = {(name, "cmvn", "tri", "none"): chance for name, chance in (("sdm", 0.5), ("ds8", 0.3))}
    write_results(make_study(tmp_path, ("NE",), recipes, 60), tmp_path / "results")
    sdm, ds8 = (tmp_path / f"results/systems/NE-{name}-cmvn-tri" for name in ("sdm", "ds8"))
    found = json.loads(score(sdm / "ref.stm", sdm / "hyp.ctm", ds8 / "hyp.ctm", options="--json"))
    assert list(found["systems"]) == ["NE-sdm-cmvn-tri/hyp.ctm", "NE-ds8-cmvn-tri/hyp.ctm"]
    keys = ("difference", "ci_low", "ci_high")
    with (tmp_path / "results/comparisons.csv").open() as file:
        expected = {row["class"]: [float(row[key]) for key in keys] for row in csv.DictReader(file)}
    gaps = [gap for gap in found["comparisons"] if gap["measure"] == "wer"]
    assert {gap["class"]: [gap[key] for key in keys] for gap in gaps} == expected


def meetings(name, texts, second_speaker="bob"):
    """Six recordings, in each of which two speakers overlap."""
    turns = zip(("ann", second_speaker), ("0 4", "3 7"), texts, strict=True)
    return write(name, [f"m{i} 1 {speaker} {times} {text}" for speaker, times, text in turns for i in range(6)])


def test_files_cut_and_worded_differently_keep_their_own_figures():
    reference = meetings("ref.stm", ["a b { c d / e } f", "g h i j"])
    turns = meetings("turns.stm", ["a b e f", "g h i x"], second_speaker="ann")
    words = write("words.ctm", [f"m{i} 1 {at} 0.5 {word}" for i in range(6) for at, word in enumerate("abcdfg")])
    found = json.loads(score(reference, turns, words, options="--json"))
    for path in (turns, words):
        alone, together = (
            json.loads(score(reference, path, options="--json"))["all"],
            found["systems"][path.name]["all"],
        )
        kept = alone.keys() - {"speakers", "ci_low", "ci_high"}
        assert {key: together[key] for key in kept} == {key: alone[key] for key in kept}
    gaps = {gap["measure"]: gap for gap in found["comparisons"]}
    assert [gaps["wer"][key] for key in ("difference", "verdict", "unit")] == [-20.83, "real", "recording"]
    assert list(gaps) == ["wer", "cpwer", "tcpwer", "orcwer"]


def test_diarisers_are_compared_by_der():
    def rttm(name, second_speaker):
        turns = [("ann", 0), (second_speaker, 10)]
        return write(name, [f"SPEAKER m{i} 1 {at} 5 <NA> <NA> {who} <NA> <NA>" for i in range(6) for who, at in turns])

    shown = score(rttm("ref.rttm", "bob"), rttm("one.rttm", "ann"), rttm("two.rttm", "x"), options="--report r.html")
    for text in (shown, Path("r.html").read_text()):
        assert "DER: two.rttm leads one.rttm by 50.0 points" in text
    assert ["one.rttm", "50.00", "0.00", "0.00", "50.00"] in map(str.split, shown.splitlines())


def kaldi_text(name, errors):
    """`errors` [speakers, utterances] says how many of each utterance's ten words are left out."""
    return write(name, [f"s{s:02d}-{u} {'w ' * (10 - count)}" for (s, u), count in np.ndenumerate(errors)])


def test_without_speakers_equal_systems_seldom_differ():
    """Each system suits some speakers better, so a test that took utterances as independent would often be fooled."""
    rng, reference = np.random.default_rng(0), kaldi_text("ref", np.zeros((16, 12), int))
    files = [kaldi_text(f"hyp{i}", rng.binomial(10, rng.uniform(0.1, 0.5, (16, 1)), (16, 12))) for i in range(24)]
    gaps = list(score_files(reference, files, ScoringSettings(draws=500)).comparisons())
    assert {gap["unit"] for gap in gaps} == {"block"}
    assert np.mean([gap["verdict"] == "real" for gap in gaps]) < 0.1


def test_table_and_page_and_what_they_must_not_replace():
    files = [kaldi_text(name, np.full((12, 5), errors)) for name, errors in (("ref", 0), ("<b>", 3), ("good", 1))]
    shown = score(*files, options="--report out/report.html")
    assert "Best: good, 10.0 %.\ngood leads <b> by 20.0 points" in shown
    assert "10 blocks" in shown
    page = Path("out/report.html").read_text()
    assert "good leads &lt;b&gt; by 20.0 points" in page
    assert "Best: good" in score(*files, options="--report out/report.html")
    write("mine.html", ["my own page"])
    for options, message in (("--report mine.html", "no record of making it"), ("--report good", "ends in .html")):
        with pytest.raises(InputError, match=message):
            score(*files, options=options)
    with pytest.raises(InputError, match="good: is given twice"):
        score(*files, "./good")
