"""Training and decoding on features from a known HMM."""

from dataclasses import fields

import kaldialign
import numpy as np
import pytest
from toy_speech import TORCH_DEVICES, ToyCorpus, new_dir

from farfield.decode.gmm import decode
from farfield.decode.graph import make_graph
from farfield.decode.hypotheses import read_hypotheses, read_summary
from farfield.decode.settings import DecodeSettings
from farfield.errors import InputError
from farfield.features.mel import FRAME_SHIFT
from farfield.features.store import FeatureSet
from farfield.gmm.align import word_spans
from farfield.gmm.mixtures import Mixtures
from farfield.gmm.model import Model, read_alignments
from farfield.gmm.settings import AdaptationSettings, LdaSettings, ModelSettings, load_adaptation, load_model_settings
from farfield.gmm.train import align_features, reestimate, train_model
from farfield.gmm.training_set import TrainingSet
from farfield.jobs import threads

SIZE = {"states": 45, "gaussians": 100}
SINGLE_PASS = ModelSettings(method="single_pass", after="tri", iterations=0)


class Toy(ToyCorpus):
    def train(self, name, settings, after=None, features=None):
        if isinstance(settings, dict):
            settings = load_model_settings(settings.pop("conf", name)).model_copy(update=settings)
        out, previous = new_dir(self.folder / name), after and self.folder / after
        train_model(
            features or self.parts["train"], self.lang_dir, settings, "cmvn", previous, self.parts["train"], out
        )
        make_graph(self.lang_dir, out, new_dir(self.folder / f"{name}.graph"))
        return out

    def decode(self, name, adaptation="none", test=None, dev=None):
        out = new_dir(self.folder / f"decode{len(list(self.folder.glob('decode*')))}")
        folders = (test or self.parts["test"], dev or self.parts["dev"], self.lang_dir, self.folder / name)
        decode(*folders, self.folder / f"{name}.graph", DecodeSettings(), load_adaptation(adaptation), None, out)
        return out

    def wer(self, *arguments, **options):
        heard, segments = read_hypotheses(self.decode(*arguments, **options)), FeatureSet(self.parts["test"]).segments
        errors = sum(kaldialign.edit_distance(one.words, [w.text for w in heard[one.id]])["total"] for one in segments)
        return 100 * errors / sum(len(one.words) for one in segments)

    def items(self, part):
        stored = FeatureSet(self.parts[part])
        return [(one.id, stored.read([one])) for one in stored.segments]

    def changed(self, name, change):
        """Every part again, with other features."""
        return {
            part: self.store(f"{name}.{part}", part, [(segment, change(x)) for segment, x in self.items(part)])
            for part in self.parts
        }


def trained(folder, **options):
    toy = Toy(folder, **options)
    toy.train("mono", {"gaussians": 21})
    toy.train("tri", dict(SIZE), "mono")
    return toy


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("clean"), noise=0.8)


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("varied"), noise=1.7, speaker_spread=0.35)


def test_a_flat_start_learns_the_words_and_their_times(clean):
    assert clean.wer("tri") < 3
    heard, misses = read_hypotheses(clean.decode("tri")), []
    for segment in FeatureSet(clean.parts["test"]).segments:
        if [word.text for word in heard[segment.id]] == segment.words:
            spans = (np.array([word[1:3] for word in heard[segment.id]]) - segment.start) / FRAME_SHIFT
            misses += np.abs(spans - clean.word_frames[segment.id]).ravel().tolist()
    assert len(misses) > 500
    assert np.mean(misses) < 2


@pytest.mark.parametrize("device", TORCH_DEVICES)
def test_training_and_decoding_through_torch_equal_the_kernels(varied, monkeypatch, device):
    retrained = Model.load(varied.train(f"kernels_{device}", SINGLE_PASS, "tri"), varied.lang).mixtures
    heard = {name: read_hypotheses(varied.decode("tri", name)) for name in ("cmllr", "mllr")}
    for module in ("gmm.train", "decode.gmm"):
        monkeypatch.setattr(f"farfield.{module}.kernel_device", lambda _: device)
    monkeypatch.delattr("farfield.gmm.training_set.posteriors")
    monkeypatch.delattr("farfield.gmm.likelihood._score_frames")
    found = Model.load(varied.train(f"torch_{device}", SINGLE_PASS, "tri"), varied.lang).mixtures
    for field in fields(Mixtures):
        np.testing.assert_allclose(getattr(found, field.name), getattr(retrained, field.name), atol=1e-3)
    assert {name: read_hypotheses(varied.decode("tri", name)) for name in heard} == heard


def test_alignment_finds_the_words_of_unseen_data(clean):
    out = new_dir(clean.folder / "aligned")
    align_features(clean.parts["test"], clean.lang_dir, clean.folder / "tri", out)
    misses = [np.subtract(word_spans(labels), clean.word_frames[name]) for name, labels in read_alignments(out).items()]
    assert np.abs(np.concatenate(misses)).mean() < 2


