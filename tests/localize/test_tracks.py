import tracemalloc

import numpy as np
import pytest
from array_scenes import RATE, with_noise
from direction_scenes import CIRCLE, SQUARE, apart, heard, locate, voice, walking

from farfield.errors import InputError
from farfield.jobs import threads
from farfield.localize.picture import MapPicture
from farfield.localize.tracks import STEP, MapSteps, follow

LINE = np.outer(np.arange(4), [0.05, 0, 0])
ARRAYS = {
    "circle": CIRCLE,
    "4.6 cm": SQUARE,
    "2 cm triangle": CIRCLE[[0, 3, 5]] / 9,
    "1 m, far from the origin": 5 * CIRCLE + [3, 4, 1],
    "3 m": 15 * CIRCLE,
    "24 scattered in a box": np.random.default_rng(0).uniform(0, 0.25, (24, 3)),
}


def during(source, start, end):
    times = np.arange(len(source)) / RATE
    return source * ((start <= times) & (times < end))


@pytest.mark.parametrize("name", ARRAYS)
@pytest.mark.parametrize(("azimuth", "elevation"), [(0, 0), (181, 25), (293, 55)])
def test_one_talker_on_any_array(name, azimuth, elevation):
    samples = heard(during(voice(2.5), 0.5, 2), ARRAYS[name], azimuth, elevation, metres=8)
    points, numbers = locate(with_noise(samples, 20), ARRAYS[name])
    assert set(numbers) == {0}
    assert len(numbers) >= 11
    assert apart(points.azimuths, azimuth).max() < 6
    assert 0.4 < points.times.min() < points.times.max() < 2.1


def test_elevation_is_found_above_and_below():
    box = ARRAYS["24 scattered in a box"][:8]
    for positions, elevation in [(CIRCLE, 40), (box, -30)]:
        points, _ = locate(with_noise(heard(voice(1), positions, 77, elevation), 20), positions)
        assert abs(np.median(points.elevations) - elevation) < 4


@pytest.mark.parametrize(
    ("positions", "azimuth", "given"),
    [(LINE, 60, 60), (LINE, 300, 60), (LINE[::-3], 220, 140), (LINE[:, [1, 0, 2]], 30, 150), (CIRCLE[[3, 7]], 180, 90)],
)
def test_a_line_gives_one_side(positions, azimuth, given):
    points, numbers = locate(with_noise(heard(voice(1.5), positions, azimuth), 20), positions)
    assert set(numbers) == {0}
    assert apart(points.azimuths, given).max() < 3


@pytest.mark.parametrize("positions", [CIRCLE[:1], 0 * CIRCLE, LINE[:, ::-1], 100 * SQUARE])
def test_arrays_that_cannot_work_are_refused(positions):
    with pytest.raises(InputError, match=r"scene: .* in metres"):
        locate(np.zeros((len(positions), RATE)), positions)


@pytest.mark.parametrize("positions", [CIRCLE, SQUARE])
@pytest.mark.parametrize("fault", ["zeros", "offset", "loud hiss", "quiet"])
def test_a_broken_channel_is_outvoted(positions, fault):
    samples = with_noise(heard(during(voice(2), 0.4, 2), positions, 140, 20), 20)
    hiss = np.random.default_rng(3).normal(size=2 * RATE)
    samples[1] = {"zeros": 0, "offset": 0.1, "loud hiss": hiss, "quiet": samples[1] / 1000}[fault]
    points, _ = locate(samples, positions)
    assert len(points.steps) >= 10
    assert apart(points.azimuths, 140).max() < 8


@pytest.mark.parametrize("positions", [CIRCLE, SQUARE, LINE, LINE[::3]])
@pytest.mark.parametrize("sound", ["zeros", "hiss", "bursts of hiss", "diffuse"])
def test_no_source_gives_no_track(positions, sound):
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(len(positions), 3 * RATE)) * {"zeros": 0, "bursts of hiss": voice(3)}.get(sound, 1)
    if sound == "diffuse":
        from farfield.audio.geometry import diffuse_coherence

        mixing = np.linalg.cholesky(
            diffuse_coherence(positions, np.fft.rfftfreq(3 * RATE, 1 / RATE)) + 1e-4 * np.eye(len(positions))
        )
        samples = np.fft.irfft(np.einsum("fij,jf->if", mixing, np.fft.rfft(samples)))
    assert len(locate(samples, positions)[1]) == 0


