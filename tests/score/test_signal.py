import json

import numpy as np
import pytest
import soundfile
from separation_scenes import RATE, babble

from farfield.corpus.manifests import Segment
from farfield.errors import InputError
from farfield.frontend.enhanced import store_recording, store_segments
from farfield.score.signal import FILE_NAME, measure_signals, read_signal_measures

SEGMENTS = [
    Segment("first", "m", "a", 0, 3 * RATE, "", headset=2),
    Segment("last", "m", "a", 3 * RATE, 6 * RATE, "", headset=2),
]


@pytest.fixture
def direct(tmp_path):
    signal = np.convolve(babble(np.random.default_rng(0), 6 * RATE), [0.5, 0.5], "same")
    (tmp_path / "audio").mkdir()
    soundfile.write(tmp_path / "audio" / "m.Direct-2.wav", signal, RATE, "FLOAT")
    return signal


def measure(folder, signal, segments=SEGMENTS):
    store_recording(folder / "enhanced", [signal[None]])
    measure_signals(folder / "enhanced", folder, segments, folder)
    return np.array(list(read_signal_measures(folder).values()))


def test_sdr_is_the_known_noise_level_and_stoi_falls_with_it(tmp_path, direct):
    noise = direct.std() * np.random.default_rng(1).normal(size=len(direct))
    clean, noisy = (measure(tmp_path, 0.3 * (direct + noise * 10 ** (-snr / 20))).mean(0) for snr in (20, 0))
    level = np.mean(20 * np.log10(direct.reshape(2, -1).std(1) / direct.std()))
    assert clean[0] == pytest.approx(20 + level, abs=0.3)
    assert noisy[0] == pytest.approx(level, abs=0.3)
    assert 1 > clean[1] > noisy[1] + 0.1 > 0.3


@pytest.mark.parametrize("shift", [-200.4, -10, -0.5, 3.3, 10])
def test_a_shift_or_a_change_of_sign_is_not_punished(tmp_path, direct, shift):
    signal = direct + 0.1 * direct.std() * np.random.default_rng(1).normal(size=len(direct))
    moved = -np.fft.irfft(np.fft.rfft(signal) * np.exp(-2j * np.pi * shift * np.fft.rfftfreq(len(signal))))
    assert np.all(np.abs(measure(tmp_path, moved) - measure(tmp_path, signal)) < [0.1, 0.01])


def test_a_silent_output_gets_the_worst_scores(tmp_path, direct):
    assert np.allclose(measure(tmp_path, 0 * direct), [-60, 0], atol=0.01)


def test_short_and_failed_segments_are_listed(tmp_path, direct):
    short = Segment("short", "m", "a", RATE, RATE + 800, "", headset=2)
    outcomes = [(SEGMENTS[0], direct[None, : 3 * RATE]), (SEGMENTS[1], "singular"), (short, direct[None, :800])]
    store_segments(tmp_path / "enhanced", outcomes)
    measure_signals(tmp_path / "enhanced", tmp_path, [*SEGMENTS, short], tmp_path)
    [(sdr, stoi)] = read_signal_measures(tmp_path).values()
    assert sdr > 35 and stoi > 0.999
    stored = json.loads((tmp_path / FILE_NAME).read_text())
    assert (stored["too_short"], stored["failed"]) == (["short"], ["last"])


def test_a_meeting_without_direct_signals_is_named(tmp_path, direct):
    with pytest.raises(InputError, match=r"m\.Direct-0\.wav"):
        measure(tmp_path, direct, [Segment("s", "m", "b", 0, RATE, "")])
