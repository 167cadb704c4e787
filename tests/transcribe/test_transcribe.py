"""`farfield transcribe` on a language of whistles, whose words and times are known."""

import json
import pickle
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import fftconvolve
from tiny_checkpoints import tiny_parakeet
from toy_speech import new_dir
from whistles import PITCHES, SECOND, Listener, whistle

from farfield import Transcriber
from farfield.cli.transcribe import transcribe
from farfield.corpus.manifests import Segment, write_segments
from farfield.corpus.stm import read_stm
from farfield.corpus.tables import Problems
from farfield.decode.ctc_graph import make_ctc_graph
from farfield.decode.graph import make_graph
from farfield.decode.hypotheses import Word, write_summary
from farfield.decode.windows import joined, windows
from farfield.errors import InputError
from farfield.features.settings import FeatureSettings
from farfield.frontend.enhanced import store_recording
from farfield.frontend.features import make_features
from farfield.gmm.settings import ModelSettings
from farfield.gmm.train import train_model
from farfield.lang.prepare import make_lang
from farfield.lang.settings import LangSettings
from farfield.neural.pretrained.checkpoint import locate
from farfield.recognisers.finding import FoundModel
from farfield.recognisers.in_place import complete
from farfield.recognisers.recogniser import Recogniser
from farfield.simulate.records import Utterance, Voice
from farfield.simulate.voices import Synthesiser
from farfield.transcribe import transcriber
from farfield.transcribe.speech import FRAME, find_speech
from farfield.transcribe.voice import holds_voice, voiced_frames


@pytest.fixture
def listener(monkeypatch):
    monkeypatch.setattr(transcriber, "find_model", lambda *_: FoundModel(Listener()))


def transcribed(folder, samples, ending="json", rate=SECOND, rttm=None, **options):
    soundfile.write(folder / "my talk.wav", samples, rate)
    if rttm:
        (folder / "turns.rttm").write_text(
            "".join(f"SPEAKER talk 1 {line} <NA> <NA> {who} <NA> <NA>\n" for line, who in rttm)
        )
    out = folder / f"out.{ending}"
    turns = {"rttm": folder / "turns.rttm", "recording": "talk"} if rttm else {}
    transcribe([folder / "my talk.wav"], [out], **{"any_sound": True, "diarize": False} | turns | options)
    assert not list(folder.glob(".tmp*"))
    return json.loads(out.read_text())["segments"] if ending == "json" else out.read_text()


def assert_same_words(segments, truth, tolerance=0.03):
    words = [word for segment in segments for word in segment["words"]]
    assert [word["word"] for word in words] == [text for text, *_ in truth]
    np.testing.assert_allclose(
        [(word["start"], word["end"]) for word in words], [one[1:] for one in truth], atol=tolerance
    )


@pytest.mark.parametrize(("count", "rate", "channels"), [(400, SECOND, 1), (20, 44_100, 1), (20, 8000, 3)])
def test_unbroken_speech_keeps_every_word_once(listener, tmp_path, count, rate, channels):
    samples, truth = whistle(count, rate=rate)
    noises = 3e-4 * np.random.default_rng(1).normal(size=(len(samples), channels))
    segments = transcribed(tmp_path, samples[:, None] + noises, rate=rate)
    assert_same_words(segments, truth)
    assert max(segment["end"] - segment["start"] for segment in segments) <= 8


@given(st.integers(0, 10**6), st.integers(31, 200), st.sampled_from(["a", "ab", "abcdefgh"]), st.booleans())
def test_windows_join_even_where_words_repeat_and_times_differ(seed, seconds, vocabulary, agreeing):
    rng, segment = np.random.default_rng(seed), Segment("s", "m", "a", 777, 777 + seconds * SECOND, "")
    edges = (777 + np.cumsum(rng.integers(0.2 * SECOND, 0.9 * SECOND, 5 * seconds))).tolist()
    truth = [Word(str(rng.choice(list(vocabulary))), a, b - 800) for a, b in pairwise(edges) if b < segment.end]
    heard = {}
    for index, piece in enumerate(windows(segment)):
        inside = [word for word in truth if word.end > piece.start and word.start < piece.end]
        shifts = rng.integers(-640, 640, len(inside)).tolist()
        heard[piece.id] = [
            Word(
                text + ("" if agreeing else str(index)) if piece.start <= a and b <= piece.end else "half",
                a + by,
                b + by,
            )
            for (text, a, b, _), by in zip(inside, shifts, strict=True)
        ]
    assert [word.text.rstrip("0123456789") for word in joined(segment, heard)] == [word.text for word in truth]


