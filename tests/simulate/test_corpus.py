"""Whole corpora, read back by the code that reads AMI."""

import json
import shutil

import huggingface_hub
import numpy as np
import pytest
import soundfile

from farfield.corpus.annotations import read_meetings, read_tracks
from farfield.corpus.archive import Archive
from farfield.corpus.faults import Faults
from farfield.corpus.manifests import CLASSES, read_segments
from farfield.corpus.prepare import PrepareSettings, prepare_corpus
from farfield.errors import InputError
from farfield.jobs import threads
from farfield.settings import parse_settings
from farfield.simulate.corpus import simulate_corpus
from farfield.simulate.planning import estimated_bytes, plan_corpus, plan_inputs
from farfield.simulate.recorded import read_speech, read_utterance
from farfield.simulate.records import PUNCTUATION, MeetingPlan, Timeline
from farfield.simulate.render import meeting_inputs, render_meeting
from farfield.simulate.settings import SimulationSettings
from farfield.simulate.voices import voice_files

VOICES = ("en_US-ljspeech-medium", "en_US-john-medium")
OFFICIAL = SimulationSettings(official=True, rt60=(0.3, 0.4))


def made(folder):
    folder.mkdir(parents=True)
    return folder


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write_burst(path, seconds, rng):
    """Noise with roughly the spectrum of speech, between silences."""
    spectrum = np.fft.rfft(rng.standard_normal(2 * round(8000 * seconds)))
    hertz = np.linspace(0, 8000, len(spectrum))
    burst = np.fft.irfft(spectrum * (hertz > 100) / (1 + (hertz / 700) ** 2))
    soundfile.write(path, np.pad(0.05 * burst / burst.std(), 3000), 16_000)


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("speech"), np.random.default_rng(0)
    for speaker in range(1, 8):
        chapter = made(folder / ("train-clean-5" if speaker < 4 else "dev-clean") / str(speaker) / "9")
        names = [f"{speaker}-9-{number:04d}" for number in range(10)]
        for number, name in enumerate(names):
            write_burst(chapter / f"{name}.flac", rng.uniform(1, 2), rng)
            with (chapter / f"{speaker}-9.trans.txt").open("a", encoding="utf-8") as file:
                print(name, f"SPEAKER{speaker} SAYS CAFÉ{number} ŒUVRE", file=file)
    return folder


@pytest.fixture(scope="module")
def corpus(speech, tmp_path_factory):
    simulate_corpus(OFFICIAL, speech, None, folder := tmp_path_factory.mktemp("corpus"))
    return folder


@pytest.fixture(scope="module")
def plans(speech, tmp_path_factory):
    plan_corpus(OFFICIAL, speech, None, folder := tmp_path_factory.mktemp("plans"))
    return sorted(folder.iterdir())


@pytest.fixture(scope="module")
def voices():
    try:
        return {name: voice_files(name) for name in VOICES}
    except InputError as error:
        pytest.skip(str(error))


def test_the_ami_reader_finds_every_utterance_once_in_its_planned_class(corpus, plans, tmp_path):
    summary = prepare_corpus(corpus, None, PrepareSettings(), tmp_path)
    assert summary["simulated"] and not summary["dropped_segments"]
    planned = [
        (" ".join(one.tokens[:-1]), CLASSES[2 * one.standing + one.moving])
        for plan in plans
        for one in MeetingPlan.read(plan).utterances
    ]
    found = [(one.text, one.movement) for one in read_segments(tmp_path / "supervisions.jsonl.gz")]
    assert sorted(found) == sorted(planned) and len(set(found)) == 70


def test_official_dev_and_test_have_the_held_out_talkers(corpus):
    official = json.loads((corpus / "annotations/simulation.json").read_text())["official"]
    heard = {
        part: {talker.name for name in names for talker in Timeline.read(corpus / name / "timeline.json").talkers}
        for part, names in official.items()
    }
    assert heard["train"] == set("123")
    assert sorted([*heard["dev"], *heard["test"]]) == list("4567") and len(heard["dev"]) == 2


def test_inputs_and_size_are_declared(speech, plans, corpus):
    files = sorted(path for path in speech.rglob("*") if path.is_file())
    assert sorted(plan_inputs(speech, None)) == files
    assert sorted(path for plan in plans for path in meeting_inputs(plan)) == [f for f in files if f.suffix == ".flac"]
    written = sum(path.stat().st_size for path in corpus.rglob("*.wav"))
    assert 0.5 < estimated_bytes(OFFICIAL, speech, None) / written < 1.5


