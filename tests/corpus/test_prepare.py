import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from ami_mirror import add_ami_faults, zip_annotations
from small_ami import write_corpus

from farfield.corpus.layout import corpus_files
from farfield.corpus.manifests import read_recordings, read_segments
from farfield.corpus.prepare import PrepareSettings, prepare_corpus
from farfield.errors import InputError


@pytest.fixture
def corpus(tmp_path):
    return write_corpus(tmp_path / "corpus")


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def prepare(corpus, out, **settings):
    return prepare_corpus(corpus, None, PrepareSettings(**settings), out)


def wav(corpus, channel, meeting="ES2002a"):
    return corpus / meeting / "audio" / f"{meeting}.{channel}.wav"


def shorten(path, seconds):
    soundfile.write(path, soundfile.read(path, dtype="int16")[0][: round(seconds * 16000)], 16000)


def test_lhotse_validates_and_reads_the_manifests(corpus, out):
    lhotse = pytest.importorskip("lhotse")
    shorten(wav(corpus, "Array1-03"), 11.915)
    prepare(corpus, out)
    supervisions = lhotse.load_manifest(out / "supervisions.jsonl.gz")
    for kind in ("array", "headset"):
        recordings = lhotse.load_manifest(out / f"{kind}.jsonl.gz")
        lhotse.validate_recordings_and_supervisions(recordings, supervisions, read_data=True)
    first = supervisions[0]
    assert (first.text, first.custom["class"], first.custom["overlap"]) == ("shall we begin now", "sit_H-", False)
    heard = lhotse.load_manifest(out / "array.jsonl.gz")["ES2002a"].load_audio(4, first.start, first.duration)
    np.testing.assert_array_equal(heard[0], soundfile.read(wav(corpus, "Array1-05"))[0][16000:48000])


@pytest.mark.parametrize("audio_root", ["", "amicorpus", "wav_db"])
@pytest.mark.parametrize("annotations", ["ami_public_manual_1.6.2.zip", "ami_public_manual_1.6.1", "annotations/x"])
def test_every_layout_gives_the_same_segments(corpus, out, tmp_path, monkeypatch, audio_root, annotations):
    prepare(corpus, out)
    expected = (out / "supervisions.jsonl.gz").read_bytes()
    copy = tmp_path / "other"
    (copy / audio_root).mkdir(parents=True)
    for meeting in list(corpus.glob("*/audio")):
        shutil.move(meeting.parent, copy / audio_root)
    if annotations.endswith(".zip"):
        (copy / annotations).write_bytes(zip_annotations(corpus))
    else:
        shutil.copytree(corpus / "annotations", copy / annotations)
    read = sorted(path for path in copy.rglob("*") if path.is_file())
    for extra in ("Direct-0.wav", "truth.npz", "Array2-01.wav", "Mix-Headset.wav", "Headset-2.wav.part"):
        (copy / audio_root / f"ES2002a/audio/ES2002a.{extra}").touch()
    monkeypatch.chdir(tmp_path)
    prepare(Path("other"), out)
    assert (out / "supervisions.jsonl.gz").read_bytes() == expected
    assert read_recordings(out / "array.jsonl.gz")["ES2002a"].sources[7].path == wav(copy / audio_root, "Array1-08")
    assert corpus_files(Path("other"), None) == read


def test_amis_file_faults_are_handled_and_counted(tmp_path, out):
    corpus = write_corpus(tmp_path / "corpus", [f"ES200{number}a" for number in range(2, 9)])
    where = add_ami_faults(corpus, "ES2003a")
    summary = prepare(corpus, out)
    assert list(summary["dropped_meetings"]) == ["ES2003a"]
    for fault, added in {
        "missing file": "no array",
        "stereo file": "stereo",
        "channels of unequal length": "unequal length",
        "file with digital zeros": "digital zeros",
        "file with a very low level": "low level",
        "empty words file": "annotations",
        "word without times": "annotations",
        "word of negative length": "annotations",
        "segment that ends before it starts": "annotations",
    }.items():
        assert summary["faults"][fault]["meetings"] == [where[added]]
    assert {reason: lost["ids"] for reason, lost in summary["dropped_segments"].items()} == {
        "ends after the audio": ["ES2002B-ES2002a-0009000-0011000"],
        "lies mostly in digital zeros": ["ES2005A-ES2005a-0001000-0003000"],
    }
    assert sum(len(piece.words) for piece in read_segments(out / "supervisions.jsonl.gz")) == 6 * 17 - 2 * 4
    arrays = read_recordings(out / "array.jsonl.gz")
    assert arrays[where["unequal length"]].num_samples == 12 * 16000 - 1360
    assert [source.channels for source in arrays[where["stereo"]].sources] == [(number,) for number in range(8)]


