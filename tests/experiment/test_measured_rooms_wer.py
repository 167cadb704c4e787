"""The array earns its keep on real voices in a measured room, by the ear of a model that we did not train."""

import csv
import subprocess

import yaml

from farfield.settings import RECIPE_DIR


def test_delay_and_sum_and_separation_beat_one_microphone(real_data, tmp_path):
    experiment = yaml.safe_load((RECIPE_DIR / "conf/experiment/measured_rooms.yaml").read_text())
    experiment["corpus"]["simulate"] |= {"meetings": 1, "speech_minutes": 1}
    experiment |= {"systems": [{"frontend": ["sdm", "ds8", "gss"], "model": "small.yaml"}], "measure_signals": False}
    (tmp_path / "conf.yaml").write_text(yaml.safe_dump(experiment))
    (tmp_path / "small.yaml").write_text("{method: pretrained, checkpoint: facebook/wav2vec2-base-960h}")
    sources = ["--speech", real_data / "librispeech/dev-clean", "--responses", real_data / "room_responses"]
    command = [RECIPE_DIR / "run.sh", "--conf", "conf.yaml", "--work-dir", "work", "--nj", "1", *sources]
    done = subprocess.run(command, cwd=tmp_path, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr

    with (tmp_path / "work/results/wer.csv").open(encoding="utf-8-sig") as file:
        totals = [row for row in csv.DictReader(file) if (row["class"], row["convention"]) == ("all", "verbatim")]
    wer = {row["frontend"]: float(row["wer"]) for row in totals}
    assert wer["gss"] < wer["ds8"] < wer["sdm"] - 3, wer
    assert {(row["simulated"], row["rooms"]) for row in totals} == {("true", "measured")}
    for shown in (
        done.stdout,
        *((tmp_path / "work/results" / name).read_text() for name in ("RESULTS.md", "report.html")),
    ):
        assert "simulated, measured rooms" in shown
