import numpy as np
import pytest
import soundfile
from array_scenes import DELAYS, RATE, delayed, snr, with_noise
from scipy.signal import fftconvolve
from separation_scenes import babble

from farfield.audio.geometry import ArrayGeometry, diffuse_coherence, load_array
from farfield.audio.signal import ArraySignal
from farfield.frontend import beamformer, delays
from farfield.frontend.block import Context
from farfield.frontend.calibration import calibrate
from farfield.frontend.chain import Frontend
from farfield.frontend.delay_and_sum import DelayAndSum
from farfield.frontend.enhance import enhance_samples
from farfield.frontend.mvdr import mvdr_weights
from farfield.frontend.wiener import WienerFiltered
from farfield.jobs import threads

AMI = load_array("ami")
CIRCLE = np.array(AMI.positions)
SOURCE = babble(np.random.default_rng(0), 4 * RATE)


def track(samples, positions=None):
    audio = ArraySignal(samples)
    return delays.track_delays(audio, calibrate(audio, positions, "test"), n_best=4, switch_cost=0.005)


def run(block, samples, array=None, **settings):
    return enhance_samples(Frontend(name="test", blocks=[{block: settings}]), samples, array)[0]


def wave_delays(positions, azimuth, elevation=0):
    azimuth, elevation = np.broadcast_arrays(np.radians(azimuth), np.radians(elevation))
    toward = np.stack([np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)], -1)
    return -toward @ positions.T / 343 * RATE


def delay_errors(found, truth):
    """For each step, the largest error between any two channels."""
    return np.ptp(found - truth, axis=-1)


def azimuths(found, positions):
    x, y = np.linalg.lstsq(positions[:, :2], -(found - found.mean(axis=1, keepdims=True)).T)[0]
    return np.degrees(np.arctan2(y, x)) % 360


def syllables():
    """Bursts without a pause between them, so that every step hears the talker."""
    return 0.05 * np.random.default_rng(7).normal(size=len(SOURCE)) * np.sin(np.arange(len(SOURCE)) / 650) ** 2


def diffuse_noise(length):
    values, vectors = np.linalg.eigh(diffuse_coherence(CIRCLE, np.linspace(0, 8000, 257)))
    mixers = (vectors * np.sqrt(np.maximum(values, 0))[:, None]) @ vectors.swapaxes(1, 2)
    white = np.fft.rfft(np.random.default_rng(2).normal(size=(8, length)))
    nearest = np.linspace(0, 256, white.shape[1]).round().astype(int)
    return np.fft.irfft(np.einsum("fij,jf->if", mixers[nearest], white) / np.sqrt(1 + nearest / 4))


@pytest.mark.parametrize(("channels", "spread"), [(2, 9), (3, 9), (4, 150), (5, 400), (8, 9), (16, 20)])
def test_delays_are_recovered_and_the_sum_gains_what_it_should(channels, spread):
    truth = np.random.default_rng(channels).uniform(0, spread, channels)
    clean = delayed(SOURCE, truth)
    noisy = with_noise(clean, 5)
    assert delay_errors(track(noisy).delays, truth).max() < 0.5
    assert snr(run("delay_and_sum", noisy), clean) > 5 + 10 * np.log10(channels) - 1


def test_the_track_follows_a_walking_talker():
    path = wave_delays(CIRCLE, np.linspace(0, 90, 64))
    windows = np.maximum(1 - np.abs(np.arange(len(SOURCE)) - (np.arange(64)[:, None] + 0.5) * 1000) / 1000, 0)
    moving, voice = np.zeros((8, len(SOURCE))), syllables()
    for pose, window in zip(path, windows, strict=True):
        moving[:, window > 0] += delayed((voice * window)[window > 0], pose)
    found = track(with_noise(moving, 10))
    assert delay_errors(found.delays, wave_delays(CIRCLE, found.times / 4 * 90)).max() < 1


