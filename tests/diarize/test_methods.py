"""The plug-in, the count of speakers, and the command."""

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

from farfield import Diarizer, InputError
from farfield.cli.main import app
from farfield.diarize.method import SpeakerCount, load_diarizer, parse_diarizer
from farfield.diarize.space_and_voice import SpaceAndVoice
from farfield.frontend.rttm import read_rttm

PLUGIN = """
from farfield.diarize.method import DiarizationMethod

class Clock(DiarizationMethod):
    samples: int | float = 16000

    def find_turns(self, audio, context, speakers):
        for turn in reversed(range(4)):
            yield "zyx"[turn % (speakers.most or 3)], turn * self.samples - 5, (turn + 1) * self.samples
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_diariser.py").write_text(PLUGIN)
    (tmp_path / "clock.yaml").write_text("method: own_diariser:Clock\nsamples: 8000\n")
    soundfile.write("a talk.wav", np.zeros(20000), 16000)
    return tmp_path


@pytest.mark.parametrize(
    ("given", "bounds"),
    [(None, (1, None)), (4, (4, 4)), ("2 - 6", (2, 6)), ("2-", (2, None)), ("-6", (1, 6)), ((None, 3), (1, 3))],
)
def test_counts(given, bounds):
    assert SpeakerCount.parse(given) == SpeakerCount(*bounds) == SpeakerCount.parse(SpeakerCount(*bounds))


@pytest.mark.parametrize("given", [0, -3, "6-2", "-0", "two", "", 2.5, True, (1, 2, 3), "12345"])
def test_bad_counts(given):
    with pytest.raises(InputError, match="expected a number from 1"):
        SpeakerCount.parse(given)


def test_the_command_runs_a_users_class(plugin):
    arguments = ["diarize", "--diarizer", "clock.yaml", "--speakers", "2", "-o", "new/out.rttm", "a talk.wav"]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    turns = read_rttm(plugin / "new/out.rttm")["a_talk"]
    assert [(turn.speaker, turn.start, turn.end) for turn in turns] == [
        ("speaker1", 0, 8000),
        ("speaker2", 7984, 16000),
        ("speaker1", 15984, 20000),
    ]


@pytest.mark.parametrize("name", ["default", "clock.yaml"])
def test_a_description_loads_again(plugin, name):
    method = load_diarizer(name)
    assert parse_diarizer(method.describe(), "description") == method
    assert [path.name for path in method.source_files()] == ["own_diariser.py"] * (name != "default")


def test_the_default_file_has_the_defaults():
    assert load_diarizer() == SpaceAndVoice()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("method: space_and_vioce", "did you mean 'space_and_voice'"),
        ("method: pathlib:Path", "not a subclass"),
        ("pause: 2", "unknown key 'pause'"),
        ("same_voice: -0.1", "above other_voice"),
        ("voice_model: weights.pt", "onnx"),
        ("segmentation: absent.onnx", "no such file"),
        ("segmentation: text.onnx", "not an ONNX network"),
        ("method: own_diariser:Clock\nsamples: 0.5", "in samples"),
    ],
)
def test_a_bad_diariser_is_refused_and_nothing_is_written(plugin, content, message):
    (plugin / "bad.yaml").write_text(content)
    (plugin / "text.onnx").write_text("text")
    with pytest.raises(InputError, match=message):
        Diarizer("bad.yaml").write("a talk.wav", out="out.rttm")
    assert not list(plugin.glob("*.rttm"))


def test_the_output_is_an_rttm_file(plugin):
    with pytest.raises(InputError, match=r"ends in \.rttm"):
        Diarizer().write("a talk.wav", out="a talk.wav")
