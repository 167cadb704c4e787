import numpy as np
import pytest
from scipy.special import j0
from spatial_material import RATE, bursts, write_timit

from farfield.audio.geometry import SPEED_OF_SOUND, load_array
from farfield.audio.stft import frame_spectra
from farfield.errors import InputError
from farfield.localize.peaks import wrap
from farfield.localize.srp import SrpPhat, plane_wave_delays
from farfield.scenes.mixing import Scenes, is_active, noise_gains
from farfield.scenes.responses import Responses, free_field_responses, sphere_responses
from farfield.scenes.settings import SpeechSettings
from farfield.scenes.speech import describe_speech, load_speech, prepare_speech

SPEECH = bursts(40)


def test_a_span_is_the_dry_speech_through_its_azimuths_response():
    impulses = np.zeros((1, 72, 2, 300), np.float32)
    impulses[..., 0, 20] = 1
    impulses[0, np.arange(72), 1, 200 + np.arange(72)] = 0.5
    responses = Responses("echo", impulses, np.arange(0, 360, 5), np.zeros(1))
    talks = Scenes(SPEECH, responses, (0, 1), 1, 0).talks(301, 400, np.random.default_rng(0))
    assert len(set(talks.classes)) == 72
    gain = np.sqrt(2 / 1.25)
    np.testing.assert_allclose(talks.audio[:, 0], gain * talks.dry, atol=1e-3)
    for audio, lag in zip(talks.audio, 180 + talks.classes, strict=True):
        np.testing.assert_allclose(audio[1, lag:], audio[0, :-lag] / 2, atol=1e-3)


def test_talker_and_field_have_equal_power_and_fewer_microphones_hear_the_same_scene():
    six, two = (Scenes(SPEECH, sphere_responses(), channels, 3, 0) for channels in (tuple(range(6)), (0, 5)))
    talks, fewer = (scenes.talks(1500, 160, np.random.default_rng(0)) for scenes in (six, two))
    assert np.mean(talks.audio**2) == pytest.approx(1, abs=0.05)
    assert np.mean(six.babble**2) == pytest.approx(1, abs=0.05)
    np.testing.assert_allclose(fewer.audio, talks.audio[:, [0, 5]], atol=1e-4)
    np.testing.assert_allclose(two.babble, six.babble[:, [0, 5]], atol=1e-4)
    np.testing.assert_allclose(noise_gains(["clean", 20, -10]) ** 2, [0, 0.01, 10], rtol=1e-5)


def test_activity_ends_20_db_below_the_mean():
    assert is_active(10 ** (np.array([[-19.9], [-20.1]]) / 20) * [1, -1]).tolist() == [True, False]


def test_the_field_has_the_coherence_of_sources_all_round():
    pair = free_field_responses(np.array([[0, 0, 0], [0.1, 0, 0]]))
    azimuths = np.arange(0, 360, 5)
    level = Responses("ring", pair.nearest(azimuths, 0 * azimuths)[None], azimuths, np.zeros(1))
    first, second = frame_spectra(Scenes(SPEECH, level, (0, 1), 10, 0).babble, 128, 128).swapaxes(0, 1)[..., :50]
    coherence = (first * second.conj()).mean(axis=(0, 1)) / (abs(first) ** 2).mean(axis=(0, 1))
    np.testing.assert_allclose(coherence, j0(2 * np.pi * np.arange(50) * RATE / 128 * 0.1 / SPEED_OF_SOUND), atol=0.08)


def test_rooms_fill_pauses_and_keep_the_talkers_azimuth():
    positions, grid = np.array(load_array("ami").positions), np.arange(0, 360, 5)
    scenes = Scenes(SPEECH, free_field_responses(positions), tuple(range(8)), 1, 0)
    talks = scenes.talks_in_rooms(300, 1600, np.random.default_rng(0))
    active = is_active(talks.dry)
    assert 0.01 < np.mean(talks.audio[~active] ** 2) < 0.5 * np.mean(talks.audio[active] ** 2)
    srp = SrpPhat(plane_wave_delays(positions, grid, np.array([[0], [20], [35], [45]])), 512)
    found = grid[srp(frame_spectra(talks.audio[active].swapaxes(0, 1), 512, 256)).max(axis=1).argmax(axis=1)]
    assert np.mean(np.abs(wrap(found - 5 * talks.classes[active])) <= 5) > 0.85


def test_timit_keeps_its_test_talkers_apart(tmp_path):
    prepare_speech(write_timit(tmp_path / "corpus"), SpeechSettings(), tmp_path)
    talkers = [describe_speech(tmp_path)[part]["talkers"] for part in ("train", "dev", "test")]
    assert talkers[2] == ["MABC4", "MABC5"]
    assert sorted(talkers[0] + talkers[1]) == ["MABC0", "MABC1", "MABC2", "MABC3"]
    assert np.mean(load_speech(tmp_path, "test").astype(float) ** 2) == pytest.approx(1, abs=0.01)
    with pytest.raises(InputError, match="has 2 talker"):
        prepare_speech(write_timit(tmp_path / "small", 1, 1), SpeechSettings(), tmp_path)
