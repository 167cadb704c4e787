"""Channels with known faults are mended or refused, and sound ones are left alone."""

import numpy as np
import pytest
import soundfile
from array_scenes import DELAYS, RATE, by_own_clock, delayed, talker, with_noise
from direction_scenes import CIRCLE, heard, voice, walking
from scipy.signal import oaconvolve
from separation_scenes import error_db, meeting

from farfield.audio.array_check import check_array, share_no_sound
from farfield.audio.geometry import ArrayGeometry, load_array
from farfield.audio.reader import open_audio
from farfield.audio.signal import ArraySignal
from farfield.audio.sync.clocks import Clock, Mended
from farfield.errors import InputError

AMI = load_array("ami")
SPEECH = with_noise(delayed(talker(8), DELAYS), 25)

HISS = 0.01 * np.random.default_rng(9).normal(size=SPEECH.shape).astype(np.float32)


def checked(samples, *arguments):
    return check_array(ArraySignal(np.asarray(samples, np.float32)), "m", *arguments)


def is_left_alone(samples, *arguments):
    return isinstance(checked(samples, *arguments), ArraySignal)


@pytest.fixture(scope="module")
def in_room(real_data):
    """Real talkers in turn, five seconds each, through the responses whose names match."""
    folders = sorted((real_data / "librispeech/dev-clean").iterdir())[:4]
    voices = [np.concatenate([soundfile.read(path)[0] for path in sorted(one.rglob("*.opus"))[:3]]) for one in folders]

    def hear(pattern):
        responses = [soundfile.read(path)[0].T for path in sorted((real_data / "room_responses").glob(pattern))]
        turns = [oaconvolve(one[None, : 5 * RATE], taps, axes=1) for one, taps in zip(voices, responses, strict=True)]
        return with_noise(np.hstack([0.03 * turn[:, : 5 * RATE] / turn.std() for turn in turns]), 15)

    return hear


