"""egs/an4 on real speech, held to what Kaldi's scripts reach on the same parts, lexicon and language model."""

import csv
import subprocess

import pytest

from farfield.settings import RECIPE_DIR

# The better of two runs of Kaldi's, which differ by their dither and their number of jobs.
KALDI = {("tri", "none"): 11.3, ("lda_sat", "cmllr"): 5.8}


@pytest.fixture(scope="module")
def work(real_data, tmp_path_factory):
    work = tmp_path_factory.mktemp("an4") / "work"
    command = [RECIPE_DIR / "egs/an4/run.sh", "--corpus", real_data / "an4", "--work-dir", work, "--nj", "1"]
    done = subprocess.run(command, text=True, capture_output=True, cwd=work.parent)
    assert done.returncode == 0, done.stdout + done.stderr
    return work


@pytest.fixture(scope="module")
def wers(work):
    with (work / "results/wer.csv").open(newline="", encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if (row["class"], row["convention"]) == ("all", "verbatim")]
    assert {(row["words"], row["speakers"]) for row in rows} == {("773", "10")}
    return {(row["model"], row["adaptation"]): float(row["wer"]) for row in rows}


@pytest.mark.parametrize("system", KALDI)
def test_word_errors_are_within_half_a_point_of_kaldis(wers, system):
    assert wers[system] <= KALDI[system] + 0.5


def test_lda_is_no_worse_than_triphones_and_those_beat_monophones(wers):
    assert wers["lda", "none"] <= wers["tri", "none"] < wers["mono", "none"]


def test_files_follow_the_hours_and_not_the_1078_recordings(work):
    assert sum(path.is_file() for path in work.rglob("*")) < 400
