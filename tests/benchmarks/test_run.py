"""benchmarks/run.py as users call it, on its cheapest rows."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
import soundfile

from farfield.settings import RECIPE_DIR


def run(folder, *arguments):
    command = [sys.executable, RECIPE_DIR / "benchmarks/run.py", "--size", "tiny", "--json", "rows.json", *arguments]
    environment = os.environ | {"FARFIELD_TEST_DATA": ""}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def saved_rows(folder):
    saved = json.loads((folder / "rows.json").read_text())
    assert saved["version"] == 2 and saved["size"] == "tiny"
    return saved["rows"]


def test_a_row_has_both_sides_and_their_ratio(tmp_path):
    done = run(tmp_path, "srp", "--clock", "cpu", "--repeats", "1")
    assert done.returncode == 0, done.stderr
    rows = saved_rows(tmp_path)
    assert {row["peer"] for row in rows} == {"pyroomacoustics"}
    for row in rows:
        assert row.keys() == {"name", "peer", "ratio", "ours", "theirs", "accuracies", "note"}
        assert row["ours"].keys() == row["theirs"].keys() == {"wall_s", "cpu_s", "peak_mb"}
        assert row["ratio"] == pytest.approx(row["theirs"]["cpu_s"] / row["ours"]["cpu_s"])
        assert row["accuracies"] and row["name"] in done.stdout


@pytest.mark.skipif(bool(find_spec("nara_wpe")), reason="nara_wpe is installed")
def test_missing_peers_and_data_are_shown_as_not_measured(tmp_path):
    (audio := tmp_path / "corpus/ES9001a/audio").mkdir(parents=True)
    for channel, noise in enumerate(np.random.default_rng(0).normal(0, 0.1, (2, 80_000)), start=1):
        soundfile.write(audio / f"ES9001a.Array1-0{channel}.wav", noise, 16_000)
    done = run(tmp_path, "wpe", "ds8", "--corpus", "corpus")
    assert done.returncode == 0, done.stderr
    ds8, wpe = saved_rows(tmp_path)
    assert (ds8["name"], ds8["ours"], ds8["ratio"]) == ("ds8", None, None) and "--data" in ds8["note"]
    assert (wpe["name"], wpe["theirs"], wpe["ratio"]) == ("wpe", None, None) and "--peers" in wpe["note"]
    assert wpe["ours"] and done.stdout.count("not measured") == 3


def test_a_failed_benchmark_fails_the_run_but_not_the_other_rows(tmp_path):
    (tmp_path / "empty").mkdir()
    done = run(tmp_path, "wpe", "ds8", "--corpus", "empty")
    assert done.returncode and "empty: has no meeting" in done.stderr and "wpe.py failed" in done.stderr
    assert [row["name"] for row in saved_rows(tmp_path)] == ["ds8"]


def test_an_unknown_name_is_refused(tmp_path):
    done = run(tmp_path, "feature")
    assert done.returncode and "no benchmark is named feature; there are features," in done.stderr
