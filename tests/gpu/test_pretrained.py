"""Hugging Face's models on the GPU, against the same on the CPU."""

from functools import partial

import numpy as np
import pytest
from tiny_checkpoints import tiny_parakeet, tiny_wav2vec2, tiny_whisper

SOUND = np.random.default_rng(0).uniform(-0.5, 0.5, 32_000).astype(np.float32)
MAKERS = {"parakeet": tiny_parakeet, "wav2vec2": tiny_wav2vec2, "wavlm": partial(tiny_wav2vec2, family="WavLM")}


@pytest.fixture(params=MAKERS)
def checkpoint(request, tmp_path):
    pytest.importorskip("transformers", minversion="5")
    return MAKERS[request.param](tmp_path / "checkpoint")


def log_probs(folder, precision, device):
    model = pytest.importorskip("farfield.neural.pretrained.ctc").CtcModel(folder, precision, device)
    return np.vstack([one for _, one in model.log_probs(enumerate([SOUND, SOUND[:12_345]]))])


def test_ctc_models(checkpoint, gpu):
    wanted = log_probs(checkpoint, "float32", "cpu")
    np.testing.assert_allclose(log_probs(checkpoint, "float32", gpu), wanted, atol=1e-3)
    assert np.abs(log_probs(checkpoint, "auto", gpu) - wanted).mean() < 0.1 * wanted.std()


def test_fine_tuning(checkpoint, gpu, run, tmp_path):
    fine_tune = pytest.importorskip("farfield.neural.pretrained.fine_tune").fine_tune
    from farfield.corpus.manifests import Segment, write_segments
    from farfield.frontend.enhanced import store_recording
    from farfield.neural.pretrained.settings import PretrainedSettings

    audio = run(lambda folder: store_recording(folder, [SOUND[None]]))
    write_segments(manifest := tmp_path / "segments.jsonl.gz", [Segment("s", "m", "a", 0, len(SOUND), "a cat")])
    tuning = {"epochs": 10, "learning_rate": 1e-3, "gpus": 1}
    settings = PretrainedSettings(checkpoint=str(checkpoint), fine_tune=tuning)
    tuned = [run(fine_tune, manifest, {"m": audio}, settings, device) for device in (gpu, "cpu")]
    before, found, wanted = (log_probs(folder, "float32", "cpu") for folder in (checkpoint, *tuned))
    assert np.abs(found - wanted).mean() < 0.5 * np.abs(before - wanted).mean()  # dropout draws differently


@pytest.mark.parametrize("kind", ["whisper", "transducer"])
def test_a_model_that_writes(gpu, tmp_path, kind):
    pytest.importorskip("transformers", minversion="5")
    load_writer = pytest.importorskip("farfield.decode.written").load_writer
    from farfield.corpus.manifests import Segment

    folder = tiny_whisper(tmp_path) if kind == "whisper" else tiny_parakeet(tmp_path, "TDT", scale_input=False)
    segment = Segment("s", "m", "a", 0, len(SOUND), "")

    def words(precision, device):
        written, _ = load_writer(folder, precision, device, None).write([segment], lambda _: SOUND)
        return [word.text for word in written[segment]]

    assert words("float32", gpu) == words("float32", "cpu") != []
    assert words("auto", gpu)
