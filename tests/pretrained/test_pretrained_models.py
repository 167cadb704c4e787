import json
import shutil

import numpy as np
import pytest
import soundfile
import torch
from safetensors.torch import load_file, save_file
from tiny_checkpoints import tiny_parakeet, tiny_wav2vec2

from farfield.corpus.manifests import Segment, write_segments
from farfield.decode.ctc_greedy import greedy_words
from farfield.decode.hypotheses import read_hypotheses
from farfield.decode.written import decode_written
from farfield.errors import InputError
from farfield.frontend.enhanced import store_recording
from farfield.jobs import threads
from farfield.neural.emissions import Emissions
from farfield.neural.pretrained.any_ctc import measure_grid
from farfield.neural.pretrained.checkpoint import load_network, load_processors, locate
from farfield.neural.pretrained.ctc import CtcModel, emit
from farfield.neural.pretrained.fine_tune import fine_tune
from farfield.neural.pretrained.linear import fast_linear
from farfield.neural.pretrained.settings import PretrainedSettings
from farfield.neural.pretrained.spoken import spoken_words
from farfield.settings import find_conf, load_settings, parse_settings

SECOND = 16_000


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    root = tmp_path_factory.mktemp("checkpoints")
    return {
        "parakeet": tiny_parakeet(root / "parakeet"),
        "parakeet without biases": tiny_parakeet(root / "bare", attention_bias=False, convolution_bias=False),
        "parakeet with gelu": tiny_parakeet(root / "gelu", hidden_act="gelu"),
        "wav2vec2": tiny_wav2vec2(root / "wav2vec2"),
    }


def noise(samples, seed=0):
    return np.random.default_rng(seed).uniform(-0.5, 0.5, samples).astype(np.float32)


def corpus(folder, samples, spans):
    """A manifest and the front-end's output, for (start, end, text) in seconds."""
    (folder / "audio").mkdir()
    store_recording(folder / "audio", [np.atleast_2d(samples)])
    segments = [
        Segment(f"s{i}", "m", "a", int(a * SECOND), int(b * SECOND), text) for i, (a, b, text) in enumerate(spans)
    ]
    write_segments(folder / "segments.jsonl.gz", segments)
    return folder / "segments.jsonl.gz", {"m": folder / "audio"}


def run(job, *arguments):
    arguments[-1].mkdir()
    job(*arguments)
    return arguments[-1]


@pytest.mark.parametrize("name", ["parakeet", "parakeet without biases", "parakeet with gelu", "wav2vec2"])
def test_a_batch_matches_transformers_on_each_utterance_alone(checkpoints, name):
    network, (extractor, _) = load_network(checkpoints[name]), load_processors(checkpoints[name])
    lengths = [1600, 12_345, 12_800, 12_960, 21 * SECOND if name == "parakeet" else SECOND]
    utterances = {length: noise(length, length) for length in lengths}
    model, grid = CtcModel(checkpoints[name], "float32", "cpu"), measure_grid(network, extractor)
    assert model.frame_shift == grid.shift == (320 if name == "wav2vec2" else 1280)
    for length, found in model.log_probs(utterances.items()):
        with torch.no_grad():
            plain = network(**extractor(utterances[length], sampling_rate=SECOND, return_tensors="pt")).logits[0]
        assert len(plain) - len(found) in (0, 1)  # its last frame may be padding
        assert len(found) - grid.frames(length) in (0, 1)
        np.testing.assert_allclose(found, plain.log_softmax(-1)[: len(found)], atol=2e-4)


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
def test_a_cheap_precision_is_close_despite_outlying_channels_and_frames(precision):
    torch.manual_seed(0)
    weight, bias, x = torch.randn(40, 256), torch.randn(40), torch.randn(2, 50, 256)
    weight[0], weight[:, :2] = 0, weight[:, :2] / 100
    x[..., 0] += 1000
    x[..., 1] *= 100
    x[1, 0, 2:] *= 10_000
    layer = fast_linear(weight, bias, precision)
    for frames in x:  # the first calibrate
        truth = frames @ weight.T + bias
        assert ((layer(frames) - truth).norm(dim=1) < 0.05 * truth.norm(dim=1)).all()


