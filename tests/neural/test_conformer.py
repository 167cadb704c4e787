import os
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import sentencepiece
import soundfile
import yaml
from toy_speech import new_dir

from farfield.corpus.manifests import Segment, write_segments
from farfield.decode.ctc_greedy import greedy_words
from farfield.decode.tuning import count_word_errors
from farfield.errors import InputError
from farfield.features.extract import extract
from farfield.features.settings import load_features
from farfield.features.store import gather_features, write_features
from farfield.gmm.model import read_training_summary
from farfield.lang.subwords import Units
from farfield.neural.conformer import ConformerModel, emit, train_conformer
from farfield.neural.emissions import Emissions
from farfield.neural.settings import ConformerSettings
from farfield.settings import RECIPE_DIR

SMALL = {"units": 5, "width": 16, "layers": 1, "kernel": 3, "batch_seconds": 2, "training": {"epochs": 1}}


def store(folder, utterances, dimension=4):
    """Features from pairs of a text and its frames."""
    blank = Segment("", "m", "s", 0, 0, "")
    named = {f"u{index:03}": pair for index, pair in enumerate(utterances)}
    segments = [replace(blank, id=name, end=160 * len(frames), text=text) for name, (text, frames) in named.items()]
    meeting, gathered = new_dir(folder / "meeting"), new_dir(folder / "features")
    write_segments(folder / "segments.jsonl.gz", segments)
    write_features(((name, frames) for name, (_, frames) in named.items()), {"kind": "toy"}, dimension, meeting)
    gather_features(folder / "segments.jsonl.gz", {"m": meeting}, gathered)
    return gathered


def noise(*texts_and_lengths, channels=1):
    rng = np.random.default_rng(0)
    return [(text, rng.normal(size=(length, 4 * channels))) for text, length in texts_and_lengths]


def train(features, out, **changes):
    train_conformer([features], ConformerSettings(**SMALL | changes), "cmvn", "cpu", new_dir(out))
    return read_training_summary(out)


def test_learns_real_speech_by_heart(real_data, tmp_path):
    utterances = []
    for transcript in sorted((real_data / "librispeech").rglob("*.trans.txt"))[:12]:
        name, text = min((line.split(" ", 1) for line in transcript.read_text().splitlines()), key=lambda x: len(x[1]))
        samples, _ = soundfile.read(next(transcript.parent.glob(f"{name}.*")), dtype="float32")
        utterances.append((text.lower(), extract(samples, load_features("fbank"))))
    features = store(tmp_path, utterances, 40)
    sizes = {"units": 60, "width": 64, "kernel": 7, "dropout": 0, "batch_seconds": 15}
    sizes["augment"] = {"frequency_masks": 0, "time_masks": 0}
    training = {"epochs": 50, "optimiser": "muon", "learning_rate": 0.02, "batches_per_step": 1, "average": 3}
    assert train(features, tmp_path / "model", **sizes, training=training)["loss"] < 1
    emit(features, tmp_path / "model", "cpu", new_dir(tmp_path / "out"))
    out = Emissions(tmp_path / "out")
    heard = [greedy_words(out.read(one), out.units, out.frame_shift, one.start, one.end) for one in out.segments]
    said = [one.words for one in out.segments]
    errors, words = count_word_errors(said, ([word.text for word in own] for own in heard)), sum(map(len, said))
    assert words > 60 and errors <= 0.03 * words


def test_utterances_too_short_for_their_labels_are_counted(tmp_path):
    # With letters for units, "ab" needs two outputs of four frames each, and "aa" a third for the blank.
    features = store(tmp_path, noise(("ab", 5), ("ab", 4), ("aa", 9), ("aa", 8), ("", 1), ("ab ba", 2)))
    summary = train(features, tmp_path / "model", units=2)
    assert (summary["too_short_segments"], summary["training_frames"]) == (3, 5 + 9 + 1)
    assert np.isfinite(summary["loss"])
    with pytest.raises(InputError, match="1 are too short"):
        train(store(tmp_path / "short", noise(("ab ba", 2))), tmp_path / "none", units=2)


def test_a_sentencepiece_model_of_ones_own(tmp_path):
    options = {"model_prefix": tmp_path / "own", "model_type": "char", "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(["ab ba q"]), **options)
    features = store(tmp_path, noise(("ab", 40), ("ba ab", 50), ("z", 30)))
    assert train(features, tmp_path / "model", sentencepiece=tmp_path / "own.model")["unspellable_segments"] == 1
    (tmp_path / "own.model").unlink()
    emit(features, tmp_path / "model", "cpu", new_dir(tmp_path / "out"))
    assert "q" in Units.load(tmp_path / "out").pieces


def test_damaged_weights_and_a_missing_torchaudio_are_explained(tmp_path, monkeypatch):
    train(store(tmp_path, noise(("ab", 40))), tmp_path / "model")
    os.truncate(tmp_path / "model/model.safetensors", 5000)
    with pytest.raises(InputError, match=r"model\.safetensors: is damaged"):
        ConformerModel.load(tmp_path / "model")
    monkeypatch.setitem(sys.modules, "torchaudio.models", None)
    with pytest.raises(InputError, match="needs torchaudio"):
        ConformerModel.load(tmp_path / "model")


@pytest.fixture(scope="module")
def whole_run(tmp_path_factory):
    """The script's arguments but the last, and the files of a run with them: dropout, masks, channels and all."""
    folder = tmp_path_factory.mktemp("run")
    features = store(folder, noise(*(("ab ba", length) for length in range(40, 100, 3)), channels=3))
    changes = {"channels": "attend", "held_out": 0.2, "training": {"epochs": 5, "average": 4, "checkpoint_seconds": 0}}
    (folder / "model.yaml").write_text(yaml.safe_dump({"method": "conformer"} | SMALL | changes))
    train(features, folder / "model", **changes)
    command = [RECIPE_DIR / "steps/train_neural.py", "--device", "cpu", "--model", folder / "model.yaml", features]
    return command, contents(folder / "model")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def test_a_killed_run_resumes_to_the_same_bytes(whole_run, tmp_path):
    command = [sys.executable, *whole_run[0], tmp_path / "model"]
    with subprocess.Popen(command) as process:
        while process.poll() is None and not any(tmp_path.glob(".resume-model/*/checkpoint.safetensors")):
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert "Resuming after step" in subprocess.run(command, check=True, capture_output=True, text=True).stderr
    assert contents(tmp_path / "model") == whole_run[1]
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_two_ranks_under_torchrun_give_the_bytes_of_one(whole_run, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=localhost"]
    subprocess.run([*torchrun, "--nproc-per-node=2", *whole_run[0], tmp_path / "model"], check=True, timeout=300)
    assert contents(tmp_path / "model") == whole_run[1]
