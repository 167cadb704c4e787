import json
import subprocess
import sys

import pytest
from synthetic_study import make_study
from typer.testing import CliRunner

from farfield.cli.score import score
from farfield.cli.script import new_app
from farfield.errors import InputError
from farfield.settings import RECIPE_DIR

FILES = {
    "ref": "u1 um the cat sat\nu2 caf\u00e9 time\nu3\nu4 not decoded\n",
    "hyp": "u1 the hat sat\nu2\nu3 oh\n",
    "classes": "u1 near\nu2 far\nu3 far\n",
}


@pytest.fixture
def run(tmp_path):
    app = new_app()
    app.command()(score)

    def invoke(*options, **files):
        arguments = list(options)
        for name, text in (FILES | files).items():
            (tmp_path / name).write_bytes(text.encode())
            arguments += [f"--{name}", str(tmp_path / name)]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).output

    return invoke


def test_json_is_keyed_by_class(run):
    results = json.loads(run("--json"))
    assert {name: (result["words"], result["wer"], result["failed_segments"]) for name, result in results.items()} == {
        "far": (2, 150, 0),
        "near": (4, 50, 0),
        "unlabelled": (2, 100, 1),
        "all": (8, 87.5, 1),
    }
    assert results["all"]["ci_low"] is None
    assert json.loads(run("--json", "--convention", "Kaldi"))["near"]["wer"] == 33.33


def test_table_and_intervals_by_speaker(run):
    assert run().splitlines()[-1].split() == ["all", "4", "1", "8", "1", "5", "1", "87.50"]
    total = json.loads(run("--json", speakers="u1 a\nu2 b\nu3 b\nu4 c\n"))["all"]
    assert total["speakers"] == 3
    assert 0 <= total["ci_low"] < total["wer"] < total["ci_high"]


def test_characters_are_counted_for_languages_without_spaces(run):
    files = {"ref": "u1 今天 开会\nu2 好\n", "hyp": "u1 今天开 回了\nu2 好\n", "classes": "u1 far\n"}
    total = json.loads(run("--json", "--convention", "CER", **files))["all"]
    assert (total["words"], total["sub"], total["del"], total["ins"], total["cer"]) == (5, 1, 0, 1, 40)
    assert "CER (%)" in run("--convention", "cer", **files)


def test_files_as_people_save_them(run):
    messy = {
        name: "\ufeff" + "\r\n\r\n".join(reversed(text.replace(" ", " \t").replace("cat", "CAT").splitlines()))
        for name, text in FILES.items()
    }
    assert run("--json", **messy) == run("--json")


@pytest.mark.parametrize(
    ("options", "files", "message"),
    [
        ([], {"hyp": "u1 a\nu9 b\n"}, "hyp:2: utterance 'u9' is not in"),
        ([], {"ref": "u1 a\nu1 b\n"}, "ref:2: u1 is listed twice; it is already at .*ref:1"),
        ([], {"ref": "\n"}, "ref: no utterances"),
        ([], {"classes": "u1 very near\n"}, "classes:1: expected 'utterance class'"),
        ([], {"classes": "u1 all\n"}, "classes:1: the class name 'all'"),
        ([], {"classes": "near u1\n"}, "names no utterance"),
        ([], {"speakers": "u1 a\n"}, "no speaker for utterance 'u2'"),
        (["--convention", "wisper"], {}, "did you mean 'whisper'"),
    ],
)
def test_bad_input_is_named(run, options, files, message):
    with pytest.raises(InputError, match=message):
        run(*options, **files)


def test_step_script(tmp_path):
    (system,) = make_study(tmp_path, ("NE",), {("sdm", "cmvn", "tri", "none"): 0}, 20).systems
    command = [sys.executable, RECIPE_DIR / "steps/score.py", system.test, system.decode, tmp_path / "out"]
    assert "Best: decode0, 0.0 %." in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert (tmp_path / "out/report.html").is_file()


@pytest.mark.parametrize(
    ("ref", "hyp", "convention"),
    [
        (
            "# checked\nid text\nu1 \u201cYes\u201d, it isn\u2019t [door slams] the U.S.",
            "u1 yes it isn't the u.s.",
            "verbatim",
        ),
        ("u1 so do i.", "u1 So <unk> do I", "verbatim"),
        ("u1 今天<sil>开会\u3002", "u1 今天 开会", "cer"),
    ],
)
def test_only_words_are_errors_unless_scored_as_written(run, ref, hyp, convention):
    options, files = ("--json", "--convention", convention), {"ref": ref, "hyp": hyp, "classes": "u1 a"}
    assert json.loads(run(*options, **files))["all"]["wer"] == 0
    assert json.loads(run(*options, "--as-written", **files))["all"]["wer"] > 50
