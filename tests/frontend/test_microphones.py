"""Front-ends are given checked channels, in the commands and the recipe alike."""

import numpy as np
import pytest
import soundfile
from array_scenes import DELAYS, RATE, by_own_clock, delayed, snr, talker, with_noise, write_channels
from scipy.signal import resample_poly

from farfield import Enhancer
from farfield.corpus.manifests import Recording, Segment, Source
from farfield.frontend.chain import Frontend, load_frontend
from farfield.frontend.enhance import enhance_meeting, enhance_samples
from farfield.frontend.enhanced import EnhancedAudio

CLEAN = delayed(talker(6), 0 * DELAYS)
SAMPLES = with_noise(CLEAN, 15)
PLAYBACK = talker(6, seed=5).astype(np.float32)
TURN = Segment("turn", "m", "A", 2 * RATE, 5 * RATE, "")


def stored(frontend, channels, folder):
    paths = write_channels(folder, channels, subtype="FLOAT")
    recording = Recording("m", tuple(Source(path, (row,)) for row, path in enumerate(paths)), RATE, 6 * RATE)
    (folder / "out").mkdir()
    enhance_meeting(frontend, recording, [TURN], [TURN], None, "cpu", folder / "out")
    return EnhancedAudio(folder / "out").read(TURN)


def test_an_inverted_or_a_playback_channel_changes_nothing():
    expected = enhance_samples("ds8", SAMPLES[:3])
    found = enhance_samples("ds8", np.array([SAMPLES[0], -SAMPLES[1], PLAYBACK, SAMPLES[2]]))
    np.testing.assert_array_equal(found, expected)


def test_phones_of_any_rate_and_length_give_the_first_ones_time(tmp_path):
    early = by_own_clock(np.pad(SAMPLES[1], (0, RATE)), -RATE, 1e-4)
    soundfile.write(tmp_path / "a.wav", SAMPLES[0], RATE)
    soundfile.write(tmp_path / "b.flac", resample_poly(early, 3, 1), 3 * RATE)
    soundfile.write(tmp_path / "c.wav", resample_poly(SAMPLES[2:4, RATE : 5 * RATE], 441, 160, axis=1).T, 44_100)
    Enhancer("ds8").write(sorted(tmp_path.iterdir()), out=tmp_path / "out.wav")
    found = soundfile.read(tmp_path / "out.wav")[0]
    assert len(found) == len(early)
    images = delayed(CLEAN[0], np.arange(-2, 2, 0.05))
    assert snr(found[TURN.start : TURN.end], images[:, TURN.start : TURN.end]) > 19


def test_streams_that_are_otherwise_only_named_are_stored_mended(tmp_path):
    channels = [SAMPLES[0], SAMPLES[1], PLAYBACK, SAMPLES[3], -SAMPLES[4, RATE:], SAMPLES[5], SAMPLES[6]]
    expected = SAMPLES[[0, 2, 4, 6], TURN.start : TURN.end] * [[1], [0], [1], [1]]
    np.testing.assert_allclose(stored(load_frontend("concat4"), channels, tmp_path), expected, atol=1e-4)


@pytest.mark.parametrize(("first", "second"), [(SAMPLES[0], SAMPLES[1, RATE:]), (PLAYBACK, SAMPLES[1])])
def test_a_channel_alone_follows_the_first_if_they_share_sound(tmp_path, first, second):
    found = stored(Frontend(name="second", channels=(2,)), [first, second], tmp_path)
    np.testing.assert_allclose(found[0], SAMPLES[1, TURN.start : TURN.end], atol=1e-4)


def test_headsets_are_not_an_array(tmp_path):
    found = stored(load_frontend("ihm"), [-SAMPLES[0], PLAYBACK], tmp_path)
    np.testing.assert_array_equal(found[0], -SAMPLES[0, TURN.start : TURN.end])