@pytest.mark.parametrize("family", ["WavLM", "Hubert", "Data2VecAudio", "Wav2Vec2Conformer", "SEWD", "UniSpeechSat"])
def test_other_architectures_run_in_the_cheap_precisions(tmp_path, family):
    folder = tiny_wav2vec2(tmp_path, family)
    exact, *cheap = (
        next(iter(CtcModel(folder, precision, "cpu").log_probs([(0, noise(SECOND))])))[1]
        for precision in ("float32", "auto", "bfloat16", "int8")
    )
    for found in cheap:
        assert np.abs(found - exact).mean() < 0.1 * exact.std()


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
def test_emissions_follow_no_thread_count_and_mark_missing_audio(checkpoints, tmp_path, monkeypatch, precision):
    spans = [(0, 21, ""), (3, 3.001, ""), (2, 22, ""), (5, 6, ""), (30, 31, "")]  # two batches
    job = (
        *corpus(tmp_path, noise(22 * SECOND), spans),
        PretrainedSettings(checkpoint=str(checkpoints["parakeet"]), precision=precision),
    )
    stored = []
    for count in (1, 3):
        monkeypatch.setattr(threads, "_threads", count)
        stored.append((run(emit, *job, None, "cpu", tmp_path / str(count)) / "emissions.f16").read_bytes())
    assert stored[0] == stored[1]
    assert [segment.id for segment in Emissions(tmp_path / "1").usable] == ["s0", "s1", "s2", "s3"]


def test_several_streams_are_refused(checkpoints, tmp_path):
    job = corpus(tmp_path, noise((2, SECOND)), [(0, 1, "")])
    with pytest.raises(InputError, match="has 2 streams, but a pretrained model hears one"):
        run(emit, *job, PretrainedSettings(checkpoint=str(checkpoints["parakeet"])), None, "cpu", tmp_path / "out")


@pytest.mark.parametrize("kind", ["parakeet", "wav2vec2"])
def test_fine_tuning_counts_the_frames_that_recognition_reads(checkpoints, tmp_path, kind):
    grid = measure_grid(load_network(checkpoints[kind]), load_processors(checkpoints[kind])[0])
    job = corpus(tmp_path, noise(2 * SECOND), [(0, 0.8 + 0.007 * step, "") for step in range(14)])
    settings = PretrainedSettings(checkpoint=str(checkpoints[kind]))
    emissions = Emissions(run(emit, *job, settings, None, "cpu", tmp_path / "out"))
    assert [grid.frames(one.end) for one in emissions.segments] == [
        len(emissions.read(one)) for one in emissions.segments
    ]


def test_fine_tuning_learns_its_transcripts_and_counts_what_it_skips(checkpoints, tmp_path):
    spans = [(0, 1, "a cat"), (1, 2.2, "the dog"), (2, 2.2, "much too long"), (0, 1, "日本"), (9, 10, "late")]
    notes = np.sin(np.cumsum(np.random.default_rng(0).uniform(0.1, 2, 20).repeat(2400)))
    job = corpus(tmp_path, 0.4 * notes + noise(3 * SECOND) / 100, spans)
    tuning = {"epochs": 60, "learning_rate": 0.003, "precision": "float32"}
    settings = PretrainedSettings(checkpoint=str(checkpoints["parakeet"]), fine_tune=tuning)
    tuned = run(fine_tune, *job, settings, "cpu", tmp_path / "tuned")
    assert (tuned / "model.safetensors").stat().st_mode == (tuned / "config.json").stat().st_mode
    training = json.loads((tuned / "model.json").read_text())["training"]
    assert [training[f"{kind}_segments"] for kind in ("training", "failed", "unspellable", "too_short")] == [2, 1, 1, 1]
    emissions = Emissions(run(emit, *job, settings, tuned, "cpu", tmp_path / "out"))
    for segment in emissions.segments[:2]:
        words = greedy_words(emissions.read(segment), emissions.units, emissions.frame_shift, 0, 2 * SECOND)
        assert [word.text for word in words] == segment.words


def test_fine_tuning_repeats_and_changes_only_the_top_layers(checkpoints, tmp_path):
    job = corpus(tmp_path, noise(2 * SECOND), [(0, 1, "a cat"), (1, 1.8, "dog")])
    settings = PretrainedSettings(checkpoint=str(checkpoints["wav2vec2"]), fine_tune={"epochs": 2, "top_layers": 1})
    folders = [checkpoints["wav2vec2"], *(run(fine_tune, *job, settings, "cpu", tmp_path / name) for name in "ab")]
    before, first, second = (load_file(folder / "model.safetensors") for folder in folders)
    assert all(torch.equal(first[name], second[name]) for name in before)
    changed = {".".join(name.split(".")[:4]) for name in before if not torch.equal(before[name], first[name])}
    assert changed == {"wav2vec2.encoder.layers.1", "lm_head.weight", "lm_head.bias"}