@pytest.mark.parametrize("clock", [Clock(-7), Clock(300.25), Clock(-20.5, 1e-4), Clock(0, -3e-4)])
def test_any_range_is_read_by_the_clock(clock):
    def tones(times):
        return np.sin(0.2 * times) + np.sin(2.1 * times)

    times = np.arange(30_000)
    audio = Mended(ArraySignal(tones(times)[None]), [clock], [-1])
    whole = audio.read()[0]
    assert error_db(whole[400:29_000], -tones(times + clock.lag(times))[400:29_000]) < -30
    np.testing.assert_allclose(audio.read(12_345, 12_400)[0], whole[12_345:12_400], atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_offsets_drift_and_polarity_are_recovered(seed):
    rng = np.random.default_rng(seed)
    clean = meeting([("a", 0, 9), ("b", 8, 15), ("a", 15, 20)], 20, channels=3, tail=0.2, seed=seed)[0]
    starts, drifts = [0, *rng.uniform(-5, 5, 2) * RATE], [0, *rng.choice([-1, 1], 2) * rng.uniform(5e-5, 2e-4, 2)]
    audio = checked([by_own_clock(*one) * sign for *one, sign in zip(clean, starts, drifts, [1, -1, 1], strict=True)])
    assert audio.signs == [1, -1, 1]
    np.testing.assert_allclose([clock.offset for clock in audio.clocks], np.negative(starts), atol=30)
    np.testing.assert_allclose([clock.drift for clock in audio.clocks], drifts, atol=8e-6)


def test_a_device_that_starts_a_minute_late_moves_as_one(caplog):
    clean = with_noise(delayed(talker(70), DELAYS[[0, 1, 0, 2]]), 25)
    late = np.pad(clean[2:, 60 * RATE :], [(0, 0), (0, 60 * RATE)])
    mended = checked([*clean[:2], *late]).read()
    np.testing.assert_array_equal(mended[:, 60 * RATE :], clean[:, 60 * RATE :])
    assert "channels 3, 4: started 60.000 s late; brought into step" in caplog.text


@pytest.mark.parametrize(("rows", "inverted"), [(2, [1]), (8, [0]), (8, [2, 3, 7])])
@pytest.mark.parametrize("length", [RATE, None])
def test_the_fewer_channels_are_turned_over(rows, inverted, length):
    samples = SPEECH[:rows, :length].copy()
    samples[inverted] *= -1
    np.testing.assert_array_equal(checked(samples).read(), SPEECH[:rows, :length])


@pytest.mark.parametrize("other", [talker(8, seed=5), HISS[0]], ids=["playback", "hiss"])
def test_a_channel_that_shares_no_sound_is_left_out(other, caplog):
    np.testing.assert_array_equal(checked([other, *SPEECH[:2]]).read(), [0 * other, *SPEECH[:2]])
    assert "channel 1: no sound is shared with the others; left out" in caplog.text


@pytest.mark.parametrize(("rows", "named"), [([0], "1 and 2"), ([0, 1], "1, 2 and 3, 4")])
def test_unrelated_recordings_are_refused(rows, named):
    samples = np.vstack([SPEECH[rows], with_noise(delayed(talker(8, seed=5), DELAYS[rows]), 25, seed=6)])
    assert share_no_sound(ArraySignal(samples))
    with pytest.raises(InputError, match=f"m: channels {named} share no sound"):
        checked(samples)


SOUND = {
    "plain": lambda: SPEECH,
    "a tenth of a second": lambda: SPEECH[:, 20_000:21_600],
    "silence": lambda: 0 * SPEECH,
    "only hiss": lambda: HISS,
    "a second of hiss": lambda: HISS[:, :RATE],
    "noisy": lambda: with_noise(SPEECH, -10),
    "a dead channel": lambda: [*SPEECH[:3], 0 * SPEECH[3]],
    "one of two clicks and hisses": lambda: [SPEECH[0], HISS[0] * np.where(np.arange(8 * RATE) % 60_000 < 9, 90, 1)],
    "one word in a long pause": lambda: np.pad(SPEECH[:4, :8000], [(0, 0), (90_000, 30_000)]) + HISS[:4] / 30,
    "a dropout": lambda: SPEECH * (np.arange(8 * RATE) > 5 * RATE),
    "nine metres apart": lambda: with_noise(delayed(talker(8), [0, 420, 100]), 10),
    "two arrays": lambda: with_noise(delayed(talker(8), [*DELAYS[:4], *DELAYS[:4] + 150]), 10),
    "talkers on either side": lambda: with_noise(
        np.hstack([delayed(talker(4), lags) for lags in ([0, 90], [90, 0])]), 20
    ),
    "a talker who walks": lambda: with_noise(walking(voice(8), CIRCLE, 50, 130), 20),
}


@pytest.mark.parametrize("case", SOUND)
def test_a_sound_array_is_left_alone(case, caplog):
    assert is_left_alone(SOUND[case]())
    assert not caplog.text


@pytest.mark.parametrize("metres", [0.4, 20])
@pytest.mark.parametrize("scale", [0.3, 1, 8])
def test_channels_must_be_in_the_order_of_the_positions(metres, scale):
    positions = CIRCLE * scale
    samples = with_noise(heard(voice(2), positions, 70, 20, metres * max(scale, 1)), 20)
    array = ArrayGeometry(positions=positions.tolist())
    assert is_left_alone(samples, array, True)
    assert is_left_alone(samples[[0, 3, 6, 1, 4, 7, 2, 5]], array, False)
    with pytest.raises(InputError, match="do not fit the array"):
        checked(samples[[0, 3, 6, 1, 4, 7, 2, 5]], array, True)


def test_for_directions_an_offset_is_mended_exactly_or_refused():
    clean = with_noise(heard(voice(4), CIRCLE, 70), 20)
    samples = clean.copy()
    samples[3] = by_own_clock(clean[3], 900.4, 0)
    assert checked(samples, AMI, True).clocks[3].offset == pytest.approx(-900.4, abs=0.15)
    with pytest.raises(InputError, match="too few are in step"):
        checked([np.roll(channel, 800 * row) for row, channel in enumerate(clean)], AMI, True)


@pytest.mark.parametrize("room", ["LargeRoom2", "MediumRoom1", "SmallRoom2"])
def test_in_measured_rooms(in_room, room):
    clean = in_room(f"*{room}*")
    assert is_left_alone(clean, AMI, True)
    with pytest.raises(InputError, match="do not fit the array"):
        checked(clean[[0, 1, 6, 3, 4, 5, 2, 7]], AMI, True)
    audio = checked([clean[0], -by_own_clock(clean[2], 3 * RATE, 1e-4), by_own_clock(clean[4], 0, -1e-4)])
    assert audio.signs == [1, -1, 1]
    np.testing.assert_allclose([clock.offset for clock in audio.clocks], [0, -3 * RATE, 0], atol=15)
    np.testing.assert_allclose([clock.drift for clock in audio.clocks], [0, 1e-4, -1e-4], atol=8e-6)


def test_real_recordings_are_left_alone(real_data):
    paths = sorted((real_data / "respeaker").rglob("*.wav"))
    assert [is_left_alone(open_audio(path).read(), load_array("respeaker"), True) for path in paths] == [True] * 6
