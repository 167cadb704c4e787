"""Training and decoding on the GPU, against the same on the CPU."""

import os

import numpy as np
import pytest

QUIET = {"frequency_masks": 0, "time_masks": 0}
TRAINING = {"epochs": 3, "optimiser": "muon", "learning_rate": 0.02, "gpus": 1}


def test_gmm_training_and_decoding(toy, kernels, run, disagreement, monkeypatch):
    from farfield.decode.gmm import decode
    from farfield.decode.settings import DecodeSettings
    from farfield.gmm.settings import load_adaptation
    from farfield.gmm.train import train_model

    def decoded(model):
        parts = toy.parts["test"], toy.parts["dev"]
        return run(decode, *parts, toy.lang_dir, model, toy.graph, DecodeSettings(), cmllr, None)

    cmllr = load_adaptation("cmllr")
    on_cpu = decoded(toy.gmm)
    for module in ("gmm.train", "decode.gmm"):
        monkeypatch.setattr(f"farfield.{module}.kernel_device", lambda _: kernels)
    model = run(train_model, toy.parts["train"], toy.lang_dir, toy.settings, "cmvn", None, None)
    assert disagreement(on_cpu, decoded(toy.gmm)) < 0.005
    assert disagreement(on_cpu, decoded(model)) < 0.03


@pytest.mark.parametrize("precision", ["float32", "auto"])
def test_hybrid(toy, gpu, run, disagreement, precision):
    from farfield.decode.hybrid import decode_hybrid
    from farfield.decode.settings import DecodeSettings
    from farfield.neural.hybrid import train_hybrid
    from farfield.neural.settings import HybridSettings

    def decoded(model, device):
        weights = DecodeSettings(lm_weight=2, insertion_penalty=0)
        return run(decode_hybrid, toy.parts["test"], None, toy.lang_dir, model, toy.graph, weights, device)

    training = TRAINING | {"precision": precision}
    settings = HybridSettings(width=64, dilations=[1], batch_seconds=12, augment=QUIET, training=training)
    ours, theirs = (
        run(train_hybrid, toy.parts["train"], toy.lang_dir, toy.gmm, settings, "cmvn", one) for one in (gpu, "cpu")
    )
    on_cpu = decoded(theirs, "cpu")
    assert disagreement(on_cpu, decoded(theirs, gpu)) < 0.01
    assert disagreement(on_cpu, decoded(ours, gpu)) < 0.05


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-3), ("auto", 0.1)])
def test_conformer(toy, gpu, run, precision, tolerance):
    pytest.importorskip("torchaudio.models")
    from farfield.gmm.model import read_training_summary
    from farfield.neural.conformer import emit, train_conformer
    from farfield.neural.emissions import Emissions
    from farfield.neural.settings import ConformerSettings

    sizes = {"units": 8, "width": 32, "layers": 1, "kernel": 3, "dropout": 0, "batch_seconds": 12}
    settings = ConformerSettings(**sizes, augment=QUIET, training=TRAINING | {"precision": precision})
    models = [run(train_conformer, [toy.parts["train"]], settings, "cmvn", device) for device in (gpu, "cpu")]
    found, wanted = (read_training_summary(model)["loss"] for model in models)
    assert found == pytest.approx(wanted, rel=0.1)
    outputs = [Emissions(run(emit, toy.parts["dev"], models[0], device)) for device in (gpu, "cpu")]
    found, wanted = (np.exp(np.vstack(list(map(one.read, one.usable)))) for one in outputs)
    np.testing.assert_allclose(found, wanted, atol=tolerance + 2e-3)  # they are stored in half precision


@pytest.mark.skipif(not os.environ.get("K2_PYTHON"), reason="K2_PYTHON is not set")
def test_k2(gpu, tmp_path, disagreement):
    from toy_ctc import ToyCtc

    from farfield.decode.k2_search import check_k2
    from farfield.decode.k2_settings import K2Settings
    from farfield.decode.settings import DecodeSettings
    from farfield.errors import InputError

    try:
        check_k2(K2Settings(device=gpu))
    except InputError as error:
        pytest.skip(str(error))
    toy, weights = ToyCtc(tmp_path, "letters"), DecodeSettings(lm_weight=0.8, insertion_penalty=0.7)
    assert disagreement(*(toy.decode("k2", weights, K2Settings(device=device)) for device in (gpu, "cpu"))) < 0.01