def test_copies_of_one_channel_give_no_track():
    assert len(locate(np.tile(voice(2), (8, 1)), CIRCLE)[1]) == 0


@pytest.mark.parametrize("positions", [CIRCLE, SQUARE])
def test_a_steady_source_is_found_if_it_is_alone_and_else_is_background(positions):
    hiss = heard(0.003 * np.random.default_rng(0).normal(size=3 * RATE), positions, 250)
    points, _ = locate(with_noise(hiss, 10), positions)
    assert len(points.steps) >= 28
    assert apart(points.azimuths, 250).max() < 3
    points, _ = locate(with_noise(hiss, 10) + heard(during(voice(3), 1, 3), positions, 40), positions)
    assert points.times.min() > 0.9
    assert np.sum(apart(points.azimuths, 40) < 3) >= 18


@pytest.mark.parametrize("positions", [CIRCLE, SQUARE])
def test_three_talkers_at_once(positions):
    truth = np.array([20, 110, 250])
    samples = sum(heard(voice(5, seed), positions, azimuth, 20) for seed, azimuth in enumerate(truth))
    points, _ = locate(with_noise(samples, 25), positions)
    near = apart(points.azimuths[:, None], truth) < 10
    assert near.any(axis=1).mean() > 0.95
    assert near.sum(axis=0).min() > 30


def test_a_track_outlives_a_pause_but_not_a_long_one():
    source = sum(during(voice(10.5), *span) for span in [(0, 2), (3.2, 5), (8.5, 10.5)])
    points, numbers = locate(with_noise(heard(source, CIRCLE, 200), 20), CIRCLE)
    np.testing.assert_array_equal(numbers, points.times > 7)
    assert np.histogram(points.times, [0, 2.1, 3.1, 5.1, 8.4, 11])[0].clip(max=15).tolist() == [15, 0, 15, 0, 15]


@pytest.mark.parametrize(("start", "end"), [(120, 240), (60, -60)])
def test_a_walker_keeps_one_track_across_the_seams(start, end):
    points, numbers = locate(with_noise(walking(voice(4), CIRCLE, start, end), 20), CIRCLE)
    assert set(numbers) == {0}
    assert apart(points.azimuths, start + (end - start) * points.times / 4).max() < 7


def test_two_who_cross_keep_their_tracks():
    samples = walking(voice(8), CIRCLE, 20, 160) + walking(voice(8, 1), CIRCLE, 160, 20)
    points, numbers = locate(with_noise(samples, 20), CIRCLE)
    assert set(numbers) == {0, 1}
    rising = apart(points.azimuths, 20 + 17.5 * points.times) < 10
    falling = apart(points.azimuths, 160 - 17.5 * points.times) < 10
    assert rising[numbers == numbers[rising][0]].all()
    assert falling[numbers != numbers[rising][0]].all()


def test_threads_and_level_change_nothing(monkeypatch):
    samples = with_noise(heard(voice(11), SQUARE, 33), 20)
    found = []
    for count, level in [(1, 1), (3, 1), (1, 2**-14), (1, 2**16)]:
        monkeypatch.setattr(threads, "_threads", count)
        found.append(locate(samples * level, SQUARE)[0].azimuths)
    np.testing.assert_array_equal(found[0], found[1])
    np.testing.assert_allclose(found[2:], [found[0]] * 2, atol=0.01)


def test_the_map_is_never_held_whole():
    def peak_bytes(pieces):
        mass = np.zeros((100, 180), np.float32)
        mass[:, 40] = 1
        tracemalloc.start()
        copies = (MapSteps(mass.copy(), mass.copy()) for _ in range(pieces))
        [track] = follow(map(MapPicture(pieces * 100 * STEP).add, copies))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert len(track.steps) == 100 * pieces
        return peak

    assert peak_bytes(45) - peak_bytes(15) < 3000 * 100  # a step of the map has 1,440 bytes