def test_a_window_that_hears_nothing_costs_its_neighbour_no_words():
    segment = Segment("s", "m", "a", 0, 40 * SECOND, "")
    first, second = windows(segment)[:2]
    words = [Word(str(at), at, at + 4000) for at in range(0, first.end - SECOND, 8000)]
    assert joined(segment, {first.id: words, second.id: []}) == words
    words = [Word(str(at), at, at + 4000) for at in range(second.start, second.end - SECOND, 8000)]
    assert joined(segment, {first.id: [], second.id: words}) == words


def test_speech_is_found_beside_a_talker_40_db_louder_and_not_in_noise(real_data):
    speech = soundfile.read(min((real_data / "librispeech/dev-clean").rglob("*.opus")))[0]
    gap = np.zeros(8 * SECOND)
    samples = np.concatenate([gap, speech, gap, speech / 100, gap])
    samples += speech.std() / 100 * np.random.default_rng(0).normal(size=len(samples))  # as loud as the quiet talker
    found = np.zeros(len(samples), bool)
    for start, end in find_speech([samples[None]], len(samples)):
        found[start:end] = True
    loud = np.flatnonzero(np.abs(speech) > speech.std())
    assert found[len(gap) + loud].all() and found[2 * len(gap) + len(speech) + loud].all()
    assert not found[: 7 * SECOND].any() and not found[-7 * SECOND :].any()


@pytest.mark.parametrize("level", [0, 1e-4, 0.1])
def test_silence_and_steady_noise_give_no_words(listener, tmp_path, level):
    noise = level * np.random.default_rng(0).normal(size=120 * SECOND)
    hum = level * np.sin(np.arange(len(noise)) * 2 * np.pi * 150 / SECOND)
    assert transcribed(tmp_path, np.pad(noise + hum, 3 * SECOND), "txt") == ""
    assert transcribed(tmp_path, noise[:1]) == []


def test_each_given_segment_has_one_line_with_its_own_times(listener, tmp_path):
    samples, truth = whistle(120)
    turns = [("0.1234 0.5", "Zoë"), ("0.9 60", "B"), ("0.95 0", "A"), ("100 1", "A")]
    lines = [line.split() for line in transcribed(tmp_path, samples, "STM", rttm=turns).splitlines()]
    assert [" ".join(line[:5]) for line in lines] == [
        "talk 1 Zoë 0.1234 0.6234",
        "talk 1 B 0.900 60.900",
        "talk 1 A 0.950 0.950",
        "talk 1 A 100.000 101.000",
    ]
    assert [line[5:] for line in lines] == [[], [text for text, *_ in truth], [], []]
    assert [line["failed"] for line in transcribed(tmp_path, samples, rttm=turns)] == [False, False, True, True]


def test_the_formats(listener, tmp_path):
    samples = np.zeros(3 * SECOND)
    samples[SECOND : SECOND + 8000] = 0.5 * np.sin(np.arange(8000) * 2 * np.pi * PITCHES["re"] / SECOND)
    turns = [("0.5 1.25", "A"), ("2 0.5", "B")]
    assert transcribed(tmp_path, samples, "txt") == "re\n"
    assert transcribed(tmp_path, samples, "stm").startswith("my_talk 1 unknown ")
    assert transcribed(tmp_path, samples, "ctm", rttm=turns) == "talk 1 1.000 0.500 re\n"
    assert transcribed(tmp_path, samples, "txt", rttm=turns) == "0.500 1.750 A: re\n2.000 2.500 B:\n"
    cues = "1\n00:00:00,500 --> 00:00:01,750\nA: re\n\n"
    assert transcribed(tmp_path, samples, "srt", rttm=turns) == cues


