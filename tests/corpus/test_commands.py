"""Commands in `wav.scp`: the plain ones are read without being run, and give what the programs themselves give."""

import io
import subprocess

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from own_corpora import noise, read, write

from farfield.audio.reader import open_columns
from farfield.corpus.manifests import read_recordings
from farfield.corpus.own.checks import read_corpus
from farfield.corpus.own.commands import parse_plain
from farfield.corpus.own.importer import ImportSettings, import_corpus
from farfield.errors import InputError
from farfield.export.kaldi import write_kaldi
from farfield.export.lhotse import write_lhotse
from farfield.export.material import export


@pytest.fixture
def corpus_of(tmp_path):
    for name, channels in (("one.wav", 1), ("two.wav", 2), ("a take.wav", 4), ("two.flac", 2), ("two.nist", 2)):
        noise(tmp_path / "audio" / name, channels)
    (tmp_path / "audio/two.nist").rename(tmp_path / "audio/two.sph")
    return lambda line: write(tmp_path / "data", {"wav.scp": f"u {line}", "text": "u yes", "utt2spk": "u ann"})


def imported(folder, **settings):
    import_corpus(folder, ImportSettings(**settings), out := folder.with_name("out"))
    return open_columns(read_recordings(out / "array.jsonl.gz")["u"].locations).read()


@pytest.mark.parametrize(
    "command",
    [
        "sox -c 1 -t wavpcm -e signed-integer audio/one.wav -t wavpcm -",  # Kaldi's AMI
        "sox audio/two.wav -t wav - remix 2",  # and CHiME-6
        "sox 'audio/a take.wav' -b 16 -r 16000 -t wav - remix 4 1 rate -v 16k",
        "sox -M audio/two.wav audio/one.wav -t wav -",
        "sox -D audio/two.wav -c 1 -t wav -",
        "cat audio/two.wav | sox -D -t wav - -c 1 -b 16 -t wav - rate 16000",
        'cat "audio/a take.wav"',
        "ffmpeg -v 8 -i audio/a\\ take.wav -af 'pan=mono|c0=c2' -ar 16000 -f wav pipe:1 2>/dev/null",
        "ffmpeg -nostdin -i audio/two.flac -ac 1 -f wav -",
    ],
)
def test_plain_commands_give_the_programs_samples(corpus_of, tmp_path, peer_program, monkeypatch, command):
    peer_program("ffmpeg" if "ffmpeg" in command else "sox")
    output = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, check=True).stdout
    monkeypatch.delattr(subprocess, "Popen")
    np.testing.assert_allclose(
        imported(corpus_of(f"{command} |")), np.atleast_2d(soundfile.read(io.BytesIO(output))[0].T), atol=2**-15
    )


@pytest.mark.parametrize(
    ("line", "name", "columns"),
    [
        ("/opt/kaldi/tools/sph2pipe_v2.5/sph2pipe -f wav -p -c 2 audio/two.sph |", "two.sph", [1]),
        ("flac -c -d -s audio/two.flac|", "two.flac", [0, 1]),
        ("ffmpeg -threads 1 -i audio/two.wav -ar 16000 -map_channel 0.0.1  -f wav -threads 1 pipe:1 |", "two.wav", [1]),
        ("sox -c 1 -t wavpcm -e signed-integer audio/two.wav -t wavpcm - |", "two.wav", [0]),
        ('"audio/a take.wav"', "a take.wav", [0, 1, 2, 3]),
        ("audio\\one.wav", "one.wav", [0]),
    ],
)
def test_other_plain_forms_and_quoted_paths(corpus_of, tmp_path, line, name, columns):
    expected = soundfile.read(tmp_path / "audio" / name, always_2d=True)[0].T[columns]
    np.testing.assert_array_equal(imported(corpus_of(line)), expected)


@pytest.mark.parametrize(
    "command",
    [
        "sox audio/one.wav -t wav - speed 0.9",
        "sox --vol 0.5 audio/one.wav -t wav -",
        "sox -r 8000 audio/one.wav -t wav -",
        "sox audio/one.wav audio/one.wav -t wav -",
        "sox audio/two.wav -t wav - remix 1,2",
        "sph2pipe -f wav -t 1:2 audio/two.sph",
        "ffmpeg -ss 1 -i audio/one.wav -f wav -",
        "cat audio/one.wav audio/one.wav",
        "cat audio/one.wav; touch ran",
        "cat $(touch ran)",
    ],
)
def test_a_command_that_does_more_is_refused_by_line(corpus_of, tmp_path, command):
    (problem,) = read_corpus(corpus_of(f"{command} |")).problems
    assert "wav.scp:1: is a command" in problem and "run_commands" in problem and not list(tmp_path.rglob("ran"))


def test_a_command_is_run_when_asked(corpus_of, tmp_path):
    samples = imported(corpus_of("head -c 100000000 audio/two.wav |"), run_commands=True)
    np.testing.assert_array_equal(samples, soundfile.read(tmp_path / "audio/two.wav")[0].T)
    with pytest.raises(InputError, match=r"'head nothing\.wav' failed with status 1"):
        imported(corpus_of("head nothing.wav |"), run_commands=True)


@given(
    st.lists(
        st.sampled_from(
            [
                "sox",
                "ffmpeg",
                "flac",
                "sph2pipe",
                "cat",
                "-",
                "|",
                "-c",
                "-r",
                "-i",
                "-M",
                "0",
                "1",
                "inf",
                "a",
                "remix",
                "rate",
                "--",
            ]
        ),
        max_size=9,
    )
)
def test_any_words_are_plain_or_not(words):
    assert not (plain := parse_plain(" ".join(words))) or all(name in " ".join(words) for name in plain.files)


@pytest.mark.parametrize("write_export", [write_kaldi, write_lhotse])
def test_the_fifth_field_of_segments_picks_a_channel_which_exports_keep(corpus_of, tmp_path, write_export):
    tables = {"segments": "a u 0 1 0\nb u 0,5 -1 1", "text": "a yes\nb no", "utt2spk": "a ann\nb bob"}
    import_corpus(write(corpus_of("audio/two.wav"), tables), ImportSettings(), tmp_path / "prepared")
    export(write_export, tmp_path / "prepared", tmp_path / "export")
    for corpus in (read(tmp_path / "data"), read(tmp_path / "export")):
        heard = [open_columns(corpus.arrays[one.meeting].locations).read() for one in corpus.segments]
        np.testing.assert_array_equal(np.concatenate(heard), soundfile.read(tmp_path / "audio/two.wav")[0].T)
    write(tmp_path / "data", {"segments": "a u 0 1 0\nb u 1 2 2"})
    assert "segments:2: " in read_corpus(tmp_path / "data").problems[0]
