import csv
import subprocess
import sys

import numpy as np
import pytest
import yaml
from spatial_material import write_sofa, write_timit

from farfield.hearing_aid.scores import f1_score
from farfield.scenes.responses import sphere_responses
from farfield.settings import RECIPE_DIR

STAGES = [line.split(maxsplit=3)[1:] for line in (RECIPE_DIR / "egs/hearing_aid/run.sh").open() if line[:6] == "stage "]
LESSONS = {"batch": 64, "field_seconds": 1, "training": {"epochs": 1, "batches_per_step": 1, "learning_rate": 0.01}}
TINY = {
    "geometries": {"G1": {"pairs": [[0, 1]]}, "G2": {"pairs": [[0, 1], [0, 2], [1, 3]]}, "G3": {"pairs": [[0, 5]]}},
    "nets": {"net1": [64], "netR": []},
    "lessons": LESSONS | {"examples": 6000},
    "better": [{"network": {"width": 16}, "lessons": LESSONS | {"examples": 300}}],
    "test": {"seconds": 1, "snrs": [10, -10], "field_seconds": 1},
}


def run(*options):
    stages = [f"--define-stage={' '.join(stage).strip()}" for stage in STAGES]
    command = [sys.executable, "-m", "farfield.cli.hearing_aid", *stages, "--nj", "1", *map(str, options)]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return done.returncode, done.stdout


def test_f1_of_known_confusions():
    right = np.eye(72, dtype=int)
    assert f1_score(right, 2.5) == 1
    assert [f1_score(np.roll(right, 2, axis=1), tolerance) for tolerance in (5, 10)] == [0, 1]
    assert f1_score(np.ones((72, 72), int), 5) == pytest.approx(3 / 72)
    two = np.zeros((72, 72), int)
    two[0, 0], two[36, 36], two[36, 0] = 2, 4, 4  # recall 1 and 1/2; precision 1/3 and 1
    assert f1_score(two, 5) == pytest.approx(2 / (4 / 3 + 3 / 2))


def test_the_study_from_timit_and_a_sofa_file_to_tables_and_figures(tmp_path):
    head, work = sphere_responses().select((0, 1, 4, 5)), tmp_path / "work"
    positions = np.c_[head.azimuths, np.zeros(72), np.ones(72)][::6]
    sofa = write_sofa(tmp_path / "head.sofa", head.impulses[0, ::6], positions, 16_000)
    (conf := tmp_path / "tiny.yaml").write_text(yaml.safe_dump(TINY))
    sources = "--speech", write_timit(tmp_path / "corpus"), "--responses", sofa, "--room", sofa
    status, output = run("--conf", conf, "--work-dir", work, *sources)
    assert status == 0, output
    assert "Leaving out G3" in output and "Table 5" in output and "Simulated" in output
    with (work / "results/f1.csv").open() as file:
        rows = {tuple(row[:6]): float(row[-1]) for row in csv.reader(file) if row[-3] == "5"}
    for system in ("net1", "netR", "better", "srp"):
        errors = [rows["anechoic", "G2", system, "100", snr, "active"] for snr in ("10", "-10")]
        assert errors[0] < 0.35 and errors[0] < errors[1], system
        assert f"{errors[0]:.3f}" in output
        assert rows["anechoic", "G2", system, "100", "10", "all"] > errors[0]
        assert rows["room", "G2", system, "100", "10", "active"] == errors[0]  # the same responses, so the same scenes
    assert all("Net R" in (work / f"results/figure{number}.svg").read_text() for number in (2, 3))

    made = {path: path.stat().st_mtime_ns for path in work.rglob(".stamp.json")}
    status, output = run("--conf", conf, "--work-dir", work)
    assert status == 0 and "as this work folder did before" in output
    assert made == {path: path.stat().st_mtime_ns for path in work.rglob(".stamp.json")}


def test_the_full_size_is_planned_without_work_and_insists_on_real_data(tmp_path):
    options = "--conf", "paper", "--work-dir", tmp_path / "work", "--dry-run"
    status, output = run(*options)
    assert status == 1 and "give --speech and --responses" in output
    head = sphere_responses()
    sofa = write_sofa(tmp_path / "head.sofa", head.impulses[0], np.c_[head.azimuths, np.zeros(72), np.ones(72)], 16_000)
    status, output = run(*options, "--speech", write_timit(tmp_path / "corpus"), "--responses", sofa)
    assert status == 0 and not (tmp_path / "work").exists(), output
