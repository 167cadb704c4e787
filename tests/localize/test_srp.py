import numpy as np
import pytest
from array_scenes import RATE, with_noise
from direction_scenes import CIRCLE, SQUARE, heard, voice
from hypothesis import given
from hypothesis import strategies as st

from farfield.audio.gcc import band_bins, gcc_phat
from farfield.audio.stft import frame_spectra
from farfield.localize.peaks import strongest_sources
from farfield.localize.srp import plane_wave_delays, srp_map

GRID = np.arange(0, 360, 5.0)


@pytest.mark.parametrize("max_lag", [10, 150])  # by a matrix product, and by an inverse FFT
@pytest.mark.parametrize("hertz", [(0, 4000), (300, 8000), (1000, 2000)])
def test_gcc_in_a_band_is_the_plain_sum(max_lag, hertz):
    spectra = frame_spectra(np.random.default_rng(0).normal(size=(2, 2000)), 512, 256)
    bins = [k for k in range(1, 256) if hertz[0] <= k * RATE / 512 <= hertz[1]]
    phases = np.angle(spectra[1] / spectra[0])[:, bins, None]
    plain = np.cos(phases + 2 * np.pi / 512 * np.outer(bins, np.arange(-2 * max_lag, 2 * max_lag + 1) / 2))
    found = gcc_phat(spectra, max_lag, 2, band=band_bins(*hertz, RATE, 512))
    np.testing.assert_allclose(found[0], plain.mean(axis=(0, 1)), atol=1e-5)


@pytest.mark.parametrize("positions", [CIRCLE, SQUARE, 5 * CIRCLE[:3]])
def test_the_map_is_that_of_pyroomacoustics(positions):
    from pyroomacoustics.doa import SRP

    samples = with_noise(heard(voice(0.3), positions, 70) + heard(voice(0.3, 1), positions, 215), 10)
    peer = SRP(positions[:, :2].T, RATE, 512, azimuth=np.radians(GRID))
    peer.locate_sources(frame_spectra(samples, 512, 256).swapaxes(1, 2), freq_bins=np.arange(10, 225))
    expected = peer.grid.values / 2 - 1 / (len(positions) - 1)  # it counts pairs twice, and each channel with itself
    found = srp_map(samples, plane_wave_delays(positions, GRID)).mean(axis=0)
    np.testing.assert_allclose(found, expected, atol=2e-3)
    np.testing.assert_array_equal(strongest_sources(found, 2), strongest_sources(expected, 2))


@pytest.mark.parametrize("rate", [8_000, 16_000, 48_000])
def test_a_lone_source_peaks_at_one_at_any_rate(rate):
    samples = heard(np.random.default_rng(0).normal(size=4000), CIRCLE * rate / RATE, 130, 40)
    delays = plane_wave_delays(CIRCLE, GRID, np.array([[0], [40]]))
    maps = srp_map(samples, delays, 1024, 512, rate)
    assert maps.shape == (6, 2, 72)
    assert (maps.reshape(6, -1).argmax(axis=1) == 72 + 26).all()
    assert 0.97 < maps.max() < 1.001


def test_silence_and_too_short_a_clip():
    delays = plane_wave_delays(CIRCLE, GRID)
    assert not (maps := srp_map(np.zeros((8, 1000)), delays)).any()
    assert (strongest_sources(maps, 2) == -1).all()
    assert srp_map(np.ones((8, 100)), delays).shape == (0, 72)


@given(st.permutations(range(24)), st.sampled_from([0, 30, 100]))
def test_peaks_are_those_of_a_plain_search(values, separation):
    plain = []
    for index in np.argsort(values)[::-1]:
        clear = all(15 * min((index - other) % 24, (other - index) % 24) > separation for other in plain)
        if clear and values[index] > max(values[index - 1], values[(index + 1) % 24]):
            plain.append(index)
    assert strongest_sources(np.array(values, float), 5, separation).tolist() == (plain + [-1] * 5)[:5]
