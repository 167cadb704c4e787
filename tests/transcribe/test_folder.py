"""`farfield transcribe` on a folder."""

from pathlib import Path

import pytest
import soundfile
from typer.testing import CliRunner
from whistles import SECOND, Listener, whistle

from farfield.cli.main import app
from farfield.errors import InputError
from farfield.recognisers.finding import FoundModel
from farfield.transcribe import transcriber
from farfield.transcribe.folders import find_recordings


@pytest.fixture(autouse=True)
def calls(tmp_path, monkeypatch):
    """What the model is asked to do."""
    asked = []

    def load(self, *_):
        asked.append("load")
        return lambda utterances: asked.append(utterances.segments[0].meeting) or self.recognise(utterances)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(transcriber, "find_model", lambda *_: FoundModel(Listener()))
    monkeypatch.setattr(Listener, "load", load)
    return asked


def record(name, count=3, seed=0):
    samples, truth = whistle(count, seed)
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(name, samples, SECOND)
    return " ".join(text for text, *_ in truth) + "\n"


def run(arguments):
    result = CliRunner().invoke(app, f"transcribe --any-sound --no-diarize {arguments}".split(), catch_exceptions=False)
    assert result.exit_code == 0


def visible(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("[!.]*") if path.is_file())


def test_a_bad_file_stops_no_other_and_a_rerun_does_only_what_is_left(calls, caplog):
    said = {name: record(f"in/{name}.wav", seed=seed) for seed, name in enumerate(["a", "day 2/c.v2"])}
    Path("in/b.wav").write_text("no audio")
    Path("in/notes.pdf").touch()
    with pytest.raises(InputError, match=r"1 of 3 recordings failed: in/b\.wav"):
        run("--format txt,srt -o out in")
    assert visible("out") == ["a.srt", "a.txt", "day 2/c.v2.srt", "day 2/c.v2.txt"]
    assert {name: Path(f"out/{name}.txt").read_text() for name in said} == said
    assert calls == ["load", "a", "c.v2"] and "in/notes.pdf" in caplog.text

    record("in/b.wav")
    Path("out/a.txt").write_text("corrected")
    for expected, more in ((["load", "b"], ""), ([], ""), (["load", "a", "b", "c.v2"], "--format .seglst.json")):
        calls.clear()
        run(f"--format txt --format srt {more} -o out in")
        assert calls == expected and Path("out/a.txt").read_text() == "corrected"


def test_other_audio_or_options_redo_a_recording_but_spare_a_users_file(calls):
    record("in/a.wav")
    record("in/b.wav")
    Path("in/b.txt").write_text("my notes")
    with pytest.raises(InputError, match="1 of 2"):
        run("-o in in")
    said = record("in/a.wav", 4, seed=5)
    with pytest.raises(InputError, match="1 of 2"):
        run("-o in in")
    assert (Path("in/a.txt").read_text(), Path("in/b.txt").read_text()) == (said, "my notes")
    run("--force -o in in")
    calls.clear()
    run("-o in in")
    assert not calls
    run("--language en -o in in")
    assert calls == ["load", "a", "b"]


def test_long_names_that_end_alike_are_each_done_once(calls):
    for first in "ab":
        record(f"in/{first}{'x' * 70}.wav", seed=ord(first))
    run("-o out in")
    run("-o out in")
    assert len(calls) == 3


def test_channels_are_one_recording_but_chapters_and_namesakes_are_not():
    for name in ("m.Array1-01.wav", "m.Array1-02.wav", "room/ch10.wav", "room/ch2.wav", "a.wav", "a.flac", ".a.wav"):
        record(f"in/{name}")
    for name, count in (("book_ch1", 2), ("book_ch2", 6), ("take1", 2), ("take2", 2)):
        record(f"in/{name}.wav", count)
    Path("in/room/loop").symlink_to("..")
    found, others = find_recordings(Path("in"))
    assert not others and {str(name): [path.name for path in paths] for paths, name in found} == {
        "m": ["m.Array1-01.wav", "m.Array1-02.wav"],
        "room/room": ["ch2.wav", "ch10.wav"],
        **{name: [name] for name in ("a.wav", "a.flac")},
        **{name: [f"{name}.wav"] for name in ("book_ch1", "book_ch2", "take1", "take2")},
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o out.txt in", "go into a folder"),
        ("--format srr -o out in", "did you mean 'srt'"),
        ("--format srt -o out.txt in/a.wav", "--format is for a folder"),
        ("-o out in in/a.wav", "a folder is the only input"),
        ("-o out empty", "holds no recordings"),
    ],
)
def test_what_cannot_be_meant_is_refused(calls, arguments, message):
    record("in/a.wav")
    Path("empty").mkdir()
    with pytest.raises(InputError, match=message):
        run(arguments)
    assert not calls and visible(".") == ["in/a.wav"]