def test_an_array_with_turns_goes_through_tracked(listener, tmp_path, caplog):
    samples, _ = whistle(6)
    array = np.stack([np.roll(samples, delay) for delay in (0, 2, 5)], 1)
    with caplog.at_level("INFO", "farfield"):
        (line,) = transcribed(
            tmp_path, array + 1e-3 * np.random.default_rng(0).normal(size=array.shape), rttm=[("0.9 2.5", "A")]
        )
    assert "through tracked" in caplog.text and line["words"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"out": "out.doc"}, "ending gives its format"),
        ({"audio": "absent.wav"}, "absent.wav: no such file"),
        ({"rttm": "late.txt", "out": "late.txt"}, "would destroy the input"),
        ({"rttm": "late.txt"}, "none of its segments lies in the 1.0 s"),
        ({"frontend": "ds9"}, "no frontend named"),
    ],
)
def test_faults_are_told_before_a_model_is_looked_for(tmp_path, monkeypatch, change, message):
    monkeypatch.chdir(tmp_path)
    soundfile.write("a.wav", np.zeros(SECOND), SECOND)
    Path("late.txt").write_text("SPEAKER a 1 5 1 <NA> <NA> A <NA> <NA>\n")
    given = {"audio": "a.wav", "out": "out.txt", "frontend": None, "rttm": None} | change
    with pytest.raises(InputError, match=message):
        rttm = given["rttm"] and Path(given["rttm"])
        transcribe([Path(given["audio"])], [Path(given["out"])], None, given["frontend"], "/absent/model", rttm=rttm)


def test_unusable_models_are_refused(tmp_path):
    samples = np.zeros((SECOND, 8))
    for name in ("tri", "parakeet_tuned"):
        with pytest.raises(InputError, match="has to be trained; give the folder"):
            transcribed(tmp_path, samples, model=name)
    with pytest.raises(InputError, match=r"hears 1 stream.*concat2 gives 2"):
        transcribed(tmp_path, samples, model=str(tiny_parakeet(tmp_path / "tiny")), frontend="concat2")


def made(job, *arguments):
    job(*arguments[:-1], new_dir(arguments[-1]))
    return arguments[-1]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """The folder of a work folder's models, trained on whistles."""
    from farfield.neural.conformer import train_conformer
    from farfield.neural.hybrid import train_hybrid
    from farfield.neural.settings import ConformerSettings, HybridSettings

    work, spoken = tmp_path_factory.mktemp("work[1]"), [whistle(4, seed, lead=0.3) for seed in range(1, 61)]
    starts = np.cumsum([0, *(len(samples) for samples, _ in spoken)]).tolist()
    texts = [" ".join(text for text, *_ in words) for _, words in spoken]
    manifest = work / "train.jsonl.gz"
    write_segments(manifest, (Segment(str(i), "m", "a", *starts[i : i + 2], text) for i, text in enumerate(texts)))
    store_recording(new_dir(work / "audio/m"), (samples[None] for samples, _ in spoken))
    (work / "lexicon").write_text("".join(f"{word} {word[0]}\n" for word in PITCHES))
    lang = made(make_lang, manifest, manifest, LangSettings(lexicon=work / "lexicon"), work / "data/lang/NE")
    features = made(
        make_features,
        manifest,
        work / "audio",
        FeatureSettings(kind="fbank", mel_bins=16),
        work / "exp/sdm/fbank/NE.dev",
    )
    folder, before = work / "exp/sdm/fbank/NE.cmn", None
    for name, settings in {
        "mono": ModelSettings(method="monophones", gaussians=40, realignments=8),
        "sat": ModelSettings(
            method="triphones", after="mono", speaker_adaptive=True, states=20, gaussians=50, iterations=8
        ),
    }.items():
        before = made(train_model, features, lang, settings, "cmn", before, None, folder / name)
    small = {"width": 32, "batch_seconds": 6, "augment": {"frequency_masks": 0, "time_masks": 0}}
    small["training"] = {"epochs": 12, "optimiser": "muon", "learning_rate": 0.02}
    made(
        train_hybrid,
        features,
        lang,
        folder / "mono",
        HybridSettings(**small, dilations=[1]),
        "cmn",
        "cpu",
        folder / "tdnn",
    )
    settings = ConformerSettings(**small, layers=1, kernel=5, units=20)
    made(train_conformer, [features], settings, "cmn", "cpu", folder / "conformer")
    write_summary(new_dir(folder / "sat.decode.NE.cmllr"), {"lm_weight": 12.0, "insertion_penalty": 0.0})
    return folder