def test_the_track_changes_talker_at_once_and_ignores_a_fan_in_the_pause():
    first, second, fan = wave_delays(CIRCLE, [20, 150, 270])
    time = np.arange(len(SOURCE)) / RATE
    hum = delayed(np.random.default_rng(3).normal(size=len(SOURCE)) * 0.003, fan)
    scene = delayed(syllables() * (time < 1.3), first) + delayed(syllables() * (time > 2.3), second) + hum
    found = track(with_noise(scene, 15))
    errors = [delay_errors(found.delays, truth) for truth in (first, second)]
    assert errors[0][found.times < 1.2].max() < 1
    assert errors[1][found.times > 2.4].max() < 1
    assert np.minimum(*errors).max() < 1


def test_delays_stay_within_what_the_array_allows():
    noise = np.random.default_rng(4).normal(size=(8, RATE)).astype(np.float32)
    assert np.abs(track(noise, CIRCLE).delays).max() <= 11


def test_channels_out_of_step_are_followed_and_named(caplog):
    truth = DELAYS + 60 * (np.arange(8) == 3)
    assert delay_errors(track(with_noise(delayed(SOURCE, truth), 10), CIRCLE).delays, truth).max() < 1
    assert "out of step" in caplog.text


def test_unequal_gains_are_calibrated_and_the_cleanest_channel_is_the_reference():
    clean = delayed(SOURCE, DELAYS)
    samples = with_noise(clean, 10)
    samples[5] = with_noise(clean, 16)[5]
    gains = np.array([1, 0.05, 1, 8, 1, 1, 0.5, 2], np.float32)
    calibration = calibrate(ArraySignal(samples * gains[:, None]), None, "test")
    np.testing.assert_allclose(calibration.gains * gains, 1, rtol=0.05)
    assert calibration.order[0] == 5
    assert snr(run("delay_and_sum", samples * gains[:, None]), clean) > 18


def test_adaptive_weights_shut_out_a_channel_of_noise():
    clean = delayed(SOURCE, DELAYS)
    samples = with_noise(clean, 20)
    samples[2] = with_noise(clean, 0)[2] - clean[2]

    def without_the_channel_check(block):
        return np.concatenate(list(block.process(ArraySignal(samples), Context())))

    assert snr(without_the_channel_check(DelayAndSum()), clean) > 27
    assert snr(without_the_channel_check(DelayAndSum(adaptive_weights=False)), clean) < 18


@pytest.mark.parametrize("block", ["delay_and_sum", "mvdr"])
@pytest.mark.parametrize("hiss", [0, 1e-5])
def test_with_one_of_two_channels_dead_the_other_passes_unchanged(block, hiss):
    samples = np.array([hiss * np.random.default_rng(5).normal(size=len(SOURCE)), SOURCE])
    assert snr(run(block, samples), SOURCE) > 60


def test_the_wiener_filter_lowers_steady_noise_whatever_range_is_read():
    clean = delayed(SOURCE, DELAYS[:2])
    noisy = with_noise(clean, 0)
    assert snr(run("delay_and_sum", noisy, wiener=True), clean) > snr(run("delay_and_sum", noisy), clean) + 2
    filtered = WienerFiltered(ArraySignal(noisy), calibrate(ArraySignal(noisy), None, "test").noise)
    np.testing.assert_allclose(np.hstack(list(filtered.chunks(7001))), filtered.read(), atol=1e-6)


def test_mvdr_weights_solve_the_constrained_minimum():
    coherence = diffuse_coherence(CIRCLE, np.linspace(0, 8000, 33)) + 0.01 * np.eye(8)
    steering = np.exp(-1j * np.outer(np.linspace(0, np.pi, 33), wave_delays(CIRCLE, 70)))
    weights = mvdr_weights(np.linalg.inv(coherence), steering[..., None])[..., 0]
    for w, d, noise in zip(weights, steering, coherence, strict=True):
        lagrangian = np.block([[noise, d[:, None]], [d.conj(), 0]])
        np.testing.assert_allclose(w, np.linalg.solve(lagrangian, np.eye(9)[8])[:8], atol=1e-9)
        assert np.vdot(w, d) == pytest.approx(1)


