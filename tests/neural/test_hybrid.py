"""The hybrid on features from a known HMM."""

import numpy as np
import pytest
from toy_speech import ToyCorpus, new_dir

from farfield.decode.graph import make_graph
from farfield.decode.hybrid import decode_hybrid
from farfield.decode.hypotheses import read_hypotheses
from farfield.decode.settings import DecodeSettings
from farfield.decode.tuning import count_word_errors
from farfield.errors import InputError
from farfield.features.store import FeatureSet
from farfield.gmm.model import read_training_summary
from farfield.gmm.settings import ModelSettings
from farfield.gmm.train import train_model
from farfield.jobs import threads
from farfield.neural.hybrid import HybridModel, train_hybrid
from farfield.neural.settings import HybridSettings

SMALL = {
    "width": 64,
    "dilations": [1],
    "batch_seconds": 12,
    "augment": {"frequency_masks": 0, "time_masks": 0},
    "training": {"epochs": 5, "optimiser": "muon", "learning_rate": 0.03},
}


class Toy(ToyCorpus):
    """A GMM on the clean features gives the alignments, as a headset's would."""

    def __init__(self, folder):
        super().__init__(folder, noise=0.5)
        self.gmm, self.graph = new_dir(folder / "mono"), new_dir(folder / "graph")
        settings = ModelSettings(method="monophones", gaussians=40, realignments=8)
        train_model(self.parts["train"], self.lang_dir, settings, "cmvn", None, None, self.gmm)
        make_graph(self.lang_dir, self.gmm, self.graph)

    def array(self, part, channels):
        """Channels that each have their own noise."""
        if not (self.folder / f"{part}{channels}").exists():
            clean, rng = FeatureSet(self.parts[part]), np.random.default_rng(channels)
            copies = ((one.id, np.tile(clean.read([one]), channels)) for one in clean.usable)
            self.store(f"{part}{channels}", part, ((name, rng.normal(copy, 3)) for name, copy in copies))
        return self.folder / f"{part}{channels}"

    def train(self, features, out, **changes):
        train_hybrid(features, self.lang_dir, self.gmm, HybridSettings(**SMALL | changes), "cmvn", "cpu", new_dir(out))
        return out

    def wer(self, model, features):
        out, settings = new_dir(model / features.name), DecodeSettings(lm_weight=2, insertion_penalty=0)
        decode_hybrid(features, None, self.lang_dir, model, self.graph, settings, "cpu", out)
        heard, said = read_hypotheses(out), {one.id: one.words for one in FeatureSet(features).segments}
        errors = count_word_errors(said.values(), ([word.text for word in heard[name]] for name in said))
        return 100 * errors / sum(map(len, said.values()))


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return Toy(tmp_path_factory.mktemp("toy"))


def test_concatenated_channels_beat_one(toy, tmp_path):
    models = {count: toy.train(toy.array("train", count), tmp_path / str(count)) for count in (1, 4)}
    one, four = (toy.wer(model, toy.array("test", count)) for count, model in models.items())
    assert four < min(20, 0.6 * one)
    with pytest.raises(InputError, match="concatenates 4"):
        toy.wer(models[4], toy.array("test", 2))


def test_attention_trained_on_eight_channels_gains_from_each_more(toy, tmp_path):
    model = toy.train(toy.array("train", 8), tmp_path / "model", channels="attend")
    one, two, eight = (toy.wer(model, toy.array("test", count)) for count in (1, 2, 8))
    assert eight < min(20, two) and two < one


def test_threads_change_no_byte_and_scores_are_scaled_likelihoods(toy, tmp_path, monkeypatch):
    for count in (1, 3):
        monkeypatch.setattr(threads, "_threads", count)
        out = toy.train(toy.parts["train"], tmp_path / str(count), training={"epochs": 1})
    assert (tmp_path / "1/model.safetensors").read_bytes() == (out / "model.safetensors").read_bytes()
    model, features = HybridModel.load(out, "cpu"), FeatureSet(toy.parts["test"])
    batch, prior = features.batches()[0], model.network.log_prior.exp().numpy()
    assert prior.sum() == pytest.approx(1)
    np.testing.assert_allclose(np.exp(model.scores(features, batch)) @ prior, np.ones(batch.offsets[-1]), rtol=1e-4)


def test_segments_without_an_alignment_are_counted(toy, tmp_path):
    clean = FeatureSet(toy.parts["train"])
    items = ((one.id, clean.read([one])[index < 5 :]) for index, one in enumerate(clean.usable))
    out = toy.train(toy.store("cut", "train", items), tmp_path / "a", training={"epochs": 1})
    assert read_training_summary(out)["unaligned_segments"] == 5
    with pytest.raises(InputError, match="no alignment for any"):
        toy.train(toy.parts["test"], tmp_path / "b")
