"""Every file of a corpus folder is used, named or refused, and a work folder notices every change to it."""

import shutil

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from own_corpora import audio, noise, read, write

from farfield.corpus.manifests import read_segments
from farfield.corpus.own import survey
from farfield.corpus.own.checks import read_corpus
from farfield.corpus.own.importer import ImportSettings, import_corpus
from farfield.corpus.own.parts import roles
from farfield.corpus.own.validate import validate_corpus
from farfield.corpus.sets import SetSettings, make_sets
from farfield.corpus.spans import Spans, shared_by_several


def data_folder(folder, *names):
    for name in names:
        audio(folder.parents[1] / f"audio/{name}.wav", seconds=1)
    rows = {"wav.scp": "{0} audio/{0}.wav", "text": "{0} yes", "utt2spk": "{0} {0}"}
    return write(folder, {file: "\n".join(map(row.format, names)) for file, row in rows.items()})


def test_a_kaldi_recipes_folder_with_several_test_parts(tmp_path):
    parts = {"train": "ab", "train_1k": "a", "dev93": "c", "test_clean": "d", "Eval": "ef", "all": "abc"}
    for part, names in parts.items():
        data_folder(tmp_path / "data" / part, *names)
    (tmp_path / "data/Eval/text").rename(tmp_path / "data/Eval/Text")
    shutil.copytree(tmp_path / "data/train", tmp_path / "data/local/train")
    write(tmp_path, {"LICENSE": ""})
    summary = import_corpus(tmp_path, ImportSettings(), tmp_path / ".prepared")
    assert [line.split()[0] for line in summary["ignored"]] == [
        "LICENSE:",
        "data/all/",
        "data/local/",
        "data/train_1k/",
    ]
    assert not summary["left_out"]
    sets = make_sets(tmp_path / ".prepared", SetSettings(names=("official",)), tmp_path / ".sets")["sets"]
    assert list(sets) == ["official", "eval", "test_clean"]
    for name, tested in (("official", "def"), ("eval", "ef"), ("test_clean", "d")):
        found = (read_segments(tmp_path / f".sets/{name}/{part}.jsonl.gz") for part in ("train", "dev", "test"))
        assert ["".join(one.id for one in own) for own in found] == ["ab", "c", tested]
    data_folder(tmp_path / "data/heldout", "g")
    assert "heldout: holds utterances, but its name does not say" in read_corpus(tmp_path).problems[0]


def test_one_speech_in_two_conditions_is_two_test_parts(tmp_path):
    for part in ("test", "test_noisy"):
        write(audio(tmp_path / part / "u.wav").parent, {"wav.scp": "u u.wav", "text": "u yes", "utt2spk": "u ann"})
    corpus = read(tmp_path)
    assert corpus.tests == {"test": ["u"], "test_noisy": ["test_noisy-u"]}
    assert corpus.arrays["test_noisy-u"].sources[0].path == tmp_path / "test_noisy/u.wav"


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("train eval test", "train dev test"),
        ("train dev eval test", "train dev test test"),
        ("train_si284 eval92 test_clean", "train test test"),
        ("train_nodev train_dev", "train dev"),
    ],
)
def test_what_names_of_parts_stand_for(names, expected):
    assert list(roles(names.split()).values()) == expected.split()


def test_the_validator_names_data_that_is_left_out(tmp_path):
    folder = data_folder(tmp_path / "data/train", "a", "b")
    write(folder, {"text": "a yes", "utt2spk": "a a"})
    audio(tmp_path / "audio/c.flac")
    findings = validate_corpus(tmp_path)
    assert findings.left_out == [
        "audio/c.flac: audio that no transcript names",
        f"{folder}/wav.scp:2: recording b has no transcript",
    ]
    assert not findings.problems and "No problems" not in str(findings)


def test_letter_case_tells_no_names_apart(tmp_path):
    for name in ("m.ch1.wav", "m_Mic2.WAV", "M.ch3.wav", "a/b/c/M Headset-ann lee.flac", "training_day.wav"):
        audio(tmp_path / name)
    lines = "m\t1\tAnn Lee\t0\t1\tone\nM\t1\tann lee\t1,5\t2\ttwo"
    corpus = read(write(tmp_path, {"m.stm": lines, "training_day.stm": "training_day 1 bob 0 1 three"}))
    assert corpus.arrays["M"].channels == [0, 1, 2] and list(corpus.headsets) == ["M"]
    assert [(one.speaker, one.start) for one in corpus.segments] == [("Ann_Lee", 0), ("Ann_Lee", 24_000), ("bob", 0)]
    assert not (corpus.left_out or corpus.ignored or corpus.parts)
    audio(tmp_path / "m.left.wav")
    assert "m.left.wav: seems to belong to M" in read_corpus(tmp_path).problems[0]


def test_stereo_pairs_are_whole_and_rates_may_differ(tmp_path):
    noise(tmp_path / "m.ch1.wav", 2)
    noise(tmp_path / "m.ch2.wav", 2, seconds=3, rate=8000)
    soundfile.write(tmp_path / "m.ch3.wav", np.tile(soundfile.read(tmp_path / "m.ch1.wav")[0][:, :1], 2), 16_000)
    recording = read(write(tmp_path, {"m.stm": "m 1 a 0 3 yes"})).arrays["m"]
    assert [one.channels for one in recording.sources] == [(0, 1), (2, 3), (4,)] and recording.num_samples == 48_000


def test_a_recorders_consecutive_files_are_not_microphones(tmp_path, real_data):
    speech, rate = soundfile.read(min((real_data / "ami_clips").glob("*.flac")))
    write(tmp_path, {"m.stm": "m 1 a 1 5 good morning"})
    soundfile.write(tmp_path / "m-001.wav", speech[: 15 * rate], rate)
    soundfile.write(tmp_path / "m-002.wav", speech[15 * rate :], rate)
    assert "m-001.wav, m-002.wav share no sound" in read_corpus(tmp_path).problems[0]
    soundfile.write(tmp_path / "m-002.wav", speech[rate : 17 * rate], rate)
    assert read(tmp_path).arrays["m"].channels == [0, 1]


@pytest.mark.parametrize(
    "change",
    [
        lambda root: write(root / "data/train", {"text": "a now"}),
        lambda root: write(root / "data/train", {"utt2class": "a near"}),
        lambda root: audio(root / "audio/a.wav", seconds=2),
        lambda root: data_folder(root / "data/test", "b"),
    ],
)
def test_a_corpus_is_read_once_until_it_changes(tmp_path, monkeypatch, change):
    reads = []
    monkeypatch.setattr(survey, "read_corpus", lambda *arguments: reads.append(1) or read_corpus(*arguments))
    data_folder(tmp_path / "data/train", "a")
    surveyor = survey.Surveyor(tmp_path / "data", False, tmp_path / "work/data")
    first = surveyor.survey(remember=True)
    assert surveyor.survey(remember=True) == first
    assert surveyor.corpus().segments == read(tmp_path / "data").segments and len(reads) == 1
    (store := tmp_path / "work" / survey.SURVEY_FILE).write_bytes(store.read_bytes()[:-9])
    assert surveyor.survey(remember=True) == first and len(reads) == 2
    change(tmp_path)
    assert surveyor.survey(remember=True).digest != first.digest


@given(st.lists(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), max_size=4), max_size=4))
def test_time_that_several_share_is_that_of_a_count(speakers):
    shared = shared_by_several(map(Spans, speakers))
    for at in range(30):
        assert shared.shared(at, at + 1) == (sum(any(a <= at < b for a, b in own) for own in speakers) > 1)
