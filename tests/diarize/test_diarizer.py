"""The built-in diariser on recorded talkers in a measured room."""

import numpy as np
import pytest
import soundfile
from scipy.optimize import linear_sum_assignment
from scipy.signal import butter, fftconvolve, sosfilt

from farfield import Diarizer
from farfield.diarize import naming
from farfield.diarize.space_and_voice import SpaceAndVoice

RATE = 16000
MAN, WOMAN, THIRD = "1272", "84", "2902"


@pytest.fixture(scope="module")
def scene(real_data):
    """Turns (talker, start, end, seat) as 4 channels. Seat k is one response, turned by k eighths of the circle."""
    response = soundfile.read(real_data / "room_responses/RIR_MediumRoom1_near_AnglA.wav")[0].T
    speech = {
        talker: np.concatenate(
            [
                soundfile.read(path)[0][6000:-6000]
                for path in sorted(real_data.glob(f"*/dev-clean/{talker}/*/*-*-*"))[:6]
            ]
        )
        for talker in (MAN, WOMAN, THIRD)
    }

    def render(turns):
        mixture = np.random.default_rng(0).normal(0, 0.05, (4, round(max(turn[2] for turn in turns) + 1) * RATE))
        for talker, start, end, seat in turns:
            first, last = round(start * RATE), round(end * RATE)
            image = fftconvolve(speech[talker][None, first:last], np.roll(response, seat, 0)[::2], axes=1)
            mixture[:, first : first + image.shape[1]] += (image / image.std())[:, : mixture.shape[1] - first]
        return 0.03 * mixture

    return render


def error_rate(turns, found):
    """DER on a grid of 10 ms."""

    def grid(spans):
        times = np.arange(6000) / 100
        names = {name for name, *_ in spans}
        return np.array([np.any([(a <= times) & (times < b) for n, a, b in spans if n == name], 0) for name in names])

    true, estimated = grid([turn[:3] for turn in turns]), grid([(one.speaker, one.start, one.end) for one in found])
    shared = true.astype(int) @ estimated.T
    right = shared[linear_sum_assignment(shared, maximize=True)].sum()
    return (np.maximum(true.sum(0), estimated.sum(0)).sum() - right) / true.sum()


OVERLAPPED = [(MAN, 0.5, 8, 0), (WOMAN, 5, 13, 3), (THIRD, 13.5, 21, 5), (MAN, 16, 17.5, 0)]
SWAPPED = [(MAN, 0.5, 7, 0), (WOMAN, 7.5, 14, 3), (MAN, 17, 24, 3), (WOMAN, 24.5, 31, 0)]


def test_overlap_and_a_short_remark_are_found(scene):
    found = Diarizer()(scene(OVERLAPPED), RATE)
    assert found.speakers == ["speaker1", "speaker2", "speaker3"]
    assert error_rate(OVERLAPPED, found) < 0.12
    assert any(turn.speaker == "speaker1" and 15.5 < turn.start < turn.end < 18 for turn in found)


@pytest.mark.parametrize("channels", [4, 1])
def test_talkers_who_swap_seats_keep_their_names(scene, channels):
    found = Diarizer()(scene(SWAPPED)[:channels], RATE)
    assert len(found.speakers) == 2
    assert error_rate(SWAPPED, found) < 0.12


def test_a_talker_who_only_speaks_over_another_is_found(scene):
    turns = [(MAN, 0.5, 16, 0), (WOMAN, 6, 11, 3)]
    found = Diarizer()(scene(turns), RATE)
    assert len(found.speakers) == 2
    assert error_rate(turns, found) < 0.12


def test_two_talkers_in_one_seat_are_told_apart_through_a_dull_microphone(scene):
    turns = [(MAN, 0.5, 7, 0), (THIRD, 7, 14, 0), (MAN, 14, 20, 0)]
    found = Diarizer()(sosfilt(butter(8, 3400, fs=RATE, output="sos"), scene(turns)), RATE)
    assert len(found.speakers) == 2
    assert error_rate(turns, found) < 0.12


def test_a_talker_who_goes_round_the_table_is_one(scene):
    turns = [(WOMAN, 2 * seat, 2 * seat + 2, seat) for seat in range(8)]
    assert Diarizer()(scene(turns), RATE).speakers == ["speaker1"]


def test_names_last_from_block_to_block_with_any_number_of_threads(scene, monkeypatch):
    monkeypatch.setattr(naming, "_AT_ONCE", 4)
    samples, method = scene(SWAPPED), SpaceAndVoice(block_seconds=10)
    found = Diarizer(method, nj=1)(samples, RATE)
    assert error_rate(SWAPPED, found) < 0.12
    assert Diarizer(method, nj=3)(samples, RATE) == found


@pytest.mark.parametrize(("speakers", "count"), [(2, 2), ("-1", 1), ("4-", 4)])
def test_the_count_is_held_to_its_bounds(scene, speakers, count):
    assert len(Diarizer(speakers=speakers)(scene(OVERLAPPED)[:2], RATE).speakers) == count


def test_level_and_dead_or_doubled_channels_change_little(scene):
    samples = 1e-3 * scene(OVERLAPPED)
    found = Diarizer()(np.vstack([0 * samples[:1], samples, samples[:1]]), RATE)
    assert error_rate(OVERLAPPED, found) < 0.12


@pytest.mark.parametrize("channels", [9, 32])
def test_more_channels_than_are_used(scene, channels):
    turns = [(MAN, 0.5, 4, 0), (WOMAN, 3.5, 7, 3)]
    samples = scene(turns)[np.arange(channels) * 4 // channels]
    samples += np.random.default_rng(2).normal(0, 1e-3, samples.shape)
    assert error_rate(turns, Diarizer()(samples, RATE)) < 0.15


def no_voice(kind):
    rng, times = np.random.default_rng(1), np.arange(12 * RATE) / RATE
    if kind == "music":
        pitch = np.repeat(220 * 2 ** (rng.choice([0, 2, 4, 7, 9], 48) / 12), RATE // 4)
        phase = 2 * np.pi * np.cumsum(pitch) / RATE
        return 0.1 * np.exp(-8 * (times % 0.25)) * sum(np.sin(k * phase) / k for k in range(1, 9))
    noise = rng.normal(0, 0.05, len(times))
    return {"silence": 0 * noise, "noise": noise, "knocks": noise * np.exp(-40 * (times % 0.7)), "blip": noise[:90]}[
        kind
    ]


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("kind", ["silence", "noise", "knocks", "music", "blip"])
def test_what_is_no_voice_gives_no_speaker(kind, channels):
    found = Diarizer()(np.array([np.roll(no_voice(kind), lag) for lag in range(channels)]), RATE)
    assert (found.speakers, found.rttm) == ([], "")
