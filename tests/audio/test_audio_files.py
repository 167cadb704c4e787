import os
import wave

import numpy as np
import pytest
import soundfile
from array_scenes import RATE, write_channels
from hypothesis import given
from hypothesis import strategies as st

from farfield.audio.reader import channel_order, inspect_file, open_audio, open_columns
from farfield.audio.signal import ArraySignal, spool
from farfield.audio.writer import write_wav
from farfield.errors import InputError

NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, (3, 9000)).astype(np.float32)


def tone(hertz, rate):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(rate) / rate)


@pytest.mark.parametrize("rate", [8_000, 11_025, 16_000, 44_100, 48_000])
def test_any_rate_gives_the_same_tone_at_the_same_time(tmp_path, rate):
    soundfile.write(tmp_path / "a.flac", tone(3000, rate), rate, "PCM_24")
    audio = open_audio(tmp_path / "a.flac")
    assert audio.num_samples == RATE
    np.testing.assert_allclose(audio.read()[0, 200:-200], tone(3000, RATE)[200:-200], atol=1e-3)


def test_what_16_khz_cannot_carry_does_not_fold_back(tmp_path):
    soundfile.write(tmp_path / "a.wav", tone(8400, 48_000), 48_000, "FLOAT")
    assert np.abs(open_audio(tmp_path / "a.wav").read()[0, 200:-200]).max() < 1e-3


@pytest.fixture(scope="module", params=[8_000, 16_000, 44_100, 48_000, "spool"])
def signal(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("audio")
    if request.param == "spool":
        with spool([NOISE[:, :10], NOISE[:, 10:]], folder) as spooled:
            np.testing.assert_array_equal(spooled.read(), NOISE)
            yield spooled
    else:
        soundfile.write(folder / "a.wav", NOISE.T, request.param)
        yield open_audio(folder / "a.wav")


@given(start=st.integers(-500, 19_000), length=st.integers(0, 4000))
def test_any_range_of_any_rows_equals_that_part_of_the_whole(signal, start, length):
    whole = np.pad(signal.read(), [(0, 0), (500, 30_000)])
    part = signal.select([2, 1, 0]).select([0, 2]).read(start, start + length)
    np.testing.assert_allclose(part, whole[[2, 0], start + 500 : start + 500 + length], atol=1e-6)


def test_a_file_alone_is_read_at_full_scale_one(tmp_path):
    soundfile.write(tmp_path / "a.wav", NOISE.T, RATE)
    expected = soundfile.read(tmp_path / "a.wav", dtype="float32")[0].T[:, 5:50]
    np.testing.assert_array_equal(inspect_file(tmp_path / "a.wav").read(5, 50), expected)


def test_channels_come_by_number_from_any_file_and_column(tmp_path):
    soundfile.write(tmp_path / "stereo.wav", NOISE[:2].T, RATE, "FLOAT")
    soundfile.write(tmp_path / "short.wav", NOISE[2, :100], RATE, "FLOAT")
    audio = open_columns({4: (tmp_path / "stereo.wav", 1), 2: (tmp_path / "short.wav", 0)})
    assert audio.channels == (2, 4)
    np.testing.assert_array_equal(audio.read(), [np.pad(NOISE[2, :100], (0, 8900)), NOISE[1]])
    with pytest.raises(InputError, match=r"short\.wav: has 1 channel"):
        open_columns({0: (tmp_path / "short.wav", 1)})


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("ch1 ch10 ch2", "ch1 ch2 ch10"),
        ("ch10 ch1 ch2", "ch1 ch2 ch10"),
        ("ch3 ch1 ch2", "ch3 ch1 ch2"),
        ("ch10 ch2 ch1", "ch10 ch2 ch1"),
        ("a10 b2", "a10 b2"),
    ],
)
def test_only_a_shells_order_is_changed(tmp_path, typed, meant):
    assert [path.stem for path in channel_order([tmp_path / f"{name}.wav" for name in typed.split()])] == meant.split()


def test_limits_are_refused(tmp_path):
    for name, channels, rate, cause in [("wide", 65, RATE, "limit is 64"), ("slow", 1, 100, "100 Hz")]:
        soundfile.write(tmp_path / f"{name}.wav", np.zeros((10, channels)), rate)
        with pytest.raises(InputError, match=f"{name}.wav.*{cause}"):
            open_audio(tmp_path / f"{name}.wav")


def test_more_than_a_day_is_refused(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(10), 4000, "PCM_U8")
    os.truncate(tmp_path / "a.wav", 25 * 3600 * 4000)
    with pytest.raises(InputError, match="the limit is 24 h"):
        inspect_file(tmp_path / "a.wav")


def test_every_microphone_of_several_files_counts(tmp_path):
    files = [NOISE[:2].T, NOISE[[2, 2]].T, NOISE[:2].T * [1, 0], NOISE.T]
    audio = open_audio(write_channels(tmp_path, files, subtype="FLOAT"))
    np.testing.assert_array_equal(audio.read(), NOISE[[0, 1, 2, 0, 0, 1, 2]])


@pytest.mark.parametrize(("level", "kept"), [(1, True), (0, True), (7, False), (1e-6, False)])
def test_writing_neither_clips_nor_rounds_the_signal_away(tmp_path, level, kept):
    gain = write_wav(tmp_path / "a.wav", ArraySignal(NOISE * level).chunks(1000))
    assert (gain == 1) == kept
    with wave.open(str(tmp_path / "a.wav")) as file:
        written = np.frombuffer(file.readframes(9000), "<i2").reshape(-1, 3).T / 32768
    np.testing.assert_allclose(written / gain, NOISE * level, atol=2e-5 * level)


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing_else(tmp_path):
    (tmp_path / "a.wav").write_text("old")
    with pytest.raises(ValueError, match="not finite"):
        write_wav(tmp_path / "a.wav", [NOISE * np.nan, NOISE])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