def test_audio_agrees_with_the_timeline_and_the_truth(corpus):
    folder = corpus / "ES9001a"
    timeline, truth = Timeline.read(folder / "timeline.json"), np.load(folder / "truth.npz")
    audio = {path.name.split(".")[1]: soundfile.read(path)[0] for path in (folder / "audio").iterdir()}
    assert len(audio) == 8 + 2 * 3 and {len(one) for one in audio.values()} == {round(16_000 * timeline.seconds)}
    active = np.zeros((3, len(audio["Array1-01"])), bool)
    for turn in timeline.turns:
        active[turn.talker, round(16_000 * turn.tokens[0].start) : round(16_000 * turn.tokens[-1].end)] = True

    def level(samples):
        return 10 * np.log10(np.mean(samples**2))

    first = audio["Array1-01"]
    assert level(first[active.any(axis=0)]) - level(first[:8000]) == pytest.approx(truth["snr_db"], abs=1.5)
    alone = active[0] & (active.sum(axis=0) == 1)
    assert 15 < level(audio["Headset-0"][alone]) - level(audio["Headset-1"][alone]) < 40
    assert level(audio["Headset-1"][alone]) > level(audio["Headset-1"][:8000]) + 6

    direct = sum(audio[f"Direct-{talker}"] for talker in range(3))
    assert first @ direct / (direct @ direct) == pytest.approx(1, abs=0.1)
    assert np.sum(audio["Direct-0"][active[0]] ** 2) > 0.98 * np.sum(audio["Direct-0"] ** 2)
    for turn in timeline.turns:
        middle = round(8000 * (turn.start + turn.end))
        near = audio[f"Headset-{turn.talker}"][middle - 400 : middle + 400]
        far = audio[f"Direct-{turn.talker}"][middle - 400 : middle + 600]
        mouth = truth["positions"][turn.talker, np.searchsorted(truth["times"], middle / 16_000)]
        expected = (np.linalg.norm(mouth - truth["microphones"][0]) - 0.04) / 343 * 16_000
        assert np.correlate(far, near).argmax() == pytest.approx(expected, abs=1.5)


def test_synthetic_meetings_repeat_byte_for_byte_on_any_number_of_threads(voices, tmp_path, monkeypatch):
    settings = SimulationSettings(meetings=1, speech_minutes=0.25, talkers_per_meeting=2, voices=VOICES)
    for count in (1, 2):
        monkeypatch.setattr(threads, "_threads", count)
        simulate_corpus(settings, None, None, made(tmp_path / str(count)))
    assert contents(tmp_path / "1") == contents(tmp_path / "2")
    words = [
        token
        for turn in Timeline.read(tmp_path / "1/ES9001a/timeline.json").turns
        for token in turn.tokens
        if token.label not in PUNCTUATION
    ]
    seconds = np.array([word.end - word.start for word in words])
    assert seconds.min() > 0 and np.corrcoef(seconds, [len(word.label) for word in words])[0, 1] > 0.5


def test_the_seed_changes_the_plan_and_talkers_are_all_different(voices, tmp_path):
    for seed in (0, 1):
        settings = SimulationSettings(seed=seed, speech_minutes=2, official=True, official_minutes=1, voices=VOICES)
        plan_corpus(settings, None, None, made(tmp_path / str(seed)))
    first, second = ([MeetingPlan.read(path) for path in sorted((tmp_path / seed).iterdir())] for seed in "01")
    assert all(a.utterances != b.utterances and a.room != b.room for a, b in zip(first, second, strict=True))
    talkers = [talker for plan in first for talker in plan.talkers]
    assert len({one.name for one in talkers}) == len({(one.voice.name, one.voice.warp) for one in talkers}) == 24


def test_replay_keeps_amis_words_times_headsets_and_movement(real_data, voices, tmp_path):
    source = real_data / "ami_public_manual_1.6.2.zip"
    plan_corpus(SimulationSettings(replay=("ES2008a", "EN2002c"), voices=VOICES[:1]), None, source, tmp_path)
    with Archive(source) as archive:
        meetings = read_meetings(archive)
        for name in ("EN2002c", "ES2008a"):
            plan, tracks = MeetingPlan.read(tmp_path / f"{name}.json"), read_tracks(archive, meetings[name], Faults())
            assert plan.part == {"EN2002c": "test", "ES2008a": "train"}[name]
            for index, (talker, track) in enumerate(zip(plan.talkers, tracks, strict=True)):
                said = [token for one in plan.utterances if one.talker == index for token in one.tokens]
                real = [word for turn in track.turns for token in turn.tokens for word in token.words]
                assert sorted(token for token in said if token not in PUNCTUATION) == sorted(real)
                assert (talker.headset, len(talker.movement or [])) == (track.speaker.headset, len(track.movement))
    opening = plan.utterances[:16]
    plan.model_copy(update={"utterances": opening}).write(tmp_path / "short.json")
    render_meeting(tmp_path / "short.json", made(tmp_path / "out"))
    timeline = Timeline.read(tmp_path / "out/timeline.json")
    assert timeline.talkers == plan.talkers
    assert timeline.turns[0].tokens[0].start == pytest.approx(opening[0].start, abs=0.002)
    assert timeline.seconds - 1 == pytest.approx(max(one.start + one.seconds for one in opening), abs=0.6)