def test_a_piece_just_past_the_end_is_clipped(corpus, out):
    shorten(wav(corpus, "Headset-1"), 10.95)
    prepare(corpus, out)
    assert read_segments(out / "supervisions.jsonl.gz")[3].end == 175_200


def test_one_dead_channel_costs_no_speech(corpus, out):
    soundfile.write(wav(corpus, "Array1-02"), np.zeros(12 * 16000), 16000)
    summary = prepare(corpus, out)
    assert (summary["faults"]["dead channel"]["count"], summary["segments"]) == (1, 12)


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b""), lambda path: shorten(path, 0)])
@pytest.mark.parametrize(
    ("channel", "without"), [("Array1-02", {"array_channels": [0]}), ("Headset-1", {"headsets": False})]
)
def test_a_lost_channel_drops_its_meeting_only_if_it_is_needed(corpus, out, damage, channel, without):
    damage(wav(corpus, channel))
    assert channel in prepare(corpus, out)["dropped_meetings"]["ES2002a"]
    assert set(read_recordings(out / "array.jsonl.gz")) == set(read_recordings(out / "headset.jsonl.gz"))
    assert "ES2002a" not in {piece.meeting for piece in read_segments(out / "supervisions.jsonl.gz")}
    assert prepare(corpus, out, **without)["segments"] == 12


def test_a_short_channel_that_is_not_needed_does_not_shorten_the_meeting(corpus, out):
    shorten(wav(corpus, "Array1-02"), 3)
    assert prepare(corpus, out, array_channels=[0, 4])["segments"] == 12
    assert read_recordings(out / "array.jsonl.gz")["ES2002a"].channels == [0, 2, 3, 4, 5, 6, 7]


def test_a_part_of_the_corpus_is_enough(corpus, out):
    shutil.rmtree(corpus / "IS1000a")
    for path in [*corpus.glob("*/audio/*Headset*"), *corpus.glob("*/audio/*Array1-0[2-8]*")]:
        path.unlink()
    summary = prepare(corpus, out, array_channels=[0], headsets=False)
    assert summary["official"] == {"train": ["ES2002a", "TS3005a"], "dev": [], "test": []}
    assert list(summary["dropped_meetings"]) == ["IS1000a"]
    with pytest.raises(InputError, match=r"no usable meeting \(ES2002a: lacks Array1-02"):
        prepare(corpus, out)


def test_channels_of_different_rates_are_refused(corpus, out):
    soundfile.write(wav(corpus, "Array1-02"), np.full(12 * 8000, 0.1), 8000)
    with pytest.raises(InputError, match=r"Array1-02\.wav 8000 Hz"):
        prepare(corpus, out)


def test_a_simulated_corpus_brings_its_own_partition_and_none_of_amis_faults(tmp_path, out):
    corpus = write_corpus(tmp_path / "corpus", ["ES2004a", "IS1003b", "SM0001a"])
    official = {"train": ["ES2004a"], "dev": ["IS1003b"], "test": ["SM0001a"]}
    (corpus / "simulation.json").write_text(json.dumps({"version": 1, "simulated": True, "official": official}))
    summary = prepare(corpus, out)
    assert (summary["simulated"], summary["official"], summary["outside_paper_sets"]) == (True, official, {})
    assert list(summary["hours_by_site"]) == ["E", "I", "S"]
    assert corpus / "simulation.json" in corpus_files(corpus, None)
    (corpus / "simulation.json").write_text(json.dumps({"version": 2, "official": official}))
    with pytest.raises(InputError, match=r"simulation\.json: version"):
        prepare(corpus, out)


def test_the_script_prints_hours_and_repeats_byte_for_byte(corpus, tmp_path):
    script = Path(__file__).parents[2] / "local/prepare_ami.py"
    outputs = []
    for name in ("one", "two"):
        run = subprocess.run([sys.executable, script, corpus, tmp_path / name], capture_output=True, text=True)
        assert "3 meetings kept" in run.stdout and "Idiap" in run.stdout, run.stderr
        outputs.append({path.name: path.read_bytes() for path in (tmp_path / name).glob("[!.]*")})
    assert outputs[0] == outputs[1]
