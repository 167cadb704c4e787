"""The networks' inputs: channels, augmentation and speed."""

import numpy as np
import pytest
import soundfile
import torch
from toy_speech import new_dir

from farfield.audio.reader import open_audio
from farfield.corpus.manifests import Segment
from farfield.features.settings import FeatureSettings
from farfield.features.store import StoredFeatures
from farfield.frontend.enhanced import store_reference
from farfield.frontend.features import extract_meeting
from farfield.neural.augment import augment
from farfield.neural.conformer import ConformerModel
from farfield.neural.hybrid import HybridModel
from farfield.neural.settings import AugmentSettings, ConformerSettings, HybridSettings, load_network_settings
from farfield.settings import RECIPE_DIR

FLOAT32 = {"precision": "float32"}
SMALL = {
    HybridModel: HybridSettings(channels="attend", width=32, training=FLOAT32),
    ConformerModel: ConformerSettings(channels="attend", width=32, layers=1, training=FLOAT32),
}


@pytest.mark.parametrize("kind", SMALL)
@pytest.mark.parametrize("length", [1, 2, 13, 60])
def test_attention_takes_any_channels_in_any_order(kind, length):
    model, rng = kind(SMALL[kind], {}, 8, 5, "cmvn", 7), np.random.default_rng(0)
    model.network.eval()
    frames = rng.normal(size=(length, 8, 5)).astype(np.float32)
    whole, first = model.log_posteriors(frames), model.log_posteriors(frames[:, :1])
    assert whole.shape == first.shape == (length if kind is HybridModel else -(-length // 4), 7)
    assert np.abs(whole - first).max() > 0.01
    np.testing.assert_allclose(model.log_posteriors(frames[:, rng.permutation(8)]), whole, atol=1e-4)
    np.testing.assert_allclose(model.log_posteriors(frames[:, [0, 0, 0]]), first, atol=1e-4)


def test_the_tdnn_equals_torchs_convolutions():
    network = HybridModel(HybridSettings(width=16), {}, 2, 13, "cmvn", 7).network
    frames = torch.randn(3, 30, 2, 13)

    def convolve(hidden, layer, **options):
        kernel = layer.weight.unflatten(1, (3, -1)).transpose(1, 2)
        return torch.conv1d(hidden.transpose(1, 2), kernel, layer.bias, **options).transpose(1, 2).relu()

    filters = network.input.filters
    kernel = filters.weight.unflatten(1, (8, 2, 9)).permute(0, 2, 3, 1)  # [filters, channels, frames, bands]
    maps = torch.conv2d(frames.transpose(1, 2), kernel, filters.bias, stride=(3, 1), padding=(3, 0))
    hidden = network.input.embed(torch.max_pool2d(maps, (1, 3)).relu().permute(0, 2, 3, 1).flatten(2))
    for layer, reach in zip(network.layers, network.dilations, strict=True):
        hidden = hidden + convolve(torch.layer_norm(hidden, [16]), layer, dilation=reach, padding=reach)
    expected = network.output(network.upsample(torch.layer_norm(hidden, [16])).reshape(3, 30, 8))
    torch.testing.assert_close(network(frames), expected)


def test_channel_dropout_draws_every_count_and_channel():
    rng, frames = np.random.default_rng(0), np.broadcast_to(np.arange(8.0)[:, None], (10, 8, 5))
    settings = HybridSettings(channels="attend", augment=AugmentSettings(frequency_masks=0, time_masks=0))
    kept = [augment([frames], settings, rng)[0][0, :, 0].tolist() for _ in range(50)]
    assert {len(set(one)) for one in kept} == {2, 3, 4}
    assert {channel for one in kept for channel in one} == set(range(8))


def test_masks_cover_whole_bands_and_frames_of_all_channels():
    frames, rng = np.ones((1000, 2, 40), np.float32), np.random.default_rng(1)
    masked = augment([frames], ConformerSettings(), rng)[0] == 0
    times, bands = masked.all((1, 2)), masked.all((0, 1))
    assert 0 < times.sum() <= 5 * 20 and 0 < bands.sum() <= 2 * 8
    assert (masked == (times[:, None, None] | bands)).all() and frames.all()


def test_colour_is_smooth_over_bands_and_steady_in_time():
    settings = HybridSettings(augment=AugmentSettings(frequency_masks=0, time_masks=0, colour=1))
    coloured = np.stack(augment([np.zeros((3, 2, 40), np.float32)] * 200, settings, np.random.default_rng(0)))
    assert (coloured == coloured[:, :1, :1]).all() and coloured.dtype == np.float32
    assert 0.2 < coloured.std() < 0.35 and np.diff(coloured).std() < 0.03


@pytest.mark.parametrize("speed", [0.9, 1.1])
def test_speed_changes_duration_and_pitch(tmp_path, speed):
    def features(name, hertz, samples, speed):
        tone = 0.3 * np.sin(2 * np.pi * hertz * np.arange(samples) / 16000)
        soundfile.write(tmp_path / f"{name}.wav", tone, 16000)
        enhanced, out = new_dir(tmp_path / name), new_dir(tmp_path / f"{name}.features")
        store_reference(enhanced, open_audio(tmp_path / f"{name}.wav"), [0], headsets=False)
        segment = Segment("a", "m", "s", 0, samples, "a")
        extract_meeting(enhanced, [segment], FeatureSettings(kind="fbank"), out, speed)
        return StoredFeatures(out).read([segment])

    played = features("played", 2000, 19800, speed)
    truth = features("truth", 2000 * speed, round(19800 / speed), 1)
    assert played.shape == truth.shape
    loud = truth > truth.max() - 4
    np.testing.assert_allclose(played[loud], truth[loud], atol=0.05)


@pytest.mark.parametrize("method", ["tdnn", "conformer"])
def test_the_conf_files_load(method):
    paths = sorted((RECIPE_DIR / "conf/model").glob(f"{method}*.yaml"))
    channels = [load_network_settings(str(path)).channels for path in paths]
    assert channels == ["attend" if "attend" in path.name else "concatenate" for path in paths] and "attend" in channels