def test_whisper_gives_the_references_words_with_times(real_data, tmp_path):
    transcript = min((real_data / "librispeech/dev-clean").rglob("*.trans.txt"))
    name, *truth = transcript.read_text().lower().splitlines()[0].split()
    samples = np.pad(soundfile.read(next(transcript.parent.glob(f"{name}.*")), dtype="float32")[0], (3 * SECOND, 0))
    end = len(samples) / SECOND
    job = corpus(tmp_path, samples, [(1, end, ""), (0, 1, ""), (end + 1, end + 2, "")])
    settings = PretrainedSettings(checkpoint="openai/whisper-tiny")
    heard = read_hypotheses(run(decode_written, *job, settings, None, "cpu", tmp_path / "out"))
    assert (heard["s1"], heard["s2"]) == ([], None)
    assert sum(word.text in truth for word in heard["s0"]) >= 0.8 * len(truth)
    written = " ".join(word.written for word in heard["s0"])
    assert written.startswith("Mr. Quilter is") and written.endswith(".") and heard["s0"][0].text == "mister"
    times = [time for word in heard["s0"] for time in word[1:3]]
    assert times == sorted(times) and times[0] > 2.7 * SECOND and len(samples) - SECOND < times[-1] <= len(samples)


def test_settings_know_the_kind_and_a_folders_files(checkpoints, tmp_path):
    kinds = {
        name: load_settings(PretrainedSettings, find_conf("model", name)).kind for name in ("parakeet_tuned", "whisper")
    }
    assert kinds == {"parakeet_tuned": "ctc", "whisper": "whisper"}
    (tmp_path / "config.json").write_text('{"model_type": "whisper"}')
    assert PretrainedSettings(checkpoint=str(tmp_path)).kind == "whisper"
    assert PretrainedSettings().input_files() == []
    folder = checkpoints["parakeet"]
    assert folder / "model.safetensors" in PretrainedSettings(checkpoint=str(folder)).input_files()
    with pytest.raises(InputError, match="are for CTC models"):
        parse_settings(PretrainedSettings, {"checkpoint": "openai/whisper-tiny", "decoder": "hlg"}, "x.yaml")
    with pytest.raises(InputError, match="set 'kind: ctc'"):
        locate(str(folder), "whisper")


@pytest.mark.parametrize("name", ["parakeet", "wav2vec2"])
def test_faulty_checkpoints_are_named(checkpoints, tmp_path, name):
    folder = shutil.copytree(checkpoints[name], tmp_path / "copy")
    weights = folder / "model.safetensors"
    save_file({key: value.clone() for key, value in load_file(weights).items() if "head" not in key}, weights)
    with pytest.raises(InputError, match=r"copy: .*head"):
        CtcModel(folder)
    weights.write_bytes(weights.read_bytes()[:-9])
    with pytest.raises(InputError, match="copy: not a usable checkpoint"):
        CtcModel(folder)
    weights.rename(folder / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"lacks model\.safetensors.*unpickling"):
        locate(str(folder))


def test_a_checkpoints_own_code_is_not_run(checkpoints, tmp_path):
    folder = shutil.copytree(checkpoints["wav2vec2"], tmp_path / "copy")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModelForCTC": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(own))
    with pytest.raises(InputError, match="not a usable checkpoint"):
        CtcModel(folder)
    assert not (tmp_path / "ran").exists()


def test_without_a_network_the_message_names_the_files(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=r"put model\.safetensors and all the \.json files of .* into a folder"):
        locate("farfield/absent")
    with pytest.raises(InputError, match="no such folder"):
        locate("/absent/folder")


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        (
            'Hello, I\u2019m Mr. Smith. OK? A well-known "U.K." LCD, TVs... NASA',
            "hello i'm mister smith okay a well known u. k. l. c. d. t. v.s nasa",
        ),
        ("Mm-hmm. Uh-huh, mhm - \u266a", "mm-hmm uh-huh mm-hmm"),
        ("0 13 40 101 2,500,000", "zero thirteen forty one hundred one two million five hundred thousand"),
        ("1905 2004 2019 1990s", "nineteen oh five two thousand four twenty nineteen nineteen nineties"),
        ("1st 12th 20th 23rd", "first twelfth twentieth twenty third"),
        (
            "$12.50 \u20ac1 3.14 50% 007",
            "twelve dollars fifty one euro three point one four fifty percent zero zero seven",
        ),
        ("9:05 10:00 MP3", "nine oh five ten o'clock m. p. three"),
    ],
)
def test_written_english_becomes_the_references_words(written, spoken):
    assert [word for part in written.split() for word in spoken_words(part)] == spoken.split()
