import subprocess
import tracemalloc

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from farfield.errors import InputError
from farfield.features.extract import extract
from farfield.features.settings import FeatureSettings, load_features

NAMES = ("plp", "mfcc", "fbank")


def voiced(samples, seed=0):
    """Harmonics of a gliding pitch over noise, at a changing level, on the 16-bit grid."""
    time = np.arange(samples) / 16000
    phase = 2 * np.pi * (140 * time + 8 * np.sin(3 * time))
    tone = sum(np.sin(k * phase) / k for k in range(1, 20)) * np.sin(2 * time) ** 2
    return (np.round(4000 * tone + 300 + np.random.default_rng(seed).normal(0, 30, samples)) / 32768).astype("f4")


def kaldi_features(program, samples, settings, folder):
    soundfile.write(folder / "a.wav", np.round(samples * 32768).astype(np.int16), 16000)
    (folder / "wav.scp").write_text("a a.wav\n")
    options = {"dither": 0, "use-energy": "false", "num-mel-bins": settings.mel_bins, "window-type": settings.window}
    options |= {"low-freq": settings.low_hz, "high-freq": settings.high_hz}
    options["preemphasis-coefficient"] = settings.preemphasis
    if settings.kind != "fbank":
        options |= {"num-ceps": settings.cepstra, "cepstral-lifter": int(settings.lifter)}
    if settings.kind == "plp":
        options["lpc-order"] = settings.lpc_order
    command = [program, *(f"--{name}={value}" for name, value in options.items()), "scp:wav.scp", "ark,t:-"]
    text = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    return np.loadtxt(text.partition("[")[2].replace("]", "").splitlines())


OTHER = {"mel_bins": 30, "cepstra": 15, "lpc_order": 16, "lifter": 0, "low_hz": 100, "high_hz": 7000}


@pytest.mark.parametrize("changes", [{}, OTHER | {"window": "hamming", "preemphasis": 0.5}, {"window": "hanning"}])
@pytest.mark.parametrize("name", NAMES)
def test_equals_kaldi(name, changes, peer_program, tmp_path):
    settings = load_features(name).model_copy(update={"dither": 0.0} | changes)
    samples = voiced(12 * 16000 + 77)
    expected = kaldi_features(peer_program(f"compute-{name}-feats"), samples, settings, tmp_path)
    np.testing.assert_allclose(extract(samples, settings), expected, atol=2e-3)


@pytest.mark.parametrize("name", NAMES)
def test_equals_kaldi_on_a_meeting(name, peer_program, real_data, tmp_path):
    settings = load_features(name).model_copy(update={"dither": 0.0})
    samples = soundfile.read(min((real_data / "ami_clips").glob("*.flac")), dtype="int16")[0] / np.float32(32768)
    expected = kaldi_features(peer_program(f"compute-{name}-feats"), samples, settings, tmp_path)
    np.testing.assert_allclose(extract(samples, settings), expected, atol=2e-3)


@given(st.integers(0, 25_000))
def test_filterbank_equals_a_plain_version_at_any_length(length):
    samples = voiced(length)
    edges = np.linspace(1127 * np.log(1 + 20 / 700), 1127 * np.log(1 + 8000 / 700), 25)
    mels = 1127 * np.log(1 + np.fft.rfftfreq(512, 1 / 16000) / 700)
    filters = np.array([np.interp(mels, edges[i : i + 3], [0, 1, 0]) for i in range(23)])
    expected = []
    for start in range(0, length - 399, 160):
        frame = 32768.0 * samples[start : start + 400].astype(float)
        frame -= frame.mean()
        frame -= 0.97 * np.r_[frame[0], frame[:-1]]
        expected.append(np.log(filters @ np.abs(np.fft.rfft(frame * np.hanning(400) ** 0.85, 512)) ** 2))
    features = extract(samples, FeatureSettings(kind="fbank", dither=0))
    assert features.dtype == np.float32
    np.testing.assert_allclose(features, np.reshape(expected, (-1, 23)), atol=1e-3)


@pytest.mark.parametrize("name", NAMES)
def test_digital_silence_looks_like_noise_of_one_step(name):
    settings = load_features(name)
    plain = settings.model_copy(update={"dither": 0.0})
    features = extract(np.zeros(480_000, "f4"), settings)
    noise = extract(np.random.default_rng(0).normal(0, 1 / 32768, 480_000).astype("f4"), plain)
    assert (np.abs(features.mean(0) - noise.mean(0)) < 0.15 * noise.std(0)).all()
    np.testing.assert_allclose(features.std(0), noise.std(0), rtol=0.15)
    assert len(np.unique(features, axis=0)) == len(features)
    assert np.isfinite(extract(np.zeros(1000, "f4"), plain)).all()


def test_dither_follows_the_samples_alone():
    first, second = (np.r_[np.zeros(800, "f4"), voiced(8000, seed)] for seed in (0, 1))
    features = extract(first, FeatureSettings())
    assert np.array_equal(features, extract(np.c_[first, second].astype(float)[:, 0], FeatureSettings()))
    assert not np.allclose(features[0], extract(second, FeatureSettings())[0], atol=0.01)


def test_long_input_needs_little_beyond_its_result():
    samples = np.zeros(600 * 16000, "f4")
    extract(samples[:1000], FeatureSettings())
    tracemalloc.start()
    features = extract(samples, FeatureSettings())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < features.nbytes + 2_000_000


def test_unusable_samples_are_refused():
    with pytest.raises(InputError, match="not finite"):
        extract(np.r_[voiced(1000), np.nan, voiced(1000)], FeatureSettings())
    for samples in (np.zeros((2, 1000), "f4"), np.zeros(1000, "i2")):
        with pytest.raises(ValueError, match="one channel"):
            extract(samples, FeatureSettings())


def test_settings_are_named_after_their_file(tmp_path):
    assert [(s.name, s.dimension) for s in map(load_features, NAMES)] == [("plp", 13), ("mfcc", 13), ("fbank", 40)]
    (tmp_path / "wide.yaml").write_text("kind: mfcc\ncepstra: 20\n")
    settings = load_features(str(tmp_path / "wide.yaml"))
    assert (settings.name, settings.dimension) == ("wide", 20)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cepstra: 14", "lpc_order must lie"),
        ("kind: mfcc\ncepstra: 24", "must not exceed"),
        ("low_hz: 5000\nhigh_hz: 4000", "must be below"),
        ("mel_bins: 100\nhigh_hz: 2000", "narrower"),
    ],
)
def test_impossible_settings_are_refused(text, cause, tmp_path):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(InputError, match=f"bad.yaml.*{cause}"):
        load_features(str(tmp_path / "bad.yaml"))
