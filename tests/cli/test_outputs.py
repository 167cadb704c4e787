"""No command replaces what a user made, and each can be run again."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

from farfield import Transcriber, Transcript, TranscriptSegment
from farfield.cli.main import app
from farfield.cli.outputs import guard_output
from farfield.errors import InputError
from farfield.jobs.outputs import atomic_dir
from farfield.settings import RECIPE_DIR


@pytest.fixture(autouse=True)
def meetings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, day in enumerate(("monday", "tuesday")):
        Path(day).mkdir()
        soundfile.write(f"{day}/ch1.wav", np.random.default_rng(seed).uniform(-0.1, 0.1, 16_000), 16_000)
        Path(f"{day}.rttm").write_text(f"SPEAKER {day} 1 0.{seed} 0.5 <NA> <NA> a <NA> <NA>\n")


def run(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refused(command, message):
    before = everything()
    with pytest.raises(InputError, match=message):
        run(command)
    assert everything() == before


def test_a_recording_is_replaced_only_by_force_and_an_input_never():
    command = "enhance --frontend sdm -o monday/ch1.wav tuesday/ch1.wav"
    refused(command, "monday/ch1.wav: exists.*--force")
    Path("link.wav").hardlink_to("monday/ch1.wav")
    refused("enhance --force --frontend sdm -o link.wav monday/ch1.wav", "would destroy the input")
    assert run(f"{command} --force").exit_code == run(command).exit_code == 0
    np.testing.assert_array_equal(*(soundfile.read(f"{day}/ch1.wav")[0] for day in ("monday", "tuesday")))


def test_a_transcript_is_the_users_once_it_is_corrected(monkeypatch):
    transcript = Transcript("m", (TranscriptSegment("a", 0, 1, ()),))
    monkeypatch.setattr(Transcriber, "__call__", lambda *_: transcript)
    command = "transcribe -o m.srt -o m.stm monday/ch1.wav"
    assert run(command).exit_code == run(command).exit_code == 0 and Path("m.srt").is_file()
    Path("m.stm").write_text(Path("m.stm").read_text().replace(" a ", " b "))
    refused(command, "m.stm: has been changed")


def test_a_picture_of_the_room_is_kept():
    Path("room.png").write_bytes(b"a photograph")
    refused("localize --array ami -o room.csv monday/ch1.wav", "room.png: exists")


def test_a_second_meeting_deletes_nothing_of_the_first():
    first, second = (
        f"enhance --frontend sdm --rttm {day}.rttm -o turns {day}/ch1.wav" for day in ("monday", "tuesday")
    )
    assert run(first).exit_code == run(first).exit_code == 0
    refused(second, "turns: holds what enhance of ch1.wav")
    run(f"{second} --force")
    assert [path.name for path in Path("turns").glob("*.wav")] == ["a-00000100-00000600.wav"]


def test_a_script_replaces_its_own_folder_and_no_other():
    @guard_output
    def script(model_dir: Path, out_dir: Path) -> None:
        with atomic_dir(out_dir) as folder:
            (folder / "graph").write_text(model_dir.name)

    with atomic_dir(model := Path("model"), {"key": "a job's"}) as folder:
        (folder / "model.npz").write_text("weights")
    refused("enhance --frontend sdm --rttm monday.rttm -o model monday/ch1.wav", "model: holds what the recipe")
    for source, force, message in ((Path("monday"), False, "--force"), (model, True, "would destroy the input")):
        with pytest.raises(InputError, match=message):
            script(model_dir=source, out_dir=model, force=force)
    assert (model / "model.npz").read_text() == "weights"
    for source in (model, Path("monday")):
        script(model_dir=source, out_dir=Path("graph"), force=False)
        assert Path("graph/graph").read_text() == source.name


def test_an_option_with_two_values_is_refused():
    done = run("enhance --frontend sdm -o a.wav --out=b.wav monday/ch1.wav")
    assert done.exit_code == 2 and "--out takes one value, but is given 'a.wav' and 'b.wav'" in done.output
    assert run("enhance --frontend sdm --frontend sdm --force --force -o a.wav monday/ch1.wav").exit_code == 0
    command = [sys.executable, RECIPE_DIR / "steps/train_gmm.py", "--model", "tri", "--model", "sat", "a", "b", "c"]
    assert "--model takes one value" in subprocess.run(command, capture_output=True, text=True).stderr