def test_without_a_network_the_message_names_the_file_and_the_folder(tmp_path, monkeypatch):
    def unreachable(*_):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", "/absent")
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", unreachable)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=rf"en_US-ljspeech-medium\.onnx\.json in the folder {tmp_path}/voices"):
        plan_corpus(SimulationSettings(), None, None, tmp_path)
    made(tmp_path / "voices")
    for ending in (".onnx", ".onnx.json"):
        (tmp_path / f"voices/{VOICES[0]}{ending}").write_text("{}")
    with pytest.raises(InputError, match="not a Piper voice"):
        simulate_corpus(SimulationSettings(speech_minutes=1, voices=VOICES[:1]), None, None, made(tmp_path / "out"))


@pytest.fixture
def kaldi(tmp_path):
    write_burst(tmp_path / "long  take.wav", 4, np.random.default_rng(0))
    (tmp_path / "wav.scp").write_text("take long  take.wav\n")
    (tmp_path / "segments").write_text("u1 take 0.2 1.5\nu2 take 2 -1\nu3 take 1.5 2\n")
    (tmp_path / "text").write_text("u1 HELLO there\nu2 [noise] good bye\nu3 <unk>\n")
    (tmp_path / "utt2spk").write_text("u1 ann\nu2 bob\nu3 bob\n")
    return tmp_path


def test_a_kaldi_folder_reads_alike_however_it_was_saved(kaldi):
    speakers, _ = read_speech(kaldi)
    found = {name: [(one.tokens, one.excerpt.start, one.excerpt.end) for one in own] for name, own in speakers.items()}
    assert found == {"ann": [(["hello", "there", "."], 0.2, 1.5)], "bob": [(["good", "bye", "."], 2, 4.375)]}
    for name in ("wav.scp", "segments", "text", "utt2spk"):
        lines = [line.replace(" ", "\t", 1) for line in (kaldi / name).read_text().splitlines()]
        (kaldi / name).write_text(" \r\n\r\n".join(reversed(lines)), encoding="utf-8-sig")
    assert read_speech(kaldi)[0] == speakers


def test_the_channel_that_a_kaldi_folder_picks_is_spoken(kaldi):
    alone = read_utterance(read_speech(kaldi)[0]["ann"][0]).samples
    samples, rate = soundfile.read(kaldi / "long  take.wav", dtype="int16")
    soundfile.write(kaldi / "two.wav", np.transpose([samples[::-1], samples]), rate)
    (kaldi / "wav.scp").write_text("take sox two.wav -t wav - remix 2 |\n")
    np.testing.assert_array_equal(read_utterance(read_speech(kaldi)[0]["ann"][0]).samples, alone)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("wav.scp", "take fetch take.flac |", r"wav\.scp:1: is a command.*; none is run .* to a file and name that$"),
        ("wav.scp", "take gone.wav", r"wav\.scp:1: no such file 'gone\.wav'"),
        ("wav.scp", "take text", "not readable as audio"),
        ("utt2spk", "u1 ann", r"text:2: u2 is not in .*utt2spk"),
        ("utt2spk", "u1 ann\nu2 ann\nu3 ann", "has 1 speaker"),
        ("text", "u1 a\nu1 b", "text:2: u1 is listed twice"),
        ("segments", "u1 take 1", "segments:1: expected 'utterance recording start end"),
        ("segments", "u1 take 2 1", "segments:1: expected a start and a later end"),
        ("segments", "u1 take 0s5 1", "segments:1: the start is '0s5'"),
        ("segments", "u1 take 1 9\nu2 take 0 1\nu3 take 0 1", "but u1 is at 1-9 s"),
        ("segments", "u1 take 0 0.1\nu2 take 0 1\nu3 take 0 1", "silent from 0 to 0.1 s"),
    ],
)
def test_a_faulty_kaldi_folder_is_named(kaldi, name, text, message):
    (kaldi / name).write_text(text)
    with pytest.raises(InputError, match=message):
        simulate_corpus(SimulationSettings(), kaldi, None, made(kaldi / "out"))


def test_a_faulty_librispeech_folder_is_named(speech, tmp_path):
    with pytest.raises(InputError, match="has neither"):
        read_speech(tmp_path)
    for copy in ("a", "b"):
        shutil.copytree(speech / "dev-clean/4", tmp_path / copy)
    with pytest.raises(InputError, match="only once"):
        read_speech(tmp_path)
    (tmp_path / "a/9/4-9-0001.flac").unlink()
    with pytest.raises(InputError, match=r"trans\.txt:2: there is no 4-9-0001\.flac"):
        read_speech(tmp_path)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"rt60": [0.7, 0.4]}, "lower bound first"),
        ({"class_shares": [0.5] * 4}, "add up to 2"),
        ({"voices": []}, "voices"),
    ],
)
def test_bad_settings_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        parse_settings(SimulationSettings, given, "settings")