@pytest.mark.parametrize("name", ["mono", "sat", "tdnn", "conformer"])
def test_a_model_that_the_recipe_trained(models, tmp_path, name):
    samples, truth = whistle(4, lead=0.3)
    assert_same_words(
        transcribed(tmp_path, samples, model=str(models / name)), truth, 0.45 if name == "conformer" else 0.12
    )


@pytest.mark.parametrize("name", ["sat", "tdnn", "conformer"])
def test_a_whole_folder_gives_the_same_words_alone(models, tmp_path, name):
    work = shutil.copytree(models.parents[3], tmp_path / "work")
    model, lang = work / "exp/sdm/fbank/NE.cmn" / name, work / "data/lang/NE"
    make, source = (make_ctc_graph if name == "conformer" else make_graph), model / ("gmm" if name == "tdnn" else "")
    made(make, lang, source, model.with_suffix(".graph"))
    write_summary(model.with_suffix(".decode.NE.any"), {"lm_weight": 2.0, "insertion_penalty": 0.0})
    samples, _ = whistle(4, lead=0.3)
    in_place = transcribed(tmp_path, samples, model=str(model))
    complete(model)
    shutil.copytree(model, tmp_path / "alone")
    shutil.rmtree(work)
    assert in_place[0]["words"] and transcribed(tmp_path, samples, model=str(tmp_path / "alone")) == in_place


def test_a_ctc_model_takes_the_graph_and_weights_of_its_decodes(models, tmp_path):
    copy = shutil.copytree(models / "conformer", models / "copy")
    made(make_ctc_graph, models.parents[3] / "data/lang/NE", copy, models / "copy.graph")
    samples, truth = whistle(4, lead=0.3)
    for penalty, expected in ((0.0, len(truth)), (1000.0, 0)):
        write_summary(models / "copy.decode.NE.hlg", {"lm_weight": 0.5, "insertion_penalty": penalty})
        assert len(transcribed(tmp_path, samples, "txt", model=str(copy)).split()) == expected


def test_an_array_at_48_khz_is_transcribed_twice_with_one_loading(tmp_path, monkeypatch):
    loaded = []
    monkeypatch.setattr(transcriber, "find_model", lambda *_: FoundModel(Listener()))
    monkeypatch.setattr(Listener, "load", lambda self, *_: loaded.append(self) or self.recognise)
    transcribe_array = Transcriber(any_sound=True, diarize=False, scratch=tmp_path)
    for seed in (0, 1):
        samples, truth = whistle(5, seed, rate=48_000)
        array = samples + 3e-4 * np.random.default_rng(seed).normal(size=(8, len(samples)))
        transcript = transcribe_array(array, 48_000)
        assert transcript.text == " ".join(text for text, *_ in truth)
        np.testing.assert_allclose([word.start for word in transcript.words], [one[1] for one in truth], atol=0.03)
    assert len(loaded) == 1 and not any(tmp_path.iterdir())
    assert pickle.loads(pickle.dumps(transcribe_array))(array, 48_000) == transcript and len(loaded) == 2


def test_the_command_with_its_default_model(real_data, tmp_path):
    audio = min((real_data / "librispeech/dev-clean").rglob("*.opus"))
    said = next(audio.parent.glob("*.trans.txt")).read_text().lower().splitlines()[0].split()[1:]
    program = Path(sys.executable).with_name("farfield")
    subprocess.run([program, "transcribe", "-o", tmp_path / "out.txt", "-o", tmp_path / "out.stm", audio], check=True)
    (line,) = read_stm(tmp_path / "out.stm", Problems())
    assert (line.speaker, line.text.split()) == ("speaker1", said)
    assert (
        (tmp_path / "out.txt")
        .read_text()
        .endswith(" Quilter is the apostle of the middle classes, and we are glad to welcome his gospel.\n")
    )


class Chatterer(Recogniser):
    """Hears a word in anything."""

    def load(self, folder, device):
        return lambda utterances: {one.id: [Word("word", one.start, one.end)] for one in utterances.segments}


