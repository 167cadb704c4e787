import numpy as np
import pytest
from array_scenes import delayed
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import ShortTimeFFT, get_window

from farfield.audio.gcc import channel_pairs, gcc_phat
from farfield.audio.geometry import load_array
from farfield.audio.stft import frame_spectra, istft, num_frames, stft

NOISE = np.random.default_rng(0).normal(size=(3, 6000))


@given(length=st.integers(1, 6000), shape=st.sampled_from([(1024, 256), (512, 256), (400, 100)]))
def test_istft_undoes_stft(length, shape):
    spectra = stft(NOISE[:, :length], *shape)
    assert spectra.shape == (3, num_frames(length, *shape), shape[0] // 2 + 1)
    np.testing.assert_allclose(istft(spectra, length, shape[1]), NOISE[:, :length], atol=1e-5)


def test_stft_equals_scipys():
    expected = ShortTimeFFT(get_window("hann", 512), 128, 1, phase_shift=None).stft(NOISE[0]).T
    np.testing.assert_allclose(stft(NOISE[0], 512, 128), expected, atol=1e-4)


@pytest.mark.parametrize(("max_lag", "hop"), [(12, 256), (60, 256), (12, 64)])
def test_gcc_phat_equals_its_definition_and_peaks_at_the_delay(max_lag, hop):
    delays = np.array([0, 3.25, -7.5])
    spectra = frame_spectra(delayed(NOISE[0], delays), 512, hop)
    weights = np.random.default_rng(1).uniform(size=spectra.shape[1:]).astype(np.float32)
    lags = np.arange(-4 * max_lag, 4 * max_lag + 1) / 4
    for found, first, second in zip(gcc_phat(spectra, max_lag, 4, weights), *channel_pairs(3), strict=True):
        phases = np.exp(1j * np.angle(spectra[second] * spectra[first].conj())) * weights
        plain = [(phases * np.exp(2j * np.pi * np.arange(257) / 512 * lag))[:, 1:-1].real.mean() for lag in lags]
        np.testing.assert_allclose(found, plain, atol=1e-5)
        assert lags[found.argmax()] == delays[second] - delays[first]


def test_gcc_phat_with_a_silent_channel_is_zero():
    assert not gcc_phat(frame_spectra(NOISE[:2] * [[1], [0]], 512, 256), 5).any()


def test_amis_array_is_a_counter_clockwise_circle():
    x, y, _ = np.array(load_array("ami").positions).T
    np.testing.assert_allclose(x + 1j * y, 0.1 * np.exp(1j * np.radians(45 * np.arange(8))), atol=1e-6)