def test_single_pass_retraining_on_the_same_features_is_an_ordinary_step(clean):
    retrained = Model.load(clean.train("same", SINGLE_PASS, "tri"), clean.lang)
    model = Model.load(clean.folder / "tri", clean.lang)
    data = TrainingSet(FeatureSet(clean.parts["train"]), clean.lang, model.pipeline)
    data.realign(model.mixtures, model.tree)
    ordinary = reestimate(data, model.mixtures)
    assert not np.array_equal(ordinary.means, model.mixtures.means)
    for field in fields(Mixtures):
        np.testing.assert_array_equal(getattr(retrained.mixtures, field.name), getattr(ordinary, field.name))


def test_single_pass_retraining_carries_a_model_over_to_concatenated_streams(clean):
    both = clean.changed("both", lambda frames: np.hstack([frames, -frames]))
    model = Model.load(clean.train("spr", SINGLE_PASS, "tri", both["train"]), clean.lang)
    first, second = np.hsplit(model.mixtures.means, 2)
    np.testing.assert_allclose(first, -second, atol=1e-5)
    np.testing.assert_array_equal(model.tree, Model.load(clean.folder / "tri", clean.lang).tree)
    clean.train("2m", dict(SIZE), "spr", both["train"])
    assert clean.wer("2m", "cmllr", test=both["test"], dev=both["dev"]) < 3
    with pytest.raises(InputError, match="1 stream"):
        clean.decode("2m")


def test_adaptation_and_sat_undo_speakers_differences(varied):
    unadapted = varied.wer("tri")
    assert unadapted > 15
    for adaptation in ("cmllr", "mllr", "cmllr_posture"):
        assert varied.wer("tri", adaptation) < 0.8 * unadapted
    supervised = varied.wer("tri", "cmllr_supervised")
    assert supervised <= varied.wer("tri", "cmllr")
    varied.train("sat", dict(SIZE), "tri")
    assert varied.wer("sat", "cmllr_supervised") < supervised
    assert read_summary(varied.decode("sat", "cmllr_posture"))["back_offs"]["adapted units"] == 8


def test_a_second_pass_adapts_to_the_words_of_the_first(varied):
    model = varied.train("sat2", {"conf": "sat", **SIZE}, "tri")

    def adapt(name, first_pass, **settings):
        out, folders = new_dir(varied.folder / name), (varied.lang_dir, model, varied.folder / "sat2.graph")
        adaptation = AdaptationSettings(method="cmllr", **settings)
        decode(varied.parts["test"], None, *folders, DecodeSettings(), adaptation, first_pass, out)
        return out

    unadapted = varied.decode("tri")
    once = adapt("once", unadapted, passes=1)
    by_default, by_hand = adapt("twice", unadapted), adapt("again", once, passes=1)
    assert read_hypotheses(by_default) == read_hypotheses(by_hand) != read_hypotheses(once)


def test_lda_and_mllt_see_through_correlated_noise(clean):
    """A loud noise common to all dimensions defeats diagonal Gaussians, but one projection removes it."""
    rng = np.random.default_rng(0)
    noisy = clean.changed("noisy", lambda frames: frames + 6 * rng.normal(size=(len(frames), 1)))
    clean.train("tri_ihm", dict(SIZE), "tri", noisy["train"])
    clean.train("lda", {**SIZE, "lda": LdaSettings(dimension=12)}, "tri", noisy["train"])
    plain, projected = (clean.wer(name, test=noisy["test"], dev=noisy["dev"]) for name in ("tri_ihm", "lda"))
    assert projected < min(5, plain / 3)


def test_a_segment_without_features_is_marked_as_failed(clean):
    items = clean.items("test")
    items[0], items[1] = (items[0][0], items[0][1][:0]), (items[1][0], items[1][1][:2])
    heard = read_hypotheses(clean.decode("tri", "cmllr_supervised", test=clean.store("gaps", "test", items)))
    assert len(heard) == len(items)
    assert [name for name, words in heard.items() if words is None] == [items[0][0]]


def test_threads_do_not_change_the_model(varied, monkeypatch):
    for count in (1, 3):
        monkeypatch.setattr(threads, "_threads", count)
        varied.train(f"threads{count}", {**SIZE, "conf": "sat"}, "tri")
    for name in ("model.npz", "alignments.npz"):
        assert (varied.folder / "threads1" / name).read_bytes() == (varied.folder / "threads3" / name).read_bytes()


def test_a_graph_of_another_tree_is_refused(clean, tmp_path):
    folders = (
        clean.parts["test"],
        clean.parts["dev"],
        clean.lang_dir,
        clean.folder / "tri",
        clean.folder / "mono.graph",
    )
    with pytest.raises(InputError, match="another tree"):
        decode(*folders, DecodeSettings(), load_adaptation("none"), None, tmp_path)