def no_voice(kind):
    rng, time = np.random.default_rng(3), np.arange(12 * SECOND) / SECOND
    roots = rng.choice([196, 220, 262, 294], 12).repeat(SECOND)
    chords = sum(np.sin(2 * np.pi * roots * note * k * time) / k for note in (1, 1.26, 1.5) for k in (1, 2, 3))
    sound = {
        "hiss": rng.normal(size=len(time)) * (time % 3 > 1),
        "hum": np.sign(np.sin(2 * np.pi * 60 * time)) * (time > 4),
        "chords": chords * (time % 4 > 1),
        "plucked chords": chords * np.exp(-4 * (time % 1)),
        "knocks": rng.normal(size=len(time)) * np.exp(-40 * (time % 0.7)),
    }[kind]
    return 0.1 * sound + 1e-4 * rng.normal(size=len(time))


@pytest.mark.parametrize("kind", ["hiss", "hum", "chords", "plucked chords", "knocks"])
def test_sound_that_is_no_voice_gives_no_words(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(transcriber, "find_model", lambda *_: FoundModel(Chatterer()))
    assert "word" in transcribed(tmp_path, no_voice(kind), "txt", any_sound=True)
    assert transcribed(tmp_path, no_voice(kind), "txt", any_sound=False) == ""
    assert transcribed(tmp_path, no_voice(kind), "txt", any_sound=False, diarize=True) == ""
    (turn,) = transcribed(tmp_path, no_voice(kind), rttm=[("5 5", "A")], any_sound=False)
    assert not (turn["words"] or turn["failed"])


def test_quiet_reverberant_and_overlapped_speech_is_a_voice(real_data):
    first, *_, last = sorted((real_data / "librispeech/dev-clean").rglob("*.opus"))
    one, other = (np.resize(soundfile.read(path)[0], 5 * SECOND) for path in (first, last))
    response = soundfile.read(min((real_data / "room_responses").glob("*Large*far*")))[0][:, 0]
    for speech in (one / 1000, fftconvolve(one, response)[: len(one)], one + other):
        samples = np.r_[no_voice("hum"), speech, np.zeros(3 * SECOND), no_voice("chords")][None]
        voiced = voiced_frames(lambda start, end, samples=samples: samples[:, start:end], samples.shape[1])
        assert voiced[12 * SECOND // FRAME : 17 * SECOND // FRAME].all() and holds_voice(speech[None])
        assert not voiced[: 9 * SECOND // FRAME].any() and not voiced[28 * SECOND // FRAME :].any()


def test_whisper_keeps_german_german(tmp_path):
    from farfield.neural.pretrained.languages import language_code

    sounds = (
        "ɡˈuːtən mˈɔɾɡən mˈaɪnə dˈɑːmən ʊnt hˈɛrən viːɾ hˈɑːbən hˈɔɪtə ˈaɪnə vˈɪçtɪɡə frˈɑːɡə ʊnt ɪç bɪn nˈɪçt zˈɪçɐ"  # noqa: RUF001
    )
    utterance = Utterance(tokens=sounds.split(), seconds=5, ipa=tuple(sounds.split()))
    voice = Voice(name="en_US-john-medium", warp=1, tempo=1)
    samples = 0.05 * Synthesiser(voice.name, 0).say(utterance, voice).samples
    heard = transcribed(tmp_path, samples, "txt", model="openai/whisper-tiny")
    assert heard.startswith("Guten Morgen") and "Damen und Herren" in heard
    assert language_code(locate("openai/whisper-tiny"), "German") == "de"
    with pytest.raises(InputError, match="did you mean 'german'"):
        transcribed(tmp_path, samples, model="openai/whisper-tiny", language="germn")
    with pytest.raises(InputError, match="for 'de', give --model whisper"):
        transcribed(tmp_path, samples, model=str(tiny_parakeet(tmp_path / "tiny")), language="de")


def test_a_long_stretch_is_cut_at_its_widest_pauses_and_loses_no_sample():
    rng = np.random.default_rng(0)
    samples = rng.normal(size=50 * SECOND).astype(np.float32)
    pauses = dict.fromkeys(np.arange(1, 50, 1.5), 0.35) | {16: 0.6, 32.5: 0.6}
    for start, seconds in pauses.items():
        samples[int(start * SECOND) : int((start + seconds) * SECOND)] /= 100
    (start, first), (first_again, second), (second_again, end) = find_speech([samples[None]], len(samples))
    assert (start, first, second, end) == (0, first_again, second_again, len(samples))
    assert (first / SECOND, second / SECOND) == pytest.approx((16.3, 32.8), abs=0.1)