@pytest.mark.parametrize("steering", ["delays", "geometry"])
def test_mvdr_is_distortionless_toward_its_target(steering):
    clean = delayed(SOURCE, wave_delays(CIRCLE, 70, 20))
    assert snr(run("mvdr", with_noise(clean, 60), AMI, steering=steering, noise="diffuse"), clean) > 18
    # Delays on the grid of a quarter sample leave no steering error at all.
    line = ArrayGeometry(positions=[(k * 2 * 343 / RATE * 1.25, 0, 0) for k in range(4)])
    clean = delayed(SOURCE, 2 * np.arange(4))
    assert snr(run("mvdr", with_noise(clean, 60), line, steering=steering, noise="diffuse"), clean) > 45


@pytest.mark.parametrize("noise", ["pauses", "diffuse"])
def test_mvdr_beats_delay_and_sum_in_diffuse_noise(noise):
    clean = delayed(SOURCE, wave_delays(CIRCLE, 200, 10))
    field = diffuse_noise(len(SOURCE))
    noisy = with_noise(clean + field * clean.std() / field.std(), 30)
    assert snr(run("mvdr", noisy, AMI, noise=noise), clean) > snr(run("delay_and_sum", noisy), clean) + 2


def test_mvdr_from_pauses_cancels_a_point_source_of_noise():
    clean = delayed(SOURCE, wave_delays(CIRCLE, 200))
    fan = delayed(np.random.default_rng(6).normal(size=len(SOURCE)) * clean.std() / 2, wave_delays(CIRCLE, 40))
    noisy = with_noise(clean + fan, 30)
    assert snr(run("mvdr", noisy), clean) > snr(run("delay_and_sum", noisy), clean) + 3


@pytest.mark.parametrize("block", ["delay_and_sum", "mvdr"])
def test_the_result_follows_neither_threads_nor_batch_sizes(block, monkeypatch):
    samples = with_noise(np.hstack([delayed(SOURCE[:30_000], DELAYS), delayed(SOURCE[:31_400], -DELAYS)]), 5)
    monkeypatch.setattr(threads, "_threads", 1)
    whole = run(block, samples)
    monkeypatch.setattr(beamformer, "_BATCH", 3)
    monkeypatch.setattr(delays, "_BATCH_VALUES", 1)
    monkeypatch.setattr(delays, "_CACHED_VALUES", 1)
    in_batches = run(block, samples)
    np.testing.assert_allclose(in_batches, whole, atol=1e-6)
    monkeypatch.setattr(threads, "_threads", 3)
    np.testing.assert_array_equal(run(block, samples), in_batches)


@pytest.fixture(scope="module")
def speech(real_data):
    return soundfile.read(min(real_data.glob("librispeech/dev-clean/84/*/*-*-*.*")), 4 * RATE)[0]


@pytest.mark.parametrize("room", ["SmallRoom1", "MediumRoom2", "LargeRoom1", "LargeRoom2"])
@pytest.mark.parametrize("place", ["far_AnglA", "far_AnglB", "near_AnglA"])
def test_the_direct_path_is_found_in_measured_rooms(real_data, speech, room, place):
    response = soundfile.read(real_data / f"room_responses/RIR_{room}_{place}.wav")[0].T
    onset = np.argmax(np.abs(response).max(axis=0) > np.abs(response).max() / 2)
    early = np.fft.irfft(np.fft.rfft(response[:, onset - 20 : onset + 14]), 34 * 8)
    samples = with_noise(fftconvolve(speech[None], response, axes=1)[:, : len(speech)], 15)
    found = track(samples).delays
    assert np.median(delay_errors(found, np.abs(early).argmax(axis=1) / 8)) < 1
    assert abs(np.median(azimuths(found, CIRCLE)) - (45 if place.endswith("A") else 135)) < 15


def test_real_four_channel_recordings(real_data):
    square = 0.02285 * np.array([(1, 1, 0), (-1, 1, 0), (-1, -1, 0), (1, -1, 0)])
    paths = sorted(real_data.glob("respeaker/a180e20/*/*.wav"))
    assert paths
    for path in paths:
        samples = soundfile.read(path, dtype="float32")[0].T
        assert abs(np.median(azimuths(track(samples, square).delays, square)) - 180) < 15
        for block in ("delay_and_sum", "mvdr"):
            assert max(np.corrcoef(run(block, samples), samples)[0, 1:]) > 0.7
